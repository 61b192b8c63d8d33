#include "formats/encoder.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "formats/raw/raw.h"

namespace weir::formats {
namespace {

// Outside a string column, "" reads as null too.
std::optional<size_t> NullRowMarker(const Schema& schema) {
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].type != Type::kString) return i;
  }
  return std::nullopt;
}

}  // namespace

Encoder::Encoder(const proto::Format& format, const Schema& schema)
    : format_(format),
      values_(format),
      delimiter_(format.delimiter().empty() ? ',' : format.delimiter().front()),
      decimal_(format.decimal().empty() ? '.' : format.decimal().front()),
      null_row_marker_(NullRowMarker(schema)) {
  ByteBuffer names;
  for (int i = 0; i < std::ssize(schema); ++i) {
    const std::string& name = format.has_table() ? format.table().fields(i) : schema[i].name;
    scratch_.Clear();
    values_.AppendJsonName(name, scratch_);
    json_names_.emplace_back(scratch_.view());
    if (i > 0) names.AppendByte(delimiter_);
    if (format.has_table()) {
      AppendTableCsvText(name, names);
    } else {
      AppendCsvText(name, names);
    }
  }
  names.AppendByte('\n');
  const bool headed = format.has_header() ? format.header() : !format.has_table();
  if (format.kind() == proto::Format::CSV && headed) header_ = names.view();
}

std::string_view Encoder::file_extension() const {
  if (format_.kind() == proto::Format::RAW) return "txt";
  return format_.kind() == proto::Format::CSV ? "csv" : "jsonl";
}

absl::Status Encoder::status() const {
  if (!values_.met_null_key()) return fault_;
  return Invalid(
      "a map has a NULL key, which JSON cannot hold; set '{}.map-null-key.mode' = 'DROP', "
      "or 'LITERAL'",
      format_.kind() == proto::Format::DEBEZIUM_JSON ? "debezium-json" : "json");
}

void Encoder::Refuse(std::string_view text, std::string_view reason) {
  fault_.Update(Invalid("column {}: '{}' {}", Printable(format_.table().fields(field_)),
                        Excerpt(text), reason));
}

void Encoder::Append(const Batch& batch, ByteBuffer& out) {
  for (size_t row = 0; row < batch.rows; ++row) {
    AppendRow(batch, row, out);
    out.AppendByte('\n');
  }
}

void Encoder::AppendRow(const Batch& batch, size_t row, ByteBuffer& out) {
  switch (format_.kind()) {
    case proto::Format::CSV: {
      const size_t start = out.size();
      AppendCsvRow(batch, row, out);
      return QuoteIfHeader(start, out);
    }
    case proto::Format::RAW:
      return AppendRaw(*batch.columns.front(), row, out);
    case proto::Format::DEBEZIUM_JSON:
      return AppendChange(batch, row, out);
    default:
      return AppendJsonRow(batch, row, out);
  }
}

void Encoder::AppendJsonRow(const Batch& batch, size_t row, ByteBuffer& out) {
  const bool omit_nulls = format_.table().omit_nulls();
  out.AppendByte('{');
  const size_t start = out.size();
  for (size_t i = 0; i < json_names_.size(); ++i) {
    if (omit_nulls && batch.columns[i]->IsNull(row)) continue;
    if (out.size() > start) out.AppendByte(',');
    out.AppendShort(json_names_[i]);
    values_.AppendJson(*batch.columns[i], row, out);
  }
  out.AppendByte('}');
}

// An update goes out as a deletion and an insertion, since its halves need not be neighbours.
void Encoder::AppendChange(const Batch& batch, size_t row, ByteBuffer& out) {
  const bool omit_nulls = format_.table().omit_nulls();
  if (Retracts(batch.kind(row))) {
    out.Append(R"({"before":)");
    AppendJsonRow(batch, row, out);
    out.Append(omit_nulls ? R"(,"op":"d"})" : R"(,"after":null,"op":"d"})");
  } else {
    out.Append(omit_nulls ? R"({"after":)" : R"({"before":null,"after":)");
    AppendJsonRow(batch, row, out);
    out.Append(R"(,"op":"c"})");
  }
}

void Encoder::AppendRaw(const Column& column, size_t row, ByteBuffer& out) const {
  if (!column.IsNull(row)) WriteRaw(column, row, format_.table().little_endian(), out);
}

void Encoder::AppendCsvRow(const Batch& batch, size_t row, ByteBuffer& out) {
  if (format_.has_table()) {
    for (field_ = 0; field_ < std::ssize(batch.columns); ++field_) {
      if (field_ > 0) out.AppendByte(delimiter_);
      const size_t start = out.size();
      AppendTableCsvValue(*batch.columns[field_], row, out);
      if (!format_.table().quote().empty()) continue;
      const std::array ends = {delimiter_, '\n', '\r'};
      const std::string_view text = out.view().substr(start);
      if (text.find_first_of(ends.data(), 0, ends.size()) != std::string_view::npos) {
        Refuse(text,
               "holds the field delimiter or a line end, and needs quotes; remove the format's "
               "'csv.disable-quote-character'");
      }
    }
    return;
  }
  // Readers skip a line with nothing in it, so a row of nulls has "" in one of its fields.
  const bool all_null = std::ranges::all_of(
      batch.columns, [&](const ColumnPtr& column) { return column->IsNull(row); });
  if (all_null && batch.columns.size() == 1 && !null_row_marker_) {
    fault_.Update(
        Invalid("the only column is a string and is null, which CSV cannot tell from an empty "
                "string or a blank line; replace the null with COALESCE, or write JSON"));
  }
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    if (i > 0) out.AppendByte(delimiter_);
    if (!batch.columns[i]->IsNull(row)) AppendCsvValue(*batch.columns[i], row, out);
    if (all_null && i == null_row_marker_) out.Append("\"\"");
  }
}

