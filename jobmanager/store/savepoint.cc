#include "jobmanager/store/savepoint.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/graph/plugins.h"
#include "common/graph/redaction.h"
#include "common/storage/job_layout.h"
#include "common/storage/remote_storage.h"
#include "common/storage/state_files.h"
#include "connectors/connector.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/source_edits.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/store/sealed_file.h"

namespace weir::jobmanager {
namespace {

constexpr std::string_view kSavepointMagic = "WEIRSAVE";
constexpr std::string_view kFlinkMagic = "\x49\x60\x67\x2d";
constexpr std::string_view kMetadataName = "_metadata";

// Cuts the last part off `url`, and returns it.
std::string PopName(std::string& url) {
  while (url.size() > 1 && url.ends_with('/')) url.pop_back();
  const size_t slash = url.rfind('/');
  std::string name = url.substr(slash + 1);
  url.resize(slash == std::string::npos ? 0 : std::max<size_t>(slash, 1));
  return name;
}

// For a `url` of the form STORAGE/`section`/NAME, returns STORAGE. Otherwise null.
std::shared_ptr<Storage> HomeOf(std::string url, std::string_view section) {
  PopName(url);
  return PopName(url) == section ? OpenStorage(url).value_or(nullptr) : nullptr;
}

// A local path gives FailedPrecondition if one of its parts is not a folder.
bool IsAbsent(const absl::Status& status, const std::string& url) {
  return absl::IsNotFound(status) || (absl::IsFailedPrecondition(status) && !IsRemote(url));
}

// Opens checkpoint `id` of a job, or its latest checkpoint.
absl::StatusOr<RestorePoint> OpenCheckpoint(const std::string& job_url,
                                            std::optional<CheckpointId> id) {
  RestorePoint point = {.home = HomeOf(job_url, kJobsFolder)};
  WEIR_ASSIGN_OR_RETURN(point.files, OpenStorage(job_url));
  JobStore store(point.files, "");
  const absl::StatusOr<proto::JobRecord> record = store.Load();
  if (!id && IsAbsent(record.status(), job_url)) {
    return NotFound(
        "{} is neither a savepoint (a folder with a _metadata), a checkpoint (chk-N) nor a job's "
        "folder (STORAGE/jobs/ID); `weir checkpoints JOB` prints the paths of checkpoints",
        job_url);
  }
  if (!id) {
    WEIR_RETURN_IF_ERROR(record.status());
    if (record->kept().empty()) return NotFound("the job in {} has no checkpoint yet", job_url);
    id = LatestCheckpoint(*record);
  }
  point.url = store.UrlOf(CheckpointFolder(*id));
  WEIR_ASSIGN_OR_RETURN(point.contents, store.ReadCheckpoint(*id));
  if (record.ok() && !IsKept(*record, *id)) {
    return Unmet("{} never completed, or is no longer kept", point.url);
  }
  return point;
}

// Verifies the size and checksum of `file`, and appends it to `copy` unless that is null.
absl::Status ReadStateFile(Storage& folder, const proto::StateFile& file, FileWriter* copy) {
  const std::string url = folder.UrlOf(file.path());
  const absl::StatusOr<std::unique_ptr<FileReader>> reader = folder.Open(file.path());
  if (absl::IsNotFound(reader.status())) return Damaged("the state file {} is missing", url);
  WEIR_RETURN_IF_ERROR(reader.status());
  std::vector<char> buffer(256 << 10);
  XXH3_state_t hash;
  XXH3_64bits_reset(&hash);
  int64_t size_bytes = 0;
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const size_t count, (*reader)->Read(buffer));
    if (count == 0) break;
    XXH3_64bits_update(&hash, buffer.data(), count);
    size_bytes += static_cast<int64_t>(count);
    if (copy != nullptr) WEIR_RETURN_IF_ERROR(copy->Append({buffer.data(), count}));
  }
  if (size_bytes != file.size_bytes()) {
    return Damaged("the state file {} is damaged: it has {}, but was written with {}", url,
                   Counted(size_bytes, "byte"), Counted(file.size_bytes(), "byte"));
  }
  if (XXH3_64bits_digest(&hash) != file.checksum()) {
    return Damaged("the state file {} is damaged: its checksum does not match", url);
  }
  return absl::OkStatus();
}

