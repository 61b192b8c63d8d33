#include "expr/aggregates/fixed_width_aggregate.h"

#include "common/data/value_text.h"
#include "common/graph/moments.h"
#include "expr/numbers.h"
#include "expr/spread.h"

namespace weir::expr {
namespace {

using Spec = proto::Aggregate;

// For the moments of x, the nearest SUM(x) before them that takes the same rows. Otherwise `index`.
int SourceOf(const AggregateSpecs& specs, int index) {
  const Spec& moments = specs[index];
  for (int i = index - 1; i >= 0 && GivesMoments(moments); --i) {
    const Spec& sum = specs[i];
    if (sum.function() == Spec::SUM && sum.arguments_size() == 1 &&
        sum.distinct() == moments.distinct() &&
        sum.filter().SerializeAsString() == moments.filter().SerializeAsString() &&
        sum.arguments(0).SerializeAsString() == moments.arguments(1).SerializeAsString()) {
      return i;
    }
  }
  return index;
}

// The moments aggregate of the variance that `index` is part of, if any.
std::optional<int> MomentsFor(const AggregateSpecs& specs, int index) {
  if (SourceOf(specs, index) != index) return index;
  for (int i = index + 1; i < specs.size(); ++i) {
    if (SourceOf(specs, i) == index) return i;
  }
  return std::nullopt;
}

}  // namespace

// The words that only variances need come last. So state of format 1 is a prefix of this layout,
// and is upgraded by padding it with zeros.
FixedWidthAggregate::Layout::Layout(const AggregateSpecs& specs, Use use) {
  size_t sum_words = 0;
  for (int i = 0; i < specs.size(); ++i) {
    Slot& slot = slots.emplace_back(Slot{.word = base_words});
    if (Computes(specs[i], use))
      sum_words += slot.aggregate.emplace(specs, i, use).sum_extension_words_;
    base_words += slot.aggregate ? slot.aggregate->base_words() : 1;
  }
  size_t extension_at = base_words;
  words = base_words + sum_words;
  for (Slot& slot : slots) {
    if (!slot.aggregate) continue;
    FixedWidthAggregate& aggregate = *slot.aggregate;
    aggregate.Place(slot.word, extension_at, words);
    extension_at += aggregate.sum_extension_words_;
    words += aggregate.variance_words();
    if (aggregate.kind_ != Kind::kMoments) continue;
    std::optional<Variance>& shared = slots[aggregate.source_].aggregate->variance_;
    shared->stored_squares = aggregate.sum_;
    aggregate.variance_ = shared;
  }
}

bool FixedWidthAggregate::Computes(const Spec& aggregate, Use use) {
  const AggregateFunction::State state = FunctionOf(aggregate).state;
  if (state == AggregateFunction::kSketch) return use != Use::kWindows;
  return IsFixedWidth(aggregate) &&
         (state != AggregateFunction::kBestValue || use != Use::kRetracting);
}

FixedWidthAggregate::FixedWidthAggregate(const AggregateSpecs& specs, int index, Use use)
    : kind_(Kind::kCount),
      sum_(ArgumentTypeOf(specs[index]), /*exact=*/use == Use::kRetracting),
      is_floating_(ArgumentTypeOf(specs[index]).is_floating()),
      is_average_(specs[index].function() == Spec::AVG),
      merges_(specs[index].merges()),
      use_(use),
      argument_scale_(ArgumentTypeOf(specs[index]).scale()),
      source_(SourceOf(specs, index)),
      name_(specs[index].signature()) {
  const AggregateFunction& function = FunctionOf(specs[index]);
  if (function.state == AggregateFunction::kBestValue) {
    kind_ = function.descending ? Kind::kMax : Kind::kMin;
  }
  if (function.state != AggregateFunction::kSum) return;
  kind_ = Kind::kSum;
  sum_extension_words_ = sum_.extension_words();
  const std::optional<int> moments = MomentsFor(specs, index);
  if (!moments) return;

  const Type values = ArgumentTypeOf(specs[source_]);
  const Type squares = ArgumentTypeOf(specs[*moments]);
  variance_ = {Sum(values, /*exact=*/true), SumOfSquares(values),
               Sum(squares, /*exact=*/use == Use::kRetracting), values.scale(), squares.scale()};
  variance_->squares.Place(variance_->values.extension_words());
  kind_ = *moments == index ? Kind::kMoments : Kind::kSumAndSquares;
  if (kind_ == Kind::kSumAndSquares) sum_ = variance_->values;
}

size_t FixedWidthAggregate::base_words() const {
  if (kind_ == Kind::kCount) return 1;
  return kind_ == Kind::kMin || kind_ == Kind::kMax ? 2 : sum_.base_words();
}

size_t FixedWidthAggregate::variance_words() const {
  if (kind_ != Kind::kSumAndSquares) return 0;
  return sum_.extension_words() - sum_extension_words_ + variance_->squares.words();
}

void FixedWidthAggregate::Place(size_t base_at, size_t extension_at, size_t variance_at) {
  at_ = base_at;
  sum_.Place(base_at, sum_extension_words_ > 0 ? extension_at : variance_at);
  if (kind_ != Kind::kSumAndSquares) return;
  variance_->values = sum_;
  variance_->squares.Place(variance_at + sum_.extension_words() - sum_extension_words_);
}

bool FixedWidthAggregate::is_additive() const {
  return kind_ == Kind::kCount || (kind_ == Kind::kSum && sum_.kind() == Sum::Kind::kInteger);
}

bool FixedWidthAggregate::Retract(FixedState state, const Column* values, size_t row) const {
  if (kind_ == Kind::kMoments) return true;
  const int64_t count = kind_ == Kind::kCount ? state.base[at_] : sum_.Count(state);
  if (count <= 0) return false;
  if (kind_ == Kind::kCount) {
    --state.base[at_];
  } else if (count > 1) {
    sum_.Retract(state, *values, row);
    if (variance_) variance_->squares.Change(state, *values, row, -1);
  } else {
    // Reset on the last value, to drop any rounding error that format 1 stored.
    sum_.Clear(state);
    if (variance_) variance_->squares.Clear(state);
    if (variance_) variance_->stored_squares.Clear(state);
  }
  return true;
}

absl::Status FixedWidthAggregate::AppendValue(ConstFixedState state, ConstFixedState source,
                                              Column& results) const {
  const Type& type = results.type();
  if (kind_ == Kind::kMoments) {
    AppendMoments(state, source, results);
  } else if (kind_ == Kind::kMin || kind_ == Kind::kMax) {
    state.base[at_] > 0 ? results.AppendInt(state.base[at_ + 1]) : results.AppendNull();
  } else if (sum_.Count(state) == 0 || !type.is_numeric()) {
    results.AppendNull();
  } else if (is_floating_) {
    const double result = sum_.Quotient(state, is_average_ ? sum_.Count(state) : 1);
    results.AppendDouble(NearestOf(type.kind(), result));
  } else {
    return AppendExactSum(state, results);
  }
  return absl::OkStatus();
}

// An average of integers is truncated, and one of decimals is rounded.
absl::Status FixedWidthAggregate::AppendExactSum(ConstFixedState state, Column& results) const {
  const Type& type = results.type();
  const int64_t divisor = is_average_ ? sum_.Count(state) : 1;
  const int more_digits = type.scale() - argument_scale_;
  const auto in_full = [&] {
    const BigNumber total = sum_.Total(state);
    if (type.is_integer()) return total.DividedBy(divisor);
    return (total + total).TimesPowerOfTen(more_digits).DividedBy(divisor).RoundedHalf();
  };
  std::optional<Int128> result = sum_.SmallTotal(state);
  if (result && type.is_integer()) {
    if (is_average_) result = static_cast<int64_t>(*result) / divisor;
  } else if (result && more_digits >= 0) {
    if (is_average_ || more_digits > 0) {
      result = DivideDecimals({*result, argument_scale_}, {divisor}, type.scale());
    }
  } else {
    result = in_full().ToInteger();
  }
  if (FitsExactType(result, type)) {
    results.AppendDecimal(*result);
    return absl::OkStatus();
  }
  results.AppendNull();
  const std::string_view wider = !type.is_integer()      ? "DOUBLE"
                                 : type == Type::kBigint ? "DECIMAL(38, 0)"
                                                         : "BIGINT";
  return Overflow(fmt::format("{}, the {},", in_full().ToString(type.scale()), name_), type,
                  fmt::format("CAST the aggregate's argument to {}", wider));
}

void FixedWidthAggregate::AppendMoments(ConstFixedState state, ConstFixedState source,
                                        Column& results) const {
  const auto& [values, squares, stored_squares, values_scale, stored_scale] = *variance_;
  if (values.Count(source) == 0) return results.AppendNull();
  const int scale = values.kind() == Sum::Kind::kDecimal ? AverageScale(values_scale) : 0;
  const Moments moments = {
      .sum = values.Total(source).TimesPowerOfTen(scale - values_scale),
      .squares = squares.Total(source).TimesPowerOfTen(2 * (scale - values_scale)) +
                 stored_squares.Total(state).TimesPowerOfTen(2 * scale - stored_scale),
      .finite = values.NonFinite(source) == 0 && stored_squares.NonFinite(state) == 0,
      .as_in_format_one = use_ != Use::kWindows && squares.IsUntouched(source)};
  ByteBuffer bytes;
  moments.Encode(bytes);
  results.AppendString(bytes.view());
}

}  // namespace weir::expr
