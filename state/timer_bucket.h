#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/bytes.h"

namespace weir::state {

struct QueuedTimer {
  int64_t time = 0;
  std::string_view owner;  // A state key.

  friend auto operator<=>(const QueuedTimer&, const QueuedTimer&) = default;
};

// The timers of one short time range. Add only appends until the first Pop, which sorts them all at
// once. Equal timers are deduplicated.
//
// The views that it returns are valid until its next change.
class TimerBucket {
 public:
  bool empty() const { return sorted_.empty() && added_.empty(); }
  bool has_unwritten() const { return has_unwritten_; }
  size_t memory_bytes() const {
    return sizeof *this + (sorted_.capacity() + added_.capacity()) * sizeof(Entry) +
           owners_.capacity();
  }

  // `written` says that the store has it.
  void Add(QueuedTimer timer, bool written);

  QueuedTimer earliest() const { return View(takes_added() ? added_.front() : sorted_.back()); }

  // Removes the earliest, and returns whether it was written.
  bool Pop();

  // The owner of a timer that is about `places` behind the earliest. Empty if that is not known.
  std::string_view Upcoming(size_t places) const {
    return places < sorted_.size() ? View(sorted_[sorted_.size() - 1 - places]).owner : "";
  }

  // Calls `write` with each timer that is not written, and marks it as written.
  void WriteBack(const auto& write) {
    if (!std::exchange(has_unwritten_, false)) return;
    for (std::vector<Entry>* entries : {&sorted_, &added_}) {
      for (Entry& entry : *entries) {
        if (!std::exchange(entry.written, true)) write(View(entry));
      }
    }
  }

  // Moves out the earliest timers: as many as fit in `bytes`, and at least one.
  TimerBucket TakeEarliest(size_t bytes);

 private:
  struct Entry {
    int64_t time;
    uint64_t prefix;  // The owner's first eight bytes, to break most ties cheaply.
    size_t offset;    // In `owners_`.
    uint32_t size;
    bool written;
  };

  QueuedTimer View(const Entry& entry) const {
    return {entry.time, {owners_.data() + entry.offset, entry.size}};
  }
  bool IsLater(const Entry& left, const Entry& right) const {
    if (left.time != right.time) return left.time > right.time;
    return left.prefix != right.prefix ? left.prefix > right.prefix : View(left) > View(right);
  }
  auto later() const {
    return [this](const Entry& left, const Entry& right) { return IsLater(left, right); };
  }
  bool takes_added() const {
    return sorted_.empty() || (!added_.empty() && IsLater(sorted_.back(), added_.front()));
  }

  Entry PopEntry();
  void Compact();

  std::vector<Entry> sorted_;  // The latest first.
  std::vector<Entry> added_;   // The earliest first. A heap, unless nothing is sorted.
  ByteBuffer owners_;
  size_t adds_ = 0;  // Since Compact.
  bool has_unwritten_ = false;
};

}  // namespace weir::state