std::vector<proto::StateFile*> FilesOf(proto::Checkpoint& checkpoint) {
  std::vector<proto::StateFile*> files;
  for (proto::SubtaskState& state : *checkpoint.mutable_states()) {
    ForEachStateFile(state, [&](proto::StateFile& file) { files.push_back(&file); });
  }
  return files;
}

// Copies the files under new names, and updates their paths in `checkpoint`.
absl::Status CopyStateFiles(Storage& from, Storage& to, proto::Checkpoint& checkpoint) {
  for (proto::StateFile* file : FilesOf(checkpoint)) {
    const std::string path =
        NewStateFilePath({Attempt(checkpoint.attempt()), CheckpointId(checkpoint.id())});
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<FileWriter> copy, to.Create(path));
    WEIR_RETURN_IF_ERROR(ReadStateFile(from, *file, copy.get()));
    WEIR_RETURN_IF_ERROR(copy->Publish());
    file->set_path(path);
  }
  return absl::OkStatus();
}

absl::Status CopyLibraries(Storage& from, Storage& to, const proto::JobGraph& graph) {
  for (const proto::Plugin& plugin : graph.plugins()) {
    WEIR_ASSIGN_OR_RETURN(const std::string contents, ReadLibrary(from, plugin));
    WEIR_RETURN_IF_ERROR(to.WriteFile(PathOfLibrary(plugin), contents));
  }
  return absl::OkStatus();
}

proto::Checkpoint PartTakenBy(const proto::JobGraph& graph, proto::Checkpoint checkpoint) {
  const std::set<std::string> taken = TakenState(checkpoint.graph(), graph);
  auto& states = *checkpoint.mutable_states();
  const auto left = std::ranges::remove_if(states, [&](const proto::SubtaskState& state) {
    return !taken.contains(state.state_name());
  });
  states.erase(left.begin(), left.end());
  return checkpoint;
}

}  // namespace

absl::StatusOr<RestorePoint> OpenRestorePoint(const std::string& url) {
  WEIR_ASSIGN_OR_RETURN(const auto given, OpenStorage(url));
  RestorePoint point = {.url = given->UrlOf(""), .is_savepoint = true};
  std::string parent = point.url;
  std::string name = PopName(parent);
  if (name == kMetadataName) {
    point.url = parent;
    name = PopName(parent);
  }
  WEIR_ASSIGN_OR_RETURN(point.files, OpenStorage(point.url));
  const absl::StatusOr<std::string> bytes = point.files->ReadFile(kMetadataName);
  if (bytes.ok() && bytes->starts_with(kFlinkMagic)) {
    return Unmet(
        "{} is a savepoint or checkpoint of Apache Flink, which Weir cannot read; a job that is "
        "moved from Flink starts without state",
        point.url);
  }
  const std::optional<CheckpointId> id = ParseCheckpointFolder(name);
  if (id && !(bytes.ok() && bytes->starts_with(kSavepointMagic))) return OpenCheckpoint(parent, id);
  if (IsAbsent(bytes.status(), url)) return OpenCheckpoint(point.url, std::nullopt);
  WEIR_RETURN_IF_ERROR(bytes.status());
  WEIR_RETURN_IF_ERROR(
      Unseal(kSavepointMagic, *bytes, point.files->UrlOf(kMetadataName), point.contents));
  point.home = HomeOf(point.url, kSavepointsFolder);
  return point;
}

