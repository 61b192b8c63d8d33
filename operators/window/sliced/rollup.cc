#include "operators/window/sliced/rollup.h"

#include <algorithm>
#include <utility>

#include "common/data/key.h"

namespace weir::operators {

size_t Rollup::Part::memory_bytes() const {
  return keys.size() * 4 + cells.size() * 8 + (bytes ? bytes->size() : 0) + uncounted.size() / 8;
}

size_t Rollup::memory_bytes() const {
  return keys_.memory_bytes() + part_counts_.capacity() * 4 + totals_.capacity() * 8 +
         parts_.size() * sizeof(Part) + part_bytes_ + index_.memory_bytes();
}

Rollup::Part* Rollup::LivePart(uint32_t number) {
  const uint32_t index = number - first_part_;
  return index < parts_.size() && !parts_[index].keys.empty() ? &parts_[index] : nullptr;
}

absl::Status Rollup::Add(int64_t slice_start, Block block) {
  WEIR_RETURN_IF_ERROR(CheckRoom(keys_.entries(), block.keys));
  if (!parts_.empty() && slice_start < parts_.back().slice_start) unordered_parts_ = parts_.size();
  Part& part =
      parts_.emplace_back(Part{.slice_start = slice_start, .cells = std::move(block.cells)});
  part.keys.resize(block.keys.size());
  for (uint32_t cell = 0; cell < block.keys.size(); ++cell) {
    part.keys[cell] = keys_.Insert(block.keys.at(cell)).id;
  }
  part_counts_.resize(keys_.size());
  totals_.resize(keys_.size() * layout_.width());
  for (const uint32_t key : part.keys) live_keys_ += part_counts_[key]++ == 0 ? 1 : 0;

  if (block.values.size() > 0) {
    part.bytes = std::move(block.bytes);
    part.values = block.values;
    part.uncounted.resize(part.values.size());
  }
  part_bytes_ += part.memory_bytes();
  if (part.bytes) AddValues();
  AddToTotals(part, 1);
  return absl::OkStatus();
}

uint32_t Rollup::TagOf(const Part& part, uint32_t value) const {
  const uint32_t tag = part.values.tag(value);
  return layout_.TagOf(part.keys[layout_.CellOf(tag)], layout_.DistinctOf(tag));
}

uint32_t Rollup::HashOf(const Part& part, uint32_t value) const {
  return KeyTable::HashOf(HashBytes(part.values.at(value)), TagOf(part, value));
}

int64_t& Rollup::CountOf(Part& part, uint32_t value) const {
  const uint32_t tag = part.values.tag(value);
  return part.cells[layout_.CellOf(tag) * layout_.width() +
                    layout_.distinct_words()[layout_.DistinctOf(tag)]];
}

// A lookup goes from the index to an entry's header, and then to its bytes. For a hot key each step
// would be a cache miss, so both are prefetched.
void Rollup::PrefetchValues(uint32_t later_hash, uint32_t sooner_hash) {
  if (const Location* location = index_.Guess(later_hash)) {
    if (const Part* holder = LivePart(location->part)) holder->values.PrefetchHead(location->value);
  }
  if (const Location* location = index_.Guess(sooner_hash)) {
    if (const Part* holder = LivePart(location->part)) {
      __builtin_prefetch(holder->values.at(location->value).data());
    }
  }
}

// Counts the values of the newest part, and uncounts them in earlier slices.
[[gnu::flatten]] void Rollup::AddValues() {
  Part& part = parts_.back();
  const auto number = static_cast<uint32_t>(first_part_ + parts_.size() - 1);
  const uint32_t count = part.values.size();
  const auto part_count = static_cast<uint32_t>(parts_.size());
  index_.MakeRoom(count,
                  [&](Location location) { return location.part - first_part_ < part_count; });
  std::vector<uint32_t> hashes(count);
  for (uint32_t value = 0; value < count; ++value) hashes[value] = HashOf(part, value);

  std::vector<uint32_t> sparse_parts;
  const auto uncount = [&](Location location) {
    Part& from = *LivePart(location.part);
    from.uncounted[location.value] = true;
    if (--from.counted == from.values.size() / 4) sparse_parts.push_back(location.part);
  };
  part.counted = count;
  constexpr uint32_t kLookAhead = 24;
  constexpr size_t kCachedBytes = 4 << 20;
  const bool beyond_cache = index_.memory_bytes() > kCachedBytes;
  for (uint32_t value = 0; value < count; ++value) {
    if (value + kLookAhead < count) index_.Prefetch(hashes[value + kLookAhead]);
    if (beyond_cache && value + kLookAhead < count) {
      PrefetchValues(hashes[value + kLookAhead / 3 * 2], hashes[value + kLookAhead / 3]);
    }
    const Location own{number, value};
    Location* const location = index_.FindOrAdd(hashes[value], own, [&](Location other) {
      const Part* holder = LivePart(other.part);
      return holder != nullptr && TagOf(*holder, other.value) == TagOf(part, value) &&
             SameBytes(holder->values.at(other.value), part.values.at(value));
    });
    if (location != nullptr) {
      Part& earlier = *LivePart(location->part);
      if (earlier.slice_start >= part.slice_start) {
        uncount(own);
        continue;
      }
      const uint32_t tag = TagOf(part, value);
      --totals_[layout_.CellOf(tag) * layout_.width() +
                layout_.distinct_words()[layout_.DistinctOf(tag)]];
      --CountOf(earlier, location->value);
      uncount(std::exchange(*location, own));
    }
    ++CountOf(part, value);
  }
  for (const uint32_t sparse : sparse_parts) ShrinkPart(sparse);
}

// Copies the few values still counted in a part, and frees its block. Otherwise a value that occurs
// in every slice would be kept once per slice.
[[gnu::noinline]] void Rollup::ShrinkPart(uint32_t number) {
  Part& part = *LivePart(number);
  PackedEntries kept;
  for (uint32_t value = 0; value < part.values.size(); ++value) {
    if (part.uncounted[value]) continue;
    index_.Move(HashOf(part, value), {number, value}, {number, kept.size()});
    kept.Add(part.values.tag(value), part.values.at(value));
  }
  const auto bytes = std::make_shared<ByteBuffer>();
  kept.Encode(*bytes);
  ByteReader in(bytes->view());
  part_bytes_ -= part.memory_bytes();
  part.bytes = bytes;
  part.values = EncodedEntries(in);
  part.uncounted = std::vector<bool>(kept.size());
  part_bytes_ += part.memory_bytes();
}

void Rollup::AddToTotals(const Part& part, int64_t sign) {
  if (!layout_.is_additive()) return;
  const size_t width = layout_.width();
  for (size_t cell = 0; cell < part.keys.size(); ++cell) {
    int64_t* const total = totals_.data() + part.keys[cell] * width;
    const int64_t* const own = part.cells.data() + cell * width;
    sign > 0 ? layout_.Merge(total, own) : layout_.Unmerge(total, own);
  }
}

void Rollup::UpdateTotals() {
  if (layout_.is_additive()) return;
  const size_t width = layout_.width();
  std::ranges::fill(totals_, 0);
  for (const Part& part : parts_) {
    for (size_t cell = 0; cell < part.keys.size(); ++cell) {
      layout_.Merge(totals_.data() + part.keys[cell] * width, part.cells.data() + cell * width);
    }
  }
}

void Rollup::DropBefore(int64_t start) {
  for (size_t index = 0; index < parts_.size(); ++index) {
    Part& part = parts_[index];
    if (part.slice_start >= start && index >= unordered_parts_) break;
    if (part.slice_start >= start) continue;
    AddToTotals(part, -1);
    for (const uint32_t key : part.keys) live_keys_ -= --part_counts_[key] == 0 ? 1 : 0;
    part_bytes_ -= part.memory_bytes();
    part = {.slice_start = part.slice_start};
  }
  for (; !parts_.empty() && parts_.front().keys.empty(); ++first_part_) {
    parts_.pop_front();
    if (unordered_parts_ > 0) --unordered_parts_;
  }
}

}  // namespace weir::operators
