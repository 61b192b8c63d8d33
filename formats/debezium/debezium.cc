#include "formats/debezium/debezium.h"

#include <algorithm>
#include <utility>

#include <simdjson.h>

#include "common/base/text.h"
#include "formats/unavailable_value.h"

namespace weir::formats {
namespace {

// The first columns that an event is read into. Its wanted parts follow.
enum EventColumn { kBefore, kAfter, kOperation, kEventColumns };

constexpr std::string_view kKeyOrFullIdentity =
    "declare the table's PRIMARY KEY or, in PostgreSQL, set the table's REPLICA IDENTITY to FULL";

// A heartbeat, the start or end of a transaction, or a change of schema. Each has a topic of its
// own, which a pattern or a dump can mix with the others.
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

}  // namespace

DebeziumEvents::DebeziumEvents(const proto::TableFormat& format,
                               std::span<const WantedColumn> wanted)
    : keyed_(!format.primary_key().empty()) {
  size_t fields = 0;
  size_t parts = kEventColumns;
  for (WantedColumn column : wanted) {
    std::vector<std::string>& path = column.envelope_path;
    if (format.schema_included() && path.size() > 1) path.erase(path.begin());
    const size_t index = path.empty() ? fields++ : parts++;
    const bool is_key =
        path.empty() && std::ranges::count(format.primary_key(), column.field.name) > 0;
    outputs_.push_back({std::move(column), index, is_key});
  }
}

Schema DebeziumEvents::Describe(proto::Source& spec) const {
  Schema image;
  for (const Output& output : outputs_) {
    if (output.wanted.envelope_path.empty()) image.push_back(output.wanted.field);
  }
  if (image.empty()) image.push_back({"", Type::kString});  // A row has at least one field.
  Schema schema = {
      {"before", Type::RowOf(image)}, {"after", Type::RowOf(image)}, {"op", Type::kString}};
  for (size_t i = 0; i < schema.size(); ++i) spec.add_origins();
  for (const Output& output : outputs_) {
    const auto& [field, path] = output.wanted;
    if (path.empty()) continue;
    spec.add_origins()->mutable_path()->Add(path.begin(), path.end());
    schema.push_back(field);
  }
  return schema;
}

absl::StatusOr<SplitRead> DebeziumEvents::Unwrap(SplitRead events, std::span<const Record> records,
                                                 const RowBuilder::Locator& locate) const {
  const Batch& in = events.batch;
  Schema schema;
  for (const Output& output : outputs_) schema.push_back(output.wanted.field);
  RowBuilder builder(std::move(schema), proto::SourceTime());
  builder.Begin(kMaxTime, in.rows, locate);
  std::vector<RowKind> kinds;
  for (size_t row = 0; row < in.rows; ++row) {
    const int64_t position = events.positions[row];
    const std::string_view operation = in.columns[kOperation]->String(row);
    if (operation == "m") continue;
    if (operation == "t") {
      return Unmet(
          "{}: the table was truncated. The event does not name the rows that are gone, so they "
          "cannot be retracted, and skipping it would leave them in every result. Empty the sinks "
          "and start the job afresh, on the events that follow this one. To empty a table while "
          "a job reads it, use DELETE",
          locate(position));
    }
    std::string fault = AppendChanges(in, row, builder.columns(), kinds);
    if (fault.empty()) {
      while (builder.rows() < kinds.size()) builder.TryKeep(position);
      continue;
    }
    kinds.resize(builder.rows());
    const Record& record = *std::ranges::lower_bound(records, position, {}, &Record::position);
    if (!operation.empty() || !IsNotice(record.text)) builder.Refuse(record, std::move(fault));
  }
  SplitRead read = builder.Finish();
  read.batch.kinds = std::move(kinds);
  read.bad_rows.insert(read.bad_rows.begin(), events.bad_rows.begin(), events.bad_rows.end());
  read.tombstones = events.tombstones;
  read.nulled = events.nulled;
  read.first_nulled = std::move(events.first_nulled);
  return read;
}

std::string DebeziumEvents::AppendChanges(const Batch& events, size_t row,
                                          std::span<Column> columns,
                                          std::vector<RowKind>& kinds) const {
  const auto append = [&](EventColumn image, RowKind kind) {
    kinds.push_back(kind);
    return AppendChange(events, row, image, columns);
  };
  const std::string_view operation = events.columns[kOperation]->String(row);
  if (operation == "r" && keyed_) return append(kAfter, RowKind::kUpdateAfter);
  if (operation == "c" || operation == "r") return append(kAfter, RowKind::kInsert);
  if (operation == "d") return append(kBefore, RowKind::kDelete);
  if (operation.empty()) {
    return "the record has no \"op\", so it is not a change event; for plain rows, set the format "
           "to 'json'";
  }
  if (operation != "u")
    return fmt::format("\"op\" is '{}', and not c, r, u or d", Excerpt(operation));
  if (!events.columns[kBefore]->IsNull(row)) {
    if (std::string fault = append(kBefore, RowKind::kUpdateBefore); !fault.empty()) return fault;
  } else if (!keyed_) {
    return fmt::format("\"before\" is null, so the update does not say which row it replaces; {}",
                       kKeyOrFullIdentity);
  }
  return append(kAfter, RowKind::kUpdateAfter);
}

std::string DebeziumEvents::AppendChange(const Batch& events, size_t row, int image,
                                         std::span<Column> columns) const {
  if (events.columns[image]->IsNull(row)) {
    if (image == kAfter) return "\"after\" is null";
    return "\"before\" is null; in PostgreSQL, set the table's REPLICA IDENTITY to FULL";
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto& [wanted, index, is_key] = outputs_[i];
    if (!wanted.envelope_path.empty()) {
      columns[i].AppendFrom(*events.columns[index], row);
      continue;
    }
    const Column* values = &events.columns[image]->fields()[index];
    if (is_key && values->IsNull(row)) {
      return fmt::format(
          "column {}: it is in the PRIMARY KEY, and is null or missing in \"{}\"; declare the key "
          "that the database's table has",
          Printable(wanted.field.name), image == kBefore ? "before" : "after");
    }
    if (values->type().layout() != Layout::kWord && IsUnavailableValue(*values, row)) [[unlikely]] {
      values = &events.columns[kBefore]->fields()[index];
      if (!HasLargeValue(*values, row)) {
        if (!keyed_ || is_key) {
          return fmt::format("column {}: Debezium left out a large value that has not changed; {}",
                             Printable(wanted.field.name), kKeyOrFullIdentity);
        }
        values = &events.columns[image]->fields()[index];
      }
    }
    columns[i].AppendFrom(*values, row);
  }
  return "";
}

}  // namespace weir::formats
