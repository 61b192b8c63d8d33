#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "common/base/check.h"
#include "common/base/status.h"
#include "state/pointer_index.h"
#include "state/state_store.h"
#include "state/store/change_set.h"

namespace weir::state {

// A default-constructed value is empty, and an empty one is not stored.
template <typename Value>
concept CachedValue = requires(Value value, ByteBuffer& out, ByteReader& in) {
  { value.empty() } -> std::same_as<bool>;
  { value.memory_bytes() } -> std::same_as<size_t>;  // Beyond its own size.
  value.Encode(out);
  value.Decode(in);
};

// A write-back cache of a StateStore's values as decoded objects. A value is encoded once per
// write-back, however often it changed. While all values fit in memory, the store is never read.
//
// The caller supplies each key's hash, and may use any hash function.
template <CachedValue Value>
class StateCache {
  struct Slot {
    std::string_view key() const { return {key_bytes.data(), key_bytes.size()}; }

    absl::InlinedVector<char, 40> key_bytes;
    uint32_t hash = 0;
    bool stored = false;
    size_t memory_bytes = 0;
    size_t dirty_index = kClean;
    Value value;
  };

 public:
  // Valid until it is passed to Release.
  class Handle {
   public:
    std::string_view key() const { return slot_->key(); }
    Value& operator*() const { return slot_->value; }
    Value* operator->() const { return &slot_->value; }

   private:
    friend StateCache;
    explicit Handle(Slot* slot) : slot_(slot) {}
    Slot* slot_;
  };

  explicit StateCache(StateStore& store) : store_(store), has_all_(store.untouched()) {}
  ~StateCache() { DeleteAll(); }
  StateCache(const StateCache&) = delete;
  StateCache& operator=(const StateCache&) = delete;

  size_t memory_bytes() const { return memory_bytes_ + slots_.memory_bytes(); }

  // The size of the largest value since Clear.
  size_t largest_bytes() const { return largest_bytes_; }

  // Call this about a dozen keys ahead.
  void Prefetch(uint32_t hash) { slots_.Prefetch(hash); }

  absl::StatusOr<Handle> Acquire(std::string_view key, uint32_t hash) {
    ++acquired_;
    Slot* slot = slots_.Find(hash, [&](const Slot& each) { return SameBytes(each.key(), key); });
    if (slot != nullptr) return Handle(slot);
    slot = new Slot{.key_bytes = {key.begin(), key.end()}, .hash = hash};
    slots_.Insert(slot);
    if (!has_all_) WEIR_RETURN_IF_ERROR(Load(*slot));
    return Handle(slot);
  }

  void Release(Handle handle, bool changed = true) {
    --acquired_;
    Slot& slot = *handle.slot_;
    if (slot.value.empty() && !slot.stored) return Evict(slot);
    const size_t bytes = sizeof slot + slot.key_bytes.size() + 48 + slot.value.memory_bytes();
    memory_bytes_ += bytes - std::exchange(slot.memory_bytes, bytes);
    largest_bytes_ = std::max(largest_bytes_, bytes);
    if (changed && slot.dirty_index == kClean) {
      slot.dirty_index = dirty_.size();
      dirty_.push_back(&slot);
    }
  }

  // Adds every changed value to `changes`, which the caller writes before its next Acquire.
  void WriteBack(ChangeSet& changes) {
    WEIR_CHECK(acquired_ == 0);  // A change is noted only by Release.
    constexpr size_t kLookAhead = 4;
    const std::vector<Slot*> dirty = std::exchange(dirty_, {});
    ByteBuffer bytes;
    for (size_t i = 0; i < dirty.size(); ++i) {
      if (i + kLookAhead < dirty.size()) slots_.PrefetchObject(dirty[i + kLookAhead]);
      Slot& slot = *dirty[i];
      slot.dirty_index = kClean;
      if (slot.value.empty()) {
        changes.Delete(slot.key());
        Evict(slot);
        continue;
      }
      bytes.Clear();
      slot.value.Encode(bytes);
      changes.Put(slot.key(), bytes.view());
      slot.stored = true;
    }
  }

  // Evicts every value. Only right after WriteBack.
  void Clear() {
    WEIR_CHECK(acquired_ == 0 && dirty_.empty());
    DeleteAll();
    slots_ = {};
    memory_bytes_ = 0;
    largest_bytes_ = 0;
    has_all_ = store_.untouched();
  }

 private:
  static constexpr size_t kClean = SIZE_MAX;

  absl::Status Load(Slot& slot) {
    WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, store_.Get(slot.key()));
    if (!bytes) return absl::OkStatus();
    ByteReader in(*bytes);
    slot.value.Decode(in);
    slot.stored = true;
    return in.ok() && in.done() ? absl::OkStatus() : Damaged("a stored value is malformed");
  }

  void Evict(Slot& slot) {
    if (const size_t index = slot.dirty_index; index != kClean) {
      dirty_[index] = dirty_.back();
      dirty_[index]->dirty_index = index;
      dirty_.pop_back();
    }
    memory_bytes_ -= slot.memory_bytes;
    slots_.Erase(&slot);
    delete &slot;
  }

  void DeleteAll() {
    slots_.Retain([](const Slot* slot) {
      delete slot;
      return false;
    });
  }

  StateStore& store_;
  PointerIndex<Slot> slots_;  // Owns them.
  std::vector<Slot*> dirty_;
  size_t acquired_ = 0;
  size_t memory_bytes_ = 0;
  size_t largest_bytes_ = 0;
  bool has_all_;  // Nothing was evicted, so a miss need not read the store.
};

}  // namespace weir::state
