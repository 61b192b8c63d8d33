#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/data/key_table.h"
#include "operators/window/sliced/cells.h"

namespace weir::operators {

// A block that is still being built: it aggregates rows of one slice and key group until sealed.
//
// Distinct values are only appended, and deduplicated in bulk. One pane at a time fits in the CPU
// cache, whereas hash tables for all panes would not.
class Pane {
 public:
  explicit Pane(const CellLayout& layout) : layout_(layout) {}

  const KeyTable& keys() const { return keys_; }
  const PackedEntries& values() const { return values_; }
  size_t memory_bytes() const {
    return sizeof *this + keys_.memory_bytes() + values_.memory_bytes() + cells_.capacity() * 8;
  }

  // Returns the number of the key's cell. It may move the other cells.
  uint32_t AddKey(std::string_view key, uint32_t hash) {
    const KeyTable::Found found = keys_.Insert(key, hash);
    if (found.is_new) cells_.resize(cells_.size() + layout_.width());
    return found.id;
  }

  int64_t* cell(uint32_t number) { return cells_.data() + number * layout_.width(); }
  const int64_t* cell(uint32_t number) const { return cells_.data() + number * layout_.width(); }

  void AddValue(const Column& column, size_t row, uint32_t tag) {
    values_.Add(column, row, tag);
    if (values_.text_bytes() >= dedup_at_bytes_) [[unlikely]] {
      Deduplicate();
    }
  }

  absl::Status Merge(const Block& block);

  // Deduplicates the values, and stores their counts in the cells.
  void CountDistinct();

  void Seal(ByteBuffer& block) {
    Deduplicate();
    Block::Encode(keys_.entries(), cells_, values_, block);
  }

 private:
  static constexpr size_t kFirstDedupBytes = 16 << 10;

  void Deduplicate();

  const CellLayout& layout_;
  KeyTable keys_;
  std::vector<int64_t> cells_;
  PackedEntries values_;
  uint32_t distinct_ = 0;  // How many values the last Deduplicate left.
  size_t dedup_at_bytes_ = kFirstDedupBytes;
};

}  // namespace weir::operators
