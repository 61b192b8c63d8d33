#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "state/state_table.h"

namespace weir::state {

// A map from bytes to bytes, in order, that belongs to one key. It is a B-tree whose pages are
// records of a StateTable: a small map is one record, and a large one need not fit in memory.
//
// This is only a handle, which is cheap to make. It must not outlive the bytes of its key.
class SortedMap {
 public:
  // A position in the map. Changes to the map invalidate it, except through the cursor itself.
  class Cursor {
   public:
    // False past either end.
    explicit operator bool() const { return !leaf_.empty(); }

    std::string_view key() const { return key_; }
    std::string_view value() const { return value_; }

    // A value may start with a struct of numbers, which can be changed in place.
    template <typename Head>
    Head Read() const {
      Head head;
      std::memcpy(&head, value_.data(), sizeof head);
      return head;
    }
    template <typename Head>
    void Write(const Head& head) {
      std::memcpy(leaf_.Edit() + (value_.data() - leaf_.data()), &head, sizeof head);
    }

    void Next();

    // Removes the entry, and goes on to the next.
    void Erase();

   private:
    friend SortedMap;
    Cursor() = default;
    Cursor(SortedMap* map, StateRecord leaf, int index);
    void Load();

    SortedMap* map_ = nullptr;
    StateRecord leaf_;
    int index_ = 0;
    std::string_view key_;
    std::string_view value_;
  };

  SortedMap(StateTable& table, const StateKey& key, uint16_t space)
      : table_(table), key_(key), space_(space), root_(table.Find(key, {space, 0})) {}
  SortedMap(const SortedMap&) = delete;
  SortedMap& operator=(const SortedMap&) = delete;

  bool empty() const { return root_.empty(); }

  Cursor First() { return From({}); }
  Cursor Last() { return Backward(root_, std::nullopt); }
  Cursor Find(std::string_view key);

  // The first entry at or after `key`, the first after it, and the last before it.
  Cursor From(std::string_view key) { return Forward(root_, key, /*inclusive=*/true); }
  Cursor After(std::string_view key) { return Forward(root_, key, /*inclusive=*/false); }
  Cursor Before(std::string_view key) { return Backward(root_, key); }

  // Adds or replaces an entry. Neither argument may be a view of this map.
  void Put(std::string_view key, std::string_view value);

  // Uses the map as a list: adds an entry whose key is `prefix` and a sequence number, counted per
  // prefix. All prefixes must have the same length. Returns the number.
  int64_t Append(std::string_view prefix, std::string_view value);

  // Uses the map as a multiset: adds one copy of `key`, or removes one if there is any. Both return
  // how many there were before.
  int64_t Increment(std::string_view key);
  int64_t Decrement(std::string_view key);

  void Erase(std::string_view key);
  void Clear();

 private:
  StateRecord ChildOf(const StateRecord& page, int index);
  StateRecord NewPage(uint32_t& number, size_t expected_bytes = 0);
  Cursor Forward(const StateRecord& page, std::string_view key, bool inclusive);
  Cursor Backward(const StateRecord& page, std::optional<std::string_view> key);
  bool PutUnder(StateRecord& page, std::string_view key, std::string_view value);
  void BeginLeaf(StateRecord& parent, std::string_view key, std::string_view value);
  void Split(StateRecord& parent, int index, StateRecord& child, bool appending);
  void EraseUnder(StateRecord& page, std::string_view key);
  void ClearUnder(StateRecord& page);

  StateTable& table_;
  const StateKey key_;
  const uint16_t space_;
  StateRecord root_;
};

// A view of the bytes of a number, or of a struct of numbers.
template <typename T>
std::string_view BytesOfNumbers(const T& numbers) {
  return {reinterpret_cast<const char*>(&numbers), sizeof numbers};
}

// A number as a SortedMap's key, or the start of one.
class SortableNumber {
 public:
  explicit SortableNumber(int64_t number)
      : bytes_(__builtin_bswap64(static_cast<uint64_t>(number) ^ (uint64_t{1} << 63))) {}

  static int64_t At(std::string_view key) { return ByteReader(key).ReadSortable(); }

  std::string_view view() const { return BytesOfNumbers(bytes_); }

 private:
  uint64_t bytes_;
};

}  // namespace weir::state
