#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/event_time.h"
#include "formats/payload_decoder.h"

namespace weir::formats {

// Puts the rows of a SQL table together: from what its format reads, what its connector knows
// besides, and its event time. Not thread-safe.
class TableDecoder {
 public:
  // Gives the column with this index, for the rows of `read`, where the format does not have it.
  // Metadata has its own type, which need not be the column's.
  using Supplier = std::function<ColumnPtr(int column, const SplitRead& read)>;

  static absl::StatusOr<std::unique_ptr<TableDecoder>> Create(const proto::Source& spec,
                                                              const Schema& schema);

  // The columns that are not computed, and where each comes from.
  const Schema& schema() const { return time_.input(); }
  const proto::ColumnOrigin& origin(int column) const { return origins_[column]; }

  const absl::TimeZone& zone() const { return zone_; }

  PayloadDecoder& payload() { return *payload_; }
  std::vector<std::string> Warnings() const { return payload_->records().Warnings(); }

  // Where in the payload's rows a column is. Negative if it is not there.
  int payload_column(int column) const { return payload_columns_[column]; }

  // Completes what payload() has read. Its positions are indexes into `records`, as is what
  // `locate` takes, and come out as those records' own.
  absl::StatusOr<SplitRead> Complete(SplitRead read, const Supplier& supply,
                                     std::span<const Record> records, int64_t latest_time_ms,
                                     const RowBuilder::Locator& locate) const;

 private:
  TableDecoder(EventTimeStep time, absl::TimeZone zone) : time_(std::move(time)), zone_(zone) {}

  const EventTimeStep time_;
  const absl::TimeZone zone_;
  std::vector<proto::ColumnOrigin> origins_;
  std::vector<int> payload_columns_;
  std::unique_ptr<PayloadDecoder> payload_;
};

}  // namespace weir::formats