absl::StatusOr<proto::Savepoint> WriteSavepoint(const JobStore& store, CheckpointId id,
                                                const std::string& parent_url) {
  WEIR_ASSIGN_OR_RETURN(proto::Checkpoint contents, store.ReadCheckpoint(id));
  const std::string name = fmt::format("savepoint-{}-{}-{}", contents.job_id(), id, RandomHex(4));
  WEIR_ASSIGN_OR_RETURN(const auto from, OpenStorage(store.url()));
  WEIR_ASSIGN_OR_RETURN(const auto parent, OpenStorage(parent_url));
  WEIR_ASSIGN_OR_RETURN(const auto folder, OpenStorage(parent->UrlOf(name)));
  proto::Savepoint savepoint;
  savepoint.set_path(Printable(parent->UrlOf(name)));
  savepoint.set_job_id(contents.job_id());
  savepoint.set_checkpoint(id.value());
  for (proto::SubtaskState& state : *contents.mutable_states()) {
    connectors::MarkCommitted(state);
    savepoint.set_state_bytes(savepoint.state_bytes() + StateBytes(state));
  }
  absl::Status outcome = CopyStateFiles(*from, *folder, contents);
  if (outcome.ok()) outcome = CopyLibraries(*from, *folder, contents.graph());
  if (outcome.ok()) outcome = folder->WriteFile(kMetadataName, Seal(kSavepointMagic, contents));
  if (outcome.ok()) return savepoint;
  parent->Remove(name).IgnoreError();
  return outcome;
}

absl::StatusOr<proto::StateMatch> MatchState(const RestorePoint& point,
                                             const proto::JobGraph& graph) {
  std::set<std::string> uncommitted;
  for (const proto::SubtaskState& state : point.contents.states()) {
    if (!point.is_savepoint && connectors::HasPendingOutput(state.sink()))
      uncommitted.insert(state.state_name());
  }
  WEIR_ASSIGN_OR_RETURN(proto::StateMatch match,
                        MatchState(point.contents.graph(), graph, uncommitted));
  // A source that was only renamed looks new, so advice on unusable state has to come first.
  if (CheckConsent(match, {}).ok()) WEIR_RETURN_IF_ERROR(CheckTimeRemains(point.contents, graph));
  return match;
}

absl::Status VerifyState(const RestorePoint& point, const proto::JobGraph& graph) {
  proto::Checkpoint taken = PartTakenBy(graph, point.contents);
  for (const proto::StateFile* file : FilesOf(taken)) {
    WEIR_RETURN_IF_ERROR(ReadStateFile(*point.files, *file, nullptr));
  }
  return absl::OkStatus();
}

absl::Status ImportState(const RestorePoint& point, const proto::JobGraph& graph, const JobId& id,
                         JobStore& store, proto::JobRecord& record) {
  proto::Checkpoint taken = PartTakenBy(graph, point.contents);
  taken.set_job_id(id.value());
  taken.set_attempt(0);
  // Savepoints and checkpoints of format 1 contain credentials.
  *taken.mutable_graph() = WithoutCredentials(taken.graph());
  WEIR_ASSIGN_OR_RETURN(const auto folder, OpenStorage(store.url()));
  WEIR_RETURN_IF_ERROR(CopyStateFiles(*point.files, *folder, taken));
  WEIR_RETURN_IF_ERROR(store.WriteCheckpoint(taken));

  proto::CheckpointSummary& summary = *record.add_kept();
  summary.set_id(taken.id());
  summary.set_status(proto::CheckpointSummary::COMPLETED);
  summary.set_triggered_at_ms(taken.triggered_at_ms());
  for (const proto::SubtaskState& state : taken.states()) {
    AddCounts(state.counts(), *summary.mutable_counts());
    summary.set_state_bytes(summary.state_bytes() + StateBytes(state));
  }
  record.set_reserved_checkpoint(taken.id());
  record.mutable_origin()->set_job_id(point.contents.job_id());
  record.mutable_origin()->set_checkpoint(taken.id());
  record.mutable_origin()->set_rows_written(summary.counts().written());
  return absl::OkStatus();
}

}  // namespace weir::jobmanager
