#include "taskmanager/exchange/channel_times.h"

#include <map>

namespace weir {

ChannelTimes::ChannelTimes(const std::vector<int>& origins) {
  std::map<int, int> indexes;
  for (const int origin : origins) {
    if (!indexes.contains(origin)) {
      indexes[origin] = merged_.AddInput();
      origins_.emplace_back();
    }
    const int index = indexes[origin];
    channels_.push_back({.origin = index, .input = origins_[index].least.AddInput()});
  }
}

void ChannelTimes::Set(size_t channel, Activity activity) {
  Channel& one = channels_[channel];
  Origin& origin = origins_[one.origin];
  if (one.active != (activity == Activity::kActive)) {
    one.active = !one.active;
    origin.active_channels += one.active ? 1 : -1;
  }
  merged_.SetIdle(one.origin, origin.active_channels == 0);
  if (activity != Activity::kEnded) return;
  origin.least.Advance(one.input, kMaxTime);
  if (const std::optional<int64_t> rise = origin.least.Update()) merged_.Advance(one.origin, *rise);
}

void ChannelTimes::Merge(size_t channel, Batch& batch) {
  const Channel& one = channels_[channel];
  origins_[one.origin].least.Merge(one.input, batch);
  merged_.Merge(one.origin, batch);
}

}  // namespace weir
