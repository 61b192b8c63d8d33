#include "formats/debezium/debezium_decoder.h"

#include <algorithm>
#include <utility>

#include <simdjson.h>

#include "common/base/text.h"
#include "formats/debezium/debezium.pb.h"
#include "formats/json/connect_values.h"
#include "formats/unavailable_value.h"

namespace weir::formats {
namespace {

// The first columns that an event is read into. The envelope's fields that are wanted follow.
enum EventColumn { kBefore, kAfter, kOperation, kEventColumns };

// A heartbeat, the start or end of a transaction, or a change of schema. Each has a topic of its
// own, but a topic pattern or a dump can mix them with changes.
bool IsNotice(std::string_view record) {
  simdjson::dom::parser parser;
  simdjson::dom::object fields;
  if (parser.parse(record.data(), record.size()).get(fields) != simdjson::SUCCESS) return false;
  if (simdjson::dom::object payload; fields["payload"].get(payload) == simdjson::SUCCESS) {
    fields = payload;
  }
  const auto has = [&](std::string_view name) { return fields[name].error() == simdjson::SUCCESS; };
  return (has("ts_ms") && fields.size() == 1) || (has("status") && has("event_count")) ||
         (has("ddl") && has("databaseName"));
}

// An image that holds only the key has a null or an empty value in the other columns.
bool HasLargeValue(const Column& column, size_t row) {
  const bool empty = column.type().is_nested() ? column.ListBegin(row) == column.ListEnd(row)
                                               : column.String(row).empty();
  return !empty && !IsUnavailableValue(column, row);
}

// Decimals and times as Debezium writes them, in events that have no schema to describe them.
class DebeziumValues final : public SpecialValues {
 public:
  absl::Status CheckNumberText(std::string_view text, const Type& type) const override {
    if (!MayBeBase64Decimal(text, type)) return absl::OkStatus();
    return Invalid(
        "'{}' may be a decimal in Base64, and the message has no schema to tell its scale; {}, or "
        "set Debezium's decimal.handling.mode to string. If it is a number already, declare the "
        "column as STRING and CAST it",
        Excerpt(text), kSendSchemas);
  }

  std::optional<std::string> NumberOf(std::string_view structure) const override {
    return SpellVariableDecimal(structure);
  }

  absl::StatusOr<std::string> TimeOf(int64_t count, const Type& type) const override {
    WEIR_ASSIGN_OR_RETURN(const TimeCount unit, InferTimeCount(count, type));
    return SpellTimeCount(count, unit, type);
  }

