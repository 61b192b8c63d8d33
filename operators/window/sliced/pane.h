#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/data/key_table.h"
#include "operators/window/sliced/cells.h"

namespace weir::operators {

// A block while it is open: rows of one slice and key group are summed up here until it is sealed.
//
// The values of distinct counts are only collected, and their repeats dropped in bulk. One pane at
// a time fits in the processor's cache, where a table for each of them would not.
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
    if (values_.text_bytes() >= sift_at_bytes_) [[unlikely]] {
      Sift();
    }
  }

  absl::Status Merge(const Block& block);

  // After this, `values` are distinct and the cells have their counts.
  void Settle();

  void Seal(ByteBuffer& block) {
    Sift();
    Block::Encode(keys_.entries(), cells_, values_, block);
  }

 private:
  static constexpr size_t kFirstSiftBytes = 16 << 10;

  void Sift();

  const CellLayout& layout_;
  KeyTable keys_;
  std::vector<int64_t> cells_;
  PackedEntries values_;
  uint32_t sifted_ = 0;  // How many values the last Sift left.
  size_t sift_at_bytes_ = kFirstSiftBytes;
};

}  // namespace weir::operators
