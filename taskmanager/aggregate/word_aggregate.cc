#include "taskmanager/aggregate/word_aggregate.h"

#include <algorithm>
#include <cmath>

#include "common/data/value_text.h"

namespace weir {
namespace {

using Spec = proto::Aggregate;

int64_t Narrowed(int64_t value, Type::Kind kind) {
  if (kind == Type::kInt) return static_cast<int32_t>(value);
  if (kind == Type::kSmallint) return static_cast<int16_t>(value);
  return kind == Type::kTinyint ? value << 56 >> 56 : value;
}

}  // namespace

bool WordAggregate::Computes(const Spec& aggregate) {
  if (aggregate.function() == Spec::MIN || aggregate.function() == Spec::MAX) {
    return FromProto(aggregate.type()).layout() == Layout::kWord;
  }
  return aggregate.function() == Spec::COUNT || aggregate.function() == Spec::SUM ||
         aggregate.function() == Spec::AVG;
}

WordAggregate::WordAggregate(const Spec& aggregate)
    : kind_(KindOf(aggregate)),
      is_double_(FromProto(aggregate.type()).is_floating()),
      is_average_(aggregate.function() == Spec::AVG),
      merges_(aggregate.merges()),
      argument_scale_(
          aggregate.arguments().empty() ? 0 : FromProto(aggregate.arguments(0).type()).scale()) {}

WordAggregate::Kind WordAggregate::KindOf(const Spec& aggregate) {
  const Type type = FromProto(aggregate.type());
  switch (aggregate.function()) {
    case Spec::SUM:
    case Spec::AVG:
      if (type.kind() == Type::kDecimal) return Kind::kDecimalSum;
      return type.is_floating() ? Kind::kDoubleSum : Kind::kIntegerSum;
    case Spec::MIN:
      return Kind::kMin;
    case Spec::MAX:
      return Kind::kMax;
    default:
      return Kind::kCount;
  }
}

void WordAggregate::Remove(int64_t* state, const Column* values, size_t row) const {
  if (state[0] <= 1 && (state[0] >= 0 || kind_ != Kind::kDecimalSum)) {
    std::fill_n(state, words(), 0);
  } else if (kind_ == Kind::kCount) {
    --state[0];
  } else if (kind_ == Kind::kDecimalSum) {
    AddDecimal(state, -1, -values->Decimal(row));
  } else {
    const auto word = static_cast<uint64_t>(values->Int(row));
    const uint64_t negated = is_double_ ? word ^ (uint64_t{1} << 63) : -word;
    const std::array<int64_t, kMaxWords> one = {-1, static_cast<int64_t>(negated), 0};
    Merge(state, one.data());
  }
}

// Divides by long division, a digit at a time, so that no step overflows.
void WordAggregate::AppendDecimalResult(const int64_t* state, Column& results) const {
  const Int128 sum = DecimalOf(state);
  const Int128 most = PowerOfTen(Type::kMaxDecimalDigits);
  if (state[0] >> kCountBits != 0 || sum >= most || sum <= -most) return results.AppendNull();
  const int64_t divisor = is_average_ ? state[0] : 1;
  const Int128 magnitude = sum < 0 ? -sum : sum;
  Int128 quotient = is_average_ ? magnitude / divisor : magnitude;
  auto rest = static_cast<int64_t>(magnitude - quotient * divisor);
  const int shift = results.type().scale() - argument_scale_;
  for (int digit = 0; digit < shift; ++digit) {
    if (quotient >= most / 10) return results.AppendNull();
    quotient = quotient * 10 + rest * 10 / divisor;
    rest = rest * 10 % divisor;
  }
  if (shift < 0) {
    quotient = (quotient + PowerOfTen(-shift) / 2) / PowerOfTen(-shift);
  } else if (rest * 2 >= divisor) {
    ++quotient;
  }
  if (quotient >= PowerOfTen(results.type().precision())) return results.AppendNull();
  results.AppendDecimal(sum < 0 ? -quotient : quotient);
}

void WordAggregate::AppendValue(const int64_t* state, Column& results) const {
  const int64_t count = state[0];
  if (count <= 0) {
    results.AppendNull();
  } else if (kind_ == Kind::kDecimalSum) {
    AppendDecimalResult(state, results);
  } else if (kind_ == Kind::kDoubleSum) {
    auto sum = std::bit_cast<double>(state[1]);
    if (std::isfinite(sum)) sum += std::bit_cast<double>(state[2]);
    if (is_average_) sum /= static_cast<double>(count);
    results.AppendDouble(results.type().kind() == Type::kFloat ? static_cast<float>(sum) : sum);
  } else {
    results.AppendInt(Narrowed(is_average_ ? state[1] / count : state[1], results.type().kind()));
  }
}

}  // namespace weir
