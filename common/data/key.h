// Keys and key groups. A key's group decides which subtask gets its rows and prefixes its state,
// so the hash and both mappings here are part of the checkpoint format.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/ids.h"
#include "common/data/batch.h"

namespace weir {

// XXH3, 64 bits.
uint64_t HashBytes(std::string_view bytes);

// Uses the hash's high half, which leaves the low half to hash tables within a group.
inline int KeyGroupOf(uint64_t hash, int key_groups) {
  return static_cast<int>((hash >> 32) * static_cast<uint64_t>(key_groups) >> 32);
}

inline int SubtaskOf(int key_group, int key_groups, int parallelism) {
  return key_group * parallelism / key_groups;
}

// Key groups [first, end).
struct KeyGroupRange {
  // The groups that SubtaskOf maps to `subtask`.
  static KeyGroupRange Of(Subtask subtask, int key_groups);

  int size() const { return end - first; }

  friend bool operator==(const KeyGroupRange&, const KeyGroupRange&) = default;

  int first = 0;
  int end = 0;
};

// `column` with one form for values that are equal as keys: 0.0 for -0.0, and one NaN for all.
ColumnPtr AsKeys(const ColumnPtr& column);

// The encoded key and its hash for each row of a batch. Keep one, and reuse its buffers.
class BatchKeys {
 public:
  explicit BatchKeys(std::span<const int> key_columns)
      : key_columns_(key_columns.begin(), key_columns.end()) {}

  void Load(const Batch& batch);

  std::string_view key(size_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }
  uint64_t hash(size_t row) const { return hashes_[row]; }

 private:
  std::vector<int> key_columns_;
  std::vector<ColumnPtr> columns_;  // Only during Load.
  ByteBuffer bytes_;
  std::vector<size_t> offsets_;
  std::vector<uint64_t> hashes_;
};

}  // namespace weir
