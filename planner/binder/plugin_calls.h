// Checks calls of the scalar functions and aggregates of plug-ins.
#pragma once

#include "planner/binder/expression_binder.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// The plug-in's function that `call` names, or null.
const proto::PluginUse* PluginCalledBy(const Syntax& call, const Diagnostics& diagnostics);

proto::Expression BindPluginScalar(const Syntax& call, const proto::PluginUse& use,
                                   const Scope& scope, Diagnostics& diagnostics);

proto::Aggregate BindPluginAggregate(const Syntax& call, const proto::PluginUse& use,
                                     const Scope& rows, Diagnostics& diagnostics);

// Whether a plug-in that asks for the type `wanted` takes a value of the type `given`.
bool PluginTakes(const Type& given, const Type& wanted);

}  // namespace weir::planner
