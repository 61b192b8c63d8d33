// Reads the entries of `sources` and `sinks`, apart from where they stand in the graph.
#pragma once

#include <string>

#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

inline constexpr size_t kMaxColumns = 4096;

struct JobFacts {
  std::string folder;  // Absolute: relative paths start here. Empty: they are refused.
};

// Sets the node's source and its schema.
void ReadSource(const Setting& source, const JobFacts& job, proto::Node& node);

// `schema` is that of its input.
proto::Sink ReadSink(const Setting& sink, const JobFacts& job, const Schema& schema);

// The column that `name` names, or else zero after a refusal.
int ColumnNamed(const Setting& name, const Schema& schema);

}  // namespace weir::planner
