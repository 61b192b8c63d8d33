// The values of a script's SET statements. The keys are Flink's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/options/setting.h"
#include "planner/parser/query.h"

namespace weir::planner {

struct ScriptSettings {
  // These apply to the whole job, with the values in force at its last INSERT.
  std::optional<std::string> name;
  std::optional<int> parallelism;
  std::optional<int> min_parallelism;
  std::optional<int> key_groups;
  std::optional<int64_t> checkpoint_interval_ms;
  std::optional<int64_t> checkpoint_timeout_ms;
  std::optional<int> checkpoints_kept;

  // These apply to the statements after the SET.
  std::string timezone;  // Empty: UTC.
  int64_t state_ttl_ms = 0;
  std::optional<int64_t> idle_after_ms;
  bool mini_batch = false;
  bool drop_nulls = false;         // Drop a row with NULL in a NOT NULL column, instead of failing.
  bool duplicate_changes = false;  // A changelog table keeps only the columns in use.
  std::optional<bool> materialize_upserts;  // Absent: only where needed.
};

// The options of WITH or SET as a map at `place`. If a key is given twice, the last value counts.
Setting SettingsOf(const std::vector<Option>& options, size_t place, Diagnostics& diagnostics);

// `options` are those in force, in the order in which they were set. A key that only tunes Flink
// itself gets a notice. One that would change results, and that Weir cannot honour, is refused.
ScriptSettings ReadScriptSettings(const std::vector<Option>& options, Diagnostics& diagnostics);

}  // namespace weir::planner
