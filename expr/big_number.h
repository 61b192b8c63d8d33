#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <absl/container/inlined_vector.h>

#include "common/base/bytes.h"
#include "common/data/type.h"

namespace weir::expr {

// An exact binary number of any size and precision. It can hold any integer or finite double, and
// their sums and products. Aggregates compute their results with it, to avoid overflow and
// intermediate rounding.
class BigNumber {
 public:
  BigNumber() = default;
  explicit BigNumber(Int128 integer);

  // `value` is finite.
  static BigNumber OfDouble(double value);

  // A two's complement number, its lowest word first. That word counts units of 2^(64 * `shift`).
  static BigNumber OfWords(std::span<const int64_t> words, int shift = 0);

  bool is_zero() const { return words_.empty(); }
  bool is_negative() const { return negative_; }

  BigNumber operator-() const;
  friend BigNumber operator+(const BigNumber& left, const BigNumber& right);
  friend BigNumber operator-(const BigNumber& left, const BigNumber& right) {
    return left + -right;
  }
  friend BigNumber operator*(const BigNumber& left, const BigNumber& right);

  // The whole part of the quotient. `divisor` is positive.
  BigNumber DividedBy(int64_t divisor) const;

  // Times 10^`exponent`. If that is negative, only the whole part.
  BigNumber TimesPowerOfTen(int exponent) const;

  // Half of a whole number, rounded away from zero. Applied to the whole part of twice a quotient,
  // it rounds that quotient as SQL does.
  BigNumber RoundedHalf() const;

  // The whole part, or nullopt beyond 127 bits.
  std::optional<Int128> ToInteger() const;

  // The whole part modulo 2^64.
  uint64_t LowBits() const;

  // The top 64 bits, which round to the nearest double. A long double has the range for the square
  // of any double.
  long double ToFloating() const;

  // For a message. The whole part is read as a decimal's digits at `scale`.
  std::string ToString(int scale) const;

  void Encode(ByteBuffer& out) const;
  static BigNumber Decode(ByteReader& in);

 private:
  int end() const { return shift_ + static_cast<int>(words_.size()); }
  uint64_t WordAt(int place) const {
    return place >= shift_ && place < end() ? words_[place - shift_] : 0;
  }
  bool IsSmallerThan(const BigNumber& other) const;
  void Trim();

  absl::InlinedVector<uint64_t, 6> words_;  // The magnitude. Neither end is zero.
  int shift_ = 0;                           // The place of the first word.
  bool negative_ = false;
};

}  // namespace weir::expr
