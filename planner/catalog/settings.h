// What a script's SET statements decide, under Flink's keys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "planner/parser/query.h"

namespace weir::planner {

struct ScriptSettings {
  // These hold for the whole job, so the last SET before its last INSERT decides.
  std::optional<std::string> name;
  std::optional<int> parallelism;
  std::optional<int> min_parallelism;
  std::optional<int> key_groups;
  std::optional<int64_t> checkpoint_interval_ms;
  std::optional<int64_t> checkpoint_timeout_ms;
  std::optional<int> checkpoints_kept;

  // These hold for the statements that follow.
  std::string timezone;  // Empty: UTC.
  int64_t state_ttl_ms = 0;
  std::optional<int64_t> idle_after_ms;
  bool mini_batch = false;
  bool drop_nulls =
      false;  // A NULL for a NOT NULL column drops its row, instead of failing the job.
  bool duplicate_changes = false;           // A changelog table keeps only the columns in use.
  std::optional<bool> materialize_upserts;  // Absent: where it is needed.
};

// `options` are those in force, in the order in which they were set. A key that only tunes Flink
// itself gets a notice. One that would change results, and that Weir cannot honour, is refused.
ScriptSettings ReadScriptSettings(const std::vector<Option>& options, Diagnostics& diagnostics);

}  // namespace weir::planner
