#include "tests/simulation/checker.h"

#include <absl/strings/str_split.h>

#include "common/base/text.h"
#include "common/storage/job_layout.h"
#include "common/storage/state_files.h"
#include "jobmanager/store/savepoint.h"
#include "tests/simulation/tally.h"

namespace weir::sim {
namespace {

constexpr std::string_view kBucketUrl = "s3://bucket/";

void Require(const absl::Status& status, std::string_view finding) {
  if (!status.ok()) Convict(fmt::format("{}: {}", finding, MessageOf(status)));
}

bool IsCommittedFile(std::string_view key) {
  return key.starts_with(fmt::format("{}/part-", kOutputFolder));
}

}  // namespace

Checker::Checker(Network& network, Bucket& bucket, Broker& broker, const Workload& workload)
    : network_(network), bucket_(bucket) {
  for (const std::string& row : workload.for_kafka) kafka_.committed[row];
  for (const std::string& row : workload.for_files) files_.committed[row];
  broker.on_committed = [this](std::string_view row) { OnRow(kafka_, row); };
  bucket.on_created = [this](const auto& key, const auto& contents) { OnCreated(key, contents); };
  bucket.on_deleted = [this](const std::string& key) {
    if (IsCommittedFile(key)) Convict("rows were lost: " + key + " was deleted");
    if (needed_keys_.contains(key)) Convict("a kept checkpoint has lost " + key);
  };
}

void Checker::OnRow(Output& output, std::string_view row) {
  const auto expected = output.committed.find(row);
  if (expected == output.committed.end()) {
    Convict(fmt::format("a wrong row was committed to {}: {}", output.name, Excerpt(row)));
  }
  if (std::exchange(expected->second, true)) {
    Convict(fmt::format("a row was repeated in {}: {}", output.name, Excerpt(row)));
  }
  ++OwnTally().rows;
}

void Checker::OnCreated(const std::string& key, const std::string& contents) {
  if (IsCommittedFile(key)) {
    for (const absl::string_view row : absl::StrSplit(contents, '\n', absl::SkipEmpty())) {
      OnRow(files_, {row.data(), row.size()});
    }
  } else if (const size_t log = key.find("/log/"); log != std::string::npos) {
    job_folder_ = key.substr(0, log);
    network_.Observe([this] { OnRecord(); });
  }
}

void Checker::OnRecord() {
  jobmanager::JobStore store(*OpenStorage(std::string(kBucketUrl) + job_folder_), "");
  absl::StatusOr<proto::JobRecord> record = store.Load();
  Require(record.status(), "the job's log is unreadable");
  if (jobmanager::LatestCheckpoint(*record) < jobmanager::LatestCheckpoint(record_)) {
    Convict(
        fmt::format("complete checkpoint {} was forgotten", jobmanager::LatestCheckpoint(record_)));
  }
  record_ = *std::move(record);
  needed_keys_ = {job_folder_ + "/" + record_.plan()};
  for (const proto::CheckpointSummary& kept : record_.kept()) {
    std::set<std::string>& keys = keys_of_checkpoint_[kept.id()];
    if (keys.empty()) {
      const CheckpointId id(kept.id());
      const absl::StatusOr<proto::Checkpoint> checkpoint = store.ReadCheckpoint(id);
      Require(checkpoint.status(), "a kept checkpoint is unreadable");
      keys.insert(job_folder_ + "/" + MetadataPath(id));
      for (const proto::SubtaskState& state : checkpoint->states()) {
        ForEachStateFile(state,
                         [&](const auto& file) { keys.insert(job_folder_ + "/" + file.path()); });
      }
    }
    needed_keys_.insert(keys.begin(), keys.end());
  }
  for (const std::string& key : needed_keys_) {
    if (!bucket_.objects().contains(key)) Convict("a kept checkpoint lacks " + key);
  }
}

void Checker::CheckRestorable(const std::string& url) {
  const std::string finding = url + " cannot be restored";
  const absl::StatusOr<jobmanager::RestorePoint> point = jobmanager::OpenRestorePoint(url);
  Require(point.status(), finding);
  const proto::JobGraph& graph = point->contents.graph();
  Require(jobmanager::VerifyState(*point, graph), finding);
}

void Checker::CheckKeptCheckpoints() const {
  for (const proto::CheckpointSummary& kept : record_.kept()) {
    CheckRestorable(
        fmt::format("{}{}/{}", kBucketUrl, job_folder_, CheckpointFolder(CheckpointId(kept.id()))));
  }
}

void Checker::CheckNothingLost() const {
  for (const Output* output : {&kafka_, &files_}) {
    for (const auto& [row, committed] : output->committed) {
      if (!committed) Convict(fmt::format("a row was lost to {}: {}", output->name, Excerpt(row)));
    }
  }
}

void Checker::CheckNoLitter() const {
  int records = 0;
  for (const auto& [key, object] : bucket_.objects()) {
    if (needed_keys_.contains(key) || IsCommittedFile(key)) continue;
    if (key.starts_with(job_folder_ + "/log/") && ++records <= 3) continue;
    // A savepoint is the user's, even one that was cut short.
    if (key.find(fmt::format("/{}/", jobmanager::kSavepointsFolder)) != std::string::npos) continue;
    Convict("litter was left: " + key);
  }
}

}  // namespace weir::sim
