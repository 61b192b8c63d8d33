#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "formats/decoder.h"
#include "formats/event_time.h"

namespace weir::formats {

// Puts the rows of a source together, from the columns that its format reads, the columns that its
// connector supplies (such as an offset or a file's name), and its event time. Not thread-safe.
class SourceDecoder {
 public:
  // Returns the values of a column that is not in the records, for the rows of `read`. Metadata is
  // given in its own type, and is then cast to the column's.
  using Supplier = std::function<ColumnPtr(int column, const SplitRead& read)>;

  // Fails if this build lacks the format, or this machine lacks its time zone.
  static absl::StatusOr<std::unique_ptr<SourceDecoder>> Create(const proto::Source& spec,
                                                               const Schema& schema);

  // The columns that are not computed, and where each comes from.
  const Schema& schema() const { return time_.input(); }
  const proto::ColumnOrigin& origin(int column) const { return origins_[column]; }

  const absl::TimeZone& zone() const { return zone_; }

  Decoder& payload() const { return *payload_; }

  // The index of a column among those that payload() returns. Negative if it is not one of them.
  int payload_column(int column) const { return payload_columns_[column]; }

  // Completes the rows that payload() has decoded from `input`. In the result, positions are lines
  // or offsets, and bad rows are in the order of their records.
  absl::StatusOr<SplitRead> Complete(SplitRead read, const RecordBatch& input,
                                     const Supplier& supply, int64_t latest_time_ms) const;

 private:
  SourceDecoder(EventTimeStep time, absl::TimeZone zone) : time_(std::move(time)), zone_(zone) {}

  const EventTimeStep time_;
  const absl::TimeZone zone_;
  std::vector<proto::ColumnOrigin> origins_;
  std::vector<int> payload_columns_;
  std::unique_ptr<Decoder> payload_;
};

}  // namespace weir::formats
