#include "formats/event_time.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/text.h"

namespace weir::formats {

absl::StatusOr<EventTimeStep> EventTimeStep::Create(const proto::Source& spec,
                                                    const Schema& schema) {
  EventTimeStep step;
  step.input_ = schema;
  if (spec.time().kind() != proto::SourceTime::EVENT) return step;
  step.column_ = spec.time().column();
  step.field_ = schema[step.column_];
  step.keyed_ = spec.upserts() || !spec.key_columns().empty();
  if (spec.time().has_expression()) {
    WEIR_ASSIGN_OR_RETURN(step.expression_, expr::Evaluator::Compile(spec.time().expression()));
    step.input_.pop_back();
  }
  return step;
}

absl::StatusOr<SplitRead> EventTimeStep::Finish(SplitRead read, std::span<const Record> records,
                                                int64_t latest_time_ms,
                                                const RowBuilder::Locator& locate) const {
  expr::RowErrors failures;
  if (expression_) {
    ColumnPtr times = Share(Column(field_.type));
    if (read.batch.rows > 0) {
      WEIR_ASSIGN_OR_RETURN(times, expr::EvaluateOrNull(*expression_, field_.type, read.batch,
                                                        /*skipped=*/true, failures));
    }
    read.batch.columns.push_back(std::move(times));
  }
  if (column_ >= 0 && read.batch.rows > 0) Check(read, failures, records, latest_time_ms, locate);
  for (int64_t& position : read.positions) position = records[position].position;
  return read;
}

void EventTimeStep::Check(SplitRead& read, const expr::RowErrors& failures,
                          std::span<const Record> records, int64_t latest_time_ms,
                          const RowBuilder::Locator& locate) const {
  const Column& times = *read.batch.columns[column_];
  const auto [least, most] = std::ranges::minmax(times.words());
  if (!times.may_have_nulls() && least >= kEarliestTimestamp &&
      most <= std::min(latest_time_ms, kLatestTimestamp)) [[likely]] {
    return;
  }
  RowList kept;
  for (uint32_t row = 0; row < read.batch.rows; ++row) {
    const int64_t time = times.Int(row);
    const int64_t record = read.positions[row];
    std::string fault;
    bool ahead = false;
    if (times.IsNull(row)) {
      if (!keyed_ || !Retracts(read.batch.kind(row))) {
        fault = failures.contains(row) ? failures.at(row) : "the event time is NULL";
      }
    } else if (time < kEarliestTimestamp || time > kLatestTimestamp) {
      fault = "the event time is outside the years 0000 to 9999";
    } else if (time > latest_time_ms) {
      fault = FormatTimestamp(time) + " is further ahead of the clock than 'weir.max-ahead' allows";
      ahead = true;
    }
    if (fault.empty()) {
      read.positions[kept.size()] = record;
      kept.push_back(row);
    } else {
      read.bad_rows.push_back({locate(record),
                               fmt::format("column {}: {}", Printable(field_.name), fault),
                               RawText(records[record].text), ahead});
    }
  }
  read.positions.resize(kept.size());
  read.batch = read.batch.Take(kept);
}

}  // namespace weir::formats
