#include <algorithm>
#include <array>
#include <optional>

#include "common/base/text.h"
#include "formats/csv/csv.h"
#include "formats/format.h"
#include "formats/value_writer.h"

namespace weir::formats {
namespace {

// Under Flink's rules the bytes are Flink's. Under the lenient rules a null is an empty field, an
// empty string is "", and a nested value is its JSON.
class CsvEncoder final : public LineEncoder<CsvEncoder> {
 public:
  CsvEncoder(const proto::Format& spec, const Schema& schema)
      : layout_(spec),
        lenient_(!spec.has_table()),
        language_(LanguageOf(spec)),
        decimal_(spec.decimal().empty() ? '.' : spec.decimal().front()),
        null_(layout_.null_literal.value_or("")),
        values_(spec) {
    ByteBuffer line;
    for (int i = 0; i < std::ssize(schema); ++i) {
      if (i > 0) line.AppendByte(layout_.delimiter);
      AppendText(names_.emplace_back(FieldName(spec, schema, i)), line);
      if (!null_row_marker_ && schema[i].type != Type::kString) null_row_marker_ = i;
    }
    line.AppendByte('\n');
    if (spec.has_header() ? spec.header() : lenient_) header_ = line.view();
  }

  std::string_view file_header() const override { return header_; }
  std::string_view file_extension() const override { return "csv"; }
  absl::Status status() const override { return status_; }

  void AppendMessage(const Batch& batch, size_t row, ByteBuffer& out) override {
    const bool all_null =
        lenient_ && std::ranges::all_of(batch.columns, [&](const ColumnPtr& column) {
          return column->IsNull(row);
        });
    if (all_null) return AppendNullRow(out);
    const size_t start = out.size();
    for (field_ = 0; field_ < batch.columns.size(); ++field_) {
      if (field_ > 0) out.AppendByte(layout_.delimiter);
      const size_t field_start = out.size();
      AppendField(*batch.columns[field_], row, out);
      if (layout_.quote == 0) CheckUnquoted(out.view().substr(field_start));
    }
    QuoteIfHeader(start, out);
  }

 private:
  // Readers skip a line with nothing in it. So a row of nulls has "" in a field that is not a
  // string, where that is read as null too.
  void AppendNullRow(ByteBuffer& out) {
    if (names_.size() == 1 && !null_row_marker_) {
      status_.Update(
          Invalid("the only column is a string and is null, which CSV cannot tell from an empty "
                  "string or a blank line; replace the null with COALESCE, or write JSON"));
    }
    for (size_t i = 0; i < names_.size(); ++i) {
      if (i > 0) out.AppendByte(layout_.delimiter);
      if (i == null_row_marker_) out.Append("\"\"");
    }
  }

  void AppendField(const Column& column, size_t row, ByteBuffer& out) {
    const Type& type = column.type();
    if (column.IsNull(row)) return out.Append(null_);
    if (type.kind() == Type::kString) return AppendText(column.String(row), out);
    if (!lenient_ && (type.is_numeric() || type.kind() == Type::kBoolean)) {
      return values_.AppendPlain(column, row, out);
    }
    scratch_.Clear();
    if (!lenient_ && type.kind() == Type::kArray) {
      for (size_t i = column.ListBegin(row); i < column.ListEnd(row); ++i) {
        AppendPart(column.elements(), i, i == column.ListBegin(row));
      }
    } else if (!lenient_ && type.kind() == Type::kRow) {
      for (const Column& field : column.fields())
        AppendPart(field, row, &field == column.fields().data());
    } else {
      values_.AppendPlain(column, row, scratch_);
    }
    if (decimal_ != '.' && type.is_numeric()) {
      std::replace(scratch_.data(), scratch_.data() + scratch_.size(), '.', decimal_);
    }
    AppendText(scratch_.view(), out);
  }

