#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/expr/evaluator.h"
#include "connectors/format/row_builder.h"

namespace weir {

// The last step in reading a SQL table. It computes the event time if that is an expression, and
// makes a bad row of each row whose time is null, cannot be computed, or is too far ahead.
//
// A tombstone has only its key, so it is kept with a null for a time.
class EventTimeStep {
 public:
  static absl::StatusOr<EventTimeStep> Create(const proto::Source& spec, const Schema& schema);

  // The columns that Finish has to be given.
  const Schema& input() const { return input_; }

  // The positions in `read` are indexes into `records`, as is what `locate` takes. They come out as
  // those records' own.
  absl::StatusOr<SplitRead> Finish(SplitRead read, std::span<const Record> records,
                                   int64_t latest_time_ms, const RowBuilder::Locator& locate) const;

 private:
  EventTimeStep() = default;

  // A null for each row that is Invalid, whose message is then at the same index in `failures`.
  absl::StatusOr<ColumnPtr> Compute(const Batch& batch, std::vector<std::string>& failures) const;
  void Check(SplitRead& read, std::span<const std::string> failures,
             std::span<const Record> records, int64_t latest_time_ms,
             const RowBuilder::Locator& locate) const;

  Schema input_;
  int column_ = -1;  // Negative without event time.
  Field field_;
  bool upserts_ = false;
  std::unique_ptr<Evaluator> expression_;
};

}  // namespace weir
