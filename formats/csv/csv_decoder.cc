#include <algorithm>

#include "common/base/text.h"
#include "formats/csv/csv.h"
#include "formats/json/json_parser.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

ValueRules CsvRulesOf(const proto::Format& format) {
  ValueRules rules = ValueRules::Of(format);
  rules.blank_is_null = true;
  return rules;
}

// Under Flink's rules a record has all the table's fields, also those that the query does not read.
void PlaceTableColumns(const DecoderSpec& spec, CsvLayout& layout) {
  const proto::TableFormat& table = spec.format.table();
  // An empty field is a value, so a blank line is a row if a record has only one field.
  layout.keep_blank_lines = !layout.comments && table.fields_size() == 1;
  // A line without any delimiter probably uses another one, whichever columns are read.
  int least = std::min(table.fields_size(), 2);
  for (const WantedColumn& column : spec.columns) {
    const auto place = std::find(table.fields().begin(), table.fields().end(), column.field.name);
    layout.field_of_column.push_back(static_cast<int>(place - table.fields().begin()));
    least = std::max(least, layout.field_of_column.back() + 1);
  }
  layout.least_fields = table.ignore_parse_errors() ? 0 : least;
  layout.most_fields = table.fields_size() + 1;  // A delimiter may end the line.
}

void PlaceLenientColumns(const DecoderSpec& spec, CsvLayout& layout) {
  for (const WantedColumn& column : spec.columns) {
    layout.field_of_column.push_back(static_cast<int>(layout.field_of_column.size()));
    // Spreadsheets save a blank row as ",,". That is a row of nulls only if all columns are
    // strings, because there is then no other way to write one.
    if (column.field.type != Type::kString) layout.skip_empty_rows = true;
  }
  layout.least_fields = layout.most_fields = spec.columns.size();
}

// The path to the part of a nested field that has failed, judging by how much of it was appended.
std::string FailedPart(const Column& out) {
  if (out.type().kind() == Type::kArray) {
    const size_t begin = out.size() == 0 ? 0 : out.ListEnd(out.size() - 1);
    return fmt::format("[{}]", out.elements().size() - begin + 1);
  }
  if (out.type().kind() != Type::kRow) return "";
  for (size_t i = 0; i < out.fields().size(); ++i) {
    if (out.fields()[i].size() < out.size()) return "." + out.type().fields()[i].name;
  }
  return "";
}

class CsvDecoder final : public TextDecoder {
 public:
  explicit CsvDecoder(const DecoderSpec& spec)
      : TextDecoder(spec, CsvRulesOf(spec.format)),
        declared_(spec.format),
        has_header_(rules_.lenient || spec.format.header()),
        nested_(spec_.columns, values_, rules_) {
    rules_.lenient ? PlaceLenientColumns(spec, declared_) : PlaceTableColumns(spec, declared_);
    declared_conventions_.point_may_group = declared_.delimiter == ';';
    declared_.conventions = declared_conventions_;
    if (spec.format.table().fields_size() == 1) reads_empty_messages_ = true;
  }

  absl::StatusOr<std::unique_ptr<FileLayout>> DetectLayout(Chunk start) override {
    auto layout = std::make_unique<CsvLayout>(declared_);
    layout->DetectLines(start.bytes);
    if (has_header_) {
      WEIR_ASSIGN_OR_RETURN(*layout, DetectCsvLayout(start, spec_, *layout, *this));
    }
    DetectConventions(start, *layout);
    return layout;
  }

  absl::StatusOr<SplitRead> Decode(const RecordBatch& input) override {
    Begin(input);
    layout_ = input.layout != nullptr ? static_cast<const CsvLayout*>(input.layout) : &declared_;
    for (const Record& record : input.records) DecodeOne(record);
    return builder_.Finish();
  }

 private:
  void DecodeOne(const Record& record) {
    if (record.fault != nullptr) return Reject(record, record.fault);
    // Files that were joined into one repeat the header, and perhaps the byte-order mark before it.
    if (!layout_->header.empty() && WithoutByteOrderMark(record.text) == layout_->header)
        [[unlikely]] {
      const bool may_be_row =
          layout_->header_names.size() == 1 &&
          (spec_.columns.empty() || spec_.columns[0].field.type == Type::kString);
      if (!may_be_row) return;
      return Reject(record,
                    "the line is the header again, or a value that equals it; remove it, or quote "
                    "it in another way than the header");
    }
    const absl::Status status = AppendRecord(record.text);
    if (!status.ok()) return Reject(record, MessageOf(status).append(AdviceOnHeader(record)));
    builder_.Keep(record);
  }

  std::string_view AdviceOnHeader(const Record& record) const {
    const auto is_named = [&](const WantedColumn& column) {
      return record.text.find(column.field.name) != kNowhere;
    };
    if (has_header_ || spec_.columns.empty() || !std::ranges::all_of(spec_.columns, is_named))
      return "";
    return rules_.Say({"; if a file starts with this header, set 'weir.header' = 'true'", ""});
  }

  std::string_view delimiter_key() const {
    return rules_.Say({"'csv.field-delimiter'", "`delimiter`"});
  }

