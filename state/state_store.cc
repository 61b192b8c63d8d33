#include "state/state_store.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <utility>

#include "common/base/check.h"
#include "state/store/work_folder.h"

namespace weir::state {
namespace {

// Below every tag in use.
constexpr auto kNoTag = static_cast<StateTag>(0);

// Never creates the parent: a deleted work folder would come back unlocked and world-readable.
absl::Status MakeScratchFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  if (!error) return absl::OkStatus();
  return LocalStateFailure(ErrnoStatus(error.value(), "cannot make the folder " + folder));
}

bool IsRunning(const std::future<absl::Status>& write) {
  return write.valid() && write.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

}  // namespace

StateStore::StateStore(Options options)
    : options_(std::move(options)), writer_(std::make_unique<Worker>("state")) {}

StateStore::~StateStore() {
  writer_.reset();
  mirror_.reset();
  database_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(options_.folder, ignored);
}

absl::StatusOr<std::unique_ptr<StateStore>> StateStore::Open(
    Options options, const std::vector<proto::KeyedState>& restored, CheckpointId restored_from) {
  std::unique_ptr<StateStore> store(new StateStore(std::move(options)));
  const KeyGroupRange own = store->key_groups();
  std::vector<const proto::KeyedState*> parts;
  for (const proto::KeyedState& state : restored) {
    const bool overlaps = own.first < state.end_key_group() && state.first_key_group() < own.end;
    if (overlaps && !state.files().empty()) parts.push_back(&state);
  }
  store->untouched_ = parts.empty();

  // A restored database with only our key groups is reused, and its files need no new upload.
  const auto whole = std::ranges::find_if(parts, [&](const proto::KeyedState* state) {
    return own.first <= state->first_key_group() && state->end_key_group() <= own.end;
  });
  if (whole != parts.end()) {
    WEIR_ASSIGN_OR_RETURN(store->database_, store->Fetch(**whole));
    for (const proto::StateFile& file : (*whole)->files()) {
      store->uploaded_[restored_from][file.local_name()] = file;
    }
    parts.erase(whole);
  }
  for (const proto::KeyedState* part : parts) WEIR_RETURN_IF_ERROR(store->CopyOwnKeyGroups(*part));
  return store;
}

absl::StatusOr<std::shared_ptr<Database>> StateStore::Fetch(const proto::KeyedState& state) {
  const std::string folder = fmt::format("{}/{}", options_.folder, folders_made_++);
  WEIR_RETURN_IF_ERROR(MakeScratchFolder(options_.folder));
  WEIR_RETURN_IF_ERROR(MakeScratchFolder(folder));
  for (const proto::StateFile& file : state.files()) {
    WEIR_RETURN_IF_ERROR(options_.recovery_cache->Fetch(file, folder, *options_.stopping));
  }
  return Database::Open(folder, state.manifest(), options_.cache);
}

absl::Status StateStore::CopyOwnKeyGroups(const proto::KeyedState& state) {
  constexpr size_t kChunkBytes = 16 << 20;
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Database> source, Fetch(state));
  ChangeSet chunk;
  const auto copy = [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
    chunk.Put(key, value);
    if (chunk.memory_bytes() < kChunkBytes) return true;
    if (*options_.stopping) return absl::CancelledError("the task is stopping");
    WEIR_RETURN_IF_ERROR(Ingest(chunk));
    chunk = {};
    return true;
  };
  WEIR_RETURN_IF_ERROR(source->Scan(StatePrefix(key_groups().first, kNoTag).view(),
                                    StatePrefix(key_groups().end, kNoTag).view(), copy));
  return Ingest(chunk);
}

absl::Status StateStore::Ingest(ChangeSet& changes) {
  // A key of another subtask's key group would be lost at the next restore.
  for (size_t i = 0; i < changes.size(); ++i) {
    const int group = KeyGroupOfStateKey(changes.at(i).key);
    WEIR_CHECK(key_groups().first <= group && group < key_groups().end);
  }
  if (!database_) {
    WEIR_ASSIGN_OR_RETURN(database_, Fetch({}));
  }
  return database_->Ingest(changes);
}

absl::Status StateStore::AwaitWrite() {
  if (write_.valid()) return write_.get();
  return write_failure_;
}

