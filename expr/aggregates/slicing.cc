#include "expr/aggregates/slicing.h"

#include <algorithm>

#include "expr/aggregates/aggregate_function.h"

namespace weir::expr {

bool CanSlice(const proto::Window& window) {
  const bool in_steps = window.shape() == proto::Window::CUMULATIVE && window.slide_ms() > 0 &&
                        window.size_ms() % window.slide_ms() == 0;
  return (window.shape() == proto::Window::SLIDING || in_steps) &&
         window.time() == proto::Window::EVENT && window.timezone().empty() &&
         window.allowed_lateness_ms() == 0 && !window.has_evictor() && !window.has_function() &&
         window.triggers_size() == 1 && window.triggers(0).kind() == proto::Trigger::EVENT_TIME &&
         std::ranges::all_of(window.aggregates(), [](const proto::Aggregate& each) {
           return IsFixedWidth(each) && FunctionOf(each).mergeable &&
                  (!each.distinct() || FunctionOf(each).state == AggregateFunction::kCount);
         });
}

}  // namespace weir::expr
