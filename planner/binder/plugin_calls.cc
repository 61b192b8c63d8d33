#include "planner/binder/plugin_calls.h"

#include <string>
#include <utility>
#include <vector>

#include "common/graph/plugins.h"
#include "planner/binder/calls.h"
#include "planner/catalog/plugin_catalog.h"
#include "planner/plan/literals.h"

namespace weir::planner {
namespace {

std::vector<proto::Expression> BindPluginArguments(const Syntax& call,
                                                   const proto::PluginFunction& function,
                                                   const Scope& scope, Diagnostics& diagnostics) {
  std::vector<proto::Expression> arguments;
  std::vector<std::string> given;
  given.reserve(call.arguments.size());
  for (const Syntax& argument : call.arguments) {
    given.push_back(
        scope.Spell(TypeOf(arguments.emplace_back(Bind(argument, scope, diagnostics)))));
  }
  std::vector<std::string> wanted;
  bool fits = std::ssize(arguments) == function.parameters_size();
  for (int i = 0; i < function.parameters_size(); ++i) {
    const Type type = FromProto(function.parameters(i));
    wanted.push_back(scope.Spell(type));
    fits = fits && PluginTakes(TypeOf(arguments[i]), type);
    if (fits) arguments[i] = BindCast(arguments[i], type, call.place, scope, diagnostics);
  }
  if (!fits) {
    diagnostics.Refuse(call.place, "'{}' cannot take ({}); it takes ({})", call.text, Joined(given),
                       Joined(wanted));
  }
  return arguments;
}

}  // namespace

const proto::PluginUse* PluginCalledBy(const Syntax& call, const Diagnostics& diagnostics) {
  if (call.kind != Syntax::Kind::kCall || diagnostics.plugins() == nullptr) return nullptr;
  const proto::PluginUse* const use = diagnostics.plugins()->Find(call.text);
  return use != nullptr && use->function().kind() <= proto::PluginFunction::AGGREGATE ? use
                                                                                      : nullptr;
}

proto::Expression BindPluginScalar(const Syntax& call, const proto::PluginUse& use,
                                   const Scope& scope, Diagnostics& diagnostics) {
  proto::Expression bound;
  *bound.mutable_type() = use.function().result();
  bound.mutable_call()->set_function(PluginCallName(use.library(), use.function().name()));
  for (proto::Expression& argument :
       BindPluginArguments(call, use.function(), scope, diagnostics)) {
    *bound.mutable_call()->add_arguments() = std::move(argument);
  }
  if (DepthOf(bound) > kMaxExpressionDepth) {
    diagnostics.Refuse(call.place, "expressions nest at most {} deep, conversions included",
                       kMaxExpressionDepth);
  }
  return diagnostics.ok() ? bound : NullLiteral(Type::kNull);
}

proto::Aggregate BindPluginAggregate(const Syntax& call, const proto::PluginUse& use,
                                     const Scope& rows, Diagnostics& diagnostics) {
  if (call.ignore_nulls) {
    diagnostics.Refuse(call.place, "{} takes neither IGNORE NULLS nor RESPECT NULLS", call.text);
  }
  proto::Aggregate aggregate;
  aggregate.set_function(proto::Aggregate::PLUGIN);
  aggregate.set_distinct(call.distinct);
  *aggregate.mutable_plugin() = use;
  *aggregate.mutable_type() = use.function().result();
  *aggregate.add_arguments() =
      BindCall("row", BindPluginArguments(call, use.function(), rows, diagnostics), call.place,
               rows, diagnostics);
  for (const Syntax& condition : call.filter) {
    *aggregate.mutable_filter() = BindAs(Type::kBoolean, "FILTER", condition, rows, diagnostics);
  }
  return aggregate;
}

bool PluginTakes(const Type& given, const Type& wanted) {
  return expr::Widens(given, wanted) || expr::CommonType(given, wanted) == wanted ||
         (given.is_timestamp() && wanted.is_timestamp());
}

}  // namespace weir::planner
