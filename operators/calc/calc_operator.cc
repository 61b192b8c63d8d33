#include "operators/calc/calc_operator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "expr/evaluator.h"
#include "operators/core/failed_rows.h"
#include "operators/core/wall_clock.h"

namespace weir::operators {
namespace {

class CalcOperator final : public Operator {
 public:
  CalcOperator(std::unique_ptr<expr::Evaluator> where,
               std::vector<std::unique_ptr<expr::Evaluator>> select,
               std::optional<WallClock> wall_clock, const OperatorContext& context)
      : where_(std::move(where)),
        select_(std::move(select)),
        spec_(context.node().calc()),
        schema_(FromProto(context.node().schema())),
        feeds_upserts_(context.node().feeds_only_upserts()),
        skips_(feeds_upserts_ || context.node().skips_failed_rows()),
        wall_clock_(wall_clock),
        output_(*context.output),
        counts_(context.restored_counts()),
        failed_rows_(context, context.input_schema(), counts_) {}

  absl::Status Process(const Batch& input) override {
    Batch batch = input;
    if (where_ && batch.rows > 0) WEIR_RETURN_IF_ERROR(Filter(batch));
    if (!select_.empty() && batch.rows > 0) WEIR_RETURN_IF_ERROR(Project(batch));
    if (spec_.has_time_column() && batch.rows > 0) {
      batch.times = batch.columns[spec_.time_column()];
      if (batch.times->may_have_nulls()) return Invalid("the event time of a row is NULL");
    }
    if (wall_clock_) MoveWatermarks(batch);
    return output_.Emit(batch);
  }

  absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier /*barrier*/) override {
    if (counts_.bad() == 0) return std::nullopt;
    PendingState pending;
    *pending.state.mutable_counts() = counts_;
    return pending;
  }

  void Report(proto::NodeReport& report) const override {
    if (counts_.bad() > 0) *report.mutable_counts() = counts_;
    failed_rows_.Report(report);
  }

 private:
  absl::Status Filter(Batch& batch) {
    expr::RowErrors errors;
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr truths,
                          expr::EvaluateOrNull(*where_, Type::kBoolean, batch, skips_, errors));
    RowList kept = expr::TrueRows(*truths);
    WEIR_RETURN_IF_ERROR(Reject(errors, batch, kept));
    batch = batch.Take(kept);
    return absl::OkStatus();
  }

  absl::Status Project(Batch& batch) {
    expr::RowErrors errors;
    std::vector<ColumnPtr> columns(select_.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      WEIR_ASSIGN_OR_RETURN(
          columns[i], expr::EvaluateOrNull(*select_[i], schema_[i].type, batch, skips_, errors));
    }
    RowList kept;
    for (uint32_t row = 0; !errors.empty() && row < batch.rows; ++row) {
      if (!errors.contains(row)) kept.push_back(row);
    }
    WEIR_RETURN_IF_ERROR(Reject(errors, batch, kept));
    batch.columns = std::move(columns);
    if (!errors.empty()) batch = batch.Take(kept);
    return absl::OkStatus();
  }

  // Just dropping a failed update would leave the old row in an upsert sink. So its UPDATE_BEFORE
  // becomes a DELETE. If all consumers take upserts, there may be no UPDATE_BEFORE: then the failed
  // row itself becomes a DELETE and is added to `kept`, since only its key is needed.
  absl::Status Reject(const expr::RowErrors& errors, Batch& batch, RowList& kept) {
    for (const auto& [row, error] : errors) {
      const RowKind kind = batch.kind(row);
      if (!feeds_upserts_ || !Retracts(kind)) {
        WEIR_RETURN_IF_ERROR(failed_rows_.Reject(batch, {{row, error}}));
      }
      if (feeds_upserts_ && (kind == RowKind::kUpdateAfter || kind == RowKind::kDelete)) {
        batch.kinds[row] = RowKind::kDelete;
        kept.insert(std::ranges::lower_bound(kept, row), row);
      } else if (kind == RowKind::kUpdateAfter && row > 0 && Retracts(batch.kind(row - 1))) {
        batch.kinds[row - 1] = RowKind::kDelete;
      }
    }
    return absl::OkStatus();
  }

  void MoveWatermarks(Batch& batch) {
    for (const WatermarkAdvance& advance : std::exchange(batch.watermarks, {})) {
      const int64_t moved = spec_.has_to_local_time_in()
                                ? wall_clock_->ToLocal(advance.watermark)
                                : wall_clock_->FromLocal(advance.watermark);
      if (moved > watermark_) batch.AddWatermark(advance.rows, watermark_ = moved);
    }
  }

  const std::unique_ptr<expr::Evaluator> where_;
  const std::vector<std::unique_ptr<expr::Evaluator>> select_;
  const proto::Calc& spec_;
  const Schema schema_;
  const bool feeds_upserts_;
  const bool skips_;  // Errors are collected for each row. See Reject.
  std::optional<WallClock> wall_clock_;
  int64_t watermark_ = kMinTime;
  Output& output_;
  proto::RowCounts counts_;
  FailedRows failed_rows_;
};

}  // namespace

OpenedOperator OpenCalcOperator(const OperatorContext& context) {
  const proto::Calc& calc = context.node().calc();
  std::unique_ptr<expr::Evaluator> where;
  if (calc.has_where()) {
    WEIR_ASSIGN_OR_RETURN(where, expr::Evaluator::Compile(calc.where()));
  }
  std::vector<std::unique_ptr<expr::Evaluator>> select;
  for (const proto::Expression& expression : calc.select()) {
    WEIR_ASSIGN_OR_RETURN(select.emplace_back(), expr::Evaluator::Compile(expression));
  }
  std::optional<WallClock> wall_clock;
  if (calc.watermarks_case() != proto::Calc::WATERMARKS_NOT_SET) {
    WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone,
                          LoadZone(calc.has_to_local_time_in() ? calc.to_local_time_in()
                                                               : calc.from_local_time_in()));
    wall_clock.emplace(zone);
  }
  return std::make_unique<CalcOperator>(std::move(where), std::move(select), wall_clock, context);
}

}  // namespace weir::operators
