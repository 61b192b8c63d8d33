// The names in a job's folder that both daemons use. TaskManagers only add state files, and add
// and remove commit intents; the JobManager writes and deletes everything else.
//
//   log/00000000000000000007   the job's history, in numbered records
//   chk-13/_metadata           a checkpoint
//   state/a2-c13-5f0c….sst     a state file, which later checkpoints may share
//   intents/a2-c13-4-0         an empty file, while a file sink has output to commit
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/ids.h"

namespace weir {

// Never empty once a job is submitted, so a TaskManager can tell whether it sees the same storage.
inline constexpr std::string_view kLogFolder = "log";
inline constexpr std::string_view kStateFolder = "state";
inline constexpr std::string_view kIntentsFolder = "intents";

// The nearest ancestor of the storage `root` that is not Weir's own. It may hold other things, such
// as a job's output, so it is not created with owner-only permissions. Empty if there is none.
std::string_view PublicAncestor(std::string_view root);

std::string CheckpointFolder(CheckpointId id);
std::string MetadataPath(CheckpointId id);
std::optional<CheckpointId> ParseCheckpointFolder(std::string_view name);

// The attempt and the checkpoint that uploaded a state file. A file that is newer than the latest
// completed checkpoint may belong to one in progress, so only older files may be cleaned up.
struct StateFileOrigin {
  Attempt attempt;
  CheckpointId checkpoint;

  friend auto operator<=>(const StateFileOrigin&, const StateFileOrigin&) = default;
};

// A path that no other upload has.
std::string NewStateFilePath(StateFileOrigin origin);

// The name in kIntentsFolder for the files that one subtask of a sink prepares.
std::string IntentName(StateFileOrigin origin, int node, int subtask);

// Reads a name listed in kStateFolder or kIntentsFolder, also that of an unfinished upload.
std::optional<StateFileOrigin> ParseStateFileName(std::string_view name);

}  // namespace weir
