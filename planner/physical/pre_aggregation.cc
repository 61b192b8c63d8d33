#include "planner/physical/pre_aggregation.h"

#include <algorithm>
#include <numeric>

#include "common/graph/topology.h"
#include "expr/aggregates/aggregate_function.h"
#include "planner/plan/expressions.h"

namespace weir::planner {
namespace {

using proto::Aggregate;

bool Decomposes(const Aggregate& aggregate) {
  const expr::AggregateFunction& function = expr::FunctionOf(aggregate);
  if (!function.two_phase || aggregate.distinct()) return false;
  if (function.state != expr::AggregateFunction::kSum) return true;
  // A sum of doubles would depend on where batches end. The sums that go with a variance have a
  // type of another kind than their argument's, and so state that a sum of partial sums does not
  // have.
  const Type type = FromProto(aggregate.type());
  return !type.is_floating() && type.kind() == TypeOf(aggregate.arguments(0)).kind();
}

}  // namespace

std::optional<proto::Node> SplitAggregation(const proto::JobGraph& graph, proto::Node& node) {
  const proto::Window& window = node.window();
  if (graph.parallelism() == 1 || node.inputs(0).updating() ||
      !(window.sliced() || node.group_aggregate().mini_batch())) {
    return std::nullopt;
  }
  auto& aggregates = *(node.has_window() ? node.mutable_window()->mutable_aggregates()
                                         : node.mutable_group_aggregate()->mutable_aggregates());
  if (!std::ranges::all_of(aggregates, Decomposes)) return std::nullopt;

  proto::Node combiner;
  combiner.set_internal(true);
  combiner.set_scaling(proto::Node::OF_INPUTS);
  proto::PreAggregate& spec = *combiner.mutable_pre_aggregate();
  *spec.mutable_key_columns() = node.inputs(0).key_columns();
  *spec.mutable_aggregates() = aggregates;
  spec.set_slice_ms(std::gcd(window.size_ms(), window.slide_ms()));
  spec.set_offset_ms(window.offset_ms());

  const Schema input = SchemaOf(graph, node.inputs(0));
  Schema partial;
  for (const int column : spec.key_columns()) partial.push_back(input[column]);
  int result = node.schema().fields_size() - aggregates.size();
  for (Aggregate& aggregate : aggregates) {
    const Type type = FromProto(aggregate.type());
    aggregate.clear_filter();
    aggregate.clear_arguments();
    *aggregate.add_arguments() = ColumnExpression(static_cast<int>(partial.size()), type);
    aggregate.set_merges(aggregate.function() == Aggregate::COUNT);
    partial.push_back({node.schema().fields(result++).name(), type});
  }
  *combiner.mutable_schema() = ToProto(partial);

  for (proto::Input& each : *node.mutable_inputs()) {
    std::iota(each.mutable_key_columns()->begin(), each.mutable_key_columns()->end(), 0);
  }
  if (node.has_window())
    *node.mutable_window()->mutable_key_columns() = node.inputs(0).key_columns();
  return combiner;
}

}  // namespace weir::planner
