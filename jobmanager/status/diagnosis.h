#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// The reasons why output can be delayed. kReasonNames has their names in metrics and JSON.
enum class Reason {
  kRestarting,
  kNoSlots,
  kStorageFails,
  kCheckpointsFail,
  kDisconnected,
  kSlowOperator,
  kNoInput,
  kAllBad,
  kAllFiltered,
  kAllLate,
  kNoResult,
  kOpenWindow,
  kSilentPartition,
  kQuietSource,
  kTimeJump,
};

inline constexpr auto kReasonNames = std::to_array<std::string_view>(
    {"restarting", "no_slots", "storage_fails", "checkpoints_fail", "disconnected", "slow_operator",
     "no_input", "all_bad", "all_filtered", "all_late", "no_result", "open_window",
     "silent_partition", "quiet_source", "time_jump"});

// A cause that only the Job knows, such as why it is restarting.
struct Obstacle {
  std::string text;
  std::optional<Reason> reason;
};

struct Diagnosis {
  std::string why;           // The main causes. Empty if output is flowing.
  std::set<Reason> reasons;  // Every cause, also those not in `why`. Empty once the job has ended.
};

// Answers "why is there no output?" in plain sentences, with the setting that would help if there
// is one.
//
// `status` has an operator for each node of `graph`, in its order.
Diagnosis Diagnose(const proto::JobGraph& graph, const proto::JobStatus& status,
                   const Obstacle& obstacle);

}  // namespace weir::jobmanager
