#include "planner/yaml/operators.h"

#include <algorithm>
#include <utility>

#include "expr/aggregates/slicing.h"
#include "planner/binder/expression_binder.h"
#include "planner/plan/nodes.h"
#include "planner/yaml/aggregation.h"
#include "planner/yaml/connectors.h"
#include "planner/yaml/plugins.h"

namespace weir::planner {
namespace {

using proto::Input;
using proto::Node;

std::vector<int> ReadKeys(const Setting& key_by, const Schema& schema) {
  std::vector<int> keys;
  for (const Setting& name : key_by.ItemsOrNone()) {
    const int column = ColumnNamed(name, schema);
    if (!key_by.diagnostics().ok()) break;
    if (std::ranges::count(keys, column) > 0)
      name.Refuse("{} is listed twice", Quoted(name.Text()));
    if (schema[column].type.kind() == Type::kArray) name.Refuse("an array cannot be a key");
    keys.push_back(column);
  }
  return keys;
}

class OperatorBuilder {
 public:
  OperatorBuilder(const Setting& op, Union input, NodeList& nodes, PlanContext& context)
      : op_(op),
        input_(std::move(input)),
        keys_(ReadKeys(op["key_by"], input_.schema)),
        scope_(ScopeOf(input_.schema, context)),
        nodes_(nodes),
        diagnostics_(op.diagnostics()) {}

  Streams Build() && {
    if (!diagnostics_.ok()) return {};
    if (op_["process"]) {
      AddProcess();
    } else if (op_["window"]) {
      AddWindow();
    } else {
      AddCalc();
    }
    return std::move(outputs_);
  }

 private:
  void AddCalc() {
    op_.Forbid({"aggregate", "having", "function"}, "needs a `window`");
    Node& node = nodes_.Add(op_, op_.key());
    proto::Calc& calc = *node.mutable_calc() = ReadWhere();
    Schema schema = input_.schema;
    if (const Setting select = op_["select"]) schema = ReadSelect(select, calc);
    if (input_.updating && !(expr::IsDeterministic(calc.where()) &&
                             std::ranges::all_of(calc.select(), expr::IsDeterministic))) {
      op_.RefuseKey(
          "its input is updated, and now(), rand() or uuid() would give a retraction another "
          "value than its row had; write this operator as `sql`, which stores the values");
    }
    *node.mutable_schema() = ToProto(schema);
    Connect(input_.streams, node);
    nodes_.ReadScaling(op_, keys_.empty() ? Node::OF_INPUTS : Node::OF_JOB, node);
    if (!keys_.empty()) HashInputs(node);
    outputs_[op_.key()] = {nodes_.last(), Input::MAIN, std::move(schema), input_.time,
                           input_.updating};
  }

  proto::Calc ReadWhere() const {
    proto::Calc calc;
    if (const Setting where = op_["where"]) {
      *calc.mutable_where() = BindAs(Type::kBoolean, "`where`", ExpressionOf(where), scope_);
    }
    return calc;
  }

  Schema ReadSelect(const Setting& select, proto::Calc& calc) const {
    if (!select.is_map())
      select.Refuse("`select` maps names to expressions, as in {{id: user_id}}");
    Schema schema;
    for (const Setting& column : select.Entries()) {
      const auto& value = *calc.add_select() = BindColumn(ExpressionOf(column), scope_);
      schema.push_back({column.key(), TypeOf(value)});
    }
    if (schema.empty() || schema.size() > kMaxColumns) {
      select.RefuseKey("`select` has from 1 to {} columns", kMaxColumns);
    }
    return schema;
  }

