#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/ids.h"
#include "common/time/clock.h"
#include "connectors/sink.h"
#include "proto/report.pb.h"

namespace weir::operators {

// How many of a sink's rows are committed, and how long the others have waited. A row is committed
// once a completed checkpoint covers it and the writer has committed that checkpoint.
class CommitLag {
 public:
  // The `written` rows of the restored state count as those of checkpoint zero.
  CommitLag(int64_t written, const Clock& clock);

  void OnRows();
  void OnBarrier(CheckpointId id, int64_t written);
  void OnComplete(CheckpointId id, const connectors::SinkWriter& writer);

  void Report(const connectors::SinkWriter& writer, proto::NodeReport& report) const;

 private:
  // The rows between two barriers.
  struct Portion {
    CheckpointId id;
    int64_t written;   // The total at its closing barrier.
    int64_t since_ms;  // When its first row came, on the steady clock.
  };

  size_t CountCommitted(const connectors::SinkWriter& writer) const;

  const Clock& clock_;
  std::deque<Portion> sealed_;
  std::optional<int64_t> open_since_ms_;
  std::optional<int64_t> committed_;  // The rows before `sealed_`.
  CheckpointId completed_;
};

}  // namespace weir::operators
