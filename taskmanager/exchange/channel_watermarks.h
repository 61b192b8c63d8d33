#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/graph/topology.h"
#include "operators/core/watermark_merger.h"
#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// Combines the watermarks and the idleness of a task's input channels, like Flink's
// StatusWatermarkValve.
//
// Rows from one source can reach a task by several channels. When an idle source resumes, those
// channels become active at different times, and the first one's watermark must not make the
// others' rows late. So channels that are fed by the same sources (the same Origin) form a group
// with the minimum of their watermarks. A group becomes active as soon as any channel is active
// whose sources are all among the group's.
class ChannelWatermarks {
 public:
  // `origins` has an entry for each channel, and is only used during the call.
  explicit ChannelWatermarks(const std::vector<const Origin*>& origins);

  operators::Activity activity() const;

  // Takes effect at the next Merge or Update.
  void Set(size_t channel, operators::Activity activity);

  // See WatermarkMerger::Merge and WatermarkMerger::Update.
  void Merge(size_t channel, Batch& batch);
  std::optional<int64_t> Update() { return merged_.Update(); }

 private:
  // The channels of one origin.
  struct Group {
    operators::WatermarkMerger least;  // Over all the group's channels, even idle ones.
    std::vector<int> activates;        // The groups whose origins include this one's, itself too.
    int active_channels = 0;           // The active channels that keep this group active.
  };

  struct Channel {
    int group;  // Also the index of an input of `merged_`.
    int input;  // The index of an input of the group's `least`.
    operators::Activity activity = operators::Activity::kIdle;
  };

  std::vector<Channel> channels_;
  std::vector<Group> groups_;
  operators::WatermarkMerger merged_;
};

}  // namespace weir::taskmanager