  // A null in place of the placeholder would be taken for the column's new value.
  absl::Status CheckUnreadable(std::string_view text, const Type& type) const override {
    if (!IsUnavailableText(text)) return absl::OkStatus();
    return Invalid(
        "Debezium left out a large value that has not changed, and its placeholder is not of type "
        "{}; in PostgreSQL, set the table's REPLICA IDENTITY to FULL",
        type.ToSql());
  }
};

const DebeziumValues kDebeziumValues;

// The columns that an event is read into: see EventColumn.
DecoderSpec EventSpecOf(const DecoderSpec& spec) {
  const bool schema_included =
      spec.format.table().GetExtension(proto::DebeziumOptions::schema_included);
  DecoderSpec event{.format = spec.format,
                    .columns = std::vector<WantedColumn>(kEventColumns),
                    .zone = spec.zone};
  Schema image;
  for (WantedColumn column : spec.columns) {
    if (!column.in_envelope) {
      image.push_back({column.path.front(), column.field.type});
      continue;
    }
    if (schema_included && column.path.size() > 1) column.path.erase(column.path.begin());
    // The envelope's times are milliseconds, which a timestamp column holds as they are.
    if (column.field.type.is_timestamp()) column.field.type = Type::kBigint;
    event.columns.push_back(std::move(column));
  }
  if (image.empty()) image.push_back({"", Type::kString});  // A row has at least one field.
  event.columns[kBefore] = {{"before", Type::RowOf(image)}, {"before"}};
  event.columns[kAfter] = {{"after", Type::RowOf(image)}, {"after"}};
  event.columns[kOperation] = {{"op", Type::kString}, {"op"}};
  return event;
}

}  // namespace

DebeziumDecoder::DebeziumDecoder(const DecoderSpec& spec)
    : JsonDecoder(EventSpecOf(spec), /*images=*/2, &kDebeziumValues),
      keyed_(!spec.format.table().primary_key().empty()),
      changes_(SchemaOf(spec)) {
  size_t fields = 0;
  size_t parts = kEventColumns;
  for (const WantedColumn& column : spec.columns) {
    const bool is_key =
        std::ranges::count(spec.format.table().primary_key(), column.field.name) > 0;
    outputs_.push_back({column.in_envelope, column.in_envelope ? parts++ : fields++, is_key});
  }
}

std::string DebeziumDecoder::AdviceOnKey() const {
  return fmt::format(
      "{} or, in PostgreSQL, set the table's REPLICA IDENTITY to FULL",
      rules_.Say({"declare the table's PRIMARY KEY", "set the source's `primary_key`"}));
}

absl::StatusOr<SplitRead> DebeziumDecoder::Decode(const RecordBatch& input) {
  WEIR_ASSIGN_OR_RETURN(SplitRead events, JsonDecoder::Decode(input));
  const Batch& in = events.batch;
  changes_.Begin(input);
  std::vector<RowKind> kinds;
  for (size_t row = 0; row < in.rows; ++row) {
    const Record& record = input.records[events.positions[row]];
    const std::string_view operation = in.columns[kOperation]->String(row);
    if (operation == "m") continue;
    if (operation == "t") {
      return Unmet(
          "{}: the table was truncated. The event does not name the rows that are gone, so they "
          "cannot be retracted, and skipping it would leave them in every result. Empty the sinks "
          "and start the job afresh, on the events that follow this one. To empty a table while "
          "a job reads it, use DELETE",
          input.locate(record.position));
    }
    std::string fault = AppendChanges(in, row, kinds);
    if (fault.empty()) {
      while (changes_.rows() < kinds.size()) changes_.Keep(record);
      continue;
    }
    kinds.resize(changes_.rows());
    if (!operation.empty() || !IsNotice(record.text)) changes_.Reject(record, std::move(fault));
  }
  SplitRead read = changes_.Finish();
  read.batch.kinds = std::move(kinds);
  read.bad_rows.insert(read.bad_rows.begin(), events.bad_rows.begin(), events.bad_rows.end());
  read.tombstones = events.tombstones;
  read.nulled = events.nulled;
  read.first_nulled = std::move(events.first_nulled);
  return read;
}

std::string DebeziumDecoder::AppendChanges(const Batch& events, size_t row,
                                           std::vector<RowKind>& kinds) {
  const auto append = [&](EventColumn image, RowKind kind) {
    kinds.push_back(kind);
    return AppendChange(events, row, image);
  };
  const std::string_view operation = events.columns[kOperation]->String(row);
  if (operation == "r" && keyed_) return append(kAfter, RowKind::kUpdateAfter);
  if (operation == "c" || operation == "r") return append(kAfter, RowKind::kInsert);
  if (operation == "d") return append(kBefore, RowKind::kDelete);
  if (operation.empty()) {
    return fmt::format(
        "the record has no \"op\", so it is not a change event; for plain rows, set {}",
        rules_.Say({"the format to 'json'", "`format: json`"}));
  }
  if (operation != "u")
    return fmt::format("\"op\" is '{}', and not c, r, u or d", Excerpt(operation));
  if (!events.columns[kBefore]->IsNull(row)) {
    if (std::string fault = append(kBefore, RowKind::kUpdateBefore); !fault.empty()) return fault;
  } else if (!keyed_) {
    return fmt::format("\"before\" is null, so the update does not say which row it replaces; {}",
                       AdviceOnKey());
  }
  return append(kAfter, RowKind::kUpdateAfter);
}

std::string DebeziumDecoder::AppendChange(const Batch& events, size_t row, int image) {
  if (events.columns[image]->IsNull(row)) {
    if (image == kAfter) return "\"after\" is null";
    return "\"before\" is null; in PostgreSQL, set the table's REPLICA IDENTITY to FULL";
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto [in_envelope, index, is_key] = outputs_[i];
    Column& out = changes_.columns()[i];
    if (in_envelope) {
      out.AppendFrom(*events.columns[index], row);
      continue;
    }
    const Column* values = &events.columns[image]->fields()[index];
    if (is_key && values->IsNull(row)) {
      return fmt::format(
          "column {}: it is in the PRIMARY KEY, and is null or missing in \"{}\"; declare the key "
          "that the database's table has",
          Printable(changes_.schema()[i].name), image == kBefore ? "before" : "after");
    }
    if (values->type().layout() != Layout::kWord && IsUnavailableValue(*values, row)) [[unlikely]] {
      values = &events.columns[kBefore]->fields()[index];
      if (!HasLargeValue(*values, row)) {
        if (!keyed_ || is_key) {
          return fmt::format("column {}: Debezium left out a large value that has not changed; {}",
                             Printable(changes_.schema()[i].name), AdviceOnKey());
        }
        values = &events.columns[image]->fields()[index];
      }
    }
    out.AppendFrom(*values, row);
  }
  return "";
}

}  // namespace weir::formats
