#pragma once

#include <memory>
#include <string_view>

#include "operators/core/operator.h"

namespace weir::operators {

// Every kind of window, a row at a time: assign it, add it, ask the triggers, evict and fire, and
// clean up when the allowed lateness ends.
//
// Unlike in Flink, the end of a bounded input also fires what waits for the clock, because those
// rows would otherwise be lost.
absl::StatusOr<std::unique_ptr<Operator>> OpenGeneralOperator(const OperatorContext& context);

// The encoded key within the state key of a WindowSet.
std::string_view KeyOfWindowSet(const proto::Window& spec, std::string_view state_key);

}  // namespace weir::operators
