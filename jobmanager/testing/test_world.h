// A Dispatcher in a world that a test moves by hand: no threads, a manual clock, storage that can
// be made to fail, and TaskManagers whose every message the test sends itself.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/testing/scratch_folder.h"
#include "jobmanager/dispatcher/dispatcher.h"

namespace weir::jobmanager {

inline constexpr const char* kBadRow = "task {} failed { message: 'bad row' permanent: true }";

// Parses protobuf's text format, and ends the process if `text` is not in it.
void ParseText(const std::string& text, google::protobuf::Message& message);

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  ParseText(text, message);
  return message;
}

// The Kafka source `views` (chain 0), then the window `uv` with the file sink `out` (chain 1).
// Checkpoints come every 10 s, time out after 60 s, and two are kept. It waits for all its slots.
proto::JobGraph PageUvGraph(int parallelism = 1);

// A folder whose writes and removals fail on demand.
class FaultyStorage final : public Storage {
 public:
  explicit FaultyStorage(const std::string& folder) : real_(*OpenStorage(folder)) {}

  // Writes to paths that contain `part` fail. With `land`, they take effect before they fail.
  void Break(const std::string& part, bool land = false) { fault_ = {part, land}; }
  void Mend() { fault_.reset(); }
  void RefuseRemovals(bool refuse) { refuses_removals_ = refuse; }

  // Called with the path of each file that is about to be read.
  std::function<void(std::string_view)> before_open = [](std::string_view) {};

  std::string UrlOf(std::string_view path) const override { return real_->UrlOf(path); }
  absl::StatusOr<std::unique_ptr<FileReader>> Open(std::string_view path) override {
    before_open(path);
    return real_->Open(path);
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(std::string_view path) override;
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) override {
    return real_->List(folder);
  }
  absl::Status Remove(std::string_view path) override {
    return refuses_removals_ ? Unavailable("storage does not answer") : real_->Remove(path);
  }

 private:
  struct Fault {
    std::string part;
    bool land = false;
  };

  const std::shared_ptr<Storage> real_;
  std::optional<Fault> fault_;
  bool refuses_removals_ = false;
};

class TestWorld final : private Background {
 public:
  // Filled once the request has been answered.
  template <typename T>
  using Answer = std::shared_ptr<std::optional<absl::StatusOr<T>>>;

  struct TaskManager {
    SessionId session;
    bool closed = false;
    bool frozen = false;
    proto::Execution execution;  // This and `deploy` are from the last Deploy message.
    proto::ToTaskManager::Deploy deploy;
    std::vector<std::string> heard;  // "deploy 2", "trigger 3 on 2", "complete 3", "stop".
  };

  explicit TestWorld(const Policy& policy = {});

  // Replaces the dispatcher as a crash and a restart would.
  void RestartJobManager();

  TaskManager& Join(const std::string& id, int slots, uint64_t incarnation = 1);
  void Kill(const std::string& id);
  // Returns what the TaskManager has been told since the last call.
  std::vector<std::string> Heard(const std::string& id);
  TaskManager& operator[](const std::string& id) { return *taskmanagers_.at(id); }

  // Sends a ToJobManager, in text format, about the TaskManager's last deployment.
  void Say(const std::string& id, const std::string& text);
  // Like Say, from every task of the newest deployment.
  void AllTasksSay(const std::string& text);
  // Every task acknowledges: the source at `offset`, the window with the file `state_file`, which
  // is made if it is not there, and the sink with a pending file named after the checkpoint.
  void Acknowledge(int64_t checkpoint, int64_t offset = 0, const std::string& state_file = "");

  // Lets time pass, with heartbeats from all who are not frozen.
  void Pass(int64_t span_ms);
  // Lets time pass in which the JobManager does not run.
  void Pause(int64_t span_ms);

  absl::StatusOr<proto::JobStatus> Submit(const proto::JobGraph& graph,
                                          const std::string& from = "");
  absl::StatusOr<proto::JobStatus> Get(const std::string& job);
  proto::JobStatus Status() { return *Get("page-uv"); }
  JobDetails Details();
  Answer<proto::JobStatus> Cancel(const std::string& job = "page-uv");
  Answer<proto::JobStatus> Suspend();
  Answer<proto::CheckpointSummary> Trigger();
  Answer<proto::Savepoint> Savepoint(bool stop = false, const std::string& to = "");
  Answer<proto::JobStatus> Update(const proto::JobGraph& graph, bool allow_dropped_state = false);
  Answer<proto::JobStatus> Rescale(int parallelism);

  // While set, the copying of savepoints makes no progress.
  void StallCopies(bool stalled);

  FaultyStorage& storage() { return *storage_; }
  // A path in the folder of the job "page-uv", relative to the storage.
  std::string JobPath(const std::string& path);

  absl::Status planning;  // What PlanSplits returns, unless it is OK.
  int64_t latest_offset = 0;
  std::vector<connectors::SinkContext> settled;

 private:
  void Run(const std::string& lane, std::function<void()> work,
           std::function<void()> then) override;
  void RunUntilQuiet();
  void ForEachTask(const std::function<void(const std::string&, int chain, int subtask)>& visit);

  template <typename T, typename Request>
  Answer<T> Ask(void (Dispatcher::*method)(const Request&, Reply<T>), const Request& request);

  ScratchFolder folder_;
  ManualClock clock_{1'000'000};
  const std::shared_ptr<FaultyStorage> storage_;
  Environment environment_;
  std::deque<std::function<void()>> background_;
  std::optional<std::deque<std::function<void()>>> stalled_copies_;
  std::map<std::string, std::shared_ptr<TaskManager>> taskmanagers_;
  int64_t sessions_ = 0;
  int64_t due_ms_ = 0;
  std::optional<Dispatcher> dispatcher_;
};

}  // namespace weir::jobmanager
