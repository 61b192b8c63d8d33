#include "state/state_table.h"

#include <algorithm>
#include <new>
#include <optional>
#include <string>

#include "common/base/check.h"

namespace weir::state {
namespace {

constexpr size_t kMaxInlineBytes = 4096;
constexpr size_t kMaxRecordBytes = size_t{1} << 31;
constexpr size_t kAllocatorBytes = 16;

size_t WholeWords(size_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace

StateTable::StateTable(StateStore& store, size_t limit_bytes)
    : store_(store), limit_bytes_(limit_bytes), has_all_(store.untouched()) {}

StateTable::~StateTable() {
  cells_.Retain([&](Cell* cell) {
    Free(cell);
    return false;
  });
}

size_t StateTable::BytesOf(const Cell& cell) {
  const size_t apart = cell.capacity > cell.inline_bytes ? cell.capacity + kAllocatorBytes : 0;
  return sizeof cell + cell.inline_bytes + cell.key_size + kAllocatorBytes + apart;
}

void StateTable::SetLimit(size_t limit_bytes) {
  limit_bytes_ = limit_bytes;
  SpillIfFull();
}

std::string_view StateTable::StoreKeyOf(std::string_view key, int group, RecordId id) {
  store_key_.Clear();
  AppendStatePrefix(group, StateTag::kRecords, store_key_);
  store_key_.Append(key);
  store_key_.AppendFixed(__builtin_bswap16(id.space));
  store_key_.AppendFixed(__builtin_bswap32(id.page));
  return store_key_.view();
}

StateTable::Cell* StateTable::Load(const StateKey& key, RecordId id, size_t expected_bytes) {
  SpillIfFull();
  std::optional<std::string> stored;
  if (!has_all_ && status_.ok()) {
    absl::StatusOr<std::optional<std::string>> read =
        store_.Get(StoreKeyOf(key.bytes, key.group, id));
    Fail(read.status());
    if (read.ok()) stored = *std::move(read);
  }
  if (stored) expected_bytes = stored->size();
  const size_t room = expected_bytes <= kMaxInlineBytes ? WholeWords(expected_bytes) : 0;
  const size_t key_room = WholeWords(key.bytes.size());
  auto* const cell = new (::operator new(sizeof(Cell) + key_room + room))
      Cell{.hash = HashOf(key, id),
           .capacity = static_cast<uint32_t>(room),
           .key_size = static_cast<uint32_t>(key.bytes.size()),
           .dirty_index = kClean,
           .page = id.page,
           .space = id.space,
           .group = static_cast<uint16_t>(key.group),
           .inline_bytes = static_cast<uint16_t>(room),
           .stored = stored.has_value()};
  auto* const after = reinterpret_cast<char*>(cell + 1);
  CopyBytes(key.bytes, after);
  cell->data = after + key_room;
  cell_bytes_ += BytesOf(*cell);
  if (stored) {
    if (stored->size() > room) Grow(cell, stored->size());
    cell->size = static_cast<uint32_t>(stored->copy(cell->data, stored->size()));
  }
  cells_.Insert(cell);
  return cell;
}

void StateTable::MarkDirty(Cell* cell) {
  cell->dirty_index = static_cast<uint32_t>(dirty_.size());
  dirty_.push_back(cell);
}

void StateTable::Grow(Cell* cell, size_t size) {
  if (size > kMaxRecordBytes) Fail(Unmet("a row of more than 2 GiB cannot be kept in state"));
  const size_t capacity = WholeWords(std::max<size_t>(size, cell->capacity / 2 * 3));
  auto* const data = static_cast<char*>(::operator new(capacity));
  std::memcpy(data, cell->data, cell->size);
  cell_bytes_ -= BytesOf(*cell);
  if (cell->capacity > cell->inline_bytes) ::operator delete(cell->data);
  cell->data = data;
  cell->capacity = static_cast<uint32_t>(capacity);
  cell_bytes_ += BytesOf(*cell);
}

// Keeps an empty record if its deletion must be written, or if it saves a read of the store.
void StateTable::Release(Cell* cell) {
  if (cell->stored || (!has_all_ && cell->dirty_index == kClean)) return;
  if (cell->dirty_index != kClean) {
    dirty_[cell->dirty_index] = dirty_.back();
    dirty_.back()->dirty_index = cell->dirty_index;
    dirty_.pop_back();
  }
  cells_.Erase(cell);
  Free(cell);
}

void StateTable::Free(Cell* cell) {
  WEIR_CHECK(cell->pins == 0);
  cell_bytes_ -= BytesOf(*cell);
  if (cell->capacity > cell->inline_bytes) ::operator delete(cell->data);
  ::operator delete(cell);
}

void StateTable::WriteBack(ChangeSet changes) {
  WriteUnpinned(std::move(changes));
  const bool no_changed_record_is_pinned = dirty_.empty();
  WEIR_CHECK(no_changed_record_is_pinned);
}

void StateTable::WriteUnpinned(ChangeSet changes) {
  constexpr size_t kAhead = 8;
  const std::vector<Cell*> dirty = std::exchange(dirty_, {});
  changes.Reserve(dirty.size(), cell_bytes_ / (cells_.size() + 1) * dirty.size());
  for (size_t i = 0; i < dirty.size(); ++i) {
    if (i + kAhead < dirty.size()) PointerIndex<Cell>::PrefetchObject(dirty[i + kAhead]);
    Cell* const cell = dirty[i];
    if (cell->pins > 0) {
      MarkDirty(cell);  // It may still be changed through a pointer.
      continue;
    }
    const std::string_view key = StoreKeyOf(cell->key(), cell->group, {cell->space, cell->page});
    if (cell->size > 0) {
      changes.Put(key, {cell->data, cell->size});
      cell->dirty_index = kClean;
      cell->stored = true;
    } else {
      changes.Delete(key);
      cells_.Erase(cell);
      Free(cell);
    }
  }
  cells_.Trim();
  if (status_.ok()) Fail(store_.Write(std::move(changes)));
}

// Evicts the records that were used only once, then random halves of the rest until there is room.
void StateTable::SpillIfFull() {
  if (memory_bytes() <= std::max(limit_bytes_, 2 * unspillable_bytes_)) return;
  WriteUnpinned({});
  constexpr int kMaxRounds = 8;
  for (int round = 0; round < kMaxRounds && memory_bytes() > limit_bytes_ / 3 * 2; ++round) {
    // Remix the hash, or eviction would empty whole stretches of the index.
    const uint32_t coin = (++spills_ * 0x9e3779b1U) | 1;
    cells_.Retain([&](Cell* cell) {
      const bool stays = round == 0 ? cell->reused : cell->hash * coin >> 31 != 0;
      cell->reused = false;
      if (stays || cell->pins > 0) return true;
      has_all_ = false;
      Free(cell);
      return false;
    });
    if (memory_bytes() > limit_bytes_ / 3 * 2) cells_.Trim();
  }
  unspillable_bytes_ = memory_bytes() > limit_bytes_ / 3 * 2 ? memory_bytes() : 0;
}

}  // namespace weir::state
