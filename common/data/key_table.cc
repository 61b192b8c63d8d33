#include "common/data/key_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/data/key.h"

namespace weir {

KeyTable::Found KeyTable::Insert(std::string_view bytes) {
  return Insert(bytes, HashOf(HashBytes(bytes)));
}

void KeyTable::Place(Slot slot) {
  uint32_t place = slot.hash & mask_;
  while (slots_[place].id != kNone) place = (place + 1) & mask_;
  slots_[place] = slot;
}

void KeyTable::Reserve(size_t count) {
  const size_t slot_count = std::bit_ceil(std::max<size_t>(count * 2 + 2, 8));
  if (slot_count <= slots_.size()) return;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slot_count));
  mask_ = static_cast<uint32_t>(slot_count - 1);
  for (const Slot slot : old) {
    if (slot.id != kNone) Place(slot);
  }
}

}  // namespace weir
