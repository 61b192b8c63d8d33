#include "jobmanager/validation/operator_validation.h"

#include <algorithm>
#include <vector>

#include "common/base/text.h"
#include "common/graph/topology.h"
#include "expr/aggregates/aggregate_function.h"
#include "expr/aggregates/slicing.h"

namespace weir::jobmanager {
namespace {

using Aggregate = proto::Aggregate;
using Types = std::vector<Type>;

Types TypesOf(const Schema& schema) {
  Types types;
  for (const Field& field : schema) types.push_back(field.type);
  return types;
}

absl::StatusOr<Types> KeyTypes(const google::protobuf::RepeatedField<int32_t>& columns,
                               const Types& input) {
  Types types;
  for (const int column : columns) {
    if (column < 0 || column >= std::ssize(input)) {
      return Invalid("it is keyed by a column that its input does not have");
    }
    types.push_back(input[column]);
  }
  return types;
}

bool HaveOneLayout(const Types& left, const Types& right) {
  return std::ranges::equal(left, right, {}, &Type::layout, &Type::layout);
}

bool CanCompute(const proto::Node& node, const Aggregate& aggregate) {
  if (!Aggregate::Function_IsValid(aggregate.function())) return false;
  const expr::AggregateFunction& function = expr::FunctionOf(aggregate);
  const bool retracts =
      std::ranges::any_of(node.inputs(), &proto::Input::updating) || node.over().has_preceding();
  if (retracts && !expr::IsRetractable(aggregate)) return false;
  if (node.has_pre_aggregate()) return function.two_phase && !aggregate.distinct();
  if (node.has_window()) return function.mergeable;
  return !function.needs_window && (node.has_over() || !function.needs_over);
}

absl::Status AddAggregates(const proto::Node& node, Types& results) {
  for (const Aggregate& aggregate : AggregatesOf(node)) {
    const bool needs_argument = aggregate.function() == Aggregate::COUNT
                                    ? aggregate.distinct() || aggregate.merges()
                                    : aggregate.function() != Aggregate::FIRING;
    if (!CanCompute(node, aggregate) || !IsSound(aggregate.type()) ||
        ((needs_argument || aggregate.has_plugin()) && aggregate.arguments().empty())) {
      return Invalid("it cannot compute its aggregate {}",
                     Aggregate::Function_Name(aggregate.function()));
    }
    results.push_back(FromProto(aggregate.type()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Types> WindowColumns(const proto::Window& window, const Types& input) {
  WEIR_ASSIGN_OR_RETURN(Types results, KeyTypes(window.key_columns(), input));
  const bool sized =
      window.shape() == proto::Window::SLIDING || window.shape() == proto::Window::CUMULATIVE;
  if (sized && (window.size_ms() <= 0 || window.slide_ms() <= 0)) {
    return Invalid("its size and slide must be positive");
  }
  if (window.triggers().empty()) return Invalid("it has no trigger");
  if (!std::ranges::all_of(window.triggers(), proto::Trigger::Kind_IsValid,
                           &proto::Trigger::kind)) {
    return Invalid("a trigger is of a kind that this JobManager does not know");
  }
  const bool known =
      std::ranges::all_of(window.aggregates(), Aggregate::Function_IsValid, &Aggregate::function);
  if (window.sliced() && !(known && expr::CanSlice(window))) return Invalid("it cannot be sliced");
  if (window.shape() != proto::Window::GLOBAL)
    results.insert(results.end(), 2, Type::kTimestampLtz);
  return results;
}

absl::StatusOr<Types> UnnestColumns(const proto::Unnest& unnest, Types results) {
  const Type collection = FromProto(unnest.collection().type());
  if (!IsSound(unnest.collection().type()) || collection.layout() != Layout::kList) {
    return Invalid("it unnests something that is no array or map");
  }
  const Type& element = collection.element();
  const Types parts = element.kind() == Type::kRow ? TypesOf(element.fields()) : Types{element};
  results.insert(results.end(), parts.begin(), parts.end());
  if (unnest.ordinality()) results.emplace_back(Type::kInt);
  return results;
}

absl::StatusOr<Types> RankColumns(const proto::Rank& rank, Types results) {
  for (const proto::SortKey& by : rank.order()) {
    if (by.column() < 0 || by.column() >= std::ssize(results)) {
      return Invalid("it is ordered by a column that its input does not have");
    }
  }
  if (rank.numbered()) results.emplace_back(Type::kBigint);
  return results;
}

absl::StatusOr<Types> ProcessColumns(const proto::Node& node, const Types& input) {
  WEIR_ASSIGN_OR_RETURN(Types results, KeyTypes(InputOf(node).key_columns(), input));
  for (const auto& output : node.process().function().function().outputs()) {
    if (!output.name().empty()) continue;
    for (const Field& field : FromProto(output.schema())) results.push_back(field.type);
  }
  return results;
}

absl::StatusOr<Types> JoinColumns(const proto::JobGraph& graph, const proto::Node& node,
                                  Types left) {
  const proto::Join& join = node.join();
  const bool gives_pairs = join.type() != proto::Join::SEMI && join.type() != proto::Join::ANTI;
  if (join.mode_case() == proto::Join::MODE_NOT_SET || !proto::Join::Type_IsValid(join.type()) ||
      (join.has_interval() && !gives_pairs) ||
      (join.has_temporal() && join.type() != proto::Join::INNER &&
       join.type() != proto::Join::LEFT)) {
    return Invalid("it is a join of a kind that this JobManager does not know");
  }
  const Types right = TypesOf(SchemaOf(graph, InputOf(node, 1)));
  WEIR_ASSIGN_OR_RETURN(const Types left_key, KeyTypes(InputOf(node, 0).key_columns(), left));
  WEIR_ASSIGN_OR_RETURN(const Types right_key, KeyTypes(InputOf(node, 1).key_columns(), right));
  if (!HaveOneLayout(left_key, right_key)) return Invalid("the keys of its two sides differ");
  if (gives_pairs) left.insert(left.end(), right.begin(), right.end());
  return left;
}

// The types of the results' columns, up to the aggregates.
absl::StatusOr<Types> LeadingColumns(const proto::JobGraph& graph, const proto::Node& node) {
  const Types input = TypesOf(SchemaOf(graph, InputOf(node)));
  if (node.has_window()) return WindowColumns(node.window(), input);
  if (node.has_unnest()) return UnnestColumns(node.unnest(), input);
  if (node.has_pre_aggregate()) return KeyTypes(node.pre_aggregate().key_columns(), input);
  if (node.has_group_aggregate()) return KeyTypes(InputOf(node).key_columns(), input);
  if (node.has_process()) return ProcessColumns(node, input);
  if (node.has_rank()) return RankColumns(node.rank(), input);
  if (node.has_join()) return JoinColumns(graph, node, input);
  WEIR_RETURN_IF_ERROR(KeyTypes(node.normalize().used_columns(), input).status());
  WEIR_RETURN_IF_ERROR(KeyTypes(node.normalize().image_columns(), input).status());
  if (node.over().preceding() < 0) return Invalid("its frame must not start after its row");
  return input;
}

}  // namespace

absl::Status ValidateOperator(const proto::JobGraph& graph, const proto::Node& node) {
  const auto inputs_on = [&](int side) {
    return std::ranges::count(node.inputs(), side, &proto::Input::side);
  };
  if (inputs_on(0) == 0 || (inputs_on(1) > 0) != node.has_join() ||
      inputs_on(0) + inputs_on(1) != node.inputs_size()) {
    return Invalid("a join, and only a join, has inputs on a left and a right side");
  }
  if (IsKeyed(node) && node.parallelism() > graph.key_groups()) {
    return Invalid("its parallelism, {}, is above the job's {}", node.parallelism(),
                   Counted(graph.key_groups(), "key group"));
  }
  WEIR_ASSIGN_OR_RETURN(Types results, LeadingColumns(graph, node));
  WEIR_RETURN_IF_ERROR(AddAggregates(node, results));
  const Types declared = TypesOf(FromProto(node.schema()));
  // A window's function adds columns of its own.
  if (node.has_window() ? results.size() <= declared.size() : HaveOneLayout(results, declared)) {
    return absl::OkStatus();
  }
  return Invalid("its schema is not that of the rows that it puts out");
}

}  // namespace weir::jobmanager
