#include "planner/binder/plugin_calls.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "common/graph/plugins.h"
#include "planner/binder/aggregates.h"

namespace weir::planner {
namespace {

// The parser turns SQL's own syntax into calls of these, so a plug-in cannot replace them.
constexpr auto kReservedNames = std::to_array<std::string_view>(
    {"and",      "array",    "array_agg",  "avg",         "case", "cast",     "count", "exists",
     "extract",  "grouping", "in",         "json_string", "like", "map",      "not",   "or",
     "overlaps", "row",      "row_number", "scalar",      "sum",  "try_cast", "unhex"});

std::vector<proto::Expression> BindPluginArguments(const Syntax& call,
                                                   const proto::PluginFunction& function,
                                                   const Scope& scope) {
  std::vector<proto::Expression> arguments;
  std::vector<std::string> given;
  given.reserve(call.arguments.size());
  for (const Syntax& argument : call.arguments) {
    given.push_back(scope.Spell(TypeOf(arguments.emplace_back(Bind(argument, scope)))));
  }
  std::vector<std::string> wanted;
  bool fits = std::ssize(arguments) == function.parameters_size();
  for (int i = 0; i < function.parameters_size(); ++i) {
    const Type type = FromProto(function.parameters(i));
    wanted.push_back(scope.Spell(type));
    fits = fits && PluginTakes(TypeOf(arguments[i]), type);
    if (fits) arguments[i] = CallBinder(scope, call.place).Cast(arguments[i], type);
  }
  if (!fits) {
    scope.diagnostics().Refuse(call.place, "'{}' cannot take ({}); it takes ({})", call.text,
                               Joined(given), Joined(wanted));
  }
  return arguments;
}

}  // namespace

void RegisterPluginFunction(const std::string& name, size_t place, const proto::PluginUse& use,
                            PlanContext& context) {
  context.plugins().Name(name, place, use);
  if (use.function().kind() > proto::PluginFunction::AGGREGATE) return;
  Diagnostics& diagnostics = context.diagnostics();
  if (std::ranges::count(kReservedNames, name) > 0) {
    diagnostics.Refuse(place, "SQL itself needs the name {}; give the function another",
                       Quoted(name));
  }
  if (std::ranges::count(ScalarFunctionNames(), name) > 0 ||
      std::ranges::count(AggregateFunctionNames(), name) > 0) {
    diagnostics.Notice(place, fmt::format("the plug-in's {} hides the built-in one", Quoted(name)));
  }
}

const proto::PluginUse* PluginCalledBy(const Syntax& call, const Session& session) {
  if (call.kind != Syntax::Kind::kCall) return nullptr;
  const proto::PluginUse* const use = session.context->plugins().Find(call.text);
  return use != nullptr && use->function().kind() <= proto::PluginFunction::AGGREGATE ? use
                                                                                      : nullptr;
}

proto::Expression BindPluginScalar(const Syntax& call, const proto::PluginUse& use,
                                   const Scope& scope) {
  proto::Expression bound;
  *bound.mutable_type() = use.function().result();
  bound.mutable_call()->set_function(PluginCallName(use.library(), use.function().name()));
  for (proto::Expression& argument : BindPluginArguments(call, use.function(), scope)) {
    *bound.mutable_call()->add_arguments() = std::move(argument);
  }
  if (DepthOf(bound) > kMaxExpressionDepth) {
    scope.diagnostics().Refuse(call.place, "expressions nest at most {} deep, conversions included",
                               kMaxExpressionDepth);
  }
  return scope.diagnostics().ok() ? bound : NullLiteral(Type::kNull);
}

proto::Aggregate BindPluginAggregate(const Syntax& call, const proto::PluginUse& use,
                                     const Scope& rows) {
  if (call.ignore_nulls) {
    rows.diagnostics().Refuse(call.place, "{} takes neither IGNORE NULLS nor RESPECT NULLS",
                              call.text);
  }
  proto::Aggregate aggregate;
  aggregate.set_function(proto::Aggregate::PLUGIN);
  aggregate.set_distinct(call.distinct);
  *aggregate.mutable_plugin() = use;
  *aggregate.mutable_type() = use.function().result();
  *aggregate.add_arguments() =
      CallBinder(rows, call.place).Call("row", BindPluginArguments(call, use.function(), rows));
  for (const Syntax& condition : call.filter) {
    *aggregate.mutable_filter() = BindAs(Type::kBoolean, "FILTER", condition, rows);
  }
  return aggregate;
}

bool PluginTakes(const Type& given, const Type& wanted) {
  return expr::Widens(given, wanted) || expr::CommonType(given, wanted) == wanted ||
         (given.is_timestamp() && wanted.is_timestamp());
}

}  // namespace weir::planner
