#include "jobmanager/store/job_store.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "common/base/random.h"
#include "common/graph/plugins.h"
#include "common/graph/topology.h"
#include "common/storage/job_layout.h"
#include "common/storage/state_files.h"
#include "connectors/upserts.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/store/sealed_file.h"

namespace weir::jobmanager {
namespace {

constexpr std::string_view kRecordMagic = "WEIRJLOG";
constexpr std::string_view kPlanMagic = "WEIRPLAN";
constexpr std::string_view kCheckpointMagic = "WEIRCHKP";

constexpr std::string_view kPlanPrefix = "plan-";
constexpr int64_t kRecordsKept = 3;

std::string PlanPrefix(int64_t epoch) { return fmt::format("{}{:08}-", kPlanPrefix, epoch); }

bool IsPlanUpTo(std::string_view name, int64_t epoch) {
  if (!name.starts_with(kPlanPrefix)) return false;
  int64_t written_in = INT64_MAX;
  std::from_chars(name.begin() + kPlanPrefix.size(), name.end(), written_in);
  return written_in <= epoch;
}

std::string RecordName(int64_t number) { return fmt::format("{:020}", number); }
std::string RecordPath(int64_t number) {
  return fmt::format("{}/{}", kLogFolder, RecordName(number));
}

// Also parses the name of an unfinished write. Returns zero for any other name.
int64_t RecordNumber(std::string_view name) {
  int64_t number = 0;
  std::from_chars(name.begin(), name.end(), number);
  return number;
}

int64_t NewestRecord(const std::vector<std::string>& names) {
  int64_t newest = 0;
  for (const std::string& name : names) {
    if (name == RecordName(RecordNumber(name))) newest = std::max(newest, RecordNumber(name));
  }
  return newest;
}

template <typename Message>
absl::StatusOr<Message> ReadSealed(Storage& storage, const std::string& path,
                                   std::string_view magic) {
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, storage.ReadFile(path));
  Message message;
  WEIR_RETURN_IF_ERROR(Unseal(magic, bytes, storage.UrlOf(path), message));
  return message;
}

std::vector<std::string> StateFilesOf(const proto::Checkpoint& checkpoint) {
  std::vector<std::string> paths;
  for (const proto::SubtaskState& state : checkpoint.states()) {
    ForEachStateFile(state, [&](const proto::StateFile& file) { paths.push_back(file.path()); });
  }
  for (const proto::Plugin& plugin : checkpoint.graph().plugins()) {
    paths.push_back(PathOfLibrary(plugin));
  }
  return paths;
}

// Files that were written after this point may belong to a future checkpoint, and must be kept.
StateFileOrigin HorizonOf(const proto::JobRecord& record) {
  if (HasEnded(record.state())) {
    return {Attempt(record.attempt()), CheckpointId(record.reserved_checkpoint())};
  }
  if (record.kept().empty()) return {};
  return {Attempt(record.kept().rbegin()->attempt()), LatestCheckpoint(record)};
}

absl::Status TakenOver(std::string_view url) {
  return absl::AbortedError(
      fmt::format("another JobManager or `weir run` has taken over the job in {}", url));
}

}  // namespace

CheckpointId LatestCheckpoint(const proto::JobRecord& record) {
  return CheckpointId(record.kept().empty() ? 0 : record.kept().rbegin()->id());
}

bool IsKept(const proto::JobRecord& record, CheckpointId id) {
  return std::ranges::any_of(record.kept(),
                             [&](const auto& kept) { return kept.id() == id.value(); });
}

JobStore::JobStore(std::shared_ptr<Storage> storage, std::string folder)
    : storage_(std::move(storage)), folder_(std::move(folder)), writer_(RandomBits()) {}

std::string JobStore::PathOf(std::string_view path) const {
  return folder_.empty() ? std::string(path) : fmt::format("{}/{}", folder_, path);
}

absl::StatusOr<proto::JobRecord> JobStore::Load() {
  // Retry, because a running JobManager may remove the record between the listing and the read.
  for (int64_t missing = 0;; missing = last_record_) {
    WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(PathOf(kLogFolder)));
    last_record_ = NewestRecord(names);
    if (last_record_ == 0) return NotFound("there is no job in {}", url());
    auto record =
        ReadSealed<proto::JobRecord>(*storage_, PathOf(RecordPath(last_record_)), kRecordMagic);
    if (!absl::IsNotFound(record.status())) return record;
    if (last_record_ == missing) return Damaged("{}", MessageOf(record.status()));
  }
}

