#include "formats/record_decoder.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/time/zone.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

// A run of JSON is small enough to stay in the processor's cache with its index.
constexpr size_t kRunBytes = 16 << 10;

// A record of an unknown shape costs about as much as this many of a known one save. Input with too
// many shapes uses up its credit, and goes to the parser alone for a while.
constexpr int64_t kShapeMissCost = 16;
constexpr int64_t kMostShapeCredit = 256 * kShapeMissCost;
constexpr int64_t kShapePauseRecords = 32 << 10;

const proto::ColumnOrigin& OriginOf(const proto::Source& spec, int column) {
  return column < spec.origins_size() ? spec.origins(column)
                                      : proto::ColumnOrigin::default_instance();
}

std::vector<JsonTarget> TargetsOf(const proto::Source& spec, const Schema& schema) {
  std::vector<JsonTarget> targets;
  for (int column = 0; column < std::ssize(schema); ++column) {
    const proto::ColumnOrigin& origin = OriginOf(spec, column);
    std::vector<std::string> path(origin.path().begin(), origin.path().end());
    if (path.empty()) path.push_back(schema[column].name);
    if (origin.metadata() != proto::ColumnOrigin::PAYLOAD) path.clear();
    targets.push_back({schema[column].name, std::move(path)});
  }
  return targets;
}

std::vector<std::string> FieldNamesOf(const proto::Source& spec, const Schema& schema) {
  std::vector<std::string> names;
  for (const JsonTarget& target : TargetsOf(spec, schema)) {
    std::string& name = names.emplace_back();
    for (const std::string& step : target.path) name += (name.empty() ? "" : ".") + step;
  }
  return names;
}

std::vector<ValueParser> ValueParsersOf(const proto::Source& spec, const Schema& schema,
                                        absl::TimeZone zone, RowBuilder& builder) {
  std::vector<ValueParser> parsers;
  parsers.reserve(schema.size());
  for (int column = 0; column < std::ssize(schema); ++column) {
    if (spec.format().has_table()) {
      parsers.emplace_back(TableValues(
          spec.format(), zone,
          [&builder, column](const absl::Status& error) { builder.CountNulled(column, error); }));
    } else {
      parsers.emplace_back(OriginOf(spec, column).unit(), zone);
    }
  }
  return parsers;
}

void DeclareTableCsv(const proto::TableFormat& table, const Schema& schema, Dialect& dialect) {
  dialect.quote = table.quote().empty() ? '\0' : table.quote().front();
  dialect.escape = table.escape().empty() ? '\0' : table.escape().front();
  dialect.comments = table.comments();
  // An empty field is a value, so a blank line is a row where a record has one field.
  dialect.keep_blank_lines = !table.comments() && table.fields_size() == 1;
  for (const Field& field : schema) {
    const auto place = std::find(table.fields().begin(), table.fields().end(), field.name);
    dialect.field_of_column.push_back(static_cast<int>(place - table.fields().begin()));
  }
  if (!table.ignore_parse_errors()) {
    // A line without any delimiter is likely to have another one, whichever columns are read.
    int least = std::min(table.fields_size(), 2);
    for (const int field : dialect.field_of_column) least = std::max(least, field + 1);
    dialect.least_fields = least;
  }
  dialect.most_fields = table.fields_size() + 1;  // A delimiter may end the line.
}

Dialect DeclaredDialect(const proto::Source& spec, const Schema& schema,
                        const std::vector<std::string>& field_names) {
  const proto::Format& format = spec.format();
  Dialect dialect;
  if (!format.decimal().empty()) dialect.conventions.decimal = format.decimal().front();
  if (format.date_order() != proto::Format::DATE_ORDER_UNSET) {
    dialect.conventions.date_order = format.date_order() == proto::Format::DAY_FIRST
                                         ? DateOrder::kDayFirst
                                         : DateOrder::kMonthFirst;
  }
  if (format.kind() == proto::Format::RAW) dialect.shape = Dialect::Shape::kLines;
  if (format.kind() != proto::Format::CSV) return dialect;

  dialect.shape = Dialect::Shape::kCsv;
  if (!format.delimiter().empty()) dialect.delimiter = format.delimiter().front();
  dialect.conventions.point_may_group = dialect.delimiter == ';';
  if (format.has_table()) {
    DeclareTableCsv(format.table(), schema, dialect);
    return dialect;
  }
  // Spreadsheets save a blank row as ",,". Only where all columns are strings has a row of nulls no
  // other spelling.
  dialect.skip_empty_rows =
      std::ranges::any_of(schema, [](const Field& field) { return field.type != Type::kString; });
  int fields = 0;
  for (const std::string& name : field_names) {
    dialect.field_of_column.push_back(name.empty() ? -1 : fields++);
  }
  dialect.least_fields = dialect.most_fields = fields;
  return dialect;
}

