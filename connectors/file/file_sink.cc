#include "connectors/file/file_sink.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "common/base/log.h"
#include "common/storage/probe_file.h"
#include "common/time/clock.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"
#include "connectors/file/markers.h"
#include "connectors/file/partition_files.h"
#include "connectors/file/sink_folder.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using PendingFile = proto::SinkState::PendingFile;

std::string PendingPrefix(const SinkContext& context) {
  return fmt::format(".pending-{}-{}-", context.job, context.node);
}

// Returns false if the file has neither of its names. The caller syncs the folder.
absl::StatusOr<bool> CommitFile(SinkFolder& folder, const PendingFile& file) {
  const size_t below = file.pending_path().rfind('/') + 1;
  absl::StatusOr<bool> found =
      folder.Commit(file.pending_path().substr(below), file.final_path().substr(below));
  if (!absl::IsAlreadyExists(found.status())) return found;
  return Unmet("cannot commit {}: another file is already named {}", file.pending_path(),
               file.final_path());
}

absl::Status CommitRestored(const std::vector<proto::SinkState>& states) {
  std::vector<PendingFile> files;
  for (const proto::SinkState& state : states) {
    files.insert(files.end(), state.files().begin(), state.files().end());
  }
  std::ranges::sort(files, {}, [](const PendingFile& file) { return file.final_path(); });
  // The sink's path may have been edited since the checkpoint.
  std::map<std::string, std::unique_ptr<SinkFolder>> folders;
  std::set<SinkFolder*> changed;
  for (const PendingFile& file : files) {
    const std::string location = fs::path(file.pending_path()).parent_path();
    std::unique_ptr<SinkFolder>& folder = folders[location];
    if (!folder) {
      WEIR_ASSIGN_OR_RETURN(folder, SinkFolder::Open(location));
    }
    WEIR_ASSIGN_OR_RETURN(const bool found, CommitFile(*folder, file));
    if (found) {
      changed.insert(folder.get());
    } else {
      log::Warning(
          "{} is neither pending nor committed. If no reader has moved it away, its rows are lost.",
          file.final_path());
    }
  }
  for (SinkFolder* folder : changed) WEIR_RETURN_IF_ERROR(folder->Sync());
  return absl::OkStatus();
}

absl::Status MarkRestored(const SinkContext& context) {
  const proto::FileSink& spec = context.spec.file();
  if (!spec.has_marker()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const auto folder, SinkFolder::Open(spec.path()));
  for (const proto::SinkState& state : context.restored) {
    for (const proto::SinkState::Unmarked& partition : state.unmarked()) {
      if (!partition.due()) continue;
      WEIR_RETURN_IF_ERROR(folder->Touch(partition.folder() + "/" + spec.marker().name()));
    }
  }
  return absl::OkStatus();
}

absl::Status SweepEarlierAttempts(const SinkContext& context) {
  WEIR_ASSIGN_OR_RETURN(const auto folder, SinkFolder::Open(context.spec.file().path()));
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, folder->List());
  const std::string prefix = PendingPrefix(context);
  for (const std::string& name : names) {
    // It may be another user's, and does no harm.
    if (IsProbeName(name)) folder->Remove(name).IgnoreError();
    if (!name.starts_with(prefix)) continue;
    int64_t attempt = context.attempt.value();
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), attempt);
    if (attempt < context.attempt.value()) WEIR_RETURN_IF_ERROR(folder->Remove(name));
  }
  return absl::OkStatus();
}

class FileSinkWriter final : public SinkWriter {
 public:
  FileSinkWriter(SinkContext context, std::shared_ptr<SinkFolder> folder, absl::TimeZone zone)
      : context_(std::move(context)),
        folder_(std::move(folder)),
        files_(context_, folder_,
               fmt::format("{}{}-{}-", PendingPrefix(context_), context_.attempt,
                           context_.subtask.index),
               [this](const std::string& partition) {
                 return markers_ ? markers_->Note(partition, SystemClock().NowMs())
                                 : absl::OkStatus();
               }) {
    if (spec().has_marker()) markers_.emplace(spec().marker(), zone, context_.restored);
  }

  absl::Status Write(const Batch& batch) override { return files_.Write(batch); }

  void OnWatermark(int64_t watermark) override {
    if (markers_) markers_->OnWatermark(watermark);
  }

