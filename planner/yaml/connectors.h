// Reads the entries of `sources` and `sinks`, apart from where they stand in the graph.
#pragma once

#include <string>

#include "connectors/table.h"
#include "planner/parser/table.h"
#include "planner/plan/expressions.h"
#include "planner/yaml/setting.h"

namespace weir::planner {

inline constexpr size_t kMaxColumns = 4096;

struct JobFacts {
  std::string folder;  // Absolute: relative paths start here. Empty: they are refused.
};

struct JobSource {
  connectors::TableSource plan;
  Schema schema;
  ColumnSet primary_key;
  ColumnSet metadata;
};

struct JobSink {
  connectors::TableSink plan;
  Table table;  // Without options.
};

JobSource ReadSource(const Setting& source, const JobFacts& job);

// `schema` is that of the sink's input, and `updated` is true if that is not only inserts.
JobSink ReadSink(const Setting& sink, const JobFacts& job, const Schema& schema, bool updated);

// The column that `name` names, or else zero after a refusal.
int ColumnNamed(const Setting& name, const Schema& schema);

}  // namespace weir::planner
