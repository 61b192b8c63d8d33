#include "planner/explain/describe_relational.h"

#include <algorithm>

#include "common/graph/moments.h"
#include "common/graph/topology.h"
#include "common/options/diagnostics.h"
#include "common/time/duration.h"
#include "planner/parser/tokens.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using proto::Node;
using Aggregates = google::protobuf::RepeatedPtrField<proto::Aggregate>;
using Phrases = std::vector<std::string>;

std::string AggregateSignature(const proto::Aggregate& aggregate, const Schema& input) {
  if (aggregate.has_plugin()) {
    const proto::PluginFunction& function = aggregate.plugin().function();
    Phrases types;
    for (const proto::Type& type : function.parameters())
      types.push_back(FromProto(type).ToString());
    return fmt::format("{} of {}, a plug-in's, with the state {}",
                       SpellAggregate(aggregate, NamesOf(input)), Joined(types),
                       function.state_type());
  }
  Phrases types;
  for (const proto::Expression& argument : aggregate.arguments()) {
    types.push_back(FromProto(argument.type()).ToString());
  }
  if (GivesMoments(aggregate)) types.pop_back();
  return SpellAggregate(aggregate, NamesOf(input)) + (types.empty() ? "" : " of " + Joined(types));
}

// Of both sides of a join.
ColumnNames InputNames(const proto::JobGraph& graph, const Node& node) {
  if (!node.has_join()) return NamesOf(SchemaOf(graph, InputOf(node)));
  ColumnNames names = NamesOf(SchemaOf(graph, InputOf(node, 0)), "left.");
  const ColumnNames right = NamesOf(SchemaOf(graph, InputOf(node, 1)), "right.");
  names.insert(names.end(), right.begin(), right.end());
  return names;
}

std::string DescribeOver(const proto::Over& over) {
  const std::string_view order = over.by_event_time() ? "event time" : "arrival";
  if (over.aggregates().empty()) return fmt::format("sort by {}", order);
  std::string reach = "all";
  if (over.has_preceding()) {
    reach = over.range() ? FormatDuration(over.preceding()) : std::to_string(over.preceding());
  }
  return fmt::format("over {} of {} before, by {}", over.range() ? "a range" : "rows", reach,
                     order);
}

std::string DescribeRank(const proto::Rank& rank, const ColumnNames& names) {
  Phrases order;
  for (const proto::SortKey& key : rank.order()) {
    order.push_back(fmt::format("{} {} nulls {}", names[key.column()],
                                key.descending() ? "desc" : "asc",
                                key.nulls_first() ? "first" : "last"));
  }
  order.emplace_back(rank.later_wins() ? "the latest" : "the earliest");
  return fmt::format("ranks {} to {}{} by {}", rank.first(), rank.last(),
                     rank.windowed() ? " of each window" : "", Joined(order));
}

std::string DescribeJoin(const proto::Join& join, const ColumnNames& names) {
  std::string text = Lowercase(proto::Join::Type_Name(join.type())) + " join";
  if (join.has_windowed()) text += " of windows";
  if (join.has_temporal()) text += " as of event time";
  if (join.has_interval()) {
    text += fmt::format(", left less right {} time from {} to {}",
                        join.interval().by_clock() ? "processing" : "event",
                        FormatDuration(join.interval().lower_ms()),
                        FormatDuration(join.interval().upper_ms()));
  }
  for (int i = 0; i < join.nulls_match_size(); ++i) {
    if (join.nulls_match(i)) text += fmt::format(", nulls match in key {}", i + 1);
  }
  return join.has_condition() ? text + ", on " + SpellExpression(join.condition(), names) : text;
}

// What the node does, apart from its aggregates.
std::string Headline(const Node& node, const ColumnNames& names) {
  switch (node.kind_case()) {
    case Node::kUnnest:
      return fmt::format("unnest {}{}", SpellExpression(node.unnest().collection(), names),
                         node.unnest().outer() ? ", or nulls" : "");
    case Node::kPreAggregate:
      return "combine the rows of a key within a batch";
    case Node::kGroupAggregate:
      return node.group_aggregate().aggregates().empty() ? "distinct" : "group";
    case Node::kOver:
      return DescribeOver(node.over());
    case Node::kRank:
      return DescribeRank(node.rank(), names);
    case Node::kDeduplicate:
      return fmt::format("keep the {} row by {}", node.deduplicate().keep_last() ? "last" : "first",
                         node.deduplicate().by_event_time() ? "event time" : "arrival");
    case Node::kJoin:
      return DescribeJoin(node.join(), names);
    case Node::kNormalize:
      return node.normalize().input() == proto::Normalize::CHANGES
                 ? "match retractions with their rows"
                 : "turn upserts into retractions";
    default:
      if (node.materialize().retracts()) return "keep one row for each key";
      return node.materialize().has_upserts() ? "turn a deletion and an insert into an update"
                                              : "turn retractions into upserts";
  }
}

