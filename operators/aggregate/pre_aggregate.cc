#include <numeric>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "common/data/key.h"
#include "common/data/key_table.h"
#include "expr/aggregates/aggregate_input.h"
#include "expr/aggregates/fixed_width_aggregate.h"
#include "operators/aggregate/aggregate_operators.h"

namespace weir::operators {
namespace {

// A group of combined rows is emitted at the position of its first row. The other rows thus arrive
// before some watermarks that preceded them. That is harmless, as late rows are never combined.
class PreAggregateOperator final : public Operator {
 public:
  PreAggregateOperator(const OperatorContext& context, expr::AggregateInputs inputs)
      : spec_(context.node().pre_aggregate()),
        inputs_(std::move(inputs)),
        layout_(spec_.aggregates(), expr::FixedWidthAggregate::Use::kWindows),
        output_(*context.output),
        keys_(std::vector(spec_.key_columns().begin(), spec_.key_columns().end())) {}

  absl::Status Process(const Batch& batch) override {
    if (batch.rows > 0) FindGroups(batch);
    if (!batch.watermarks.empty()) watermark_ = batch.watermarks.back().watermark;
    if (batch.rows == 0) return output_.Emit(batch);

    WEIR_ASSIGN_OR_RETURN(const expr::AggregateBatch inputs, inputs_.Evaluate(batch));
    Batch keys{.rows = batch.rows, .times = batch.times, .watermarks = batch.watermarks};
    for (const int column : spec_.key_columns()) keys.columns.push_back(batch.columns[column]);
    absl::StatusOr<Batch> result = CombineAll(keys, inputs);
    if (!result.ok()) {
      // A partial sum overflowed, although the total may still fit.
      SkipCombining();
      result = CombineAll(keys, inputs);
    }
    return result.ok() ? output_.Emit(*result) : result.status();
  }

 private:
  // If combining this many rows does not halve them, it is switched off for kSkipRows rows.
  static constexpr int64_t kTrialRows = 16'384;
  static constexpr int64_t kSkipRows = 32 * kTrialRows;

  void FindGroups(const Batch& batch) {
    groups_.resize(batch.rows);
    if (skip_rows_ > 0) {
      skip_rows_ -= std::ssize(groups_);
      return SkipCombining();
    }
    GroupByKey(batch);
    tried_rows_ += std::ssize(groups_);
    tried_groups_ += std::ssize(first_rows_);
    if (tried_rows_ < kTrialRows) return;
    if (tried_groups_ > tried_rows_ / 2) skip_rows_ = kSkipRows;
    tried_rows_ = tried_groups_ = 0;
  }

  // Makes each row a group.
  void SkipCombining() {
    std::iota(groups_.begin(), groups_.end(), 0);
    first_rows_ = groups_;
  }

  void GroupByKey(const Batch& batch) {
    keys_.Load(batch);
    first_rows_.clear();
    KeyTable groups;
    groups.Reserve(batch.rows);
    absl::flat_hash_map<int64_t, uint32_t> tags;  // A tag for each slice, by its last millisecond.
    int64_t slice_last = kMinTime;
    uint32_t slice_tag = 0;
    int64_t watermark = watermark_;
    auto advance = batch.watermarks.begin();
    for (uint32_t row = 0; row < batch.rows; ++row) {
      uint32_t tag = 0;
      if (const int64_t slice = spec_.slice_ms(); slice > 0) {
        for (; advance != batch.watermarks.end() && advance->rows <= row; ++advance)
          watermark = advance->watermark;
        if (const int64_t time = batch.times->Int(row);
            time > slice_last || time + slice <= slice_last) {
          slice_last = time - FloorMod(time - spec_.offset_ms(), slice) + slice - 1;
          slice_tag = tags.try_emplace(slice_last, 2 * row).first->second;
        }
        tag = slice_last > watermark ? slice_tag : 2 * row + 1;
      }
      const auto [group, is_new] =
          groups.Insert(keys_.key(row), KeyTable::HashOf(keys_.hash(row), tag), tag);
      groups_[row] = group;
      if (is_new) first_rows_.push_back(row);
    }
  }

  absl::StatusOr<Batch> CombineAll(const Batch& keys, const expr::AggregateBatch& inputs) {
    Batch result = keys.Take(first_rows_);
    cells_.assign(first_rows_.size() * layout_.words, 0);
    for (int i = 0; i < spec_.aggregates_size(); ++i) {
      WEIR_ASSIGN_OR_RETURN(result.columns.emplace_back(), Combine(i, inputs[i]));
    }
    return result;
  }

  absl::StatusOr<ColumnPtr> Combine(int index, const expr::AggregateInput& input) {
    const proto::Aggregate& spec = spec_.aggregates(index);
    const expr::AggregateFunction& function = expr::FunctionOf(spec);
    const Type type = FromProto(spec.type());
    if (first_rows_.size() == groups_.size() && function.state != expr::AggregateFunction::kCount &&
        !input.filter && input.value->type() == type) {
      return input.value;
    }
    Column results(type);
    results.Reserve(first_rows_.size());
    if (const std::optional<expr::FixedWidthAggregate>& fixed = layout_.slots[index].aggregate) {
      WEIR_RETURN_IF_ERROR(CombineWords(*fixed, input, results));
    } else {
      Choose(function.descending ? 1 : -1, input, results);
    }
    return Share(std::move(results));
  }

  absl::Status CombineWords(const expr::FixedWidthAggregate& aggregate,
                            const expr::AggregateInput& input, Column& results) {
    const size_t width = layout_.words;
    for (uint32_t row = 0; row < groups_.size(); ++row) {
      if (input.Takes(row)) aggregate.Add(&cells_[groups_[row] * width], input.value.get(), row);
    }
    for (size_t at = 0; at < cells_.size(); at += width) {
      WEIR_RETURN_IF_ERROR(aggregate.AppendResult(&cells_[at], results));
    }
    return absl::OkStatus();
  }

  // The greatest value of each group, or with a negative `sign` the least.
  void Choose(int sign, const expr::AggregateInput& input, Column& results) {
    best_rows_.assign(first_rows_.size(), -1);
    for (uint32_t row = 0; row < groups_.size(); ++row) {
      if (!input.Takes(row)) continue;
      int64_t& best = best_rows_[groups_[row]];
      if (best < 0 || sign * CompareValues(*input.value, row, *input.value, best) > 0) best = row;
    }
    for (const int64_t best : best_rows_) {
      if (best < 0) {
        results.AppendNull();
      } else {
        results.AppendFrom(*input.value, best);
      }
    }
  }

  const proto::PreAggregate& spec_;
  const expr::AggregateInputs inputs_;
  const expr::FixedWidthAggregate::Layout layout_;
  Output& output_;
  int64_t watermark_ = kMinTime;
  int64_t tried_rows_ = 0;
  int64_t tried_groups_ = 0;
  int64_t skip_rows_ = 0;

  // For the current batch.
  BatchKeys keys_;
  RowList groups_;              // By row.
  RowList first_rows_;          // By group.
  std::vector<int64_t> cells_;  // By group, as `layout_` has them.
  std::vector<int64_t> best_rows_;
};

}  // namespace

OpenedOperator OpenPreAggregate(const OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(
      expr::AggregateInputs inputs,
      expr::AggregateInputs::Compile(context.node().pre_aggregate().aggregates()));
  return std::make_unique<PreAggregateOperator>(context, std::move(inputs));
}

}  // namespace weir::operators
