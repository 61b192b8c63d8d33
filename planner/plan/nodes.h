// Pieces of the job graph that scripts and job files build alike.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// Gives `node` its `own` parallelism if it has one, and otherwise the rule `otherwise`.
inline void SetScaling(std::optional<int> own, proto::Node::Scaling otherwise, proto::Node& node) {
  node.set_scaling(own ? proto::Node::OWN : otherwise);
  node.set_parallelism(own.value_or(1));
}

inline void HashBy(const auto& key_columns, proto::Input& input) {
  input.set_partitioning(proto::Input::HASH);
  input.mutable_key_columns()->Add(key_columns.begin(), key_columns.end());
}

// A Calc that the planner adds, chained to its input and hidden from users.
inline proto::Node InternalCalc(const std::string& name, proto::Input input, proto::Calc calc,
                                const Schema& schema) {
  proto::Node node;
  node.set_name(name);
  node.set_internal(true);
  node.set_scaling(proto::Node::OF_INPUTS);
  *node.add_inputs() = std::move(input);
  *node.mutable_calc() = std::move(calc);
  *node.mutable_schema() = ToProto(schema);
  return node;
}

}  // namespace weir::planner
