#include "planner/explain/describe.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/graph/topology.h"
#include "common/options/diagnostics.h"
#include "common/time/duration.h"
#include "planner/explain/describe_connectors.h"
#include "planner/explain/describe_plugins.h"
#include "planner/explain/describe_relational.h"
#include "planner/plan/spelling.h"
#include "planner/planner.h"

namespace weir::planner {
namespace {

using proto::Input;
using proto::Node;
using proto::Trigger;
using proto::Window;
using Phrases = std::vector<std::string>;

Schema InputSchema(const proto::JobGraph& graph, const Node& node) {
  return SchemaOf(graph, node.inputs(0));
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

// The options of a plug-in's trigger or evictor may change under the same state.
enum class Purpose { kExplanation, kSignature };

std::string DescribePlugin(const proto::PluginUse& use, Purpose purpose) {
  if (purpose == Purpose::kExplanation) return SpellPluginUse(use);
  const std::string& state = use.function().state_type();
  return use.function().name() + ", a plug-in's" +
         (state.empty() ? "" : ", with the state " + state);
}

std::string DescribeTrigger(const Trigger& trigger, const Schema& input, Purpose purpose) {
  constexpr std::array<std::string_view, Trigger::Kind_ARRAYSIZE> kNames = {
      "event_time",
      "processing_time",
      "count",
      "continuous_event_time",
      "continuous_processing_time",
      "delta"};
  std::string text = fmt::format("trigger {}", kNames[trigger.kind()]);
  if (trigger.has_plugin()) text += DescribePlugin(trigger.plugin(), purpose);
  if (trigger.count() != 0) text += fmt::format(" {}", trigger.count());
  if (trigger.interval_ms() != 0) text += " " + FormatDuration(trigger.interval_ms());
  if (trigger.has_delta()) text += " " + DescribeDelta(trigger.delta(), ">", input);
  return trigger.purge() ? text + ", purging" : text;
}

std::string DescribeEvictor(const proto::Evictor& evictor, const Schema& input, Purpose purpose) {
  std::string rule = fmt::format("count {}", evictor.keep_rows());
  if (evictor.has_keep_ms()) rule = "time " + FormatDuration(evictor.keep_ms());
  if (evictor.has_delta()) rule = "delta " + DescribeDelta(evictor.delta(), ">=", input);
  if (evictor.has_plugin()) rule = DescribePlugin(evictor.plugin(), purpose);
  return fmt::format("evictor {}, {}", rule, evictor.after() ? "after" : "before");
}

Phrases DescribeFiring(const Window& window, const Schema& input, Purpose purpose) {
  Phrases phrases;
  for (const Trigger& trigger : window.triggers())
    phrases.push_back(DescribeTrigger(trigger, input, purpose));
  if (window.has_evictor()) phrases.push_back(DescribeEvictor(window.evictor(), input, purpose));
  if (window.allowed_lateness_ms() != 0) {
    phrases.push_back("allowed lateness " + FormatDuration(window.allowed_lateness_ms()));
  }
  return phrases;
}

std::string WindowSignature(const proto::JobGraph& graph, const Node& node) {
  const Window& window = node.window();
  const Schema input = InputSchema(graph, node);
  Phrases phrases = {DescribeShape(window, input),
                     "key (" + SpellSchema(KeyOf(graph, node.inputs(0))) + ")"};
  for (std::string& phrase : DescribeFiring(window, input, Purpose::kSignature))
    phrases.push_back(std::move(phrase));
  for (const proto::Aggregate& aggregate : window.aggregates()) {
    phrases.push_back(aggregate.signature());
  }
  // These keep whole rows.
  if (window.has_evictor() || window.has_function() ||
      std::any_of(window.triggers().begin(), window.triggers().end(),
                  [](const Trigger& each) { return each.has_delta(); })) {
    phrases.push_back("rows (" + SpellSchema(input) + ")");
  }
  if (const std::string zone = WallClockOf(graph, node); !zone.empty()) phrases.push_back(zone);
  phrases.emplace_back(window.sliced() ? "sliced" : "general");
  phrases.push_back(fmt::format("{} key groups", graph.key_groups()));
  return Joined(phrases, "; ");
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
  Phrases lines = DescribeFiring(window, input, Purpose::kExplanation);
  lines.insert(lines.begin(), DescribeShape(window, input) + (window.sliced() ? ", sliced" : ""));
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

Phrases ExplainNode(const proto::JobGraph& graph, const Node& node) {
  if (node.has_sink()) return ExplainSink(node);
  Phrases lines;
  if (node.has_source()) lines = ExplainSource(node);
  if (node.has_calc() && graph.nodes(node.inputs(0).node()).has_process() &&
      node.inputs(0).port() == Input::SIDE) {
    return {"gives " + SpellSchema(FromProto(node.schema()))};
  }
  if (node.has_calc()) lines = ExplainCalc(node, InputSchema(graph, node));
  if (node.has_window()) lines = ExplainWindow(node, InputSchema(graph, node));
  if (node.has_process()) lines = ExplainProcess(node);
  if (lines.empty()) lines = ExplainRelational(graph, node);
  if (!node.has_calc() || !node.calc().select().empty()) {
    lines.push_back("gives " + SpellSchema(FromProto(node.schema())));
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
  return text + ", by " + Joined(NamesOf(KeyOf(graph, input)));
}

}  // namespace

std::string StateSignature(const proto::JobGraph& graph, const Node& node) {
  if (node.has_source() || node.has_sink()) return ConnectorSignature(node);
  if (node.has_window()) return WindowSignature(graph, node);
  if (node.has_process()) return ProcessSignature(graph, node);
  return IsKeyed(node) ? RelationalSignature(graph, node) : "";
}

std::vector<std::string> ExplainOperator(const proto::JobGraph& graph, const Node& node) {
  return ExplainNode(graph, node);
}

std::string ExplainPlan(const proto::JobGraph& graph) {
  const int64_t interval_ms = graph.checkpoint().interval_ms();
  std::string text =
      fmt::format("Job {}: {}, {}, {}\n", Printable(graph.name()),
                  Counted(SlotsNeeded(graph), "slot"), Counted(graph.key_groups(), "key group"),
                  interval_ms == 0 ? "no periodic checkpoints"
                                   : "a checkpoint every " + FormatDuration(interval_ms));
  for (const proto::Plugin& plugin : graph.plugins())
    text += "Plug-in " + ExplainPlugin(plugin) + "\n";
  for (const Chain& chain : Chains(graph)) {
    text += fmt::format("\nTask {}, parallelism {}\n", Printable(chain.name), chain.parallelism);
    for (const int index : chain.nodes) {
      const Node& node = graph.nodes(index);
      Phrases inputs;
      for (const Input& input : node.inputs()) inputs.push_back(ExplainInput(graph, input));
      text += "  " + Printable(node.name() + (inputs.empty() ? "" : " <- " + Joined(inputs, "; ")));
      for (const std::string& line : ExplainNode(graph, node)) text += "\n      " + Printable(line);
      text += "\n";
    }
  }
  return text;
}

}  // namespace weir::planner
