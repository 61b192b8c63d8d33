#include "connectors/file/file_sink.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/storage/job_layout.h"
#include "common/storage/probe_file.h"
#include "common/time/clock.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"
#include "connectors/file/commit_intent.h"
#include "connectors/file/markers.h"
#include "connectors/file/partition_files.h"
#include "connectors/file/sink_folder.h"

namespace weir::connectors {
namespace {

namespace fs = std::filesystem;
using proto::PendingFile;

std::string PendingPrefix(const SinkContext& context) {
  return fmt::format(".pending-{}-{}-", context.job, context.node);
}

// A file's name in the sink's folder, which is the one that it is pending in.
std::string BelowFolder(const PendingFile& file, const std::string& path) {
  return path.substr(file.pending_path().rfind('/') + 1);
}

// Returns false if there is no trace of the file. The caller syncs the folder.
absl::StatusOr<bool> CommitFile(SinkFolder& folder, const PendingFile& file) {
  absl::StatusOr<bool> found =
      folder.Commit(BelowFolder(file, file.pending_path()), BelowFolder(file, file.final_path()));
  if (!absl::IsAlreadyExists(found.status())) return found;
  return Unmet("cannot commit {}: another file is already named {}", file.pending_path(),
               file.final_path());
}

absl::Status ForgetFile(SinkFolder& folder, const PendingFile& file) {
  return folder.Forget(BelowFolder(file, file.pending_path()));
}

// Commits the files of one subtask's state, in the same steps as its writer would have.
class RestoredCommit {
 public:
  RestoredCommit(const SinkContext& context, const proto::SinkState& state) : state_(state) {
    const std::string& first = state.GetExtension(PendingFile::files, 0).pending_path();
    own_ = BelowFolder(state.GetExtension(PendingFile::files, 0), first)
               .starts_with(fmt::format(".pending-{}-", context.job));
    if (own_) {
      job_folder_ = context.job_folder;
    } else if (!state.GetExtension(PendingFile::job_url).empty()) {
      job_folder_ = OpenStorage(state.GetExtension(PendingFile::job_url)).value_or(nullptr);
    }
  }

  absl::Status Run() {
    // The sink's path may have been edited since the checkpoint.
    WEIR_ASSIGN_OR_RETURN(
        const auto folder,
        SinkFolder::Open(
            fs::path(state_.GetExtension(PendingFile::files, 0).pending_path()).parent_path()));
    absl::Status outcome;
    std::set<std::string> intents;
    std::vector<const PendingFile*> committed;
    for (const PendingFile& file : state_.GetRepeatedExtension(PendingFile::files)) {
      WEIR_ASSIGN_OR_RETURN(const bool found, CommitFile(*folder, file));
      if (found) {
        committed.push_back(&file);
      } else if (outcome.ok()) {
        outcome = CheckWasCommitted(file);
      }
      if (job_folder_ && !file.commit_intent().empty()) intents.insert(file.commit_intent());
    }
    if (!committed.empty()) WEIR_RETURN_IF_ERROR(folder->Sync());
    WEIR_RETURN_IF_ERROR(outcome);
    for (const std::string& name : intents) {
      // Another job's folder need not be ours to change. Its receipts then have to stay too.
      const absl::Status removed = job_folder_->RemoveFile(IntentPath(name));
      if (!removed.ok()) return own_ ? removed : absl::OkStatus();
    }
    for (const PendingFile* file : committed) WEIR_RETURN_IF_ERROR(ForgetFile(*folder, *file));
    return absl::OkStatus();
  }

 private:
  // For a file of which there is no trace. Receipts outlast intents, so this has to look second.
  absl::Status CheckWasCommitted(const PendingFile& file) const {
    if (job_folder_ && !file.commit_intent().empty()) {
      const std::string path = IntentPath(file.commit_intent());
      absl::Status intent = job_folder_->Open(path).status();
      if (absl::IsNotFound(intent)) return absl::OkStatus();
      if (intent.ok()) {
        return Damaged(
            "{} was removed before it was committed as {}, so its rows are lost. Put it back, or "
            "remove {} to go on without them",
            file.pending_path(), file.final_path(), job_folder_->UrlOf(path));
      }
      if (own_) return intent;
    }
    log::Warning(
        "{} is neither pending nor committed. If no reader has moved it away, its rows are lost.",
        file.final_path());
    return absl::OkStatus();
  }

