// Plans of SQL's operators, built by hand for tests.
#pragma once

#include <string>
#include <vector>

#include <google/protobuf/text_format.h>

#include "common/base/check.h"
#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// The node that a PlanOf is about.
inline constexpr int kPlannedNode = 1;

// A source of `input`, and after it the node that `text` spells in protobuf's text format, keyed by
// `key` on each of its sides.
inline proto::JobGraph PlanOf(const std::string& text, const Schema& input, const Schema& output,
                              bool updating = false, const std::vector<int>& key = {0}) {
  proto::JobGraph graph;
  graph.set_key_groups(8);
  *graph.add_nodes()->mutable_schema() = ToProto(input);
  proto::Node& node = *graph.add_nodes();
  WEIR_CHECK(google::protobuf::TextFormat::ParseFromString(text, &node));
  node.set_state_name("tested");
  *node.mutable_schema() = ToProto(output);
  for (int side = 0; side < (node.has_join() ? 2 : 1); ++side) {
    proto::Input& edge = *node.add_inputs();
    edge.mutable_key_columns()->Add(key.begin(), key.end());
    edge.set_side(side);
    edge.set_updating(updating);
  }
  return graph;
}

// The rest build parts of such a text.
inline std::string TypeText(const Type& type) {
  return "type {" + ToProto(type).ShortDebugString() + "}";
}

inline std::string ColumnText(const Schema& schema, int column) {
  return "{column: " + std::to_string(column) + " " + TypeText(schema[column].type) + "}";
}

// An aggregate of a column, or with a negative `column` of none.
inline std::string AggregateText(const std::string& function, const Schema& schema, int column,
                                 const Type& result, const std::string& more = "") {
  return " aggregates {function: " + function + " " + TypeText(result) +
         (column < 0 ? "" : " arguments " + ColumnText(schema, column)) + " " + more + "}";
}

inline Schema Concatenated(Schema left, const Schema& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

}  // namespace weir::operators
