#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "common/time/clock.h"

namespace weir::operators {

// Keeps a source subtask from running ahead, in event time, of the others that feed the same
// window. Rows that it read early would only pile up as state until the slowest caught up.
//
// It may lead the slowest by as much as that one has covered lately. So there is nothing to
// configure, the lead suits any density of rows, and subtasks that are level never wait for news.
// Only subtasks with rows left to read count: nobody waits for a quiet partition.
class Pacer {
 public:
  // Tells the others where this subtask is; empty if it has nothing to read.
  using Announce = std::function<void(std::optional<int64_t>)>;

  explicit Pacer(Announce announce) : announce_(std::move(announce)) {}

  void OnSlowestOther(std::optional<int64_t> watermark, int64_t now_ms);

  // A split whose watermark is beyond this has to wait.
  int64_t Limit(int64_t now_ms);

  // The least watermark among this subtask's splits that have rows left.
  void Note(std::optional<int64_t> own, int64_t now_ms);

 private:
  struct Sighting {
    int64_t at_ms;
    int64_t watermark;
  };

  const Announce announce_;
  // At first everybody takes everybody else to be at the very start.
  std::deque<Sighting> slowest_ = {{0, kMinTime}};
  std::optional<int64_t> announced_ = kMinTime;
  int64_t settled_ms_ = 0;  // When the others last knew the truth.
};

}  // namespace weir::operators