// Readers skip a line that repeats the header, so a row that is like it has its first field quoted.
void Encoder::QuoteIfHeader(size_t start, ByteBuffer& out) const {
  const std::string_view row = out.view().substr(start);
  if (row.size() + 1 != header_.size() || !header_.starts_with(row)) return;
  const std::string_view quote =
      format_.has_table() ? std::string_view(format_.table().quote()) : "\"";
  if (row.starts_with(quote)) return;
  const std::string_view first = row.substr(0, row.find(delimiter_));
  const std::string quoted = fmt::format("{0}{1}{0}{2}", quote, first, row.substr(first.size()));
  out.Truncate(start);
  out.Append(quoted);
}

void Encoder::AppendCsvValue(const Column& column, size_t row, ByteBuffer& out) {
  if (column.type().kind() == Type::kString) return AppendCsvText(column.String(row), out);
  scratch_.Clear();
  values_.AppendPlain(column, row, scratch_);
  if (column.type().is_numeric()) {
    std::replace(scratch_.data(), scratch_.data() + scratch_.size(), '.', decimal_);
  }
  AppendCsvText(scratch_.view(), out);
}

void Encoder::AppendCsvText(std::string_view text, ByteBuffer& out) const {
  const auto is_special = [&](char byte) {
    return byte == delimiter_ || byte == '"' || byte == '\n' || byte == '\r';
  };
  const auto is_space = [](char byte) { return byte == ' ' || byte == '\t'; };
  if (!text.empty() && !is_space(text.front()) && !is_space(text.back()) &&
      std::ranges::none_of(text, is_special)) {
    return out.Append(text);
  }
  out.AppendByte('"');
  for (const char byte : text) {
    if (byte == '"') out.AppendByte('"');
    out.AppendByte(byte);
  }
  out.AppendByte('"');
}

void Encoder::AppendTableCsvValue(const Column& column, size_t row, ByteBuffer& out) {
  const Type& type = column.type();
  if (column.IsNull(row)) return out.Append(format_.table().null_literal());
  if (type.kind() == Type::kString) return AppendTableCsvText(column.String(row), out);
  if (type.is_numeric() || type.kind() == Type::kBoolean) {
    return values_.AppendPlain(column, row, out);
  }
  scratch_.Clear();
  if (type.kind() == Type::kArray) {
    for (size_t i = column.ListBegin(row); i < column.ListEnd(row); ++i) {
      AppendTableCsvPart(column.elements(), i, i == column.ListBegin(row));
    }
  } else if (type.kind() == Type::kRow) {
    for (const Column& field : column.fields()) {
      AppendTableCsvPart(field, row, &field == column.fields().data());
    }
  } else {
    values_.AppendPlain(column, row, scratch_);
  }
  AppendTableCsvText(scratch_.view(), out);
}

void Encoder::AppendTableCsvPart(const Column& column, size_t row, bool first) {
  if (!first) scratch_.Append(format_.table().element_delimiter());
  if (column.IsNull(row)) return scratch_.Append(format_.table().null_literal());
  const size_t start = scratch_.size();
  values_.AppendPlain(column, row, scratch_);
  const std::string_view part = scratch_.view().substr(start);
  if (part.find(format_.table().element_delimiter()) != std::string_view::npos) {
    Refuse(part,
           "holds the array-element-delimiter, and would be read as two elements; set "
           "'csv.array-element-delimiter' to another character");
  }
}

// Flink quotes any long text, and a short one with a character that does not sort after both the
// delimiter and the quote.
void Encoder::AppendTableCsvText(std::string_view text, ByteBuffer& out) const {
  constexpr size_t kLongestBareText = 24;
  const proto::TableFormat& table = format_.table();
  if (table.quote().empty()) return out.Append(text);
  const char quote = table.quote().front();
  const char escape = table.escape().empty() ? quote : table.escape().front();
  const auto highest = static_cast<uint8_t>(std::max({delimiter_, quote, '\r'}));
  size_t java_length = 0;
  bool special = table.comments() && text.starts_with('#');
  for (const char character : text) {
    if (special || java_length > kLongestBareText) break;
    const auto byte = static_cast<uint8_t>(character);
    special = byte <= highest || character == escape;
    if ((byte & 0xc0) != 0x80) java_length += byte >= 0xf0 ? 2 : 1;
  }
  if (!special && java_length <= kLongestBareText) return out.Append(text);
  out.AppendByte(quote);
  if (text.find(quote) == std::string_view::npos && text.find(escape) == std::string_view::npos) {
    out.Append(text);
  } else {
    for (const char character : text) {
      if (character == quote || character == escape) out.AppendByte(character);
      out.AppendByte(character);
    }
  }
  out.AppendByte(quote);
}

Schema ChooseFields(const Schema& schema, std::span<const int> columns) {
  Schema chosen;
  for (const int column : columns) chosen.push_back(schema[column]);
  return chosen;
}

Batch ChooseColumns(const Batch& batch, std::span<const int> columns) {
  Batch chosen{.rows = batch.rows, .kinds = batch.kinds};
  for (const int column : columns) chosen.columns.push_back(batch.columns[column]);
  return chosen;
}

}  // namespace weir::formats
