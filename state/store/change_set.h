#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"

namespace weir::state {

// What a state key holds. The values are stored, so they never change.
enum class StateTag : uint8_t {
  kSliceIndex = 1,
  kSliceBlock = 2,
  kWindows = 3,
  kEventTimer = 4,
  kClockTimer = 5,
  kRecords = 6,
};

// Every state key starts with its key group, big-endian, so that rescaling moves ranges.
inline constexpr size_t kStatePrefixBytes = 3;
inline void AppendStatePrefix(int key_group, StateTag tag, ByteBuffer& key) {
  key.AppendFixed(__builtin_bswap16(static_cast<uint16_t>(key_group)));
  key.AppendByte(static_cast<uint8_t>(tag));
}
inline ByteBuffer StatePrefix(int key_group, StateTag tag) {
  ByteBuffer key;
  AppendStatePrefix(key_group, tag, key);
  return key;
}
// The least key above all that have this group and tag.
inline ByteBuffer StatePrefixEnd(int key_group, StateTag tag) {
  return StatePrefix(key_group, static_cast<StateTag>(static_cast<uint8_t>(tag) + 1));
}
inline int KeyGroupOfStateKey(std::string_view key) {
  return __builtin_bswap16(ByteReader(key).ReadFixed<uint16_t>());
}
inline StateTag TagOfStateKey(std::string_view key) {
  return static_cast<StateTag>(key[kStatePrefixBytes - 1]);
}

// A batch of puts and deletes for a StateStore. Adding one only copies it: the store's thread
// sorts.
class ChangeSet {
 public:
  // An empty optional is a deletion.
  using Visitor =
      std::function<absl::Status(std::string_view key, std::optional<std::string_view> value)>;

  struct Entry {
    std::string_view key;
    std::optional<std::string_view> value;
  };

  bool empty() const { return changes_.empty(); }
  size_t size() const { return changes_.size(); }

  // Changes are in the order in which they were made, until ForEachSorted.
  Entry at(size_t index) const {
    const Change& change = changes_[index];
    const std::string_view key = KeyOf(change);
    if (change.kind == Kind::kDelete) return {key, std::nullopt};
    if (change.kind == Kind::kPutShared) return {key, shared_[change.value]->view()};
    return {key, std::string_view(key.data() + key.size(), change.value)};
  }

  // Leaves out shared values, which their owner counts.
  size_t memory_bytes() const { return bytes_.size() + changes_.size() * sizeof(Change); }

  // Makes room for `count` more changes, with `bytes` in their keys and values.
  void Reserve(size_t count, size_t bytes);

  void Put(std::string_view key, std::string_view value);
  void PutShared(std::string_view key, std::shared_ptr<const ByteBuffer> value);
  void Delete(std::string_view key);

  // Visits the last change to each key, in the keys' order.
  absl::Status ForEachSorted(const Visitor& visit);

 private:
  enum class Kind : uint8_t { kPut, kPutShared, kDelete };

  struct Change {
    uint64_t prefix;  // Eight bytes of the key as a number: the first, except while sorting.
    uint64_t offset;  // Of the key in `bytes_`. A value that is not shared follows it.
    uint64_t value;   // The value's size, or its index in `shared_`.
    uint32_t key_size;
    Kind kind;
  };

  void Add(std::string_view key, Kind kind, uint64_t value);
  void Sort(std::span<Change> changes, size_t depth) const;
  std::string_view KeyOf(const Change& change) const {
    return {bytes_.data() + change.offset, change.key_size};
  }

  ByteBuffer bytes_;
  std::vector<Change> changes_;
  std::vector<std::shared_ptr<const ByteBuffer>> shared_;
};

}  // namespace weir::state
