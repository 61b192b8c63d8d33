#include "common/data/packed_entries.h"

#include <bit>
#include <cstring>

#include "common/data/key.h"
#include "common/data/key_table.h"

namespace weir {

[[gnu::flatten]] void PackedEntries::DropRepeats() {
  const uint32_t count = size();
  std::vector<uint32_t> hashes(count);
  for (uint32_t id = 0; id < count; ++id) hashes[id] = KeyTable::HashOf(HashBytes(at(id)), tag(id));

  // A hash table. A slot is zero if empty, and otherwise the high bits of a kept entry's hash, with
  // the entry's index plus one in the low bits.
  std::vector<uint32_t> slots(std::bit_ceil(size_t{count} * 3));
  const size_t mask = slots.size() - 1;
  const auto id_mask = static_cast<uint32_t>(std::bit_ceil(size_t{count} + 1) - 1);
  constexpr uint32_t kLookAhead = 16;
  uint32_t kept = 0;
  uint32_t read = 0;
  uint32_t written = 0;
  for (uint32_t id = 0; id < count; ++id) {
    if (id + kLookAhead < count) __builtin_prefetch(&slots[hashes[id + kLookAhead] & mask]);
    const Head head = heads_[id];
    const std::string_view bytes(bytes_.data() + read, head.end - read);
    const uint32_t mark = hashes[id] & ~id_mask;
    const auto is_same = [&](uint32_t slot) {
      const uint32_t other = (slot & id_mask) - 1;
      return (slot & ~id_mask) == mark && tag(other) == head.tag && SameBytes(at(other), bytes);
    };
    size_t place = hashes[id] & mask;
    while (slots[place] != 0 && !is_same(slots[place])) place = (place + 1) & mask;
    if (slots[place] == 0) {
      if (read - written >= bytes.size()) {
        CopyBytes(bytes, bytes_.data() + written);
      } else if (read != written) {
        std::memmove(bytes_.data() + written, bytes.data(), bytes.size());
      }
      written += bytes.size();
      heads_[kept++] = {written, head.tag};
      slots[place] = mark | kept;
    }
    read = head.end;
  }
  heads_.resize(kept);
  bytes_.Truncate(written);
}

void PackedEntries::Encode(ByteBuffer& out) const {
  out.AppendVarint(heads_.size());
  out.AppendArray<Head>(heads_);
  out.Append(bytes_.view());
}

EncodedEntries::EncodedEntries(ByteReader& in)
    : heads_(in.Read(in.ReadCount(sizeof(Head)) * sizeof(Head))) {
  uint32_t end = 0;
  bool ascending = true;
  for (uint32_t id = 0; id < size(); ++id) {
    ascending &= head(id).end >= end;
    end = head(id).end;
  }
  bytes_ = in.Read(end);
  if (!ascending) in.Fail();
  if (!in.ok()) *this = {};
}

}  // namespace weir
