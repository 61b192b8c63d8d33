#include "operators/window/sliced/slice_store.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>

#include "common/base/check.h"

namespace weir::operators {
namespace {

using Log = SliceStore::Log;
using Sealed = SliceStore::Sealed;

// Finds the start of a tail of blocks that is worth merging: long enough, and with its first block
// no larger than the rest together. So a block is rewritten only when it can double.
std::optional<size_t> FirstToMerge(const Log& log) {
  std::optional<size_t> first;
  size_t later_bytes = 0;
  for (size_t index = log.blocks.size(); index-- > log.rolled_up;) {
    const size_t bytes = log.blocks[index].size_bytes;
    if (log.blocks.size() - index >= log.merge_at && bytes <= later_bytes) first = index;
    later_bytes += bytes;
  }
  return first;
}

// Sealing must not read the pane's layout, because the store's thread may outlive it.
Sealed SealAfter(const Log& log, std::unique_ptr<Pane> pane) {
  Sealed block = {.number = log.blocks.empty() ? 0 : log.blocks.back().number + 1,
                  .size_bytes = pane->memory_bytes()};
  block.bytes = std::async(std::launch::deferred, [pane = std::move(pane)]() mutable {
    auto bytes = std::make_shared<ByteBuffer>();
    std::exchange(pane, nullptr)->Seal(*bytes);
    return std::shared_ptr<const ByteBuffer>(std::move(bytes));
  });
  return block;
}

// Encodes the block, or waits for the thread that does.
size_t Measure(Sealed& block) {
  if (!std::exchange(block.measured, true)) block.size_bytes = block.bytes.get()->size();
  return block.size_bytes;
}

void MeasureIfReady(Sealed& block) {
  if (block.measured) return;
  if (block.bytes.wait_for(std::chrono::seconds(0)) == std::future_status::ready) Measure(block);
}

ByteBuffer KeyOf(StateTag tag, const Log& log, const Sealed& block) {
  ByteBuffer key = state::StatePrefix(log.key_group, tag);
  key.AppendSortable(log.slice_start);
  key.AppendSortable(block.number);
  return key;
}

struct Unwritten {
  ByteBuffer index_key;
  ByteBuffer block_key;
  decltype(Sealed::bytes) bytes;
};

void PutBlocks(const std::vector<Unwritten>& blocks, ChangeSet& changes) {
  for (const Unwritten& block : blocks) {
    ByteBuffer size;
    size.AppendVarint(block.bytes.get()->size());
    changes.Put(block.index_key.view(), size.view());
    changes.PutShared(block.block_key.view(), block.bytes.get());
  }
}

}  // namespace

absl::Status SliceStore::Open() {
  const auto note = [this](std::string_view key, std::string_view value) {
    ByteReader in(key.substr(state::kStatePrefixBytes));
    Log& log = LogOf(Touch(in.ReadSortable()), state::KeyGroupOfStateKey(key));
    log.blocks.push_back({.number = in.ReadSortable(),
                          .size_bytes = ByteReader(value).ReadVarint(),
                          .measured = true,
                          .written = true});
    return true;
  };
  for (int group = store_.key_groups().first; group < store_.key_groups().end; ++group) {
    WEIR_RETURN_IF_ERROR(store_.Scan(group, StateTag::kSliceIndex, {}, note));
  }
  return absl::OkStatus();
}

size_t SliceStore::CountMemoryBytes() {
  constexpr size_t kNodeBytes = 48;
  size_t bytes = changes_.memory_bytes();
  for (auto& [start, slice] : slices_) {
    bytes += sizeof slice + 2 * kNodeBytes;
    for (auto& [group, log] : slice.logs) {
      bytes += sizeof log + kNodeBytes + (log.pane ? log.pane->memory_bytes() : 0);
      for (Sealed& block : log.blocks) {
        MeasureIfReady(block);
        bytes += sizeof block + (block.bytes.valid() ? block.size_bytes + 4 * kNodeBytes : 0);
      }
    }
  }
  return bytes;
}

SliceStore::Slice& SliceStore::Touch(int64_t start) {
  Slice& slice = slices_[start];
  slice.start = start;
  slice.unwritten = true;
  if (!std::exchange(slice.fresh, true)) fresh_.insert(start);
  return slice;
}

std::vector<SliceStore::Slice*> SliceStore::TakeFresh(int64_t end) {
  std::vector<Slice*> taken;
  for (; !fresh_.empty() && *fresh_.begin() < end; fresh_.erase(fresh_.begin())) {
    taken.emplace_back(&slices_.at(*fresh_.begin()))->fresh = false;
  }
  return taken;
}

Log& SliceStore::LogOf(Slice& slice, int key_group) {
  Log& log = slice.logs[key_group];
  log.slice_start = slice.start;
  log.key_group = key_group;
  return log;
}

Pane& SliceStore::OpenPane(Slice& slice, int key_group) {
  Log& log = LogOf(slice, key_group);
  if (!log.pane) log.pane = std::make_unique<Pane>(layout_);
  return *log.pane;
}

void SliceStore::Seal(Log& log) {
  if (log.pane) log.blocks.push_back(SealAfter(log, std::move(log.pane)));
}

absl::StatusOr<Block> SliceStore::Read(const Log& log, size_t block) {
  const Sealed& sealed = log.blocks[block];
  if (sealed.bytes.valid()) return Block::Decode(layout_, sealed.bytes.get());
  WEIR_ASSIGN_OR_RETURN(
      const std::optional<std::string> bytes,
      store_.Get(KeyOf(StateTag::kSliceBlock, log, sealed).view(), /*fill_cache=*/false));
  if (!bytes) return Damaged("a stored block is missing");
  const auto read = std::make_shared<ByteBuffer>();
  read->Append(*bytes);
  return Block::Decode(layout_, read);
}

absl::Status SliceStore::MergeInto(Pane& pane, const Log& log, size_t first_block) {
  for (size_t index = first_block; index < log.blocks.size(); ++index) {
    WEIR_ASSIGN_OR_RETURN(const Block block, Read(log, index));
    WEIR_RETURN_IF_ERROR(pane.Merge(block));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Pane>> SliceStore::Drain(Log& log) {
  std::unique_ptr<Pane> pane = log.pane ? std::move(log.pane) : std::make_unique<Pane>(layout_);
  WEIR_RETURN_IF_ERROR(MergeInto(*pane, log, 0));
  pane->CountDistinct();
  return pane;
}

void SliceStore::Erase(const Log& log, const Sealed& block) {
  if (!block.written) return;
  changes_.Delete(KeyOf(StateTag::kSliceIndex, log, block).view());
  changes_.Delete(KeyOf(StateTag::kSliceBlock, log, block).view());
}

void SliceStore::DropBefore(int64_t start) {
  fresh_.erase(fresh_.begin(), fresh_.lower_bound(start));
  for (; !slices_.empty() && slices_.begin()->first < start; slices_.erase(slices_.begin())) {
    for (const auto& [group, log] : slices_.begin()->second.logs) {
      for (const Sealed& block : log.blocks) Erase(log, block);
    }
  }
}

absl::Status SliceStore::WriteBack() {
  std::vector<Unwritten> unwritten;
  for (auto& [start, slice] : slices_) {
    if (!std::exchange(slice.unwritten, false)) continue;
    for (auto& [group, log] : slice.logs) {
      Seal(log);
      for (Sealed& block : log.blocks) {
        MeasureIfReady(block);
        if (std::exchange(block.written, true)) continue;
        unwritten.push_back({KeyOf(StateTag::kSliceIndex, log, block),
                             KeyOf(StateTag::kSliceBlock, log, block), block.bytes});
      }
      if (FirstToMerge(log)) long_logs_.emplace_back(start, group);
    }
  }
  if (unwritten.empty()) return store_.Write(std::exchange(changes_, {}));
  return store_.Write(std::exchange(changes_, {}),
                      std::bind_front(PutBlocks, std::move(unwritten)));
}

absl::Status SliceStore::Spill() {
  WEIR_RETURN_IF_ERROR(WriteBack());
  for (auto& [start, slice] : slices_) {
    for (auto& [group, log] : slice.logs) {
      for (Sealed& block : log.blocks) {
        WEIR_CHECK(block.written);
        Measure(block);
        block.bytes = {};
      }
    }
  }
  return absl::OkStatus();
}

void SliceStore::AddCompactionBudget(size_t added_bytes) {
  constexpr int64_t kRewrites = 2;  // About how often a byte is merged in its life.
  constexpr int64_t kMaxBytes = 4 << 20;
  budget_bytes_ =
      std::min(budget_bytes_ + kRewrites * static_cast<int64_t>(added_bytes), kMaxBytes);
}

absl::StatusOr<size_t> SliceStore::Compact() {
  size_t read_bytes = 0;
  for (; !long_logs_.empty() && budget_bytes_ > 0; long_logs_.pop_front()) {
    const auto [start, group] = long_logs_.front();
    const auto slice = slices_.find(start);
    if (slice == slices_.end()) continue;
    WEIR_ASSIGN_OR_RETURN(const size_t bytes, Compact(slice->second.logs.at(group)));
    slice->second.unwritten = true;
    read_bytes += bytes;
    budget_bytes_ -= static_cast<int64_t>(bytes);
  }
  return read_bytes;
}

absl::StatusOr<size_t> SliceStore::Compact(Log& log) {
  const std::optional<size_t> first = FirstToMerge(log);
  if (!first) return 0;
  WEIR_CHECK(*first >= log.rolled_up);
  auto merged = std::make_unique<Pane>(layout_);
  WEIR_RETURN_IF_ERROR(MergeInto(*merged, log, *first));
  Sealed block = SealAfter(log, std::move(merged));
  size_t read_bytes = 0;
  for (; log.blocks.size() > *first; log.blocks.pop_back()) {
    read_bytes += Measure(log.blocks.back());
    Erase(log, log.blocks.back());
  }
  // If merging saved little, wait for more blocks next time. Large blocks cost the most to merge,
  // so they wait longest.
  constexpr size_t kMaxBlocks = 512;
  constexpr size_t kLargeBytes = 128 << 10;
  const bool helped = Measure(block) < read_bytes / 4 * 3;
  log.merge_at = helped ? Log::kFirstMergeAt
                        : std::min(log.merge_at * (read_bytes < kLargeBytes ? 8 : 64), kMaxBlocks);
  log.blocks.push_back(std::move(block));
  return read_bytes;
}

}  // namespace weir::operators
