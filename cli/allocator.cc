#include "cli/allocator.h"

#include <mimalloc.h>

#include "taskmanager/state/memory_budget.h"

// A build with sanitizers has another allocator.
#pragma weak mi_option_set_default

namespace weir {

void TuneAllocator(int64_t memory_bytes) {
  constexpr int64_t kAmpleBytes = int64_t{2} << 30;
  constexpr int kKeepFreedMs = 1000;
  if (memory_bytes == 0) memory_bytes = DefaultMemoryBytes();
  if (&mi_option_set_default == nullptr) return;
  // Or what a task has freed stays resident once its thread has ended.
  mi_option_set_default(mi_option_abandoned_page_decommit, 1);
  if (memory_bytes < kAmpleBytes) {
    mi_option_set_default(mi_option_segment_decommit_delay, 0);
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
