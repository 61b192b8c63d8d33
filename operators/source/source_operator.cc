#include "operators/source/source_operator.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/topology.h"
#include "common/time/epoch.h"

namespace weir::operators {
namespace {

// How often idleness and ingestion time are looked at while no row comes.
constexpr int64_t kTickUs = 50'000;

std::vector<proto::Split> RestoredSplits(const OperatorContext& context) {
  std::vector<proto::Split> splits;
  for (const proto::SubtaskState* state : context.restored()) {
    for (const auto& entry : state->source().splits()) splits.push_back(entry.split());
  }
  return splits;
}

// Turns an update that changes the key into a DELETE and an INSERT, because the two halves may go
// to different subtasks.
void SplitKeyChanges(const proto::Source& spec, Batch& batch) {
  for (size_t row = 1; row < batch.kinds.size(); ++row) {
    if (batch.kinds[row - 1] != RowKind::kUpdateBefore) continue;
    const auto differs = [&](int index) {
      const Column& column = *batch.columns[index];
      return !column.IsNull(row - 1) && !column.IsNull(row) &&
             CompareValues(column, row - 1, column, row) != 0;
    };
    if (batch.kinds[row] != RowKind::kUpdateAfter) continue;
    if (std::ranges::none_of(spec.key_columns(), differs)) continue;
    batch.kinds[row - 1] = RowKind::kDelete;
    batch.kinds[row] = RowKind::kInsert;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<SourceOperator>> SourceOperator::Open(
    const OperatorContext& context, std::function<void()> wake,
    WatermarkAligner::Announce announce) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<connectors::SourceReader> reader,
                        connectors::OpenSource({.spec = context.node().source(),
                                                .schema = FromProto(context.node().schema()),
                                                .subtask = context.subtask,
                                                .splits = RestoredSplits(context),
                                                .clock = context.job->clock,
                                                .buffer_bytes = context.job->memory->input_bytes(),
                                                .wake = std::move(wake)}));
  return std::make_unique<SourceOperator>(context, std::move(reader), std::move(announce));
}

SourceOperator::SourceOperator(const OperatorContext& context,
                               std::unique_ptr<connectors::SourceReader> reader,
                               WatermarkAligner::Announce announce)
    : context_(context),
      clock_(*context.job->clock),
      reader_(std::move(reader)),
      splits_(spec(), *reader_, clock_),
      limiter_(spec().rows_per_second() * OwnShareOfRate(), clock_.SteadyUs()),
      counts_(context.restored_counts()) {
  if (context.node().aligns_watermarks()) aligner_.emplace(std::move(announce));
  for (const proto::SubtaskState* state : context.restored()) {
    for (const auto& entry : state->source().splits()) restored_[entry.split().name()] = &entry;
  }
}

// Divides the rate by splits: if one of four subtasks reads the only file, it gets the whole rate.
double SourceOperator::OwnShareOfRate() const {
  double all = 0;
  double own = 0;
  for (const proto::Split& split : RestoredSplits(context_)) {
    if (split.finished()) continue;
    ++all;
    if (std::cmp_equal(split.ordinal() % context_.subtask.count, context_.subtask.index)) ++own;
  }
  return own > 0 && reader_->bounded() ? own / all : 1.0 / context_.subtask.count;
}

absl::Status SourceOperator::AdoptNewSplits() {
  WEIR_ASSIGN_OR_RETURN(const std::vector<connectors::SplitReader*> readers, reader_->Poll());
  for (connectors::SplitReader* reader : readers) {
    std::string name = reader->Snapshot().name();
    const auto restored = restored_.extract(name);
    splits_.Add(reader, std::move(name),
                restored ? *restored.mapped() : proto::SourceState::Entry::default_instance());
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> SourceOperator::Step(size_t max_rows) {
  WEIR_RETURN_IF_ERROR(AdoptNewSplits());
  if (ended()) return kTickUs;

  splits_.Refresh();
  const Activity activity = splits_.activity();
  const std::optional<Activity> before = std::exchange(activity_, activity);
  const bool wakes = !before || before == Activity::kIdle || activity == Activity::kActive;
  if (wakes && activity != before) return 0;
  if (const std::optional<int64_t> watermark = splits_.Update()) {
    WEIR_RETURN_IF_ERROR(Process(Batch::OfWatermark(*watermark)));
  }

  const int64_t now_ms = clock_.SteadyMs();
  if (aligner_) aligner_->OnOwnWatermark(splits_.slowest_unread(), now_ms);
  const std::optional<SplitSet::NextRead> next = splits_.Choose(
      aligner_ ? aligner_->Limit(now_ms) : kMaxTime, std::min(max_rows, limiter_.portion_rows()));
  if (!next) return kTickUs;
  if (const int64_t wait_us = limiter_.WaitUs(clock_.SteadyUs()); wait_us > 0) return wait_us;
  WEIR_RETURN_IF_ERROR(Read(*next));
  return 0;
}

absl::Status SourceOperator::Read(SplitSet::NextRead next) {
  formats::ReadLimits limits{.rows = next.rows};
  if (spec().time().has_max_ahead_ms()) {
    limits.latest_time_ms = SaturatingAdd(clock_.NowMs(), spec().time().max_ahead_ms());
  }
  WEIR_ASSIGN_OR_RETURN(formats::SplitRead read, next.split->reader->Read(limits));
  limiter_.Spend(read.batch.rows + read.bad_rows.size(), clock_.SteadyUs());
  WEIR_RETURN_IF_ERROR(EmitBadRows(read.bad_rows));
  counts_.set_read(counts_.read() + static_cast<int64_t>(read.batch.rows));
  counts_.set_tombstones(counts_.tombstones() + read.tombstones);
  counts_.set_missing(counts_.missing() + read.missing);
  counts_.set_nulled(counts_.nulled() + read.nulled);
  if (read.nulled > 0 && first_nulled_.empty()) {
    first_nulled_ = fmt::format("A field was read as NULL at {}.", read.first_nulled);
  }
  if (!spec().key_columns().empty()) SplitKeyChanges(spec(), read.batch);
  counts_.set_future(counts_.future() + splits_.AssignTimes(*next.split, read));
  return Process(read.batch);
}

absl::Status SourceOperator::EmitBadRows(const std::vector<formats::BadRow>& bad_rows) {
  if (bad_rows.empty()) return absl::OkStatus();
  std::vector<Column> columns = MakeColumns(BadRowSchema());
  for (const formats::BadRow& row : bad_rows) {
    if (!row.ahead && !spec().skip_bad_rows()) {
      const std::string remedy =
          IsScript(context_.job->graph)
              ? fmt::format("set 'weir.on-bad-row' = 'skip' on table {}", context_.node().name())
              : fmt::format("set `on_bad_row: skip` or read `{}.bad`", context_.node().name());
      return Invalid("bad row at {}: {}. It reads: {} (to go on past such rows, {})", row.position,
                     row.error, Excerpt(row.raw, 120), remedy);
    }
    if (row.ahead) {
      counts_.set_ahead(counts_.ahead() + 1);
    } else {
      counts_.set_bad(counts_.bad() + 1);
    }
    if (first_skipped_.empty() && !context_.output->has_side_output()) {
      first_skipped_ = fmt::format("A row was skipped at {}: {}.", row.position, row.error);
    }
    columns[0].AppendString(row.position);
    columns[1].AppendString(row.error);
    columns[2].AppendString(row.raw);
  }
  return context_.output->EmitSideOutput(Batch::Of(std::move(columns), bad_rows.size()));
}

void SourceOperator::OnSlowestOther(std::optional<int64_t> watermark) {
  if (aligner_) aligner_->OnSlowestOther(watermark, clock_.SteadyMs());
}

absl::StatusOr<std::optional<PendingState>> SourceOperator::Snapshot(Barrier barrier) {
  PendingState pending;
  *pending.state.mutable_counts() = counts_;
  proto::SourceState& state = *pending.state.mutable_source();
  snapshot_id_ = barrier.id;
  snapshot_.clear();
  for (const SplitSet::Split& split : splits_.splits()) {
    const proto::SourceState::Entry& entry = *state.add_splits() = splits_.Save(split);
    snapshot_.push_back(entry.split());
  }
  return pending;
}

absl::Status SourceOperator::OnCheckpointComplete(CheckpointId id) {
  if (id == snapshot_id_) reader_->OnCheckpointComplete(snapshot_);
  return absl::OkStatus();
}

void SourceOperator::Report(proto::NodeReport& report) const {
  *report.mutable_counts() = counts_;
  splits_.Report(report);
  report.set_disconnected(!reader_->connected());
  report.set_skipped_files(reader_->skipped_files());
  for (std::string& warning : reader_->Warnings()) report.add_warnings(std::move(warning));
  const auto seems_in_seconds = [](const auto& split) {
    return IsRecentInSeconds(split.watermark());
  };
  if (spec().time().has_expression() && std::ranges::any_of(report.splits(), seems_in_seconds)) {
    report.add_warnings(
        fmt::format("Event time in table {} is in 1970. If it is made from seconds, write "
                    "TO_TIMESTAMP_LTZ(x, 0).",
                    context_.node().name()));
  }
  if (!first_skipped_.empty()) report.add_warnings(first_skipped_);
  if (!first_nulled_.empty()) report.add_warnings(first_nulled_);
}

}  // namespace weir::operators
