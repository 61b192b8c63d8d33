// The types that operators keep keyed state and timers with.
#pragma once

#include "state/sorted_map.h"
#include "state/timer_queue.h"
#include "state/value_index.h"

namespace weir::operators {

using state::BytesOfNumbers;
using state::ChangeSet;
using state::SortableNumber;
using state::SortedMap;
using state::StateKey;
using state::StateRecord;
using state::StateStore;
using state::StateTable;
using state::StateTag;
using state::TimerQueue;
using state::ValueIndex;

}  // namespace weir::operators