absl::Status JobStore::Append(proto::JobRecord record) {
  record.set_writer(writer_);
  const int64_t number = last_record_ + 1;
  const std::string path = PathOf(RecordPath(number));
  const std::string bytes = Seal(kRecordMagic, record);
  if (absl::Status written = storage_->WriteFile(path, bytes); !written.ok()) {
    if (!absl::IsAlreadyExists(written)) return written;
    WEIR_ASSIGN_OR_RETURN(const std::string found, storage_->ReadFile(path));
    if (found != bytes) return TakenOver(url());
  }
  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(PathOf(kLogFolder)));
  WEIR_RETURN_IF_ERROR(CheckIsNewest(number, names));
  last_record_ = number;
  // The append has succeeded even if this fails. The next append trims again.
  TrimLog(names, kRecordsKept).IgnoreError();
  return absl::OkStatus();
}

absl::Status JobStore::CheckIsNewest(int64_t newest, const std::vector<std::string>& names) const {
  // The write succeeded only because another writer's record of this number was already trimmed.
  if (NewestRecord(names) > newest) return TakenOver(url());
  // A write recreates missing folders, which would hide that the checkpoints are gone.
  if (newest > 1 && !std::ranges::binary_search(names, RecordName(newest - 1))) {
    return Unavailable("the job's files have vanished from {}; is that volume still mounted?",
                       url());
  }
  return absl::OkStatus();
}

absl::Status JobStore::TrimLog(const std::vector<std::string>& names, int64_t kept) {
  absl::Status outcome;
  for (const std::string& name : names) {
    const int64_t number = RecordNumber(name);
    if (number == 0 || number > last_record_ - kept) continue;
    outcome.Update(storage_->Remove(PathOf(fmt::format("{}/{}", kLogFolder, name))));
  }
  return outcome;
}

absl::StatusOr<std::string> JobStore::WritePlan(const proto::JobPlan& plan, int64_t epoch,
                                                const Libraries& libraries) const {
  std::string name = PlanPrefix(epoch) + RandomHex(8);
  WEIR_RETURN_IF_ERROR(storage_->WriteFile(PathOf(name), Seal(kPlanMagic, plan)));
  // Write libraries after the plan, because a sweep removes any library that no plan names.
  for (int i = 0; i < libraries.size(); ++i) {
    WEIR_RETURN_IF_ERROR(WriteLibrary(plan.graph().plugins(i), libraries[i]));
  }
  return name;
}

absl::Status JobStore::WriteLibrary(const proto::Plugin& plugin,
                                    const std::string& contents) const {
  if (!IsLibraryOf(plugin, contents)) {
    return Invalid("the plug-in {} is not the one that the job was planned with", plugin.file());
  }
  const std::string path = PathOf(PathOfLibrary(plugin));
  const absl::StatusOr<std::string> stored = storage_->ReadFile(path);
  if (stored.ok()) {
    if (*stored == contents) return absl::OkStatus();
    WEIR_RETURN_IF_ERROR(storage_->Remove(path));
  }
  const absl::Status written = storage_->WriteFile(path, contents);
  return absl::IsAlreadyExists(written) ? absl::OkStatus() : written;
}

absl::StatusOr<proto::JobPlan> JobStore::ReadPlan(const std::string& name) const {
  auto plan = ReadSealed<proto::JobPlan>(*storage_, PathOf(name), kPlanMagic);
  if (!plan.ok()) return plan;
  // Format 1 did not store what these work out.
  DecideExecution(*plan->mutable_graph());
  connectors::MarkUpsertFeeds(*plan->mutable_graph());
  return plan;
}

absl::Status JobStore::WriteCheckpoint(const proto::Checkpoint& checkpoint) {
  const CheckpointId id(checkpoint.id());
  WEIR_RETURN_IF_ERROR(
      storage_->WriteFile(PathOf(MetadataPath(id)), Seal(kCheckpointMagic, checkpoint)));
  state_files_[id] = StateFilesOf(checkpoint);
  return absl::OkStatus();
}

absl::StatusOr<proto::Checkpoint> JobStore::ReadCheckpoint(CheckpointId id) const {
  return ReadSealed<proto::Checkpoint>(*storage_, PathOf(MetadataPath(id)), kCheckpointMagic);
}

absl::Status JobStore::Sweep(const proto::JobRecord& record) {
  WEIR_RETURN_IF_ERROR(LearnStateFiles(record));
  // Metadata goes first, so that no checkpoint is ever seen without its files.
  WEIR_RETURN_IF_ERROR(SweepFolder(record));
  WEIR_RETURN_IF_ERROR(SweepStateFiles(record));
  if (!HasEnded(record.state())) return absl::OkStatus();
  // Keep one record fewer until the job is finalized. Finalizing appends one more, and the
  // JobManager may crash before it trims again.
  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(PathOf(kLogFolder)));
  return TrimLog(names, record.settled() ? kRecordsKept : kRecordsKept - 1);
}

