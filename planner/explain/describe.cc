#include "planner/explain/describe.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/graph/moments.h"
#include "common/graph/redaction.h"
#include "common/graph/topology.h"
#include "common/options/diagnostics.h"
#include "common/time/duration.h"
#include "connectors/connector.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using proto::Input;
using proto::Node;
using proto::Trigger;
using proto::Window;
using Phrases = std::vector<std::string>;

// "fraud_rule(small: 1, within: 1m)", with secrets hidden.
std::string SpellPluginUse(const proto::PluginUse& use) {
  std::vector<std::string> options;
  for (const proto::PluginOption& option : use.options()) {
    options.push_back(option.name() + ": " +
                      (IsSecretName(option.name()) ? "***" : option.value()));
  }
  return use.function().name() + (options.empty() ? "" : "(" + Joined(options) + ")");
}

std::string DescribeShape(const Window& window, const Schema& input) {
  if (window.shape() == Window::GLOBAL) return "global window";
  std::string text;
  if (window.has_assigner()) {
    text = "window " + SpellPluginUse(window.assigner());
  } else if (window.shape() == Window::SESSION) {
    const proto::Expression& gap = window.gap_ms();
    text =
        "session window, gap " + (gap.has_literal() ? FormatDuration(gap.literal().integer())
                                                    : SpellExpression(gap, NamesOf(input)) + " ms");
  } else if (window.shape() == Window::SLIDING && window.size_ms() == window.slide_ms()) {
    text = "tumbling window of " + FormatDuration(window.size_ms());
  } else {
    text = fmt::format("{} window of {} every {}",
                       window.shape() == Window::SLIDING ? "sliding" : "cumulative",
                       FormatDuration(window.size_ms()), FormatDuration(window.slide_ms()));
  }
  if (window.offset_ms() != 0) text += ", offset " + FormatDuration(window.offset_ms());
  if (!window.timezone().empty()) text += ", in " + window.timezone();
  return text + (window.time() == Window::EVENT ? ", event time" : ", processing time");
}

std::string DescribeDelta(const proto::Delta& delta, std::string_view test, const Schema& input) {
  ColumnNames names = NamesOf(input, "old.");
  for (std::string& name : NamesOf(input, "new.")) names.push_back(std::move(name));
  return fmt::format("{} {} {}", SpellExpression(delta.expression(), names), test,
                     delta.threshold());
}

std::string DescribeTrigger(const Trigger& trigger, const Schema& input) {
  constexpr std::array<std::string_view, Trigger::Kind_ARRAYSIZE> kNames = {
      "event_time",
      "processing_time",
      "count",
      "continuous_event_time",
      "continuous_processing_time",
      "delta"};
  std::string text = fmt::format("trigger {}", kNames[trigger.kind()]);
  if (trigger.has_plugin()) text += SpellPluginUse(trigger.plugin());
  if (trigger.count() != 0) text += fmt::format(" {}", trigger.count());
  if (trigger.interval_ms() != 0) text += " " + FormatDuration(trigger.interval_ms());
  if (trigger.has_delta()) text += " " + DescribeDelta(trigger.delta(), ">", input);
  return trigger.purge() ? text + ", purging" : text;
}

std::string DescribeEvictor(const proto::Evictor& evictor, const Schema& input) {
  std::string rule = fmt::format("count {}", evictor.keep_rows());
  if (evictor.has_keep_ms()) rule = "time " + FormatDuration(evictor.keep_ms());
  if (evictor.has_delta()) rule = "delta " + DescribeDelta(evictor.delta(), ">=", input);
  if (evictor.has_plugin()) rule = SpellPluginUse(evictor.plugin());
  return fmt::format("evictor {}, {}", rule, evictor.after() ? "after" : "before");
}

Phrases ExplainCalc(const Node& node, const Schema& input) {
  const ColumnNames names = NamesOf(input);
  Phrases lines;
  if (node.calc().has_where())
    lines.push_back("where " + SpellExpression(node.calc().where(), names));
  for (int i = 0; i < node.calc().select_size(); ++i) {
    const std::string& name = node.schema().fields(i).name();
    const std::string value = SpellExpression(node.calc().select(i), names);
    if (name != value) lines.push_back(fmt::format("{} = {}", name, value));
  }
  if (node.calc().has_time_column()) {
    lines.push_back("event time is " + node.schema().fields(node.calc().time_column()).name());
  }
  if (node.calc().has_to_local_time_in())
    lines.push_back("by the clocks of " + node.calc().to_local_time_in());
  if (lines.empty()) lines.emplace_back("pass rows on");
  return lines;
}

