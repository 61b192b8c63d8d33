#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "expr/row_errors.h"
#include "formats/row_builder.h"

namespace weir::formats {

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

  void Check(SplitRead& read, const expr::RowErrors& failures, std::span<const Record> records,
             int64_t latest_time_ms, const RowBuilder::Locator& locate) const;

  Schema input_;
  int column_ = -1;  // Negative without event time.
  Field field_;
  bool keyed_ = false;  // A retraction needs only its key.
  std::unique_ptr<expr::Evaluator> expression_;
};

}  // namespace weir::formats