absl::Status JobStore::LearnStateFiles(const proto::JobRecord& record) {
  std::erase_if(state_files_, [&](const auto& entry) { return !IsKept(record, entry.first); });
  for (const proto::CheckpointSummary& kept : record.kept()) {
    const CheckpointId id(kept.id());
    if (state_files_.contains(id)) continue;
    WEIR_ASSIGN_OR_RETURN(const proto::Checkpoint checkpoint, ReadCheckpoint(id));
    state_files_[id] = StateFilesOf(checkpoint);
  }
  return absl::OkStatus();
}

absl::Status JobStore::SweepFolder(const proto::JobRecord& record) {
  // An ended job may be resumed meanwhile, but its new checkpoints get ids above the reserved ones.
  const CheckpointId horizon = HasEnded(record.state()) ? CheckpointId(record.reserved_checkpoint())
                                                        : LatestCheckpoint(record);
  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(folder_));
  for (const std::string& name : names) {
    const std::optional<CheckpointId> id = ParseCheckpointFolder(name);
    const bool dropped = id && *id <= horizon && !IsKept(record, *id);
    const bool replaced =
        IsPlanUpTo(name, record.epoch()) && name != record.plan() && name != record.replaced_plan();
    if (dropped || replaced) WEIR_RETURN_IF_ERROR(storage_->Remove(PathOf(name)));
  }
  if (std::ranges::binary_search(names, kIntentsFolder)) WEIR_RETURN_IF_ERROR(SweepIntents(record));
  return std::ranges::binary_search(names, kPluginFolder) ? SweepLibraries() : absl::OkStatus();
}

// A sink removes a file's intent when it commits the file. This removes the intents of files that
// will never be committed.
absl::Status JobStore::SweepIntents(const proto::JobRecord& record) {
  const Attempt attempt(record.kept().empty() ? 0 : record.kept().rbegin()->attempt());
  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(PathOf(kIntentsFolder)));
  for (const std::string& name : names) {
    const std::optional<StateFileOrigin> origin = ParseStateFileName(name);
    if (!origin || *origin > HorizonOf(record)) continue;
    const bool decided =
        origin->attempt == attempt && origin->checkpoint <= LatestCheckpoint(record);
    if (decided && !record.settled()) continue;
    WEIR_RETURN_IF_ERROR(storage_->Remove(PathOf(fmt::format("{}/{}", kIntentsFolder, name))));
  }
  return absl::OkStatus();
}

// A library stays while a kept checkpoint or any plan has it, even a later JobManager's.
absl::Status JobStore::SweepLibraries() {
  WEIR_ASSIGN_OR_RETURN(const auto libraries, storage_->List(PathOf(kPluginFolder)));
  std::set<std::string> unused;
  for (const std::string& name : libraries)
    unused.insert(fmt::format("{}/{}", kPluginFolder, name));
  for (const auto& [id, paths] : state_files_) {
    for (const std::string& path : paths) unused.erase(path);
  }
  if (unused.empty()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(folder_));
  for (const std::string& name : names) {
    if (!name.starts_with(kPlanPrefix)) continue;
    WEIR_ASSIGN_OR_RETURN(const proto::JobPlan plan, ReadPlan(name));
    for (const proto::Plugin& plugin : plan.graph().plugins()) {
      // The prefix also matches an unfinished upload of the library.
      std::erase_if(unused,
                    [&](const auto& path) { return path.starts_with(PathOfLibrary(plugin)); });
    }
  }
  for (const std::string& path : unused) WEIR_RETURN_IF_ERROR(storage_->Remove(PathOf(path)));
  return absl::OkStatus();
}

absl::Status JobStore::SweepStateFiles(const proto::JobRecord& record) {
  const StateFileOrigin horizon = HorizonOf(record);
  std::set<std::string_view> reachable;
  for (const auto& [id, paths] : state_files_) reachable.insert(paths.begin(), paths.end());

  WEIR_ASSIGN_OR_RETURN(const auto names, storage_->List(PathOf(kStateFolder)));
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", kStateFolder, name);
    const std::optional<StateFileOrigin> origin = ParseStateFileName(name);
    if (!origin || *origin > horizon || reachable.contains(path)) continue;
    WEIR_RETURN_IF_ERROR(storage_->Remove(PathOf(path)));
  }
  return absl::OkStatus();
}

}  // namespace weir::jobmanager
