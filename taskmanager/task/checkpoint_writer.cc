#include "taskmanager/task/checkpoint_writer.h"

#include <utility>

#include "common/base/text.h"
#include "state/store/work_folder.h"

namespace weir::taskmanager {

CheckpointWriter::CheckpointWriter(Send send, Fail fail)
    : send_(std::move(send)), fail_(std::move(fail)) {}

void CheckpointWriter::Write(proto::ToJobManager::Acknowledge acknowledge,
                             std::vector<operators::PendingState> states) {
  worker_.Post([this, acknowledge = std::move(acknowledge),
                states = std::make_shared<std::vector<operators::PendingState>>(
                    std::move(states))] { Finish(acknowledge, std::move(*states)); });
}

void CheckpointWriter::Finish(proto::ToJobManager::Acknowledge acknowledge,
                              std::vector<operators::PendingState> states) {
  for (const operators::PendingState& pending : states) {
    if (!pending.make_durable || failed_) continue;
    if (absl::Status status = pending.make_durable(); !status.ok()) {
      failed_ = true;
      fail_(std::move(status));
    }
  }
  if (failed_ || acknowledge.checkpoint() <= aborted_) return;

  proto::ToJobManager message;
  for (operators::PendingState& pending : states) {
    const absl::StatusOr<int64_t> bytes = pending.upload ? pending.upload(pending.state) : 0;
    // A failure of remote storage only declines the checkpoint. Broken local state needs a restart.
    if (state::IsLocalStateFailure(bytes.status())) return fail_(bytes.status());
    if (!bytes.ok()) {
      message.mutable_decline()->set_checkpoint(acknowledge.checkpoint());
      message.mutable_decline()->set_reason(Printable(MessageOf(bytes.status())));
      return send_(std::move(message));
    }
    acknowledge.set_uploaded_bytes(acknowledge.uploaded_bytes() + *bytes);
    *acknowledge.add_states() = std::move(pending.state);
  }
  *message.mutable_acknowledge() = std::move(acknowledge);
  send_(std::move(message));
}

}  // namespace weir::taskmanager
