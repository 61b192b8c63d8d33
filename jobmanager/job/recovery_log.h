#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/time/clock.h"
#include "proto/control.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

struct TaskManagerLoss {
  std::string taskmanager;
  std::string cause;
  int64_t heard_ms = 0;   // When it last spoke, on the steady clock.
  bool wordless = false;  // Its process ended, it seems, with nothing to say why.
};

// Writes the story of each recovery into a job's record, step by step as it happens.
class RecoveryLog {
 public:
  // The arguments outlive the log.
  RecoveryLog(const Clock& clock, proto::JobRecord& record) : clock_(clock), record_(record) {}

  // Each begins a story, and leaves any other that is under way unfinished.
  void OnRestart(const std::string& cause);
  void OnTakeover(const std::string& cause);

  // The restart under way is due to `loss`; or has proved to be none.
  void Blame(const TaskManagerLoss& loss);
  void Retract();

  // These do nothing unless a story is under way. OnRunning ends it, and returns how long it took
  // if it was a restart's.
  void OnDeployed(const proto::ToTaskManager::Deploy& deploy);
  std::optional<int64_t> OnRunning();

 private:
  using Stories = google::protobuf::RepeatedPtrField<proto::Restart>;

  void Begin(Stories* stories, const std::string& cause);
  proto::Restart& story() { return *open_->rbegin(); }

  const Clock& clock_;
  proto::JobRecord& record_;
  Stories* open_ = nullptr;  // The list whose last story is under way, if any.
  int64_t began_ms_ = 0;     // On the steady clock.
};

}  // namespace weir::jobmanager
