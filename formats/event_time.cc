#include "formats/event_time.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/time/timestamp.h"
#include "formats/format.h"

namespace weir::formats {

absl::StatusOr<EventTimeStep> EventTimeStep::Create(const proto::Source& spec,
                                                    const Schema& schema) {
  EventTimeStep step;
  step.input_ = schema;
  if (spec.time().kind() != proto::SourceTime::EVENT) return step;
  step.column_ = spec.time().column();
  step.field_ = schema[step.column_];
  step.language_ = LanguageOf(spec.format());
  step.keyed_ = spec.upserts() || !spec.key_columns().empty();
  if (spec.time().has_expression()) {
    WEIR_ASSIGN_OR_RETURN(step.expression_, expr::Evaluator::Compile(spec.time().expression()));
    step.input_.pop_back();
  }
  return step;
}

absl::Status EventTimeStep::Apply(SplitRead& read, int64_t latest_time_ms, const Reject& reject,
                                  const std::function<std::string()>& advice_on_null) const {
  expr::RowErrors failures;
  if (expression_) {
    ColumnPtr computed = Share(Column(field_.type));
    if (read.batch.rows > 0) {
      WEIR_ASSIGN_OR_RETURN(computed, expr::EvaluateOrNull(*expression_, field_.type, read.batch,
                                                           /*skipped=*/true, failures));
    }
    read.batch.columns.push_back(std::move(computed));
  }
  if (column_ < 0 || read.batch.rows == 0) return absl::OkStatus();
  const Column& times = *read.batch.columns[column_];
  const auto [least, most] = std::ranges::minmax(times.words());
  if (!times.may_have_nulls() && least >= kEarliestTimestamp &&
      most <= std::min(latest_time_ms, kLatestTimestamp)) [[likely]] {
    return absl::OkStatus();
  }
  const std::string null_error =
      fmt::format("the event time is {}{}", Spelling("NULL", "null or missing").In(language_),
                  advice_on_null ? advice_on_null() : "");
  RowList kept;
  for (uint32_t row = 0; row < read.batch.rows; ++row) {
    const int64_t time = times.Int(row);
    std::string error;
    bool ahead = false;
    if (times.IsNull(row)) {
      if (!keyed_ || !Retracts(read.batch.kind(row))) {
        error = failures.contains(row) ? failures.at(row) : null_error;
      }
    } else if (time < kEarliestTimestamp || time > kLatestTimestamp) {
      error = "the event time is outside the years 0000 to 9999";
    } else if (time > latest_time_ms) {
      error = fmt::format("{} is further ahead of the clock than {} allows", FormatTimestamp(time),
                          Spelling("weir.max-ahead", "max_ahead").Quoted(language_));
      ahead = true;
    }
    if (error.empty()) {
      read.positions[kept.size()] = read.positions[row];
      kept.push_back(row);
    } else {
      error = fmt::format("column {}: {}", Printable(field_.name), error);
      read.bad_rows.emplace_back(reject(read.positions[row], std::move(error))).ahead = ahead;
    }
  }
  read.positions.resize(kept.size());
  read.batch = read.batch.Take(kept);
  return absl::OkStatus();
}

}  // namespace weir::formats
