#include "common/graph/state_signature.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "common/data/value_text.h"
#include "common/graph/moments.h"
#include "common/graph/plugins.h"
#include "common/graph/redaction.h"
#include "common/graph/topology.h"
#include "common/time/timestamp.h"

namespace weir {
namespace {

using Signature = proto::StateSignature;
using Term = Signature::Term;

// Appends to a list of parameters. Add returns the list of the new parameter's details.
struct ParameterList {
  ParameterList Add(const char* name, const std::string& text) const {
    New(name).set_text(text);
    return {list->rbegin()->mutable_details()};
  }
  ParameterList Add(const char* name, Term expression) const {
    *New(name).mutable_expression() = std::move(expression);
    return {list->rbegin()->mutable_details()};
  }
  void AddNumber(const char* name, int64_t number) const { New(name).set_number(number); }
  void AddDuration(const char* name, int64_t ms) const { New(name).set_duration_ms(ms); }
  void AddFlag(const char* name, bool on) const {
    if (on) New(name);
  }
  Signature::Parameter& New(const char* name) const {
    list->Add()->set_name(name);
    return *list->rbegin();
  }

  google::protobuf::RepeatedPtrField<Signature::Parameter>* list;
};

// The columns that an expression over two rows sees, such as "left.id" and "right.id".
Schema PairOf(const char* first_prefix, Schema first, const char* second_prefix,
              const Schema& second) {
  for (Field& field : first) field.name.insert(0, first_prefix);
  for (const Field& field : second) first.push_back({second_prefix + field.name, field.type});
  return first;
}

Field FieldAt(const Schema& schema, int64_t index) {
  return index >= 0 && index < std::ssize(schema) ? schema[index] : Field();
}

// Numbers count by their digits alone, so 1 is the same literal as an INT and as a BIGINT.
Term LiteralTerm(const proto::Expression::Literal& literal, const Type& type) {
  Term term;
  if (literal.has_text()) {
    term.set_literal(literal.text());
  } else if (literal.has_real()) {
    term.set_literal(fmt::format("{}", literal.real()));
  } else if (literal.has_data() &&
             (!type.is_numeric() || literal.data().size() != sizeof(Int128))) {
    term.set_literal(absl::BytesToHexString(literal.data()));
  } else if (literal.has_integer() && type.kind() == Type::kTimestampLtz) {
    term.set_literal(FormatTimestamp(literal.integer()));
  } else if ((literal.has_data() && type.layout() == Layout::kBytes) ||
             (literal.has_integer() && type.layout() == Layout::kWord)) {
    Column value(type);
    literal.has_data() ? value.AppendString(literal.data()) : value.AppendInt(literal.integer());
    ByteBuffer text;
    AppendAsString(value, 0, absl::UTCTimeZone(), text);
    term.set_literal(std::string(text.view()));
  }
  if (term.has_literal() && !type.is_numeric()) *term.mutable_type() = ToProto(Type(type.kind()));
  return term;
}

bool HoldsKind(const proto::Type& type, proto::Type::Kind kind) {
  return type.kind() == kind || std::ranges::any_of(type.children(), [&](const auto& part) {
           return HoldsKind(part, kind);
         });
}

// Format 1 gave no time zone to operators such as +, nor to calls that use it only to parse text
// with an offset. Their zone is left out of the signature, so that such state still matches.
bool IgnoresTimezone(const proto::Expression& call) {
  constexpr std::array kParsers = {"cast", "try_cast", "to_timestamp", "to_date", "date_format"};
  const std::string& name = call.call().function();
  if (!absl::ascii_isalpha(name[0])) return true;
  if (call.call().arguments().empty() || std::ranges::count(kParsers, name) == 0) return false;
  const proto::Type& from = call.call().arguments(0).type();
  return HoldsKind(from, proto::Type::STRING) && !HoldsKind(from, proto::Type::TIMESTAMP_LTZ) &&
         !HoldsKind(call.type(), proto::Type::TIMESTAMP_LTZ);
}

Term TermOf(const proto::Expression& expression, const Schema& input) {
  Term term;
  if (expression.has_column()) {
    term.set_column(FieldAt(input, expression.column()).name);
    return term;
  }
  if (!expression.has_call())
    return LiteralTerm(expression.literal(), FromProto(expression.type()));
  const proto::Expression::Call& call = expression.call();
  const std::string& name = call.function();
  // A plug-in's function counts without its library, so that a new build takes over the state.
  term.set_function(std::string(PluginFunctionOf(name).value_or(name)));
  for (const auto& argument : call.arguments()) *term.add_arguments() = TermOf(argument, input);
  if (!IgnoresTimezone(expression)) term.set_timezone(call.timezone());
  if (name == "cast" || name == "try_cast" || name == "json_value" || name == "json_query") {
    *term.mutable_type() = ToProto(FromProto(expression.type()));
  }
  if (name == "." && call.arguments_size() == 2) {  // A row's field counts by name, like a column.
    const Type row = FromProto(call.arguments(0).type());
    if (row.kind() != Type::kRow) return term;
    term.mutable_arguments(1)->set_column(
        FieldAt(row.fields(), call.arguments(1).literal().integer()).name);
  }
  return term;
}

Signature::Aggregate SignAggregate(proto::Aggregate aggregate, const Schema& input) {
  Signature::Aggregate entry;
  auto& arguments = *aggregate.mutable_arguments();
  if (GivesMoments(aggregate)) arguments.RemoveLast();
  if (aggregate.has_plugin()) {
    const proto::PluginFunction& function = aggregate.plugin().function();
    entry.mutable_call()->set_function(function.name());
    entry.set_plugin_state_type(function.state_type());
    *entry.mutable_argument_types() = function.parameters();
    if (!arguments.empty() && arguments[0].call().function() == "row") {
      arguments = proto::Expression(arguments[0]).call().arguments();
    }
  } else {
    entry.mutable_call()->set_function(
        absl::AsciiStrToLower(proto::Aggregate::Function_Name(aggregate.function())));
    for (const auto& argument : arguments) *entry.add_argument_types() = argument.type();
  }
  for (proto::Type& type : *entry.mutable_argument_types()) type = ToProto(FromProto(type));
  for (const auto& each : arguments) *entry.mutable_call()->add_arguments() = TermOf(each, input);
  entry.set_distinct(aggregate.distinct());
  if (aggregate.has_filter()) *entry.mutable_filter() = TermOf(aggregate.filter(), input);
  return entry;
}

void SignAssigner(const proto::Window& window, const Schema& input, ParameterList out) {
  out.Add("shape", absl::AsciiStrToLower(proto::Window::Shape_Name(window.shape())));
  if (window.shape() == proto::Window::GLOBAL) return;
  if (window.has_assigner()) {
    const ParameterList options = out.Add("assigner", window.assigner().function().name());
    for (const proto::PluginOption& option : window.assigner().options()) {
      // A checkpoint stores plug-in options redacted, so a new plan's are compared redacted too.
      std::string value = IsSecretName(option.name()) ? "***" : option.value();
      while (value != RedactedText(value)) value = RedactedText(value);
      options.Add(option.name().c_str(), value);
    }
  } else if (window.shape() != proto::Window::SESSION) {
    out.AddDuration("size", window.size_ms());
    out.AddDuration("slide", window.slide_ms());
  } else if (window.gap_ms().has_literal()) {
    out.AddDuration("gap", window.gap_ms().literal().integer());
  } else {
    out.Add("gap_ms", TermOf(window.gap_ms(), input));
  }
  if (window.offset_ms() != 0) out.AddDuration("offset", window.offset_ms());
  if (!window.timezone().empty()) out.Add("timezone", window.timezone());
  out.AddFlag(window.time() == proto::Window::EVENT ? "event_time" : "processing_time", true);
}

// `rule` is a trigger or an evictor. A plug-in's options may change under the same state.
void SignDeltaOrPlugin(const auto& rule, const Schema& input, ParameterList out) {
  if (rule.has_delta()) {
    out.Add("delta", TermOf(rule.delta().expression(), PairOf("old.", input, "new.", input)));
    out.Add("threshold", fmt::format("{}", rule.delta().threshold()));
  }
  if (!rule.has_plugin()) return;
  const proto::PluginFunction& function = rule.plugin().function();
  out.Add("function", function.name());
  if (!function.state_type().empty()) out.Add("with_the_state", function.state_type());
}

void SignWindow(const proto::Window& window, const Schema& input, ParameterList out) {
  SignAssigner(window, input, out);
  for (const proto::Trigger& trigger : window.triggers()) {
    const ParameterList details =
        out.Add("trigger", absl::AsciiStrToLower(proto::Trigger::Kind_Name(trigger.kind())));
    if (trigger.count() != 0) details.AddNumber("rows", trigger.count());
    if (trigger.interval_ms() != 0) details.AddDuration("interval", trigger.interval_ms());
    SignDeltaOrPlugin(trigger, input, details);
    details.AddFlag("purging", trigger.purge());
  }
  if (const proto::Evictor& evictor = window.evictor(); window.has_evictor()) {
    const ParameterList details = out.Add("evictor", evictor.after() ? "after" : "before");
    if (evictor.has_keep_rows()) details.AddNumber("count", evictor.keep_rows());
    if (evictor.has_keep_ms()) details.AddDuration("time", evictor.keep_ms());
    SignDeltaOrPlugin(evictor, input, details);
  }
  if (const int64_t ms = window.allowed_lateness_ms()) out.AddDuration("allowed_lateness", ms);
  out.AddFlag(window.sliced() ? "sliced" : "general", true);
}

// The library, the options, the order of the states and the length of a time to live may all
// change.
void SignProcess(const proto::Process& process, ParameterList out) {
  auto states = process.function().function().states();
  std::ranges::sort(states, {}, &proto::PluginFunction::State::name);
  for (const proto::PluginFunction::State& state : states) {
    const ParameterList details = out.Add("state", state.name());
    details.Add("type", state.type());
    details.AddFlag("expires", state.ttl_ms() > 0);
  }
  out.Add("function", process.function().function().name());
  out.AddFlag("event_time", process.has_event_time());
}

void SignJoin(const proto::Join& join, const Schema& both_sides, ParameterList out) {
  out.Add("type", absl::AsciiStrToLower(proto::Join::Type_Name(join.type())));
  out.AddFlag("windowed", join.has_windowed());
  out.AddFlag("temporal", join.has_temporal());
  if (join.has_interval()) {
    out.AddFlag(join.interval().by_clock() ? "processing_time" : "event_time", true);
    out.AddDuration("lower_bound", join.interval().lower_ms());
    out.AddDuration("upper_bound", join.interval().upper_ms());
  }
  for (int i = 0; i < join.nulls_match_size(); ++i) {
    if (join.nulls_match(i)) out.AddNumber("nulls_match_in_key", i + 1);
  }
  if (join.has_condition()) out.Add("on", TermOf(join.condition(), both_sides));
  // A semi or anti join stores only that a match exists, unless matches can expire one by one.
  out.AddFlag("matches_that_expire",
              join.type() >= proto::Join::SEMI && join.regular().right_ttl_ms() > 0);
}

void SignRank(const proto::Rank& rank, const Schema& input, ParameterList out) {
  out.AddNumber("first_rank", rank.first());
  out.AddNumber("last_rank", rank.last());
  out.AddFlag("windowed", rank.windowed());
  for (const proto::SortKey& key : rank.order()) {
    const ParameterList details = out.Add("order_by", FieldAt(input, key.column()).name);
    details.AddFlag("descending", key.descending());
    details.AddFlag("nulls_first", key.nulls_first());
  }
  out.AddFlag("later_row_wins", rank.later_wins());
}

// The operators that have only a few parameters. Those that `node` is not add nothing.
void SignOtherOperators(const proto::Node& node, ParameterList out) {
  const proto::Over& over = node.over();
  if (!over.aggregates().empty()) {
    out.AddFlag(over.range() ? "range_frame" : "rows_frame", true);
    if (over.has_preceding() && over.range()) out.AddDuration("preceding", over.preceding());
    if (over.has_preceding() && !over.range()) out.AddNumber("preceding", over.preceding());
  }
  if (node.has_deduplicate()) out.Add("keep", node.deduplicate().keep_last() ? "last" : "first");
  out.AddFlag("event_time", over.by_event_time() || node.deduplicate().by_event_time());
  out.AddFlag("no_unique_key", node.normalize().input() == proto::Normalize::CHANGES);
  out.AddFlag("retracts", node.materialize().retracts());
  out.AddFlag("upsert_input", node.materialize().has_upserts() && !node.materialize().retracts());
  // Distinct values are stored in another form if they can expire.
  const bool distinct = std::ranges::any_of(AggregatesOf(node), [](const proto::Aggregate& each) {
    return each.distinct() || each.function() == proto::Aggregate::APPROX_COUNT_DISTINCT;
  });
  out.AddFlag("distinct_values_that_expire",
              distinct && (node.group_aggregate().ttl_ms() > 0 || over.ttl_ms() > 0));
}

bool StoresWholeRows(const proto::Node& node) {
  if (!node.has_window()) return !node.has_group_aggregate() && !node.has_process();
  return node.window().has_evictor() || node.window().has_function() ||
         std::ranges::any_of(node.window().triggers(), &proto::Trigger::has_delta);
}

// The node's first input. Looks past a plain filter, such as the one that catches failing rows.
const proto::Node& NodeBefore(const proto::JobGraph& graph, const proto::Node& node) {
  const proto::Node& before = graph.nodes(node.inputs(0).node());
  const proto::Calc& calc = before.calc();
  const bool filters = calc.has_where() && calc.select().empty() && !calc.has_to_local_time_in();
  return filters ? NodeBefore(graph, before) : before;
}

void SignOperator(const proto::JobGraph& graph, const proto::Node& node, Signature& signature) {
  const ParameterList out = {signature.mutable_parameters()};
  std::vector<Schema> sides;
  for (int side = 0; side < (node.has_join() ? 2 : 1); ++side) {
    const proto::Input& input = InputOf(node, side);
    const Schema& schema = sides.emplace_back(SchemaOf(graph, input));
    Schema keys;
    for (const int column : input.key_columns()) keys.push_back(FieldAt(schema, column));
    Signature::Input& entry = *signature.add_inputs();
    *entry.mutable_keys() = ToProto(keys).fields();
    if (StoresWholeRows(node)) *entry.mutable_columns() = ToProto(schema).fields();
    entry.set_updating(input.updating() && !node.has_window() && !node.has_process());
  }
  if (node.has_window()) SignWindow(node.window(), sides[0], out);
  if (node.has_process()) SignProcess(node.process(), out);
  if (node.has_join()) SignJoin(node.join(), PairOf("left.", sides[0], "right.", sides[1]), out);
  if (node.has_rank()) SignRank(node.rank(), sides[0], out);
  SignOtherOperators(node, out);

  // A PreAggregate comes and goes with the parallelism, and does not change the state. So the
  // aggregates are signed as the PreAggregate has them, over the rows that it reads.
  const proto::Node& before = NodeBefore(graph, node);
  const proto::Node& first = before.has_pre_aggregate() ? before : node;
  const Schema input = SchemaOf(graph, first.inputs(0));
  for (const auto& each : AggregatesOf(first)) {
    *signature.add_aggregates() = SignAggregate(each, input);
  }
  std::string zone = first.window().session_timezone();
  if (zone.empty()) zone = NodeBefore(graph, first).calc().to_local_time_in();
  if (!zone.empty()) out.Add("local_time_zone", zone);
  out.AddNumber("key_groups", graph.key_groups());
}

bool HasSoundInputs(const proto::Node& node, int index) {
  const auto has_side = [&](int side) {
    return std::ranges::count(node.inputs(), side, &proto::Input::side) > 0;
  };
  const auto is_earlier = [&](const auto& in) { return in.node() >= 0 && in.node() < index; };
  return std::ranges::all_of(node.inputs(), is_earlier) && (node.has_source() || has_side(0)) &&
         (!node.has_join() || has_side(1));
}

}  // namespace

std::map<std::string, Signature> StateSignatures(const proto::JobGraph& graph) {
  std::map<std::string, Signature> signatures;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (!HasSoundInputs(node, index)) break;
    Signature signature;
    if (IsKeyed(node)) {
      SignOperator(graph, node, signature);
    } else if (node.has_source() || node.has_sink()) {
      ParameterList{signature.mutable_parameters()}.Add("connector", node.state_signature());
    }
    if (!signature.parameters().empty()) signature.set_kind(KindOf(node));
    signatures.emplace(node.state_name(), std::move(signature));
  }
  return signatures;
}

}  // namespace weir