// The path to the part of a CSV field that has failed, from how much of it was appended.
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

// Files that were joined into one repeat the header, and perhaps the byte-order mark before it.
bool RepeatsHeader(std::string_view text, const Dialect& dialect) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return !dialect.header.empty() && text == dialect.header;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordDecoder>> RecordDecoder::Create(const proto::Source& spec,
                                                                     const Schema& schema,
                                                                     const JsonNaming& naming) {
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(spec.format().timezone()));
  return std::unique_ptr<RecordDecoder>(new RecordDecoder(spec, schema, naming, zone));
}

RecordDecoder::RecordDecoder(const proto::Source& spec, Schema schema, const JsonNaming& naming,
                             absl::TimeZone zone)
    : table_(spec.format().has_table() ? std::optional(spec.format().table()) : std::nullopt),
      headed_(spec.format().header()),
      has_tombstones_(spec.format().kind() == proto::Format::DEBEZIUM_JSON),
      schema_(std::move(schema)),
      field_names_(FieldNamesOf(spec, schema_)),
      declared_(DeclaredDialect(spec, schema_, field_names_)),
      builder_(schema_, spec.time()),
      values_(ValueParsersOf(spec, schema_, zone, builder_)),
      json_(TargetsOf(spec, schema_), values_, naming),
      shapes_(TargetsOf(spec, schema_), schema_, values_),
      envelope_(TargetsOf(spec, schema_), schema_, naming),
      shape_credit_(kMostShapeCredit) {}

void RecordDecoder::Begin(const Dialect& dialect, int64_t latest_time_ms, size_t expected_rows,
                          RowBuilder::Locator locate) {
  dialect_ = &dialect;
  for (ValueParser& value : values_) value.Use(dialect.conventions);
  builder_.Begin(latest_time_ms, expected_rows, std::move(locate));
  shapes_.Bind(builder_.columns());
}

Evidence RecordDecoder::Weigh(const Dialect& dialect, std::span<const Record> records) {
  Evidence evidence;
  Begin(dialect, kMaxTime, records.size(), [](int64_t) { return std::string(); });
  for (ValueParser& value : values_) value.Use(dialect.conventions, &evidence);
  weighing_ = true;  // A value that is tried by shape and then by the parser would count twice.
  Decode(records);
  weighing_ = false;
  for (ValueParser& value : values_) value.Use(dialect.conventions);
  Finish();
  return evidence;
}

void RecordDecoder::RefuseForTime(const Record& record) {
  const std::optional<std::string> near_miss = json_.NearMiss(builder_.time_column());
  builder_.RefuseForTime(record, near_miss
                                     ? fmt::format("; if the field {} is meant, name it in `from`",
                                                   Printable(*near_miss))
                                     : "");
}

void RecordDecoder::RefuseText(const Record& record, std::string error) {
  if (error.ends_with(kNotUtf8)) {
    error += table_ ? "; for a file, name its encoding, as in 'weir.encoding' = 'windows-1252'"
                    : "; for a file, set `encoding` to its own, such as windows-1252";
  }
  builder_.Refuse(record, std::move(error));
}

void RecordDecoder::Decode(std::span<const Record> records) {
  if (dialect_->shape == Dialect::Shape::kCsv) {
    for (const Record& record : records) DecodeCsv(record);
    return;
  }
  while (!records.empty()) {
    const bool by_shape = shape_credit_ >= 0 && !weighing_;
    records = records.subspan(by_shape ? DecodeByShape(records) : DecodeByParser(records));
  }
}

size_t RecordDecoder::DecodeByShape(std::span<const Record> records) {
  size_t done = 0;
  for (const Record& record : records) {
    if (record.fault != nullptr || !shapes_.Append(record.text, builder_.rows())) break;
    Keep(record);
    ++done;
  }
  shape_credit_ = std::min(shape_credit_ + static_cast<int64_t>(done), kMostShapeCredit);
  if (done == records.size()) return done;

  builder_.UncountNulled();  // The record is read again.
  DecodeJson(records[done], /*by_shape=*/true);
  return done + 1;
}

