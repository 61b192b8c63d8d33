// Reads the window state in a checkpoint, for `weir inspect`.
#pragma once

#include <cstdint>
#include <memory>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "common/storage/storage.h"
#include "proto/checkpoint.pb.h"

namespace weir::operators {

// What a window node holds, as a table with a row for each key and slice or window: the key
// columns, `start` and `end` unless the window is global, then each aggregate so far. A distinct
// count appears as the sorted array of its values.
struct WindowContents {
  bool sliced = false;  // The rows are slices, not windows.
  Schema schema;
  Batch rows;
  int64_t total_rows = 0;  // More than `rows` has, if the limit cut it.
};

// Reads the state of window node `node`, from all its subtasks, and verifies each file on the way.
// `job_folder` holds the checkpoint's folder.
absl::StatusOr<WindowContents> InspectWindow(const proto::Checkpoint& checkpoint, int node,
                                             const std::shared_ptr<Storage>& job_folder,
                                             size_t max_rows);

}  // namespace weir::operators