Phrases ExplainWindow(const Node& node, const Schema& input) {
  const Window& window = node.window();
  Phrases lines = {DescribeShape(window, input) + (window.sliced() ? ", sliced" : "")};
  for (const Trigger& trigger : window.triggers()) lines.push_back(DescribeTrigger(trigger, input));
  if (window.has_evictor()) lines.push_back(DescribeEvictor(window.evictor(), input));
  if (window.allowed_lateness_ms() != 0) {
    lines.push_back("allowed lateness " + FormatDuration(window.allowed_lateness_ms()));
  }
  if (window.has_function()) lines.push_back("function " + SpellPluginUse(window.function()));
  const ColumnNames names = NamesOf(input);
  int column = node.schema().fields_size() - window.aggregates_size();
  for (const proto::Aggregate& aggregate : window.aggregates()) {
    const std::string& name = node.schema().fields(column++).name();
    const std::string value = SpellAggregate(aggregate, names);
    lines.push_back(name == value ? value : fmt::format("{} = {}", name, value));
  }
  return lines;
}

Phrases ExplainProcess(const proto::Node& node) {
  const proto::PluginUse& use = node.process().function();
  Phrases lines = {"process " + SpellPluginUse(use)};
  for (const proto::PluginFunction::State& state : use.function().states()) {
    lines.push_back(fmt::format("state {}, a {}", state.name(), state.type()));
    if (state.ttl_ms() > 0) lines.back() += ", kept for " + FormatDuration(state.ttl_ms());
  }
  return lines;
}

// The names of the input columns. For a join, those of both sides.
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
  std::string text = absl::AsciiStrToLower(proto::Join::Type_Name(join.type())) + " join";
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

// Zero if the node's state never expires.
int64_t LongestTtlMs(const Node& node) {
  const proto::Join::Regular& join = node.join().regular();
  return std::max({node.group_aggregate().ttl_ms(), node.over().ttl_ms(), node.rank().ttl_ms(),
                   node.deduplicate().ttl_ms(), node.normalize().ttl_ms(),
                   node.materialize().ttl_ms(), join.left_ttl_ms(), join.right_ttl_ms()});
}

Phrases ExplainRelational(const proto::JobGraph& graph, const Node& node) {
  const ColumnNames names = InputNames(graph, node);
  Phrases lines = {Headline(node, names)};
  for (const proto::Aggregate& each : AggregatesOf(node))
    lines.push_back(SpellAggregate(each, names));
  if (const int64_t ttl_ms = LongestTtlMs(node); ttl_ms > 0) {
    lines.push_back("state is kept for " + FormatDuration(ttl_ms));
  }
  return lines;
}

std::string ExplainInput(const proto::JobGraph& graph, const Input& input) {
  const Node& from = graph.nodes(input.node());
  std::string text = from.name();
  if (input.port() == Input::SIDE) {
    text += from.has_process() ? ", a side output" : from.has_source() ? ".bad" : ".late";
  }
  if (input.port() == Input::FAILED) text += ", its failed rows";
  if (input.updating()) text += ", with updates";
  if (input.partitioning() == Input::FORWARD) return text;
  if (input.partitioning() == Input::ROUND_ROBIN) return text + ", in turn";
  if (input.key_columns().empty()) return text + ", all to one subtask";
  const ColumnNames names = NamesOf(SchemaOf(graph, input));
  Phrases keys;
  for (const int column : input.key_columns()) keys.push_back(names[column]);
  return text + ", by " + Joined(keys);
}

