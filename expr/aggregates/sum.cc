#include "expr/aggregates/sum.h"

#include <algorithm>
#include <limits>
#include <span>

#include "expr/numbers.h"

namespace weir::expr {
namespace {

// The smallest double is 2^-1074, which takes 17 words after the point. Before the point, a signed
// sum of 2^64 of the largest doubles takes 1089 bits, and a sum of their squares 2113.
constexpr int kFractionWords = 17;
constexpr size_t kDoubleSumWords = kFractionWords + 18;
constexpr size_t kDoubleSquaresWords = 2 * kFractionWords + 34;

// The first words of an exact sum's extension.
enum NonFiniteCount { kNans, kPlusInfinities, kMinusInfinities, kNonFiniteCounts };

constexpr double kSumScale = 0x1p64;

Sum::Kind SumKindOf(const Type& values, bool exact) {
  if (values.is_floating()) return exact ? Sum::Kind::kExact : Sum::Kind::kRounded;
  return values.kind() == Type::kDecimal ? Sum::Kind::kDecimal : Sum::Kind::kInteger;
}

// Adds `size` * 2^`bit` to a fixed-point sum, or subtracts it. The sum is a two's complement number
// with the lowest word first. It spans the whole range of doubles, so nothing is ever rounded.
void AddShifted(std::span<int64_t> sum, Unsigned128 size, int bit, bool subtract) {
  const int shift = bit % 64;
  const Unsigned128 upper = size >> (64 - shift);
  const std::array<uint64_t, 3> parts = {static_cast<uint64_t>(size << shift),
                                         static_cast<uint64_t>(upper),
                                         static_cast<uint64_t>(upper >> 64)};
  sum = sum.subspan(bit / 64);
  Int128 carry = 0;
  for (size_t i = 0; i < sum.size() && (i < parts.size() || carry != 0); ++i, carry >>= 64) {
    const Int128 part = i < parts.size() ? parts[i] : 0;
    carry += static_cast<uint64_t>(sum[i]) + (subtract ? -part : part);
    sum[i] = static_cast<int64_t>(carry);
  }
}

void AddWords(std::span<int64_t> sum, const int64_t* other) {
  Unsigned128 carry = 0;
  for (size_t i = 0; i < sum.size(); ++i, carry >>= 64) {
    carry += Unsigned128{static_cast<uint64_t>(sum[i])} + static_cast<uint64_t>(other[i]);
    sum[i] = static_cast<int64_t>(carry);
  }
}

}  // namespace

Sum::Sum(const Type& values, bool exact) : kind_(SumKindOf(values, exact)) {}

size_t Sum::extension_words() const {
  if (kind_ == Kind::kExact) return kNonFiniteCounts + kDoubleSumWords;
  return kind_ == Kind::kRounded ? 0 : 1;
}

void Sum::AddScaled(int64_t* base, const int64_t* other) {
  std::array<int64_t, 3> copy = {other[0], other[1], other[2]};
  for (int64_t* const each : {base, copy.data()}) {
    for (int i = 1; i <= 2 && (each[0] & kAboveCount) == 0; ++i) {
      each[i] = std::bit_cast<int64_t>(std::bit_cast<double>(each[i]) / kSumScale);
    }
    each[0] &= ~kAboveCount;
  }
  TwoSum(base, copy.data(), /*always=*/true);
  base[0] |= kAboveCount;
}

void Sum::AddDecimal(FixedState state, int64_t count, Int128 value) const {
  int64_t* const base = state.base + base_at_;
  Int128 sum = 0;
  if (__builtin_add_overflow(DecimalOf(base), value, &sum)) {
    AddWrapping(state.extension[extension_at_], value < 0 ? -1 : 1);
  }
  AddWrapping(base[0], count);
  base[1] = static_cast<int64_t>(sum);
  base[2] = static_cast<int64_t>(sum >> 64);
}

void Sum::Change(FixedState state, const Column& values, size_t row, int sign) const {
  if (kind_ == Kind::kDecimal) return AddDecimal(state, sign, sign * values.Decimal(row));
  if (kind_ == Kind::kInteger) {
    return sign > 0 ? AddInteger(state, 1, values.Int(row))
                    : SubtractInteger(state, 1, values.Int(row));
  }
  AddWrapping(state.base[base_at_], sign);
  int64_t* const extension = state.extension + extension_at_;
  const double value = values.Double(row);
  if (!std::isfinite(value)) {
    extension[std::isnan(value) ? kNans : value > 0 ? kPlusInfinities : kMinusInfinities] += sign;
    return;
  }
  const BinaryParts parts(value);
  AddShifted({extension + kNonFiniteCounts, kDoubleSumWords}, parts.mantissa,
             parts.exponent + 64 * kFractionWords, (value < 0) != (sign < 0));
}

void Sum::MergeOthers(FixedState state, ConstFixedState other) const {
  const int64_t* const base = other.base + base_at_;
  if (kind_ == Kind::kDecimal) {
    AddDecimal(state, base[0], DecimalOf(base));
    return AddWrapping(state.extension[extension_at_], other.extension[extension_at_]);
  }
  AddRounded(state.base + base_at_, base);
  if (kind_ != Kind::kExact) return;
  // Only sums that have had nothing removed are merged, so no count carries into the next word.
  AddWords({state.extension + extension_at_, extension_words()}, other.extension + extension_at_);
}

void Sum::Clear(FixedState state) const {
  std::fill_n(state.base + base_at_, base_words(), 0);
  std::fill_n(state.extension + extension_at_, extension_words(), 0);
}

BigNumber Sum::Total(ConstFixedState state) const {
  const int64_t* const base = state.base + base_at_;
  const int64_t* const extension = state.extension + extension_at_;
  if (kind_ == Kind::kInteger) return BigNumber(base[1]) + BigNumber::OfWords({extension, 1}, 1);
  if (kind_ == Kind::kDecimal) {
    const int64_t carried_in_format_one = (base[0] - Count(state)) / kAboveCount;
    return BigNumber(DecimalOf(base)) + BigNumber::OfWords({extension, 1}, 2) +
           BigNumber::OfWords({&carried_in_format_one, 1}, 2);
  }
  BigNumber total;
  for (const int64_t word : {base[1], base[2]}) {
    const auto part = std::bit_cast<double>(word);
    if (std::isfinite(part) && part != 0) total = total + BigNumber::OfDouble(part);
  }
  if ((base[0] & kAboveCount) != 0) total = total * BigNumber::OfDouble(kSumScale);
  if (kind_ == Kind::kRounded) return total;
  return total +
         BigNumber::OfWords({extension + kNonFiniteCounts, kDoubleSumWords}, -kFractionWords);
}

double Sum::NonFinite(ConstFixedState state) const {
  if (kind_ == Kind::kInteger || kind_ == Kind::kDecimal) return 0;
  auto sum = std::bit_cast<double>(state.base[base_at_ + 1]);
  if (std::isfinite(sum)) sum = 0;
  if (kind_ == Kind::kRounded) return sum;
  const int64_t* const counts = state.extension + extension_at_;
  if (counts[kPlusInfinities] > 0) sum += HUGE_VAL;
  if (counts[kMinusInfinities] > 0) sum -= HUGE_VAL;
  return counts[kNans] > 0 ? std::numeric_limits<double>::quiet_NaN() : sum;
}

double Sum::Quotient(ConstFixedState state, int64_t divisor) const {
  if (const double non_finite = NonFinite(state); non_finite != 0) return non_finite;
  const int64_t* const base = state.base + base_at_;
  if (kind_ == Kind::kRounded && (base[0] & kAboveCount) == 0) {
    const double sum = std::bit_cast<double>(base[1]) + std::bit_cast<double>(base[2]);
    if (std::isfinite(sum)) return sum / static_cast<double>(divisor);
  }
  const long double total = Total(state).ToFloating();
  const auto sum = static_cast<double>(total);
  return std::isfinite(sum) ? sum / static_cast<double>(divisor)
                            : static_cast<double>(total / divisor);
}

SumOfSquares::SumOfSquares(const Type& values)
    : floating_(values.is_floating()),
      sum_words_(floating_                          ? kDoubleSquaresWords
                 : values.layout() == Layout::kWord ? 3
                                                    : 5) {}

void SumOfSquares::Change(FixedState state, const Column& values, size_t row, int sign) const {
  state.extension[at_] = 1;
  const std::span<int64_t> sum(state.extension + at_ + 1, sum_words_);
  if (floating_) {
    if (!std::isfinite(values.Double(row))) return;
    const BinaryParts parts(values.Double(row));
    return AddShifted(sum, Unsigned128{parts.mantissa} * parts.mantissa,
                      2 * (parts.exponent + 64 * kFractionWords), sign < 0);
  }
  const Unsigned128 size = MagnitudeOf(values.Decimal(row));
  const Unsigned128 low = static_cast<uint64_t>(size);
  const Unsigned128 high = size >> 64;
  AddShifted(sum, low * low, 0, sign < 0);
  if (high == 0) return;
  AddShifted(sum, low * high, 65, sign < 0);
  AddShifted(sum, high * high, 128, sign < 0);
}

void SumOfSquares::Merge(FixedState state, ConstFixedState other) const {
  state.extension[at_] |= other.extension[at_];
  AddWords({state.extension + at_ + 1, sum_words_}, other.extension + at_ + 1);
}

void SumOfSquares::Clear(FixedState state) const { std::fill_n(state.extension + at_, words(), 0); }

BigNumber SumOfSquares::Total(ConstFixedState state) const {
  return BigNumber::OfWords({state.extension + at_ + 1, sum_words_},
                            floating_ ? -2 * kFractionWords : 0);
}

}  // namespace weir::expr
