// Reads a job file's `plugins`, and the places where it names their functions.
#pragma once

#include <optional>
#include <string>

#include "planner/yaml/setting.h"
#include "planner/yaml/window.h"
#include "proto/plugin.pb.h"

namespace weir::planner {

void ReadPlugins(const Setting& plugins);

// Reads `{type: NAME, OPTION: VALUE, ...}`, if NAME is a plug-in's function of this `kind`. Weir's
// `own_keys` are no options. Otherwise it is empty, and refuses any NAME but the `built_in` ones.
std::optional<proto::PluginUse> ReadPluginUse(const Setting& setting,
                                              proto::PluginFunction::Kind kind, Words built_in,
                                              Words own_keys, const Schema& input);

// The same where only a plug-in will do, so that a bare NAME does too.
proto::PluginUse RequirePluginUse(const Setting& setting, proto::PluginFunction::Kind kind,
                                  const Schema& input);

// Refuses a function that needs event time, unless the rows have it.
void CheckPluginTime(const Setting& setting, const proto::PluginUse& use, const RowTime& time);

// `leading`, and then the columns of the function's output `name`. The main one is "".
Schema PluginOutputSchema(const Setting& setting, const proto::PluginUse& use,
                          const std::string& name, Schema leading);

// Takes the rows of one side output from a Process's SIDE port, whose columns are `sides`.
proto::Calc PickSideOutput(const Schema& sides, int side, Diagnostics& diagnostics);

}  // namespace weir::planner