void RecordDecoder::ChargeForShape(bool known) {
  shape_credit_ = std::min(shape_credit_ + (known ? 1 : -kShapeMissCost), kMostShapeCredit);
  if (shape_credit_ < 0) shape_credit_ = -kShapePauseRecords;
}

// How many of `records` to parse together. Zero if the first has to go alone.
size_t RecordDecoder::RunLength(std::span<const Record> records) const {
  size_t length = 0;
  for (size_t bytes = 0; length < records.size() && bytes < kRunBytes; ++length) {
    const Record& record = records[length];
    if (record.fault != nullptr || (envelope_.expected() && ConnectEnvelope::MayBeOne(record.text)))
      break;
    bytes += record.text.size() + 1;
  }
  return length;
}

size_t RecordDecoder::DecodeByParser(std::span<const Record> records) {
  const std::span<const Record> run = records.first(std::max<size_t>(RunLength(records), 1));
  // After a failure the rest of the run goes singly, so no record is parsed more than twice.
  const size_t done = run.size() == 1 ? 0 : DecodeJsonRun(run);
  for (const Record& record : run.subspan(done)) DecodeJson(record, /*by_shape=*/false);
  if (shape_credit_ < 0) {
    shape_credit_ += std::ssize(run);
    if (shape_credit_ >= 0) shape_credit_ = kMostShapeCredit / 4;
  }
  return run.size();
}

size_t RecordDecoder::DecodeJsonRun(std::span<const Record> run) {
  if (!json_.Load(run)) return 0;
  for (size_t i = 0; i < run.size(); ++i) {
    if (!json_.Next(builder_.columns(), builder_.rows())) {
      builder_.Undo();
      return i;
    }
    Keep(run[i]);
  }
  return run.size();
}

void RecordDecoder::DecodeJson(const Record& record, bool by_shape) {
  if (record.fault != nullptr) return builder_.Refuse(record, record.fault);
  const std::optional<std::string_view> payload = envelope_.Open(record.text);
  const std::string_view text = payload.value_or(record.text);
  if (has_tombstones_ && text == "null") return builder_.CountTombstone();
  const bool known = by_shape && payload && shapes_.Append(text, builder_.rows());
  if (by_shape) ChargeForShape(known);
  if (known) return Keep(record);
  builder_.UncountNulled();
  if (!AppendJson(text)) return RefuseText(record, json_.error());
  // A shape knows names only as they are spelled, and must not take an envelope for a plain record.
  const bool learnable =
      !json_.changed_case() && !(envelope_.expected() && ConnectEnvelope::MayBeOne(text));
  if (by_shape && learnable) shapes_.Learn(text);
  Keep(record);
}

bool RecordDecoder::AppendJson(std::string_view text) {
  Record record{text};
  if (!json_.Load({&record, 1})) {
    if (!table_) return false;
    record.text = scratch_ = EscapeControlsInStrings(text);
    if (!json_.Load({&record, 1})) return false;
  }
  return json_.Next(builder_.columns(), builder_.rows());
}

void RecordDecoder::DecodeCsv(const Record& record) {
  if (record.fault != nullptr) return builder_.Refuse(record, record.fault);
  if (RepeatsHeader(record.text, *dialect_)) [[unlikely]] {
    const bool may_be_row = dialect_->header_names.size() == 1 &&
                            (schema_.empty() || schema_.front().type == Type::kString);
    if (!may_be_row) return;
    return builder_.Refuse(record,
                           "the line is the header again, or a value that equals it; remove it, or "
                           "quote it in another way than the header");
  }
  const absl::Status status = AppendCsv(record.text);
  if (!status.ok()) return RefuseText(record, MessageOf(status) + AdviceOnHeader(record));
  Keep(record);
}