absl::Status StateStore::Write(ChangeSet changes, std::function<void(ChangeSet&)> add_more) {
  const bool nothing_new = changes.empty() && !add_more;
  if (std::exchange(at_barrier_, false) && IsRunning(write_) && !IsRunning(overtaken_write_)) {
    if (nothing_new) return absl::OkStatus();
    overtaken_write_ = std::move(write_);  // The next write also returns its failure.
  } else {
    WEIR_RETURN_IF_ERROR(AwaitWrite());
  }
  // The mirror frees the inputs of a finished merge only when it is called.
  if (nothing_new) return mirror_ ? mirror_->Apply(changes, limit_bytes_()) : absl::OkStatus();
  untouched_ = false;
  const auto done = std::make_shared<std::promise<absl::Status>>();
  write_ = done->get_future();
  const auto mirrored = std::make_shared<std::promise<void>>();
  mirrored_ = mirrored->get_future();
  writer_->Post([this, done, mirrored, limit_bytes = limit_bytes_(), add_more = std::move(add_more),
                 pending = std::make_shared<ChangeSet>(std::move(changes))] {
    if (add_more) add_more(*pending);
    // Also after a failure, because a Get that the mirror answers does not check for one.
    if (mirror_) write_failure_.Update(mirror_->Apply(*pending, limit_bytes));
    mirrored->set_value();
    if (write_failure_.ok()) write_failure_ = Ingest(*pending);
    *pending = {};
    done->set_value(write_failure_);
  });
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> StateStore::Get(std::string_view key, bool fill_cache) {
  const bool covered = mirror_ && mirror_->Covers(key);
  if (covered) {
    if (mirrored_.valid()) mirrored_.get();
    WEIR_ASSIGN_OR_RETURN(const HashedRun::Entry entry, mirror_->Find(key));
    if (entry.kind == HashedRun::Kind::kValue) return std::string(entry.value);
    if (entry.kind == HashedRun::Kind::kDeleted) return std::nullopt;
  }
  WEIR_RETURN_IF_ERROR(AwaitWrite());
  if (!database_) return std::nullopt;
  if (fill_cache && !covered) WEIR_RETURN_IF_ERROR(OnSlowRead(key));
  return database_->Get(key, fill_cache);
}

// An operator looks up keys of one tag only, so that is the one to mirror.
absl::Status StateStore::OnSlowRead(std::string_view key) {
  constexpr uint64_t kReadsPerPiece = 256;
  if (++slow_reads_ % kReadsPerPiece != 0) return absl::OkStatus();
  if (!mirror_)
    mirror_ = std::make_unique<Mirror>(options_.folder, key_groups(), TagOfStateKey(key));
  database_->ExpectFewReads();
  return mirror_->Extend(*database_, limit_bytes_());
}

absl::Status StateStore::Scan(int key_group, StateTag tag, std::string_view from,
                              const Database::Visitor& visit) {
  WEIR_RETURN_IF_ERROR(AwaitWrite());
  if (!database_) return absl::OkStatus();
  ByteBuffer first = StatePrefix(key_group, tag);
  first.Append(from);
  return database_->Scan(first.view(), StatePrefixEnd(key_group, tag).view(), visit);
}

absl::StatusOr<StateStore::Upload> StateStore::Snapshot(
    CheckpointId id, CheckpointId base, const std::function<absl::Status()>& write_back) {
  WEIR_CHECK(base < id && !at_barrier_);
  at_barrier_ = true;
  const absl::Status written = write_back();
  at_barrier_ = false;
  WEIR_RETURN_IF_ERROR(written);
  using Result = absl::StatusOr<Database::Frozen>;
  const auto frozen = std::make_shared<std::promise<Result>>();
  writer_->Post([this, frozen] {
    if (!write_failure_.ok()) return frozen->set_value(LocalStateFailure(write_failure_));
    frozen->set_value(database_ ? database_->Freeze() : Database::Frozen{});
  });
  return [this, frozen, id, base](proto::KeyedState& state) -> absl::StatusOr<int64_t> {
    WEIR_ASSIGN_OR_RETURN(const Database::Frozen files, frozen->get_future().get());
    return UploadFiles(files, id, base, state);
  };
}

absl::StatusOr<int64_t> StateStore::UploadFiles(const Database::Frozen& frozen, CheckpointId id,
                                                CheckpointId base, proto::KeyedState& state) {
  // Only the files of `base` can be reused: the JobManager may have deleted any others.
  std::erase_if(uploaded_, [&](const auto& entry) { return entry.first != base; });
  const FilesByName& shared = uploaded_[base];
  FilesByName& files = uploaded_[id];
  int64_t copied_bytes = 0;
  for (const std::string& name : frozen.table_names) {
    if (const auto found = shared.find(name); found != shared.end()) {
      files[name] = found->second;
    } else {
      WEIR_ASSIGN_OR_RETURN(
          files[name], options_.recovery_cache->Upload(frozen.folder, name, {options_.attempt, id},
                                                       *options_.stopping));
      copied_bytes += files[name].size_bytes();
    }
    *state.add_files() = files[name];
  }
  state.set_first_key_group(key_groups().first);
  state.set_end_key_group(key_groups().end);
  state.set_manifest(frozen.manifest);
  return copied_bytes;
}

}  // namespace weir::state
