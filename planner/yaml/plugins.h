// Reads a job file's `plugins`, and the places where it names their functions.
#pragma once

#include <optional>
#include <string>

#include "planner/yaml/setting.h"
#include "planner/yaml/window.h"
#include "proto/plugin.pb.h"

namespace weir::planner {

void ReadPlugins(const Setting& plugins, PlanContext& context);

// Reads `{type: NAME, OPTION: VALUE, ...}`, if NAME is a plug-in function of this `kind`.
// `own_keys` belong to Weir, and are not passed on as options. For any other NAME the result is
// empty, and a NAME that is not in `built_in` is an error.
std::optional<proto::PluginUse> ReadPluginUse(const Setting& setting,
                                              proto::PluginFunction::Kind kind, Words built_in,
                                              Words own_keys, const Scope& input);

// The same for a key that has no built-in types. A bare NAME is accepted too.
proto::PluginUse RequirePluginUse(const Setting& setting, proto::PluginFunction::Kind kind,
                                  const Scope& input);

// Refuses a function that needs event time, unless the rows have it.
void CheckPluginTime(const Setting& setting, const proto::PluginUse& use, const RowTime& time);

// `leading`, and then the columns of the function's output `name`. The main one is "".
Schema PluginOutputSchema(const Setting& setting, const proto::PluginUse& use,
                          const std::string& name, Schema leading);

// Takes the rows of one side output from a Process's SIDE port, whose columns are `sides`.
proto::Calc PickSideOutput(const Schema& sides, int side, const Session& session);

}  // namespace weir::planner
