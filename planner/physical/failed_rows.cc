#include "planner/physical/failed_rows.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "common/graph/moments.h"
#include "common/graph/parallelism.h"
#include "common/graph/topology.h"
#include "planner/plan/expressions.h"
#include "planner/plan/nodes.h"

namespace weir::planner {
namespace {

using proto::Expression;
using proto::Input;
using proto::Node;

// Only a Calc, a join and a Normalize can skip a row on which an expression fails. Any other node
// gets a Calc in front of it that evaluates the same expressions. These are that Calc's conditions:
// each is always TRUE, but fails wherever its expression does.
Expressions GuardsOf(const Node& node) {
  Expressions guards;
  const Expression yes = WordLiteral(Type::kBoolean, 1);
  const auto guard = [&](const Expression& value, const Expression& condition) {
    if (!value.has_call()) return;
    const Expression computed = CallOf("is null", Type::kBoolean, {value});
    const Expression asked = CallOf("and", Type::kBoolean, {condition, computed});
    Intern(CallOf("or", Type::kBoolean, {asked, yes}), guards);
  };
  guard(node.unnest().collection(), yes);
  guard(node.window().gap_ms(), yes);
  for (const proto::Aggregate& aggregate : AggregatesOf(node)) {
    if (GivesMoments(aggregate)) continue;  // Its arguments are never computed.
    guard(aggregate.filter(), yes);
    const Expression taken =
        aggregate.has_filter() ? CallOf("is true", Type::kBoolean, {aggregate.filter()}) : yes;
    for (const Expression& argument : aggregate.arguments()) guard(argument, taken);
  }
  return guards;
}

bool CanFailRows(const Node& node) {
  return node.calc().has_where() ||
         std::ranges::any_of(node.calc().select(), &Expression::has_call) ||
         node.join().has_condition() || node.normalize().input() != proto::Normalize::UPSERTS;
}

// Rebuilds a graph. The nodes downstream of NAME.bad come last, so that they can read the failed
// rows of all the others.
class FailedRowRouter {
 public:
  explicit FailedRowRouter(proto::JobGraph& graph)
      : old_(graph), graph_(graph), moved_(graph.nodes_size()) {}

  void Route() {
    std::vector<bool> of_bad_rows;
    for (const Node& node : old_.nodes()) {
      of_bad_rows.push_back(std::ranges::any_of(node.inputs(), [&](const Input& input) {
        return IsBadRows(input) || of_bad_rows[input.node()];
      }));
    }
    graph_.clear_nodes();
    for (const bool last : {false, true}) {
      for (int index = 0; index < old_.nodes_size(); ++index) {
        if (of_bad_rows[index] == last) Copy(index, /*routed=*/!last);
      }
    }
    SetParallelism(graph_.parallelism(), graph_);
  }

 private:
  bool IsBadRows(const Input& input) const {
    return input.port() == Input::SIDE && old_.nodes(input.node()).has_source();
  }

  bool HasReaderOfBadRows(int source) const {
    return std::ranges::any_of(old_.nodes(), [&](const Node& node) {
      return std::ranges::any_of(node.inputs(), [&](const Input& input) {
        return input.node() == source && IsBadRows(input);
      });
    });
  }

  // The upstream source that gets this node's failed rows as its bad rows, if one skips bad rows.
  std::optional<int> OwnerOf(int index) const {
    std::optional<int> owner;
    for (const int source : SourcesOf(old_, index)) {
      if (!old_.nodes(source).source().skip_failed_rows()) continue;
      if (HasReaderOfBadRows(source)) return source;
      owner = source;
    }
    return owner;
  }

  void Copy(int index, bool routed) {
    const std::optional<int> owner = OwnerOf(index);
    const auto add = [&](Node node) {
      node.set_skips_failed_rows((owner && CanFailRows(node)) || node.sink().skip_bad_rows());
      if (routed && owner && node.skips_failed_rows())
        failing_[*owner].push_back(graph_.nodes_size());
      *graph_.add_nodes() = std::move(node);
      return graph_.nodes_size() - 1;
    };
    Node node = old_.nodes(index);
    const Expressions guards = owner ? GuardsOf(node) : Expressions();
    node.clear_inputs();
    for (const Input& was : old_.nodes(index).inputs()) {
      for (Input& input : Moved(was)) {
        if (!guards.empty()) {
          input.set_node(add(Guard(node, input, guards)));
          input.set_port(Input::MAIN);
        }
        *node.add_inputs() = std::move(input);
      }
    }
    moved_[index] = add(std::move(node));
  }

  // `input` in the new graph. A reader of NAME.bad also gets an input from each node that can fail.
  std::vector<Input> Moved(const Input& input) {
    std::vector<Input> inputs = {input};
    inputs[0].set_node(moved_[input.node()]);
    if (!IsBadRows(input)) return inputs;
    for (const int failing : failing_[input.node()]) {
      inputs.emplace_back(input).set_node(failing);
      inputs.back().set_port(Input::FAILED);
    }
    return inputs;
  }

  // A Calc for the next input of `node`.
  Node Guard(const Node& node, const Input& input, const Expressions& guards) const {
    Input unpartitioned;
    unpartitioned.set_node(input.node());
    unpartitioned.set_port(input.port());
    Node guard = InternalCalc(fmt::format("{}.check{}", node.name(), node.inputs_size() + 1),
                              unpartitioned, {}, SchemaOf(graph_, input));
    guard.set_state_name(guard.name());
    *guard.mutable_calc()->mutable_where() = Conjunction(guards);
    return guard;
  }

  const proto::JobGraph old_;
  proto::JobGraph& graph_;
  std::vector<int> moved_;                   // A node's new index, by its old one.
  std::map<int, std::vector<int>> failing_;  // New indexes, by the old one of their source.
};

}  // namespace

void RouteFailedRows(proto::JobGraph& graph) {
  const auto skips = [](const Node& node) {
    return node.source().skip_failed_rows() || node.sink().skip_bad_rows();
  };
  if (std::ranges::any_of(graph.nodes(), skips)) FailedRowRouter(graph).Route();
}

}  // namespace weir::planner
