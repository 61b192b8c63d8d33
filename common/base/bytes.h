// Reading and writing the binary formats: batches, keys and state. Fixed-width numbers are
// little-endian, unless they have to sort as bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace weir {

static_assert(std::endian::native == std::endian::little);

template <typename Word>
Word LoadWord(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <typename Word>
void StoreWord(char* bytes, Word word) {
  std::memcpy(bytes, &word, sizeof word);
}

// Keys and values are mostly short. For those, a word from each end, which may overlap, costs less
// than a call to memcpy or memcmp.
inline void CopyBytes(std::string_view from, char* to) {
  const size_t size = from.size();
  const auto copy_ends = [&]<typename Word>(Word) {
    const auto first = LoadWord<Word>(from.data());
    const auto last = LoadWord<Word>(from.data() + size - sizeof(Word));
    StoreWord(to, first);
    StoreWord(to + size - sizeof(Word), last);
  };
  if (size >= 8 && size <= 16) return copy_ends(uint64_t{});
  if (size >= 4 && size < 8) return copy_ends(uint32_t{});
  if (size > 0) std::memcpy(to, from.data(), size);
}

inline bool SameBytes(std::string_view left, std::string_view right) {
  const size_t size = left.size();
  if (size != right.size()) return false;
  const auto same_ends = [&]<typename Word>(Word) {
    const size_t last = size - sizeof(Word);
    return ((LoadWord<Word>(left.data()) ^ LoadWord<Word>(right.data())) |
            (LoadWord<Word>(left.data() + last) ^ LoadWord<Word>(right.data() + last))) == 0;
  };
  if (size >= 8 && size <= 16) return same_ends(uint64_t{});
  if (size >= 4 && size < 8) return same_ends(uint32_t{});
  return size == 1 ? left[0] == right[0] : left == right;
}

// A growing run of bytes. Unlike std::string's, its appends inline, which the per-row loops need.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(const ByteBuffer& other) { Append(other.view()); }
  ByteBuffer(ByteBuffer&& other) noexcept { swap(other); }
  ByteBuffer& operator=(ByteBuffer other) noexcept {
    swap(other);
    return *this;
  }
  ~ByteBuffer() = default;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t capacity() const { return capacity_; }
  char* data() { return data_.get(); }
  const char* data() const { return data_.get(); }
  std::string_view view() const { return {data_.get(), size_}; }

  void Clear() { size_ = 0; }
  void Truncate(size_t size) { size_ = std::min(size, size_); }
  void Reserve(size_t capacity) {
    if (capacity > capacity_) Reallocate(capacity);
  }

  // Adds `count` bytes for the caller to fill.
  char* Extend(size_t count) {
    if (size_ + count > capacity_) [[unlikely]] {
      Reallocate(std::max({size_ + count, capacity_ * 2, size_t{32}}));
    }
    return data_.get() + std::exchange(size_, size_ + count);
  }

  void Append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }
  // Like Append, but faster for short values, at the price of more inlined code.
  void AppendShort(std::string_view bytes) { CopyBytes(bytes, Extend(bytes.size())); }
  void AppendByte(uint8_t byte) { *Extend(1) = static_cast<char>(byte); }

  template <typename T>
  void AppendFixed(T value) {
    std::memcpy(Extend(sizeof value), &value, sizeof value);
  }

  template <typename T>
  void AppendArray(std::span<const T> values) {
    Append({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

  // Eight bytes whose order as bytes is the order of the numbers.
  void AppendSortable(int64_t value) {
    AppendFixed(__builtin_bswap64(static_cast<uint64_t>(value) ^ (uint64_t{1} << 63)));
  }

  void AppendVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) AppendByte(static_cast<uint8_t>(value | 0x80));
    AppendByte(static_cast<uint8_t>(value));
  }

  // The length, then the bytes.
  void AppendSized(std::string_view bytes) {
    AppendVarint(bytes.size());
    Append(bytes);
  }

 private:
  void swap(ByteBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  [[gnu::noinline]] void Reallocate(size_t capacity) {
    auto grown = std::make_unique_for_overwrite<char[]>(capacity);
    if (size_ > 0) std::memcpy(grown.get(), data_.get(), size_);
    data_ = std::move(grown);
    capacity_ = capacity;
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Reads what a ByteBuffer wrote. A read past the end gives zeros and makes ok() false from then on,
// so a decoder need only check once, at its end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view Read(size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      Fail();
      return {};
    }
    const std::string_view bytes(rest_.data(), count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename T>
  T ReadFixed() {
    if (rest_.size() < sizeof(T)) [[unlikely]] {
      Fail();
      return {};
    }
    const T value = LoadWord<T>(rest_.data());
    rest_.remove_prefix(sizeof(T));
    return value;
  }

  template <typename T>
  void ReadArray(std::span<T> values) {
    const std::string_view bytes = Read(values.size_bytes());
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  }

  uint8_t ReadByte() { return ReadFixed<uint8_t>(); }

  int64_t ReadSortable() {
    return static_cast<int64_t>(__builtin_bswap64(ReadFixed<uint64_t>()) ^ (uint64_t{1} << 63));
  }

  uint64_t ReadVarint() {
    if (!rest_.empty() && static_cast<uint8_t>(rest_.front()) < 0x80) [[likely]] {
      return ReadByte();
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = ReadByte();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  // Reads how many items follow. Fails unless there is room for them at `least_bytes` each, so
  // that a damaged count cannot exhaust memory.
  size_t ReadCount(size_t least_bytes = 1) {
    const uint64_t count = ReadVarint();
    if (count <= rest_.size() / least_bytes) return count;
    Fail();
    return 0;
  }

  std::string_view ReadSized() { return Read(ReadVarint()); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace weir