// Whether `fields_` are the header's names in another order.
bool RecordDecoder::ReordersHeader() const {
  const std::vector<std::string>& names = dialect_->header_names;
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

std::string_view RecordDecoder::delimiter_key() const {
  return table_ ? "'csv.field-delimiter'" : "`delimiter`";
}

std::string RecordDecoder::AdviceOnHeader(const Record& record) const {
  const auto is_named = [&](const Field& field) {
    return record.text.find(field.name) != std::string_view::npos;
  };
  if (!table_ || headed_ || schema_.empty() || !std::ranges::all_of(schema_, is_named)) return "";
  return "; if a file starts with this header, set 'weir.header' = 'true'";
}

absl::Status RecordDecoder::AppendCsv(std::string_view text) {
  if (!IsUtf8(text)) return Invalid("{}", kNotUtf8);
  CsvScan scan = ScanCsv(text, *dialect_, fields_);
  size_t most_fields = dialect_->most_fields;
  if (table_ && !headed_) {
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
        "the line is a header with the columns in another order than the first; keep the parts of "
        "this file in separate files");
  }
  if (fields_.size() < dialect_->least_fields) {
    return Invalid("the record has {} instead of {}, when the {} is '{}'",
                   Counted(std::ssize(fields_), "field"),
                   table_ ? most_fields : dialect_->least_fields, delimiter_key(),
                   Printable({&dialect_->delimiter, 1}));
  }
  for (int column = 0; column < std::ssize(schema_); ++column) {
    const int field = dialect_->field_of_column[column];
    if (field >= std::ssize(fields_)) {
      builder_.CountNulled(column, Invalid("the record ends before this field"));
      builder_.columns()[column].AppendNull();
    } else if (field >= 0) {
      WEIR_RETURN_IF_ERROR(AppendCsvField(fields_[field], column));
    }
  }
  return absl::OkStatus();
}

absl::Status RecordDecoder::AppendCsvField(const CsvField& field, int column) {
  Column& out = builder_.columns()[column];
  if (field.text.empty() && !field.quoted && !table_) {
    out.AppendNull();
    return absl::OkStatus();
  }
  const std::string_view text = field.Unquote(*dialect_, scratch_);
  if (!table_ && out.type().is_nested() && (text.starts_with('[') || text.starts_with('{'))) {
    return json_.AppendNested(text, column, out) ? absl::OkStatus() : Invalid("{}", json_.error());
  }
  const absl::Status status =
      table_ ? AppendTableCsvField(text, column, out) : values_[column].AppendText(text, out);
  if (status.ok()) return status;
  return Annotate(status,
                  "column " + Printable(schema_[column].name + (table_ ? FailedPart(out) : "")));
}

bool RecordDecoder::IsNullLiteral(std::string_view text) const {
  return table_->has_null_literal() && text == table_->null_literal();
}

absl::Status RecordDecoder::AppendTableCsvPart(std::string_view text, ValueParser& value,
                                               Column& out) const {
  if (!IsNullLiteral(text)) return value.AppendText(text, out);
  out.AppendNull();
  return absl::OkStatus();
}

absl::Status RecordDecoder::AppendTableCsvField(std::string_view text, int column, Column& out) {
  ValueParser& value = values_[column];
  const bool is_row = out.type().kind() == Type::kRow;
  if (!out.type().is_nested() || IsNullLiteral(text) || (is_row && text.empty())) {
    return AppendTableCsvPart(text, value, out);
  }
  const char delimiter = table_->element_delimiter().front();
  const size_t parts = text.empty() ? 0 : std::ranges::count(text, delimiter) + 1;
  if (is_row && (parts > out.fields().size() ||
                 (parts < out.fields().size() && !table_->ignore_parse_errors()))) {
    return value.table()->AppendStructure(text, out);
  }
  for (size_t i = 0; i < (is_row ? out.fields().size() : parts); ++i) {
    Column& into = is_row ? out.mutable_fields()[i] : out.mutable_elements();
    const std::string_view part = text.substr(0, text.find(delimiter));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (i < parts) {
      WEIR_RETURN_IF_ERROR(AppendTableCsvPart(part, value, into));
    } else {
      builder_.CountNulled(column, Invalid("the row ends before one of its fields"));
      into.AppendNull();
    }
  }
  if (!is_row) out.EndList();
  return absl::OkStatus();
}

std::vector<std::string> RecordDecoder::Warnings() const {
  std::vector<std::string> warnings;
  for (int column = 0; column < std::ssize(schema_); ++column) {
    const std::string name = Printable(schema_[column].name);
    if (const std::optional<int64_t> epoch = values_[column].epoch_in_1970()) {
      warnings.push_back(fmt::format(
          "{} {} is in 1970: {} read as milliseconds is {}. If the numbers are seconds, give the "
          "column `unit: s`.",
          column == builder_.time_column() ? "Event time" : "Column", name, *epoch,
          FormatTimestamp(*epoch)));
    }
    if (const std::optional<std::string> near_miss = json_.NearMiss(column)) {
      warnings.push_back(
          fmt::format("Column {} is null, because no record has had a field {}. Some have {}: if "
                      "that is meant, {}.",
                      name, Printable(field_names_[column]), Printable(*near_miss),
                      table_ ? "give the column that name" : "name it in the column's `from`"));
    }
  }
  return warnings;
}

}  // namespace weir::formats
