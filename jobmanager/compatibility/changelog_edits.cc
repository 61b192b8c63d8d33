#include "jobmanager/compatibility/changelog_edits.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "common/graph/topology.h"
#include "connectors/connector.h"
#include "jobmanager/compatibility/expression_hash.h"

namespace weir::jobmanager {
namespace {

using proto::Node;

// Marks rows whose retractions will not match what was sent. No stored plan has this condition.
constexpr size_t kLost = 0;

// The rows that a node puts out, as a function of those of their origin.
struct Lineage {
  std::string origin;  // A state name.
  // The origin keeps its state, and so will retract rows that it sent before the edit.
  bool continues = true;
  std::set<size_t> conditions;
  std::vector<size_t> columns;
};

// One changelog among the inputs of a node.
struct ChangelogInput {
  std::string origin;
  bool continues;
  bool lost;
  int side;
  size_t hash;
};

// Whether a node produces retractions even from an append-only input.
bool StartsChangelog(const Node& node) {
  if (node.has_source())
    return connectors::SourceTraitsOf(node).changes != connectors::Changes::kNone;
  if (node.join().has_regular()) {
    return node.join().type() != proto::Join::INNER && node.join().type() != proto::Join::SEMI;
  }
  return !node.group_aggregate().aggregates().empty() || node.deduplicate().keep_last() ||
         (node.has_rank() && !node.rank().windowed());
}

// Whether a node is the Normalize that keeps the rows of a changelog table.
bool HoldsTable(const proto::JobGraph& graph, const Node& node) {
  return node.has_normalize() && std::ranges::any_of(graph.nodes(), [&](const Node& table) {
           return table.has_source() && table.state_name() + ".normalize" == node.state_name();
         });
}

// The planner adds these to find the rows on which an expression fails. They never filter.
bool IsOnlyACheck(const proto::Expression::Call& call) {
  return call.function() == "is required" ||
         (call.function() == "or" && std::ranges::any_of(call.arguments(), [](const auto& each) {
            return each.literal().integer() == 1;
          }));
}

void AddConditions(const proto::Expression& where, Lineage& rows) {
  if (where.call().function() == "and") {
    for (const proto::Expression& each : where.call().arguments()) AddConditions(each, rows);
  } else if (!IsOnlyACheck(where.call())) {
    rows.conditions.insert(HashOf(where, rows.columns));
  }
}

// Applies a stateless node's filter and projection to `rows`.
Lineage Through(const Node& node, Lineage rows) {
  if (node.calc().has_where()) AddConditions(node.calc().where(), rows);
  if (!node.calc().select().empty()) {
    std::vector<size_t> selected;
    for (const proto::Expression& each : node.calc().select()) {
      selected.push_back(HashOf(each, rows.columns));
    }
    rows.columns = std::move(selected);
  }
  if (node.has_unnest()) {
    const size_t elements =
        absl::HashOf(HashOf(node.unnest().collection(), rows.columns), node.unnest().outer());
    rows.conditions.insert(elements);
    for (int part = 0; std::ssize(rows.columns) < node.schema().fields_size(); ++part) {
      rows.columns.push_back(absl::HashOf(elements, part));
    }
  }
  return rows;
}

// Follows the changelogs of one graph, a node at a time and in order.
class ChangelogTracer {
 public:
  explicit ChangelogTracer(const proto::JobGraph& graph) : graph_(graph) {}

  std::vector<ChangelogInput> InputsOf(const Node& node) const {
    std::vector<ChangelogInput> inputs;
    for (const proto::Input& input : node.inputs()) {
      const std::optional<Lineage>& rows = lineages_[input.node()];
      if (!rows || input.port() != proto::Input::MAIN) continue;
      std::multiset<size_t> columns;
      const std::vector<size_t> names = HashesOfNames(SchemaOf(graph_, input));
      for (size_t i = 0; i < std::min(names.size(), rows->columns.size()); ++i) {
        columns.insert(absl::HashOf(names[i], rows->columns[i]));
      }
      inputs.push_back({rows->origin, rows->continues, rows->conditions.contains(kLost),
                        input.side(),
                        absl::HashOf(rows->origin, rows->conditions, columns, input.side())});
    }
    return inputs;
  }

