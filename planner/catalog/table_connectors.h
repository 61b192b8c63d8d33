// From a table's WITH options, under Flink's names, to Weir's sources and sinks.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "planner/catalog/settings.h"
#include "planner/parser/table.h"
#include "proto/connector.pb.h"

namespace weir::planner {

// What a stream holds besides inserts. See RowKind in common/data/batch.h.
enum class Changes { kNone, kUpserts, kRetractions };

struct TableSetting {
  const ScriptSettings& settings;
  std::string folder;  // That of the script, which relative paths start from.
};

struct TableSource {
  // Of `time`, only what the options and settings say, such as `idle_after_ms`.
  proto::Source source;
  Changes changes = Changes::kNone;
  std::optional<int> parallelism;
};

// A source whose rows have the `wanted` columns of `table`. These ascend, none is computed, and
// there may be none. For upserts they include the primary key.
TableSource PlanTableSource(const Table& table, std::span<const int> wanted,
                            const TableSetting& setting, Diagnostics& diagnostics);

struct TableSink {
  proto::Sink sink;
  Changes accepts = Changes::kNone;
  std::optional<int> parallelism;
};

// A sink that is given the columns of `table` that are written, in their order.
TableSink PlanTableSink(const Table& table, const TableSetting& setting, Diagnostics& diagnostics);

// The sink that prints the rows of a bare SELECT. It accepts retractions.
proto::Sink PlanResultSink(const TableSetting& setting);

}  // namespace weir::planner
