#pragma once

#include <cstdint>
#include <deque>

#include "common/data/batch.h"
#include "common/time/clock.h"
#include "formats/encoder.h"
#include "proto/report.pb.h"

namespace weir::operators {

// Keeps a few of the latest rows that one subtask of a sink has taken, for people to look at.
// It writes out only a handful each second; any other batch costs it a look at the clock.
class OutputSampler {
 public:
  // The more `subtasks` the sink has, the fewer rows each keeps. `clock` outlives the sampler.
  OutputSampler(const Clock& clock, const Schema& schema, int subtasks);

  void Offer(const Batch& batch);
  void Report(proto::NodeReport& report) const;

 private:
  const Clock& clock_;
  const size_t capacity_rows_;
  formats::Encoder encoder_;
  int64_t renewal_ms_ = kMinTime;  // When the allowance is next filled up, on the steady clock.
  size_t allowance_rows_ = 0;
  std::deque<proto::SampleRow> rows_;
};

}  // namespace weir::operators
