#include "operators/sink/commit_lag.h"

#include <algorithm>
#include <utility>

namespace weir::operators {
namespace {

// In a long outage, later rows join the last portion.
constexpr size_t kMaxPortions = 1000;

}  // namespace

CommitLag::CommitLag(int64_t written, const Clock& clock) : clock_(clock) {
  if (written == 0) {
    committed_ = 0;
  } else {
    sealed_.push_back({CheckpointId(), written, clock.SteadyMs()});
  }
}

void CommitLag::OnRows() {
  if (!open_since_ms_) open_since_ms_ = clock_.SteadyMs();
}

void CommitLag::OnBarrier(CheckpointId id, int64_t written) {
  const std::optional<int64_t> since_ms = std::exchange(open_since_ms_, std::nullopt);
  if (!since_ms) return;
  if (sealed_.size() < kMaxPortions) return sealed_.push_back({id, written, *since_ms});
  sealed_.back() = {id, written, sealed_.back().since_ms};
}

void CommitLag::OnComplete(CheckpointId id, const connectors::SinkWriter& writer) {
  completed_ = id;
  for (size_t count = CountCommitted(writer); count > 0; --count) {
    committed_ = sealed_.front().written;
    sealed_.pop_front();
  }
}

size_t CommitLag::CountCommitted(const connectors::SinkWriter& writer) const {
  const auto waits = [&](const Portion& portion) {
    return portion.id > completed_ || !writer.HasCommitted(portion.id);
  };
  return std::ranges::find_if(sealed_, waits) - sealed_.begin();
}

void CommitLag::Report(const connectors::SinkWriter& writer, proto::NodeReport& report) const {
  const size_t count = CountCommitted(writer);
  if (const auto rows = count > 0 ? sealed_[count - 1].written : committed_) {
    report.set_committed_rows(*rows);
  }
  if (const auto since_ms = count < sealed_.size() ? sealed_[count].since_ms : open_since_ms_) {
    report.set_uncommitted_ms(clock_.SteadyMs() - *since_ms);
  }
}

}  // namespace weir::operators
