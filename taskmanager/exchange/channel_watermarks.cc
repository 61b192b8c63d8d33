#include "taskmanager/exchange/channel_watermarks.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/base/check.h"

namespace weir::taskmanager {

ChannelWatermarks::ChannelWatermarks(const std::vector<const Origin*>& origins) {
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
      if (std::ranges::includes(wider, origin)) groups_[group].activates.push_back(other);
    }
  }
}

operators::Activity ChannelWatermarks::activity() const {
  const operators::Activity merged = merged_.activity();
  const bool by_clock =
      std::ranges::count(channels_, operators::Activity::kByClock, &Channel::activity) > 0;
  return merged == operators::Activity::kIdle && by_clock ? operators::Activity::kByClock : merged;
}

void ChannelWatermarks::Set(size_t channel, operators::Activity activity) {
  Channel& one = channels_[channel];
  Group& group = groups_[one.group];
  const operators::Activity before = std::exchange(one.activity, activity);
  for (const int other : group.activates) {
    int& active_channels = groups_[other].active_channels;
    if (before == operators::Activity::kActive) --active_channels;
    if (activity == operators::Activity::kActive) ++active_channels;
    WEIR_CHECK(active_channels >= 0);
    merged_.SetIdle(other, active_channels == 0);
  }
  if (activity != operators::Activity::kEnded) return;
  group.least.Advance(one.input, kMaxTime);
  if (const std::optional<int64_t> advance = group.least.Update())
    merged_.Advance(one.group, *advance);
}

void ChannelWatermarks::Merge(size_t channel, Batch& batch) {
  const Channel& one = channels_[channel];
  groups_[one.group].least.Merge(one.input, batch);
  merged_.Merge(one.group, batch);
}

}  // namespace weir::taskmanager