std::vector<std::string> ExplainSource(const proto::Node& node) {
  const proto::Source& source = node.source();
  std::vector<std::string> lines = {"read " + connectors::SourceTraitsOf(node).description};
  const proto::SourceTime& time = source.time();
  if (time.kind() == proto::SourceTime::INGESTION) lines.emplace_back("ingestion time");
  if (time.kind() == proto::SourceTime::EVENT) {
    std::string column = node.schema().fields(time.column()).name();
    if (time.has_expression()) {
      column += " = " + SpellExpression(time.expression(), NamesOf(FromProto(node.schema())));
    }
    lines.push_back(time.disorder_unstated()
                        ? fmt::format("event time {}, expected in order", column)
                        : fmt::format("event time {}, out of order by up to {}", column,
                                      FormatDuration(time.out_of_order_ms())));
  }
  if (source.skip_bad_rows()) lines.emplace_back("bad rows are set aside");
  return lines;
}

}  // namespace

std::vector<std::string> ExplainOperator(const proto::JobGraph& graph, const Node& node) {
  if (node.has_sink()) return connectors::SinkTraitsOf(node).description;
  Phrases lines;
  if (node.has_source()) lines = ExplainSource(node);
  if (node.has_calc() && graph.nodes(node.inputs(0).node()).has_process() &&
      node.inputs(0).port() == Input::SIDE) {
    return {"gives " + SpellSchema(FromProto(node.schema()))};
  }
  if (node.has_calc()) lines = ExplainCalc(node, SchemaOf(graph, node.inputs(0)));
  if (node.has_window()) lines = ExplainWindow(node, SchemaOf(graph, node.inputs(0)));
  if (node.has_process()) lines = ExplainProcess(node);
  if (lines.empty()) lines = ExplainRelational(graph, node);
  if (!node.has_calc() || !node.calc().select().empty()) {
    lines.push_back("gives " + SpellSchema(FromProto(node.schema())));
  }
  return lines;
}

std::string ExplainPlan(const proto::JobGraph& graph) {
  const int64_t interval_ms = graph.checkpoint().interval_ms();
  std::string text =
      fmt::format("Job {}: {}, {}, {}\n", Printable(graph.name()),
                  Counted(SlotsNeeded(graph), "slot"), Counted(graph.key_groups(), "key group"),
                  interval_ms == 0 ? "no periodic checkpoints"
                                   : "a checkpoint every " + FormatDuration(interval_ms));
  for (const proto::Plugin& plugin : graph.plugins()) {
    text += fmt::format("Plug-in {}, {}, SHA-256 {}\n", plugin.file(),
                        FormatBytes(plugin.size_bytes()), plugin.sha256());
  }
  for (const Chain& chain : Chains(graph)) {
    text += fmt::format("\nTask {}, parallelism {}\n", Printable(chain.name), chain.parallelism);
    for (const int index : chain.nodes) {
      const Node& node = graph.nodes(index);
      Phrases inputs;
      for (const Input& input : node.inputs()) inputs.push_back(ExplainInput(graph, input));
      text += "  " + Printable(node.name() + (inputs.empty() ? "" : " <- " + Joined(inputs, "; ")));
      for (const std::string& line : ExplainOperator(graph, node))
        text += "\n      " + Printable(line);
      text += "\n";
    }
  }
  return text;
}

void LabelAggregates(const proto::JobGraph& graph, Node& node) {
  if (!IsKeyed(node) || AggregatesOf(node).empty()) return;
  auto& aggregates = node.has_window() ? *node.mutable_window()->mutable_aggregates()
                     : node.has_over() ? *node.mutable_over()->mutable_aggregates()
                                       : *node.mutable_group_aggregate()->mutable_aggregates();
  // After a PreAggregate, the aggregate as the user wrote it is the one in the PreAggregate.
  const Node& before = graph.nodes(node.inputs(0).node());
  const Node& first = before.has_pre_aggregate() ? before : node;
  const ColumnNames names = NamesOf(SchemaOf(graph, first.inputs(0)));
  for (int i = 0; i < aggregates.size(); ++i) {
    const proto::Aggregate& written = AggregatesOf(first)[i];
    Phrases types;
    for (const auto& each : written.arguments()) types.push_back(FromProto(each.type()).ToString());
    if (GivesMoments(written)) types.pop_back();
    aggregates[i].set_signature(SpellAggregate(written, names) +
                                (types.empty() ? "" : " of " + Joined(types)));
  }
}

}  // namespace weir::planner
