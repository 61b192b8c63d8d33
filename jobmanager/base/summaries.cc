#include "jobmanager/base/summaries.h"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "common/base/text.h"
#include "common/storage/state_files.h"
#include "common/time/timestamp.h"

namespace weir::jobmanager {

bool HasEnded(proto::JobState state) {
  return state != proto::CREATED && state != proto::RUNNING && state != proto::RESTARTING;
}

int64_t StateBytes(const proto::SubtaskState& state) {
  int64_t bytes = 0;
  ForEachStateFile(state, [&](const proto::StateFile& file) {
    bytes = SaturatingAdd(bytes, file.size_bytes());
  });
  return bytes;
}

std::string ListOf(std::span<const std::string> items) {
  constexpr size_t kMaxListed = 8;
  std::string list;
  for (size_t index = 0; index < std::min(items.size(), kMaxListed); ++index) {
    if (index > 0) list += index + 1 == items.size() ? " and " : ", ";
    list += items[index];
  }
  if (items.size() > kMaxListed) list += fmt::format(" and {} more", items.size() - kMaxListed);
  return list;
}

std::string DescribeShortage(int needed, int free) {
  return fmt::format("needs {}, and the cluster has {} free, which is {} short",
                     Counted(needed, "slot"), free, needed - free);
}

std::string DescribeSkipped(const proto::RowCounts& counts) {
  std::vector<std::string> kinds;
  const auto add = [&](int64_t count, std::string_view noun, std::string_view suffix = "") {
    if (count > 0) kinds.push_back(Counted(count, noun).append(suffix));
  };
  add(counts.late(), "late row");
  add(counts.bad(), "bad row");
  add(counts.ahead(), "row", " too far ahead");
  add(counts.tombstones(), "tombstone");
  add(counts.missing(), "missing offset");
  add(counts.unmatched(), "unmatched retraction");
  return ListOf(kinds);
}

std::string FormatWatermark(int64_t watermark) {
  if (watermark == kMinTime) return "the start of time";
  return watermark == kMaxTime ? "the end of time" : FormatTimestamp(watermark);
}

}  // namespace weir::jobmanager