  void AddWindow() {
    op_.Forbid({"select"},
               "does not go with `window`; compute columns in `aggregate`, or in an "
               "operator before or after this one");
    if (input_.updating)
      op_["window"].RefuseKey("windows over rows that are updated are not supported");
    if (op_["where"]) FilterEach();
    auto [window, ingestion] = ReadWindow(op_["window"], scope_, input_.time);
    if (ingestion) nodes_.StampOnIngestion(input_.time);
    window.mutable_key_columns()->Add(keys_.begin(), keys_.end());
    const Aggregation aggregation = ReadAggregation(op_, scope_, window);
    CheckPluginTime(op_["function"], window.function(), input_.time);
    // Savepoints hold a job file's cumulative windows in the general operator's form.
    window.set_sliced(expr::CanSlice(window) && window.shape() != proto::Window::CUMULATIVE);
    CheckOverlap(op_["window"], window);

    Node& node = nodes_.Add(op_, op_.key());
    *node.mutable_window() = window;
    *node.mutable_schema() = ToProto(aggregation.window_schema);
    ConnectByKey(node);

    outputs_[op_.key() + ".late"] = {nodes_.last(), Input::SIDE, input_.schema, input_.time};
    Stream output{nodes_.last(), Input::MAIN, aggregation.schema, input_.time};
    if (window.shape() == proto::Window::GLOBAL || window.time() == proto::Window::PROCESSING) {
      output.time = LostTime(fmt::format(
          "those of {} have none, since it is not an event-time window", Quoted(op_.key())));
    }
    if (aggregation.after)
      nodes_.AddInternalCalc(op_.key() + ".output", *aggregation.after, output);
    outputs_[op_.key()] = std::move(output);
  }

  void ConnectByKey(Node& node) {
    nodes_.ReadScaling(op_, keys_.empty() ? Node::OWN : Node::OF_JOB, node);
    if (keys_.empty() && node.parallelism() > 1) {
      op_["parallelism"].Refuse("without `key_by` there is one {}, so its parallelism is 1",
                                node.has_window() ? "window" : "key");
    }
    Connect(input_.streams, node);
    HashInputs(node);
  }

  void AddProcess() {
    const Setting process = op_["process"];
    op_.Forbid({"select", "window", "aggregate", "having", "function"},
               "does not go with `process`; put it in an operator before or after this one");
    if (input_.updating) process.RefuseKey("a process function cannot take rows that are updated");
    if (op_["where"]) FilterEach();
    const proto::PluginUse use =
        RequirePluginUse(process, proto::PluginFunction::PROCESS_FUNCTION, scope_);
    CheckPluginTime(process, use, input_.time);
    Schema key;
    for (const int column : keys_) key.push_back(input_.schema[column]);
    const Schema schema = PluginOutputSchema(process, use, "", key);
    Schema sides;
    for (const proto::PluginFunction::Output& output : use.function().outputs()) {
      if (output.name().empty()) continue;
      sides.push_back(
          {output.name(), Type::RowOf(PluginOutputSchema(process, use, output.name(), key))});
    }
    if (!diagnostics_.ok()) return;

    Node& node = nodes_.Add(op_, op_.key());
    *node.mutable_schema() = ToProto(schema);
    *node.mutable_process()->mutable_function() = use;
    *node.mutable_process()->mutable_side_schema() = ToProto(sides);
    node.mutable_process()->set_has_event_time(input_.time.present());
    ConnectByKey(node);
    const RowTime time = input_.time.present() ? input_.time : LostTime(input_.time.why_absent);
    const Stream& main = outputs_[op_.key()] = {nodes_.last(), Input::MAIN, schema, time};
    for (int side = 0; side < std::ssize(sides); ++side) {
      const std::string& name = sides[side].name;
      Stream stream{main.node, Input::SIDE, sides[side].type.fields(), time};
      nodes_.AddInternalCalc(op_.key() + ".side." + name, PickSideOutput(sides, side, scope_),
                             stream);
      outputs_[op_.key() + "." + name] = std::move(stream);
    }
  }

  // A keyed operator's `where` runs before the exchange, so that rows which fail it are not sent.
  void FilterEach() {
    const proto::Calc calc = ReadWhere();
    for (size_t i = 0; i < input_.streams.size() && diagnostics_.ok(); ++i) {
      if (i > 0) scope_.context->Spend(op_["where"].place(), calc.ByteSizeLong());
      const std::string number = input_.streams.size() == 1 ? "" : std::to_string(i + 1);
      nodes_.AddInternalCalc(op_.key() + ".where" + number, calc, input_.streams[i]);
    }
  }

  void HashInputs(Node& node) const {
    for (Input& input : *node.mutable_inputs()) HashBy(keys_, input);
  }

  const Setting& op_;
  Union input_;
  const std::vector<int> keys_;
  const Scope scope_;  // The input's columns.
  NodeList& nodes_;
  Diagnostics& diagnostics_;
  Streams outputs_;
};

}  // namespace

Streams AddOperatorNodes(const Setting& op, Union input, NodeList& nodes, PlanContext& context) {
  return OperatorBuilder(op, std::move(input), nodes, context).Build();
}

}  // namespace weir::planner
