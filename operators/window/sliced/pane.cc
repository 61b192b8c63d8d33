#include "operators/window/sliced/pane.h"

#include <algorithm>

#include "common/data/key.h"

namespace weir::operators {

absl::Status Pane::Merge(const Block& block) {
  if (!CheckRoom(values_, block.values).ok()) Deduplicate();
  WEIR_RETURN_IF_ERROR(CheckRoom(values_, block.values));
  WEIR_RETURN_IF_ERROR(CheckRoom(keys_.entries(), block.keys));
  std::vector<uint32_t> cell_of(block.keys.size());
  for (uint32_t from = 0; from < block.keys.size(); ++from) {
    const std::string_view key = block.keys.at(from);
    cell_of[from] = AddKey(key, KeyTable::HashOf(HashBytes(key)));
    layout_.Merge(cell(cell_of[from]), block.cells.data() + from * layout_.width());
  }
  for (uint32_t from = 0; from < block.values.size(); ++from) {
    const uint32_t tag = block.values.tag(from);
    values_.Add(layout_.TagOf(cell_of[layout_.CellOf(tag)], layout_.DistinctOf(tag)),
                block.values.at(from));
  }
  if (values_.text_bytes() >= dedup_at_bytes_) Deduplicate();
  return absl::OkStatus();
}

// If few values were duplicates, the next run is postponed for longer.
void Pane::Deduplicate() {
  constexpr size_t kMaxPendingBytes = 64 << 20;
  const uint32_t had = values_.size();
  if (had == distinct_) return;
  values_.DropRepeats();
  distinct_ = values_.size();
  const size_t bytes = values_.text_bytes();
  const size_t allowance = distinct_ < had / 4 * 3 ? bytes : 7 * bytes;
  dedup_at_bytes_ =
      bytes + std::clamp(allowance, kFirstDedupBytes, std::max(kMaxPendingBytes, bytes / 2));
}

void Pane::CountDistinct() {
  Deduplicate();
  for (const size_t word : layout_.distinct_words()) {
    for (size_t at = word; at < cells_.size(); at += layout_.width()) cells_[at] = 0;
  }
  for (uint32_t value = 0; value < values_.size(); ++value) {
    const uint32_t tag = values_.tag(value);
    ++cell(layout_.CellOf(tag))[layout_.distinct_words()[layout_.DistinctOf(tag)]];
  }
}

}  // namespace weir::operators
