#include "expr/aggregates/aggregate_input.h"

#include <map>
#include <utility>

#include "common/data/key.h"
#include "common/graph/moments.h"
#include "expr/determinism.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

using Spec = proto::Aggregate;

// The rows that `filter` rejects get a null.
absl::StatusOr<ColumnPtr> EvaluateWhere(const Column& filter, const Evaluator& evaluator,
                                        const Type& type, const Batch& batch) {
  RowList taken;
  for (uint32_t row = 0; row < batch.rows; ++row) {
    if (filter.Int(row) != 0) taken.push_back(row);
  }
  ColumnPtr values;
  if (!taken.empty()) {
    WEIR_ASSIGN_OR_RETURN(values, evaluator.Evaluate(batch.Take(taken)));
  }
  Column spread(type);
  for (size_t row = 0, next = 0; row < batch.rows; ++row) {
    if (filter.Int(row) != 0) {
      spread.AppendFrom(*values, next++);
    } else {
      spread.AppendNull();
    }
  }
  return Share(std::move(spread));
}

bool ComparesDoublesAsBytes(const Spec& aggregate) {
  const Type type = ArgumentTypeOf(aggregate);
  const AggregateFunction& function = FunctionOf(aggregate);
  return (aggregate.distinct() || function.state == AggregateFunction::kSketch ||
          function.counts_copies()) &&
         (Involves(type, Type::kDouble) || Involves(type, Type::kFloat));
}

proto::Expression NoRow() {
  proto::Expression never;
  *never.mutable_type() = ToProto(Type(Type::kBoolean));
  never.mutable_literal()->set_integer(0);
  return never;
}

}  // namespace

std::vector<AggregateArgument> ArgumentsOf(const Spec& aggregate) {
  std::vector<AggregateArgument> arguments;
  const auto add = [&](int index, ColumnPtr AggregateInput::* target) {
    if (index < aggregate.arguments_size())
      arguments.push_back({&aggregate.arguments(index), target});
  };
  add(0, &AggregateInput::value);
  const AggregateFunction& function = FunctionOf(aggregate);
  if (function.order == AggregateFunction::kBySecondArgument) add(1, &AggregateInput::rank);
  if (function.state == AggregateFunction::kLastRows) add(2, &AggregateInput::fallback);
  return arguments;
}

absl::StatusOr<AggregateInputs> AggregateInputs::Compile(const AggregateSpecs& specs) {
  AggregateInputs inputs;
  std::map<std::string, size_t> steps_by_text;
  const auto add = [&](const proto::Expression& expression, ColumnPtr AggregateInput::* target) {
    const size_t aggregate = inputs.blank_.size();
    const size_t index = inputs.steps_.size();
    Step& step = inputs.steps_.emplace_back(
        Step{aggregate, target, nullptr, FromProto(expression.type()), expression.has_call()});
    const bool for_all_rows =
        target == &AggregateInput::filter || !specs[static_cast<int>(aggregate)].has_filter();
    if (for_all_rows && IsDeterministic(expression)) {
      const auto [known, is_new] = steps_by_text.emplace(expression.SerializeAsString(), index);
      if (!is_new) step.same_as = known->second;
    }
    if (!step.same_as) {
      WEIR_ASSIGN_OR_RETURN(step.evaluator, Evaluator::Compile(expression));
    }
    return absl::OkStatus();
  };
  for (const Spec& aggregate : specs) {
    if (GivesMoments(aggregate)) {
      // x * x could overflow, so it is never evaluated. SUM(x) keeps the exact squares instead.
      WEIR_RETURN_IF_ERROR(add(NoRow(), &AggregateInput::filter));
      inputs.blank_.emplace_back();
      continue;
    }
    if (aggregate.has_filter()) {
      WEIR_RETURN_IF_ERROR(add(aggregate.filter(), &AggregateInput::filter));
    }
    for (const auto& [expression, target] : ArgumentsOf(aggregate)) {
      WEIR_RETURN_IF_ERROR(add(*expression, target));
    }
    if (ComparesDoublesAsBytes(aggregate)) inputs.canonical_.push_back(inputs.blank_.size());
    inputs.blank_.push_back({.takes_null = FunctionOf(aggregate).takes_nulls});
  }
  return inputs;
}

absl::StatusOr<AggregateBatch> AggregateInputs::Evaluate(const Batch& batch) const {
  AggregateBatch inputs = blank_;
  for (const Step& step : steps_) {
    AggregateInput& input = inputs[step.aggregate];
    if (step.same_as) {
      const Step& same_as = steps_[*step.same_as];
      input.*step.target = inputs[same_as.aggregate].*same_as.target;
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(input.*step.target,
                          input.filter && step.can_fail
                              ? EvaluateWhere(*input.filter, *step.evaluator, step.type, batch)
                              : step.evaluator->Evaluate(batch));
  }
  for (const size_t aggregate : canonical_) {
    inputs[aggregate].value = AsKeys(inputs[aggregate].value);
  }
  return inputs;
}

}  // namespace weir::expr