  const proto::SinkState& state_;
  bool own_ = false;                     // The files are this job's, and not one's that it follows.
  std::shared_ptr<Storage> job_folder_;  // Of the job that wrote them. Null if out of reach.
};

absl::Status CommitRestored(const SinkContext& context) {
  absl::Status outcome;
  for (const proto::SinkState& state : context.restored) {
    if (state.ExtensionSize(PendingFile::files) == 0) continue;
    outcome.Update(RestoredCommit(context, state).Run());
    // A loss is no reason to hold the other subtasks' files back.
    if (!absl::IsDataLoss(outcome)) WEIR_RETURN_IF_ERROR(outcome);
  }
  return outcome;
}

absl::Status MarkRestored(const SinkContext& context) {
  const proto::FileSink& spec = FileOf(context.spec);
  if (!spec.has_marker()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const auto folder, SinkFolder::Open(spec.path()));
  for (const proto::SinkState& state : context.restored) {
    for (const proto::UnmarkedPartition& partition :
         state.GetRepeatedExtension(proto::UnmarkedPartition::unmarked)) {
      if (!partition.due()) continue;
      WEIR_RETURN_IF_ERROR(folder->Touch(partition.folder() + "/" + spec.marker().name()));
    }
  }
  return absl::OkStatus();
}

absl::Status SweepEarlierAttempts(const SinkContext& context) {
  WEIR_ASSIGN_OR_RETURN(const auto folder, SinkFolder::Open(FileOf(context.spec).path()));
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
    if (!files.empty()) Seal(id, files);
    PreparedSink prepared;
    std::vector<std::shared_ptr<CommitIntent>> intents;
    for (const Sealed& sealed : sealed_) {
      prepared.state.MutableRepeatedExtension(PendingFile::files)
          ->Add(sealed.files.begin(), sealed.files.end());
      if (sealed.intent) intents.push_back(sealed.intent);
    }
    if (!intents.empty())
      prepared.state.SetExtension(PendingFile::job_url, Printable(context_.job_folder->UrlOf("")));
    if (markers_) markers_->Prepare(id, SystemClock().NowMs(), prepared.state);
    if (sealed_.empty()) return prepared;
    prepared.make_durable = [files = std::move(files)] {
      for (const PartitionFiles::Sealed& file : files) {
        if (file.make_durable) WEIR_RETURN_IF_ERROR(file.make_durable());
      }
      return absl::OkStatus();
    };
    // If this fails, the next checkpoint lists these files too, and tries again.
    prepared.upload = [intents = std::move(intents)] {
      for (const auto& intent : intents) WEIR_RETURN_IF_ERROR(intent->Write());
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
    std::vector<PendingFile> files;
    std::shared_ptr<CommitIntent> intent;  // Null if the job has no folder.
  };

  const proto::FileSink& spec() const { return FileOf(context_.spec); }
  std::string PathOf(const std::string& name) const { return fs::path(spec().path()) / name; }

  void Seal(CheckpointId id, const std::vector<PartitionFiles::Sealed>& files) {
    Sealed& sealed = sealed_.emplace_back(Sealed{id});
    std::string intent;
    if (context_.job_folder) {
      intent = IntentName({context_.attempt, id}, context_.node, context_.subtask.index);
      sealed.intent = std::make_shared<CommitIntent>(context_.job_folder, intent);
    }
    for (const PartitionFiles::Sealed& file : files) {
      PendingFile& pending = sealed.files.emplace_back();
      pending.set_pending_path(PathOf(file.pending_name));
      pending.set_final_path(PathOf(FinalName(id, file)));
      pending.set_commit_intent(intent);
    }
  }

  absl::Status CommitFiles(CheckpointId id) {
    for (; !sealed_.empty() && sealed_.front().checkpoint <= id; sealed_.pop_front()) {
      const Sealed& sealed = sealed_.front();
      for (const PendingFile& file : sealed.files) {
        WEIR_ASSIGN_OR_RETURN(const bool found, CommitFile(*folder_, file));
        if (!found) return Damaged("{} was removed before it was committed", file.pending_path());
      }
      WEIR_RETURN_IF_ERROR(folder_->Sync());
      if (sealed.intent) WEIR_RETURN_IF_ERROR(sealed.intent->Remove());
      for (const PendingFile& file : sealed.files) WEIR_RETURN_IF_ERROR(ForgetFile(*folder_, file));
    }
    return absl::OkStatus();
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

absl::Status RecoverFileSink(const SinkContext& context) {
  WEIR_RETURN_IF_ERROR(CommitRestored(context));
  WEIR_RETURN_IF_ERROR(MarkRestored(context));
  return SweepEarlierAttempts(context);
}

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenFileSink(SinkContext context) {
  WEIR_ASSIGN_OR_RETURN(auto folder, SinkFolder::Open(FileOf(context.spec).path()));
  WEIR_RETURN_IF_ERROR(folder->Make());
  if (context.subtask.index == 0) WEIR_RETURN_IF_ERROR(RecoverFileSink(context));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone,
                        LoadZone(FileOf(context.spec).marker().timezone()));
  return std::make_unique<FileSinkWriter>(std::move(context), std::move(folder), zone);
}

}  // namespace weir::connectors
