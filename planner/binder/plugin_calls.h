// Binds calls of plug-ins' scalar and aggregate functions.
#pragma once

#include "planner/binder/expression_binder.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// Registers a plug-in's function under `name`. Refuses a name that SQL reserves, and gives a notice
// if it hides a built-in function.
void RegisterPluginFunction(const std::string& name, size_t place, const proto::PluginUse& use,
                            PlanContext& context);

// The plug-in's function that `call` names, or null.
const proto::PluginUse* PluginCalledBy(const Syntax& call, const Session& session);

proto::Expression BindPluginScalar(const Syntax& call, const proto::PluginUse& use,
                                   const Scope& scope);

proto::Aggregate BindPluginAggregate(const Syntax& call, const proto::PluginUse& use,
                                     const Scope& rows);

// Whether a plug-in that asks for the type `wanted` takes a value of the type `given`.
bool PluginTakes(const Type& given, const Type& wanted);

}  // namespace weir::planner
