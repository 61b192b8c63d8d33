#include "cli/allocator.h"

#include <algorithm>

#include <mimalloc.h>

#include "taskmanager/state/memory_budget.h"

// A build with sanitizers has another allocator.
#pragma weak mi_option_set_default

namespace weir {

void TuneAllocator(int64_t memory_bytes) {
  constexpr int64_t kAmpleBytes = int64_t{2} << 30;
  constexpr int kKeepFreedMs = 1000;
  constexpr int64_t kBudgetBytesPerMs = 64 << 20;
  constexpr int64_t kStockDelayMs = 25;
  if (memory_bytes == 0) memory_bytes = DefaultMemoryBytes();
  if (&mi_option_set_default == nullptr) return;
  // Or what a task has freed stays resident once its thread has ended.
  mi_option_set_default(mi_option_abandoned_page_decommit, 1);
  if (memory_bytes < kAmpleBytes) {
    mi_option_set_default(mi_option_segment_decommit_delay, 0);
    // What is freed within the delay stays resident, and on a fast machine that outgrows a small
    // budget. With no delay at all, filling a window's state takes about 45% more CPU.
    mi_option_set_default(mi_option_decommit_delay,
                          std::clamp<int64_t>(memory_bytes / kBudgetBytesPerMs, 1, kStockDelayMs));
  } else {
    mi_option_set_default(mi_option_large_os_pages, 1);
    mi_option_set_default(mi_option_decommit_delay, kKeepFreedMs);
  }
}

void MakeAllocatorFrugal() {
  if (&mi_option_set_default == nullptr) return;
  mi_option_set_default(mi_option_abandoned_page_decommit, 1);
  mi_option_set_default(mi_option_segment_decommit_delay, 0);
  mi_option_set_default(mi_option_decommit_delay, 0);
}

}  // namespace weir
