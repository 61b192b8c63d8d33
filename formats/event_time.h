#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/options/setting.h"
#include "expr/row_errors.h"
#include "formats/split_read.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// The last step of reading. It computes the event time if that is an expression, and makes a bad
// row of each row whose time is null, cannot be computed, or is too far ahead.
//
// A deletion by key has no values but the key's, so it is kept even if its time is null.
class EventTimeStep {
 public:
  // Makes the bad row for the row with this entry in SplitRead::positions.
  using Reject = std::function<BadRow(int64_t position, std::string error)>;

  static absl::StatusOr<EventTimeStep> Create(const proto::Source& spec, const Schema& schema);

  // The columns that Apply has to be given: all but a computed event time.
  const Schema& input() const { return input_; }
  int column() const { return column_; }  // Negative without event time.

  // `advice_on_null` gives the end of the error about a null time.
  absl::Status Apply(SplitRead& read, int64_t latest_time_ms, const Reject& reject,
                     const std::function<std::string()>& advice_on_null = nullptr) const;

 private:
  EventTimeStep() = default;

  Schema input_;
  int column_ = -1;
  Field field_;
  Language language_ = Language::kScript;
  bool keyed_ = false;  // A retraction needs only its key.
  std::unique_ptr<expr::Evaluator> expression_;
};

}  // namespace weir::formats
