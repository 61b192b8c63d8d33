#pragma once

#include <cstdint>
#include <deque>

#include "common/data/batch.h"
#include "common/time/clock.h"
#include "formats/encoder.h"
#include "proto/report.pb.h"

namespace weir::operators {

// Keeps a few of a sink subtask's latest rows, for the dashboard. It encodes only a handful per
// second, so most batches cost just a read of the clock.
class OutputSampler {
 public:
  // The more `subtasks` the sink has, the fewer rows each keeps. `clock` outlives the sampler.
  OutputSampler(const Clock& clock, const Schema& schema, int subtasks);

  void Offer(const Batch& batch);
  void Report(proto::NodeReport& report) const;

 private:
  const Clock& clock_;
  const size_t capacity_rows_;
  std::unique_ptr<formats::Encoder> encoder_;
  int64_t renewal_ms_ = kMinTime;  // When `allowance_rows_` is reset, on the steady clock.
  size_t allowance_rows_ = 0;
  std::deque<proto::SampleRow> rows_;
};

}  // namespace weir::operators