  absl::Status Finish() override {
    if (markers_) markers_->OnEnd();
    return absl::OkStatus();
  }

  absl::StatusOr<PreparedSink> Prepare(CheckpointId id) override {
    WEIR_ASSIGN_OR_RETURN(std::vector<PartitionFiles::Sealed> files, files_.SealAll(id));
    PreparedSink prepared;
    for (const PartitionFiles::Sealed& file : files) {
      PendingFile& pending = sealed_.emplace_back(Sealed{id}).file;
      pending.set_pending_path(PathOf(file.pending_name));
      pending.set_final_path(PathOf(FinalName(id, file)));
    }
    for (const Sealed& sealed : sealed_) *prepared.state.add_files() = sealed.file;
    if (markers_) markers_->Prepare(id, SystemClock().NowMs(), prepared.state);
    if (files.empty()) return prepared;
    prepared.make_durable = [files = std::move(files)] {
      for (const PartitionFiles::Sealed& file : files) {
        if (file.make_durable) WEIR_RETURN_IF_ERROR(file.make_durable());
      }
      return absl::OkStatus();
    };
    return prepared;
  }

  absl::Status Commit(CheckpointId id) override {
    WEIR_RETURN_IF_ERROR(CommitFiles(id));
    if (!markers_) return absl::OkStatus();
    for (const std::string& partition : markers_->TakeDue(id)) {
      WEIR_RETURN_IF_ERROR(folder_->Touch(partition + "/" + spec().marker().name()));
    }
    return absl::OkStatus();
  }

 private:
  struct Sealed {
    CheckpointId checkpoint;
    PendingFile file;
  };

  const proto::FileSink& spec() const { return context_.spec.file(); }
  std::string PathOf(const std::string& name) const { return fs::path(spec().path()) / name; }

  absl::Status CommitFiles(CheckpointId id) {
    if (sealed_.empty() || sealed_.front().checkpoint > id) return absl::OkStatus();
    for (; !sealed_.empty() && sealed_.front().checkpoint <= id; sealed_.pop_front()) {
      const PendingFile& file = sealed_.front().file;
      WEIR_ASSIGN_OR_RETURN(const bool found, CommitFile(*folder_, file));
      if (!found) return Damaged("{} was removed before it was committed", file.pending_path());
    }
    return folder_->Sync();
  }

  std::string FinalName(CheckpointId id, const PartitionFiles::Sealed& file) {
    sealed_at_ms_ = std::max(sealed_at_ms_, SystemClock().NowMs());
    std::string time = FormatTimestamp(sealed_at_ms_);
    std::erase_if(time, [](char byte) { return byte == '-' || byte == ':' || byte == '.'; });
    std::string name = fmt::format("part-{}-{}-{:08}-{}-{}", time, context_.job, id.value(),
                                   context_.node, context_.subtask.index);
    if (!file.folder.empty()) name = fmt::format("{}/{}-{:06}", file.folder, name, file.serial);
    return fmt::format("{}.{}", name, files_.file_extension());
  }

  const SinkContext context_;
  const std::shared_ptr<SinkFolder> folder_;
  PartitionFiles files_;
  std::optional<MarkerSchedule> markers_;
  std::deque<Sealed> sealed_;
  int64_t sealed_at_ms_ = 0;
};

}  // namespace

absl::Status CheckFileSink(const proto::FileSink& spec) {
  WEIR_ASSIGN_OR_RETURN(const auto folder, SinkFolder::Open(spec.path()));
  return folder->Probe();
}

absl::Status SettleFileSink(const SinkContext& context) {
  WEIR_RETURN_IF_ERROR(CommitRestored(context.restored));
  WEIR_RETURN_IF_ERROR(MarkRestored(context));
  return SweepEarlierAttempts(context);
}

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenFileSink(SinkContext context) {
  WEIR_ASSIGN_OR_RETURN(auto folder, SinkFolder::Open(context.spec.file().path()));
  WEIR_RETURN_IF_ERROR(folder->Make());
  if (context.subtask.index == 0) WEIR_RETURN_IF_ERROR(SettleFileSink(context));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone,
                        LoadZone(context.spec.file().marker().timezone()));
  return std::make_unique<FileSinkWriter>(std::move(context), std::move(folder), zone);
}

}  // namespace weir
