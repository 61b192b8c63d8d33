#include "taskmanager/exchange/channel_watermarks.h"

#include <algorithm>
#include <map>
#include <utility>

namespace weir::taskmanager {

ChannelTimes::ChannelTimes(const std::vector<const Origin*>& origins) {
  std::map<Origin, int> groups;
  for (const Origin* origin : origins) {
    const auto [entry, is_new] = groups.try_emplace(*origin);
    if (is_new) {
      entry->second = merged_.AddInput();
      groups_.emplace_back();
    }
    channels_.push_back({.group = entry->second, .input = groups_[entry->second].least.AddInput()});
  }
  for (const auto& [origin, group] : groups) {
    for (const auto& [wider, other] : groups) {
      if (std::ranges::includes(wider, origin)) groups_[group].wakes.push_back(other);
    }
  }
}

operators::Activity ChannelTimes::activity() const {
  const operators::Activity merged = merged_.activity();
  const bool by_clock =
      std::ranges::count(channels_, operators::Activity::kByClock, &Channel::activity) > 0;
  return merged == operators::Activity::kIdle && by_clock ? operators::Activity::kByClock : merged;
}

void ChannelTimes::Set(size_t channel, operators::Activity activity) {
  Channel& one = channels_[channel];
  Group& group = groups_[one.group];
  const operators::Activity before = std::exchange(one.activity, activity);
  for (const int other : group.wakes) {
    int& woken_by = groups_[other].woken_by;
    if (before == operators::Activity::kActive) --woken_by;
    if (activity == operators::Activity::kActive) ++woken_by;
    merged_.SetIdle(other, woken_by == 0);
  }
  if (activity != operators::Activity::kEnded) return;
  group.least.Advance(one.input, kMaxTime);
  if (const std::optional<int64_t> rise = group.least.Update()) merged_.Advance(one.group, *rise);
}

void ChannelTimes::Merge(size_t channel, Batch& batch) {
  const Channel& one = channels_[channel];
  groups_[one.group].least.Merge(one.input, batch);
  merged_.Merge(one.group, batch);
}

}  // namespace weir::taskmanager
