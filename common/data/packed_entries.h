// Byte strings, each with a 32-bit tag, packed in the order they were added. They have nearly the
// same form in memory and in a stored block: a count, a Head for each, and then all their bytes.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/data/value_codec.h"

namespace weir {

class PackedEntries {
 public:
  // Offsets are 32 bits. Callers stay below this much text.
  static constexpr size_t kMaxTextBytes = 0xf000'0000;

  struct Head {
    uint32_t end;
    uint32_t tag;
  };

  uint32_t size() const { return static_cast<uint32_t>(heads_.size()); }
  size_t text_bytes() const { return bytes_.size(); }
  size_t memory_bytes() const { return heads_.capacity() * sizeof(Head) + bytes_.capacity(); }

  uint32_t tag(uint32_t id) const { return heads_[id].tag; }
  std::string_view at(uint32_t id) const {
    const uint32_t begin = id == 0 ? 0 : heads_[id - 1].end;
    return {bytes_.data() + begin, heads_[id].end - begin};
  }

  void Add(uint32_t tag, std::string_view bytes) {
    bytes_.AppendShort(bytes);
    EndEntry(tag);
  }
  void Add(const Column& column, size_t row, uint32_t tag) {
    EncodeValue(column, row, bytes_);
    EndEntry(tag);
  }

  // Of equal entries, keeps the first.
  void DropRepeats();

  void Encode(ByteBuffer& out) const;

 private:
  void EndEntry(uint32_t tag) {
    Head& head = heads_.emplace_back();
    head.end = static_cast<uint32_t>(bytes_.size());
    head.tag = tag;
  }

  std::vector<Head> heads_;
  ByteBuffer bytes_;
};

// Reads the output of PackedEntries::Encode in place, without copying.
class EncodedEntries {
 public:
  EncodedEntries() = default;

  // If the entries are invalid, calls in.Fail() and is empty. The bytes of `in` must outlive this.
  explicit EncodedEntries(ByteReader& in);

  uint32_t size() const { return static_cast<uint32_t>(heads_.size() / sizeof(Head)); }
  size_t text_bytes() const { return bytes_.size(); }

  uint32_t tag(uint32_t id) const { return head(id).tag; }
  std::string_view at(uint32_t id) const {
    const uint32_t begin = id == 0 ? 0 : head(id - 1).end;
    return {bytes_.data() + begin, head(id).end - begin};
  }
  void PrefetchHead(uint32_t id) const { __builtin_prefetch(heads_.data() + id * sizeof(Head)); }

 private:
  using Head = PackedEntries::Head;

  Head head(uint32_t id) const { return LoadWord<Head>(heads_.data() + id * sizeof(Head)); }

  std::string_view heads_;
  std::string_view bytes_;
};

}  // namespace weir