  // `kept`: the node keeps its state or, if it is stateless, its inputs. `existed`: the job had the
  // node before the edit.
  void Add(const Node& node, bool kept, bool existed) {
    const bool updating = StartsChangelog(node) ||
                          std::ranges::any_of(InputsOf(node), [&](const ChangelogInput& input) {
                            return input.side == 0 || !node.join().has_temporal();
                          });
    lineages_.push_back(updating ? std::optional(Trace(node, kept, existed)) : std::nullopt);
  }

 private:
  Lineage Trace(const Node& node, bool kept, bool existed) const {
    const Schema schema = FromProto(node.schema());
    if (node.has_source()) return {node.state_name(), kept, {}, HashesOfNames(schema)};
    const proto::Input& input = node.inputs(0);
    const std::optional<Lineage>& before = lineages_[input.node()];
    const bool passes_on = node.inputs_size() == 1 && before;
    if (passes_on && !IsKeyed(node)) return Through(node, *before);
    if (passes_on && node.has_normalize()) {
      // A Normalize that starts empty forwards retractions unchanged. That is correct for a table
      // with before images, but not for upserts, or for a value such as NOW() that it had stored.
      const bool has_before_images =
          HoldsTable(graph_, node) && node.normalize().input() != proto::Normalize::UPSERTS;
      Lineage rows = *before;
      if (kept) rows.continues = true;
      if (existed && !kept && !has_before_images) rows.conditions.insert(kLost);
      return rows;
    }
    if (!IsKeyed(node)) {  // A union in a job file.
      Lineage rows{node.state_name(), true, {}, HashesOfNames(SchemaOf(graph_, input))};
      if (!kept) rows.conditions.insert(kLost);
      return Through(node, std::move(rows));
    }
    // The signature fixes the positions of the output columns, but not their names.
    Lineage rows{node.state_name(), kept};
    for (size_t i = 0; i < schema.size(); ++i) rows.columns.push_back(absl::HashOf(i));
    return rows;
  }

  const proto::JobGraph& graph_;
  std::vector<std::optional<Lineage>> lineages_;  // By node. Empty for an append-only output.
};

// Why an operator whose inputs were `was` cannot keep its state with the inputs `now`, or "".
std::string FindMismatch(const std::vector<ChangelogInput>& was, std::vector<ChangelogInput> now) {
  for (const ChangelogInput& old : was) {
    const auto same = std::ranges::find(now, old.hash, &ChangelogInput::hash);
    if (same != now.end() && same->continues) {
      now.erase(same);
    } else if (std::ranges::any_of(now, [&](const ChangelogInput& input) {
                 return input.origin == old.origin && input.continues && !input.lost;
               })) {
      return fmt::format(
          "the changes of '{}' are now filtered or computed differently on their way to it, so "
          "their retractions would not match the rows that it holds",
          old.origin);
    } else {
      return fmt::format("it holds rows of '{}', which would never be retracted", old.origin);
    }
  }
  const auto added = std::ranges::find_if(now, &ChangelogInput::continues);
  if (added == now.end()) return "";
  return fmt::format("it would get retractions of rows of '{}' that it has never seen",
                     added->origin);
}

}  // namespace

std::map<std::string, std::string> StateOfEditedChangelogs(const proto::JobGraph& stored,
                                                           const proto::JobGraph& next,
                                                           const std::set<std::string>& fitting) {
  std::map<std::string, std::vector<ChangelogInput>> stored_inputs;
  ChangelogTracer before(stored);
  for (const Node& node : stored.nodes()) {
    stored_inputs[node.state_name()] = before.InputsOf(node);
    before.Add(node, /*kept=*/true, /*existed=*/true);
  }
  std::map<std::string, std::string> reasons;
  ChangelogTracer after(next);
  for (const Node& node : next.nodes()) {
    const std::string& name = node.state_name();
    bool kept = fitting.contains(name);
    // A Materialize of upserts has no state at a checkpoint. A table's Normalize retracts the rows
    // that it has stored, whatever its source now produces.
    const bool immune = node.materialize().has_upserts() || HoldsTable(next, node);
    if (kept && !immune) {
      const std::string reason = FindMismatch(stored_inputs.at(name), after.InputsOf(node));
      kept = reason.empty();
      if (!kept && (IsKeyed(node) || node.has_sink())) reasons[name] = reason;
    }
    after.Add(node, kept, stored_inputs.contains(name));
  }
  return reasons;
}

}  // namespace weir::jobmanager
