#include "cli/allocator.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/types.h>

#include <algorithm>
#include <cstddef>
#include <string>

#include <fmt/format.h>
#include <jemalloc/jemalloc.h>

#include "common/base/log.h"
#include "state/memory_budget.h"

// A build with sanitizers has another allocator.
#pragma weak mallctl

// The settings that jemalloc reads only as it starts:
// - Each arena holds freed memory of its own, so their number must not follow the host's cores.
// - A large buffer is kept for reuse like any other, in every arena but the first, which jemalloc
//   makes before it reads this.
const char* malloc_conf = "narenas:8,oversize_threshold:0,max_background_threads:1";

namespace weir::cli {
namespace {

template <typename Value>
Value GetOption(const char* name) {
  Value value = {};
  size_t size_bytes = sizeof(Value);
  mallctl(name, static_cast<void*>(&value), &size_bytes, nullptr, 0);
  return value;
}

template <typename Value>
bool SetOption(const std::string& name, Value value) {
  return mallctl(name.c_str(), nullptr, nullptr, static_cast<void*>(&value), sizeof(Value)) == 0;
}

template <typename Value>
void SetInEveryArena(const char* name, Value value) {
  for (unsigned arena = 0; arena < GetOption<unsigned>("arenas.narenas"); ++arena) {
    SetOption(fmt::format("arena.{}.{}", arena, name), value);
  }
}

// Freed pages go back to the kernel gradually, over this time.
void SetDecayTime(ssize_t decay_ms) {
  SetOption("arenas.dirty_decay_ms", decay_ms);  // For the arenas that no thread has used yet.
  SetInEveryArena("dirty_decay_ms", decay_ms);
}

// A huge page keeps 2 MiB resident for as little as one byte in use.
void DisableHugePages() { prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL); }

// Huge pages save page faults and TLB misses. An arena maps ever larger extents as it grows, and
// only the large ones get huge pages: jemalloc's own `thp:always` doubles an idle process.
void UseHugePages() {
  constexpr size_t kLargeExtentBytes = 4 << 20;
  static extent_hooks_t* const stock = GetOption<extent_hooks_t*>("arena.0.extent_hooks");
  static extent_hooks_t hooks = *stock;
  hooks.alloc = [](extent_hooks_t* /*self*/, void* address, size_t size_bytes, size_t alignment,
                   bool* zero, bool* commit, unsigned arena) {
    void* const extent = stock->alloc(stock, address, size_bytes, alignment, zero, commit, arena);
    if (extent != nullptr && size_bytes >= kLargeExtentBytes) {
      madvise(extent, size_bytes, MADV_HUGEPAGE);
    }
    return extent;
  };
  // Allows every merge, like the default hook. That one may allocate while it holds the arena's
  // lock, which deadlocks a thread whose first call is `free`.
  hooks.merge = [](extent_hooks_t*, void*, size_t, void*, size_t, bool, unsigned) { return false; };
  SetInEveryArena("extent_hooks", &hooks);
}

}  // namespace

void TuneAllocator(int64_t memory_bytes) {
  constexpr int64_t kAmpleBytes = int64_t{2} << 30;
  constexpr int64_t kBudgetBytesPerMs = 2 << 20;
  constexpr int64_t kLongestDecayMs = 2000;
  if (&mallctl == nullptr) return;
  if (memory_bytes == 0) memory_bytes = state::DefaultMemoryBytes();
  if (memory_bytes < kAmpleBytes) {
    DisableHugePages();
  } else {
    UseHugePages();
  }
  // Freed memory stays resident for this long, so the time grows with the budget. With zero, every
  // reused page would cost a page fault.
  SetDecayTime(std::min(memory_bytes / kBudgetBytesPerMs, kLongestDecayMs));
  // Otherwise only allocations drive the decay, and an idle process keeps what its jobs have freed.
  // The thread runs at most every 100 ms.
  if (!SetOption("background_thread", true)) {
    log::Warning("The allocator cannot start its thread, so freed memory may stay resident");
  }
}

void ReturnFreedMemoryAtOnce() {
  if (&mallctl == nullptr) return;
  DisableHugePages();
  SetDecayTime(0);
}

}  // namespace weir::cli
