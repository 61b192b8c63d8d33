#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "state/pointer_index.h"
#include "state/state_store.h"

namespace weir::state {

// An encoded key with its hash and key group. The hash is HashBytes, but code that has records of
// its own may use any function, as long as it always uses the same.
struct StateKey {
  std::string_view bytes;
  uint64_t hash = 0;
  int group = 0;
};

// Names one of a key's records. An operator uses a `space` for each kind of state, and a SortedMap
// numbers its pages.
struct RecordId {
  uint16_t space = 0;
  uint32_t page = 0;
};

// A write-back cache of a StateStore's records, which are byte strings changed in place. An empty
// record is the same as an absent one. While all fit in memory, the store is never read. Otherwise
// any Find or Open may write back and evict records that are not pinned.
//
// A failure of the store is kept in status(), and records read as empty from then on. So callers
// need only check it before emitting a result.
class StateTable {
  struct Cell;

 public:
  // Pins a record in memory. Views of it stay valid until it is resized.
  class Record {
   public:
    Record() = default;
    Record(const Record& other) : Record(other.table_, other.cell_) {}
    Record(Record&& other) noexcept
        : table_(other.table_), cell_(std::exchange(other.cell_, nullptr)) {}
    Record& operator=(Record other) noexcept {
      std::swap(table_, other.table_);
      std::swap(cell_, other.cell_);
      return *this;
    }
    ~Record() {
      if (cell_ != nullptr && --cell_->pins == 0 && cell_->size == 0) table_->Release(cell_);
    }

    bool empty() const { return cell_ == nullptr || cell_->size == 0; }
    size_t size() const { return cell_->size; }
    const char* data() const { return cell_->data; }  // Aligned for any word.
    std::string_view view() const { return {cell_->data, cell_->size}; }

    char* Edit() {
      if (cell_->dirty_index == kClean) table_->MarkDirty(cell_);
      return cell_->data;
    }

    // Edit, with a new size. Added bytes are uninitialized.
    char* Resize(size_t size) {
      if (size > cell_->capacity) table_->Grow(cell_, size);
      cell_->size = static_cast<uint32_t>(size);
      return Edit();
    }
    void Clear() {
      if (!empty()) Resize(0);
    }

    // Edit, after padding the record with zeros to at least `bytes`.
    char* EditAtLeast(size_t bytes) {
      if (const size_t had = size(); had < bytes) std::memset(Resize(bytes) + had, 0, bytes - had);
      return Edit();
    }

    // A record may be a struct of numbers and then a tail of bytes.
    template <typename Head>
    Head Read() const {
      return empty() ? Head{} : *reinterpret_cast<const Head*>(data());
    }
    template <typename Head>
    Head& Edit() {
      return *reinterpret_cast<Head*>(EditAtLeast(sizeof(Head)));
    }
    template <typename Head>
    std::string_view Tail() const {
      return empty() ? std::string_view() : view().substr(sizeof(Head));
    }
    template <typename Head>
    void SetTail(std::string_view tail) {
      EditAtLeast(sizeof(Head));
      tail.copy(Resize(sizeof(Head) + tail.size()) + sizeof(Head), tail.size());
    }

    // A scratch number for the caller. It is not stored, and is zero after loading.
    uint32_t& mark() { return cell_->mark; }

   private:
    friend StateTable;
    Record(StateTable* table, Cell* cell) : table_(table), cell_(cell) {
      if (cell != nullptr) ++cell->pins;
    }

    StateTable* table_ = nullptr;
    Cell* cell_ = nullptr;
  };

  StateTable(StateStore& store, size_t limit_bytes);
  ~StateTable();
  StateTable(const StateTable&) = delete;
  StateTable& operator=(const StateTable&) = delete;

  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

  size_t memory_bytes() const {
    return cell_bytes_ + cells_.memory_bytes() + dirty_.capacity() * sizeof(void*);
  }
  void SetLimit(size_t limit_bytes);

  // Creates the record if it is absent, with room for `expected_bytes`.
  Record Open(const StateKey& key, RecordId id, size_t expected_bytes = 0) {
    Cell* const cell = Lookup(key, id);
    return {this, cell != nullptr ? cell : Load(key, id, expected_bytes)};
  }

  // Cheaper where the record is often absent. If the result is empty, it may not be changed.
  Record Find(const StateKey& key, RecordId id) {
    Cell* const cell = Lookup(key, id);
    return {this, cell != nullptr || has_all_ ? cell : Load(key, id, 0)};
  }

  // Call this about a dozen rows ahead. Only the key's hash is used.
  void Prefetch(const StateKey& key, RecordId id) { cells_.Prefetch(HashOf(key, id)); }

  // For a checkpoint: writes every changed record to the store, along with `changes`. It is fatal
  // if a changed record is still pinned, because the checkpoint would lack that change.
  void WriteBack(ChangeSet changes = {});

 private:
  static constexpr uint32_t kClean = UINT32_MAX;

  // One allocation holds this, the key, and `inline_bytes` for the value, aligned to 8 bytes.
  struct Cell {
    std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }

    char* data;
    uint32_t hash;
    uint32_t size;
    uint32_t capacity;
    uint32_t key_size;
    uint32_t dirty_index;
    uint32_t mark;
    uint32_t page;
    uint16_t space;
    uint16_t group;
    uint16_t inline_bytes;
    uint8_t pins;
    bool stored : 1;
    bool reused : 1;  // Looked up since the last spill.
  };

  static uint32_t HashOf(const StateKey& key, RecordId id) {
    const uint64_t mixed = (uint64_t{id.page} << 16 | id.space) * 0x9e3779b97f4a7c15;
    return static_cast<uint32_t>(key.hash ^ mixed ^ (mixed >> 32));
  }
  static size_t BytesOf(const Cell& cell);

  Cell* Lookup(const StateKey& key, RecordId id) {
    Cell* const found = cells_.Find(HashOf(key, id), [&](const Cell& cell) {
      return cell.page == id.page && cell.space == id.space && SameBytes(cell.key(), key.bytes);
    });
    if (found != nullptr) found->reused = true;
    return found;
  }

  Cell* Load(const StateKey& key, RecordId id, size_t expected_bytes);
  std::string_view StoreKeyOf(std::string_view key, int group, RecordId id);
  void MarkDirty(Cell* cell);
  void Grow(Cell* cell, size_t size);
  void Release(Cell* cell);
  void Free(Cell* cell);
  void WriteUnpinned(ChangeSet changes);
  void SpillIfFull();

  StateStore& store_;
  absl::Status status_;
  PointerIndex<Cell> cells_;  // Owns them.
  std::vector<Cell*> dirty_;
  size_t cell_bytes_ = 0;
  size_t limit_bytes_;
  size_t unspillable_bytes_ = 0;  // What the last spill could not free, if over the limit.
  uint32_t spills_ = 0;
  bool has_all_;  // Nothing was evicted, so a miss need not read the store.
  ByteBuffer store_key_;
};

using StateRecord = StateTable::Record;

}  // namespace weir::state