  // Appends an element of an array, or a field of a row, to `scratch_`.
  void AppendPart(const Column& column, size_t row, bool first) {
    if (!first) scratch_.AppendByte(layout_.element_delimiter);
    if (column.IsNull(row)) return scratch_.Append(null_);
    const size_t start = scratch_.size();
    values_.AppendPlain(column, row, scratch_);
    const std::string_view part = scratch_.view().substr(start);
    if (part.find(layout_.element_delimiter) == kNowhere) return;
    Fail(part, "holds the array-element-delimiter, and would be read as two elements",
         {"set 'csv.array-element-delimiter' to another character", "write JSON"});
  }

  void AppendText(std::string_view text, ByteBuffer& out) const {
    if (!(lenient_ ? NeedsQuotes(text) : FlinkQuotes(text))) return out.Append(text);
    const char quote = layout_.quote;
    out.AppendByte(quote);
    if (text.find(quote) == kNowhere && (escape() == quote || text.find(escape()) == kNowhere)) {
      out.Append(text);
    } else {
      for (const char byte : text) {
        if (byte == quote || byte == escape()) out.AppendByte(byte);
        out.AppendByte(byte);
      }
    }
    out.AppendByte(quote);
  }

  char escape() const { return layout_.escape != 0 ? layout_.escape : layout_.quote; }

  bool NeedsQuotes(std::string_view text) const {
    const auto is_special = [&](char byte) {
      return byte == layout_.delimiter || byte == '"' || byte == '\n' || byte == '\r';
    };
    const auto is_space = [](char byte) { return byte == ' ' || byte == '\t'; };
    return text.empty() || is_space(text.front()) || is_space(text.back()) ||
           std::ranges::any_of(text, is_special);
  }

  // Flink quotes any long text, and a short one that has a character whose code is not above both
  // the delimiter's and the quote's.
  bool FlinkQuotes(std::string_view text) const {
    constexpr size_t kLongestBareText = 24;
    if (layout_.quote == 0) return false;
    if (layout_.comments && text.starts_with('#')) return true;
    const auto highest = static_cast<uint8_t>(std::max({layout_.delimiter, layout_.quote, '\r'}));
    const char escape_character = escape();
    size_t java_length = 0;
    for (const char character : text) {
      const auto byte = static_cast<uint8_t>(character);
      if ((byte & 0xc0) != 0x80) java_length += byte >= 0xf0 ? 2 : 1;
      if (byte <= highest || character == escape_character || java_length > kLongestBareText)
        return true;
    }
    return false;
  }

  void CheckUnquoted(std::string_view text) {
    const std::array ends = {layout_.delimiter, '\n', '\r'};
    if (text.find_first_of(ends.data(), 0, ends.size()) == kNowhere) return;
    Fail(text, "holds the field delimiter or a line end, and needs quotes",
         "remove the format's 'csv.disable-quote-character'");
  }

  // Readers skip a line that repeats the header, so a row that equals it gets its first field
  // quoted.
  void QuoteIfHeader(size_t start, ByteBuffer& out) const {
    const std::string_view row = out.view().substr(start);
    if (row.size() + 1 != header_.size() || !header_.starts_with(row)) return;
    if (layout_.quote == 0 || row.starts_with(layout_.quote)) return;
    const std::string_view first = row.substr(0, row.find(layout_.delimiter));
    const std::string quoted =
        fmt::format("{0}{1}{0}{2}", layout_.quote, first, row.substr(first.size()));
    out.Truncate(start);
    out.Append(quoted);
  }

  // Notes, for status(), that `text` would not be read back as it is.
  void Fail(std::string_view text, std::string_view reason, Spelling advice) {
    status_.Update(Invalid("column {}: '{}' {}; {}", Printable(names_[field_]), Excerpt(text),
                           reason, advice.In(language_)));
  }

  const CsvLayout layout_;
  const bool lenient_;
  const Language language_;
  const char decimal_;
  const std::string null_;
  ValueWriter values_;
  std::vector<std::string> names_;
  std::optional<size_t> null_row_marker_;  // The first column that is not a string.
  std::string header_;
  size_t field_ = 0;  // The one being written.
  ByteBuffer scratch_;
  absl::Status status_;
};

}  // namespace

std::unique_ptr<Encoder> NewCsvEncoder(const proto::Format& spec, const Schema& schema) {
  return std::make_unique<CsvEncoder>(spec, schema);
}

}  // namespace weir::formats
