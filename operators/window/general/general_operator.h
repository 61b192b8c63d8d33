#pragma once

#include <string_view>

#include "operators/core/operator.h"

namespace weir::operators {

// Runs any kind of window, a row at a time, like Flink's WindowOperator.
//
// Unlike in Flink, the end of a bounded input also fires processing-time timers, so that their rows
// are not lost.
OpenedOperator OpenGeneralOperator(const OperatorContext& context);

// The encoded key within the state key of a WindowSet.
std::string_view KeyOfWindowSet(const proto::Window& spec, std::string_view state_key);

}  // namespace weir::operators
