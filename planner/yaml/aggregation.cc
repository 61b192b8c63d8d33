#include "planner/yaml/aggregation.h"

#include <algorithm>
#include <utility>

#include "expr/aggregates/aggregate_function.h"
#include "planner/binder/aggregates.h"
#include "planner/plan/spelling.h"
#include "planner/yaml/connectors.h"
#include "planner/yaml/plugins.h"

namespace weir::planner {
namespace {

class AggregationReader {
 public:
  AggregationReader(const Setting& op, const Scope& input, proto::Window& window)
      : op_(op),
        input_(input.schema()),
        rows_(input),
        window_(window),
        output_(ScopeOf({}, *input.context)) {}

  Aggregation Read() && {
    AddKeysAndBounds();
    if (const Setting function = op_["function"]) {
      op_.Forbid({"aggregate", "having"},
                 "does not go with `function`, which gives all the columns");
      *window_.mutable_function() =
          RequirePluginUse(function, proto::PluginFunction::WINDOW_FUNCTION, rows_);
      const Schema schema =
          PluginOutputSchema(function, window_.function(), "", result_.window_schema);
      return {.window_schema = schema, .schema = schema};
    }
    output_.aggregated = input_;
    output_.bind_aggregate = [this](const Syntax& call) { return SharedAggregate(call); };

    const Setting aggregates = op_.Require("aggregate", "a window", "{views: count(*)}");
    const std::vector<Setting> entries = aggregates.Entries();
    if (entries.size() > kMaxColumns) {
      aggregates.RefuseKey("a window has at most {} aggregates", kMaxColumns);
    }
    for (const Setting& entry : entries) {
      if (diagnostics().ok()) AddOutput(entry);
    }
    if (window_.aggregates().empty()) {
      aggregates.RefuseKey("a window needs at least one aggregate function, such as count(*)");
    }

    proto::Calc calc;
    if (const Setting having = op_["having"]) {
      *calc.mutable_where() = BindAs(Type::kBoolean, "`having`", ExpressionOf(having), output_);
    }
    const bool reshaped = computed_ || result_.window_schema.size() != output_.entries.size();
    result_.schema = output_.schema();
    for (const Scope::Entry& entry : output_.entries) {
      if (reshaped) *calc.add_select() = entry.value;
    }
    if (reshaped || calc.has_where()) result_.after = std::move(calc);
    return std::move(result_);
  }

 private:
  Diagnostics& diagnostics() const { return op_.diagnostics(); }

  void AddKeysAndBounds() {
    Schema& schema = result_.window_schema;
    for (const int column : window_.key_columns()) schema.push_back(input_[column]);
    if (window_.shape() != proto::Window::GLOBAL) {
      for (const char* bound : {"window_start", "window_end"}) {
        if (std::ranges::count(schema, bound, &Field::name) > 0) {
          op_["key_by"].Refuse(
              "the output would have two columns named '{}', this key and the "
              "window's own; rename the key in an earlier `select`",
              bound);
        }
        schema.push_back({bound, Type::kTimestampLtz});
      }
    }
    output_.AddColumns(schema);
  }

  void AddOutput(const Setting& entry) {
    if (std::ranges::count(output_.entries, entry.key(), &Scope::Entry::name) > 0) {
      entry.RefuseKey("the output has a column named {} already", Quoted(entry.key()));
    }
    const Syntax syntax = ExpressionOf(entry);
    proto::Expression value;
    if (IsAggregate(syntax, rows_) && !IsCompoundAggregate(syntax, output_) && !syntax.over) {
      value = AddAggregate(CheckedAggregate(syntax), entry.key());
    } else {
      value = BindColumn(syntax, output_);
      computed_ = true;
    }
    output_.entries.push_back({.name = entry.key(), .value = std::move(value)});
  }

  proto::Aggregate CheckedAggregate(const Syntax& call) const {
    proto::Aggregate aggregate = BindAggregate(call, rows_, diagnostics());
    if (expr::FunctionOf(aggregate).needs_window && window_.shape() == proto::Window::GLOBAL) {
      diagnostics().Refuse(call.place,
                           "firing() is early, on_time or late by a window's end in "
                           "time, and count and global windows have none");
    }
    return aggregate;
  }

  // An aggregate within an expression uses the column of an equal one, if there is one.
  proto::Expression SharedAggregate(const Syntax& call) {
    proto::Aggregate aggregate = CheckedAggregate(call);
    Schema& schema = result_.window_schema;
    int column = static_cast<int>(schema.size()) - window_.aggregates_size();
    for (proto::Aggregate& known : *window_.mutable_aggregates()) {
      if (ShareAggregate(aggregate, known)) {
        schema[column].type = FromProto(known.type());
        return ColumnExpression(column, TypeOfAggregate(known));
      }
      ++column;
    }
    const std::string name = SpellAggregate(aggregate, NamesOf(input_));
    return AddAggregate(std::move(aggregate), name);
  }

  proto::Expression AddAggregate(proto::Aggregate aggregate, const std::string& name) {
    const Type type = TypeOfAggregate(aggregate);
    result_.window_schema.push_back({name, FromProto(aggregate.type())});
    *window_.add_aggregates() = std::move(aggregate);
    return ColumnExpression(static_cast<int>(result_.window_schema.size()) - 1, type);
  }

  const Setting& op_;
  const Schema input_;
  const Scope& rows_;
  proto::Window& window_;
  Scope output_;  // The output columns so far, as expressions over the window node's columns.
  bool computed_ = false;
  Aggregation result_;
};

}  // namespace

Aggregation ReadAggregation(const Setting& op, const Scope& input, proto::Window& window) {
  return AggregationReader(op, input, window).Read();
}

}  // namespace weir::planner