  // Whether `fields_` are the header's names in another order.
  bool ReordersHeader() const {
    const std::vector<std::string>& names = layout_->header_names;
    if (names.size() != fields_.size()) return false;
    const auto is_name = [&](const CsvField& field) {
      return std::ranges::find(names, field.text) != names.end();
    };
    return std::ranges::all_of(fields_, is_name) &&
           std::ranges::is_permutation(
               fields_, names, {}, &CsvField::text,
               [](const std::string& name) { return std::string_view(name); }) &&
           !std::ranges::equal(fields_, names, {}, &CsvField::text);
  }

  absl::Status AppendRecord(std::string_view text) {
    if (!IsUtf8(text)) return Invalid("{}", kNotUtf8);
    CsvScan scan = ScanCsv(text, *layout_, fields_);
    size_t most_fields = layout_->most_fields;
    if (!has_header_) {
      const bool has_extra = fields_.size() == most_fields--;
      if (has_extra && fields_.back().text.find_first_not_of(' ') != std::string_view::npos) {
        scan.fault = CsvScan::Fault::kTooManyFields;
      }
    }
    switch (scan.fault) {
      case CsvScan::Fault::kOpenQuote:
        return Invalid("a quote is not closed, or its record is broken or longer than {}",
                       FormatBytes(kMaxRecordBytes));
      case CsvScan::Fault::kTextAfterQuote:
        return Invalid("text follows a closing quote; write a quote inside a field as \"\"");
      case CsvScan::Fault::kTooManyFields:
        return Invalid("the record has more than {}; a value that holds the {} needs quotes",
                       Counted(static_cast<int64_t>(most_fields), "field"), delimiter_key());
      case CsvScan::Fault::kNone:
        break;
    }
    if (scan.end != text.size()) return Invalid("the message holds more than one CSV record");
    if (ReordersHeader()) {
      return Invalid(
          "the line is a header with the columns in another order than the first; keep the parts "
          "of "
          "this file in separate files");
    }
    if (fields_.size() < layout_->least_fields) {
      return Invalid("the record has {} instead of {}, when the {} is '{}'",
                     Counted(std::ssize(fields_), "field"),
                     rules_.lenient ? layout_->least_fields : most_fields, delimiter_key(),
                     Printable({&layout_->delimiter, 1}));
    }
    for (int column = 0; column < std::ssize(values_); ++column) {
      const int field = layout_->field_of_column[column];
      if (field >= std::ssize(fields_)) {
        builder_.CountNulled(column, Invalid("the record ends before this field"));
        builder_.columns()[column].AppendNull();
      } else {
        WEIR_RETURN_IF_ERROR(AppendField(fields_[field], column));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AppendField(const CsvField& field, int column) {
    Column& out = builder_.columns()[column];
    if (rules_.lenient && field.text.empty() && !field.quoted) {
      out.AppendNull();
      return absl::OkStatus();
    }
    const std::string_view text = field.Unquote(*layout_, scratch_);
    const bool is_nested = out.type().is_nested();
    if (is_nested && rules_.lenient && (text.starts_with('[') || text.starts_with('{'))) {
      return nested_.AppendNested(text, column, out) ? absl::OkStatus()
                                                     : Invalid("{}", nested_.error());
    }
    const bool has_parts = is_nested && !rules_.lenient;
    const absl::Status status =
        has_parts ? AppendParts(text, column, out) : AppendValue(text, column, out);
    if (status.ok()) return status;
    return Annotate(status, "column " + Printable(spec_.columns[column].field.name +
                                                  (has_parts ? FailedPart(out) : "")));
  }

  absl::Status AppendValue(std::string_view text, int column, Column& out) {
    if (text != layout_->null_literal) return values_[column].AppendText(text, out);
    out.AppendNull();
    return absl::OkStatus();
  }

  // An array or a row as Flink writes it: "1;2;3".
  absl::Status AppendParts(std::string_view text, int column, Column& out) {
    const bool is_row = out.type().kind() == Type::kRow;
    if (text == layout_->null_literal || (is_row && text.empty()))
      return AppendValue(text, column, out);
    const char delimiter = layout_->element_delimiter;
    const size_t parts = text.empty() ? 0 : std::ranges::count(text, delimiter) + 1;
    if (is_row &&
        (parts > out.fields().size() || (parts < out.fields().size() && !rules_.ignore_errors))) {
      return values_[column].AppendStructure(text, out);
    }
    for (size_t i = 0; i < (is_row ? out.fields().size() : parts); ++i) {
      Column& into = is_row ? out.mutable_fields()[i] : out.mutable_elements();
      const std::string_view part = text.substr(0, text.find(delimiter));
      text.remove_prefix(std::min(part.size() + 1, text.size()));
      if (i < parts) {
        WEIR_RETURN_IF_ERROR(AppendValue(part, column, into));
      } else {
        builder_.CountNulled(column, Invalid("the row ends before one of its fields"));
        into.AppendNull();
      }
    }
    if (!is_row) out.EndList();
    return absl::OkStatus();
  }

  CsvLayout declared_;
  const bool has_header_;  // A file's header is looked for.
  JsonParser nested_;      // Under the lenient rules, a nested value is a field that holds JSON.
  const CsvLayout* layout_ = nullptr;
  std::vector<CsvField> fields_;
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Decoder> NewCsvDecoder(const DecoderSpec& spec) {
  return std::make_unique<CsvDecoder>(spec);
}

}  // namespace weir::formats