// Zero if its state never expires.
int64_t LongestTtlMs(const Node& node) {
  const proto::Join::Regular& join = node.join().regular();
  return std::max({node.group_aggregate().ttl_ms(), node.over().ttl_ms(), node.rank().ttl_ms(),
                   node.deduplicate().ttl_ms(), node.normalize().ttl_ms(),
                   node.materialize().ttl_ms(), join.left_ttl_ms(), join.right_ttl_ms()});
}

}  // namespace

std::string RelationalSignature(const proto::JobGraph& graph, const Node& node) {
  Phrases phrases = {Headline(node, InputNames(graph, node))};
  for (int side = 0; side < (node.has_join() ? 2 : 1); ++side) {
    const proto::Input& input = InputOf(node, side);
    phrases.push_back(fmt::format("key ({}){}", SpellSchema(KeyOf(graph, input)),
                                  input.updating() ? " of updates" : ""));
    if (node.has_group_aggregate()) continue;
    phrases.push_back("rows (" + SpellSchema(SchemaOf(graph, input)) + ")");
  }
  for (const proto::Aggregate& each : AggregatesOf(node)) phrases.push_back(each.signature());
  // Distinct values are stored in another form if they can expire.
  if (LongestTtlMs(node) > 0 && std::ranges::any_of(AggregatesOf(node), [](const auto& each) {
        return each.distinct() || each.function() == proto::Aggregate::APPROX_COUNT_DISTINCT;
      })) {
    phrases.emplace_back("distinct values that expire");
  }
  // A semi or anti join notes only that there is a match, unless matches can expire one by one.
  const proto::Join& join = node.join();
  if (join.type() >= proto::Join::SEMI && join.regular().right_ttl_ms() > 0) {
    phrases.emplace_back("matches that expire");
  }
  if (const std::string zone = WallClockOf(graph, node); !zone.empty()) phrases.push_back(zone);
  phrases.push_back(fmt::format("{} key groups", graph.key_groups()));
  return Joined(phrases, "; ");
}

std::vector<std::string> ExplainRelational(const proto::JobGraph& graph, const Node& node) {
  const ColumnNames names = InputNames(graph, node);
  Phrases lines = {Headline(node, names)};
  for (const proto::Aggregate& each : AggregatesOf(node))
    lines.push_back(SpellAggregate(each, names));
  if (const int64_t ttl_ms = LongestTtlMs(node); ttl_ms > 0) {
    lines.push_back("state is kept for " + FormatDuration(ttl_ms));
  }
  return lines;
}

void SignAggregates(const proto::JobGraph& graph, Node& node) {
  Aggregates* aggregates = nullptr;
  if (node.has_window()) aggregates = node.mutable_window()->mutable_aggregates();
  if (node.has_group_aggregate()) aggregates = node.mutable_group_aggregate()->mutable_aggregates();
  if (node.has_over()) aggregates = node.mutable_over()->mutable_aggregates();
  if (aggregates == nullptr) return;
  const Node& before = graph.nodes(node.inputs(0).node());
  const bool split = before.has_pre_aggregate();
  const Schema input = SchemaOf(graph, (split ? before : node).inputs(0));
  for (int i = 0; i < aggregates->size(); ++i) {
    proto::Aggregate& aggregate = *aggregates->Mutable(i);
    aggregate.set_signature(
        AggregateSignature(split ? before.pre_aggregate().aggregates(i) : aggregate, input));
  }
}

Schema KeyOf(const proto::JobGraph& graph, const proto::Input& input) {
  const Schema schema = SchemaOf(graph, input);
  Schema key;
  for (const int column : input.key_columns()) key.push_back(schema[column]);
  return key;
}

std::string WallClockOf(const proto::JobGraph& graph, const Node& node) {
  const Node& before = graph.nodes(node.inputs(0).node());
  if (before.has_pre_aggregate()) return WallClockOf(graph, before);
  const std::string& zone = node.window().session_timezone().empty()
                                ? before.calc().to_local_time_in()
                                : node.window().session_timezone();
  return zone.empty() ? "" : "by the clocks of " + zone;
}

}  // namespace weir::planner
