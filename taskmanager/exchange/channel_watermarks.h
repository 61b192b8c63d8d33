#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/graph/topology.h"
#include "operators/core/watermark_merger.h"
#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// Makes one watermark and one activity of those of a task's channels.
//
// When a source wakes up, word of it comes by every way from there, but not at once, and the first
// way must not make the rows on the others late. So channels of one origin count as one input,
// whose watermark is their least. It is active as soon as any channel is that only its sources
// feed.
class ChannelTimes {
 public:
  // `origins` has that of each channel's sender. They need not outlive the call.
  explicit ChannelTimes(const std::vector<const Origin*>& origins);

  operators::Activity activity() const;

  // Takes effect at the next Merge or Update.
  void Set(size_t channel, operators::Activity activity);

  // As those of WatermarkMerger.
  void Merge(size_t channel, Batch& batch);
  std::optional<int64_t> Update() { return merged_.Update(); }

 private:
  // The channels of one origin.
  struct Group {
    operators::WatermarkMerger least;  // It is never told of idleness.
    std::vector<int> wakes;  // The groups whose origins include this one's, itself among them.
    int woken_by = 0;        // So many active channels.
  };

  struct Channel {
    int group;  // Also its input of `merged_`.
    int input;  // Of its group's merger.
    operators::Activity activity = operators::Activity::kIdle;
  };

  std::vector<Channel> channels_;
  std::vector<Group> groups_;
  operators::WatermarkMerger merged_;
};

}  // namespace weir::taskmanager
