#include "expr/big_number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "common/data/value_text.h"
#include "common/time/calendar.h"
#include "expr/numbers.h"

namespace weir::expr {

static_assert(std::numeric_limits<long double>::digits >= 64 &&
              std::numeric_limits<long double>::max_exponent >= 4096);

BigNumber::BigNumber(Int128 integer) : negative_(integer < 0) {
  const Unsigned128 size = MagnitudeOf(integer);
  words_ = {static_cast<uint64_t>(size), static_cast<uint64_t>(size >> 64)};
  Trim();
}

BigNumber BigNumber::OfDouble(double value) {
  const BinaryParts parts(value);
  BigNumber number(Int128{parts.mantissa} << FloorMod(parts.exponent, 64));
  number.shift_ += static_cast<int>(FloorDiv(parts.exponent, 64));
  number.negative_ = value < 0;
  number.Trim();
  return number;
}

BigNumber BigNumber::OfWords(std::span<const int64_t> words, int shift) {
  BigNumber number;
  number.negative_ = words.back() < 0;
  // In a sum of doubles, most low words are zero and most high words only extend the sign.
  for (; words.size() > 1 && words.front() == 0; ++shift) words = words.subspan(1);
  const int64_t sign = number.negative_ ? -1 : 0;
  while (words.size() > 1 && words.back() == sign) words = words.first(words.size() - 1);
  number.shift_ = shift;
  number.words_.assign(words.begin(), words.end());
  if (number.negative_) {
    // The lowest word is not zero, so nothing is carried out of it.
    for (uint64_t& word : number.words_) word = ~word;
    ++number.words_.front();
  }
  number.Trim();
  return number;
}

void BigNumber::Trim() {
  while (!words_.empty() && words_.back() == 0) words_.pop_back();
  const auto zeros =
      std::ranges::find_if(words_, [](uint64_t word) { return word != 0; }) - words_.begin();
  words_.erase(words_.begin(), words_.begin() + zeros);
  shift_ = is_zero() ? 0 : shift_ + static_cast<int>(zeros);
  negative_ = negative_ && !is_zero();
}

bool BigNumber::IsSmallerThan(const BigNumber& other) const {
  for (int place = std::max(end(), other.end()); place-- > std::min(shift_, other.shift_);) {
    if (WordAt(place) != other.WordAt(place)) return WordAt(place) < other.WordAt(place);
  }
  return false;
}

BigNumber BigNumber::operator-() const {
  BigNumber negated = *this;
  negated.negative_ = !negative_ && !is_zero();
  return negated;
}

BigNumber operator+(const BigNumber& left, const BigNumber& right) {
  if (left.is_zero() || right.is_zero()) return left.is_zero() ? right : left;
  if (left.IsSmallerThan(right)) return right + left;
  BigNumber sum;
  sum.negative_ = left.negative_;
  sum.shift_ = std::min(left.shift_, right.shift_);
  Int128 carry = 0;
  for (int place = sum.shift_; place <= left.end(); ++place, carry >>= 64) {
    const Int128 word = right.WordAt(place);
    carry += left.WordAt(place) + (left.negative_ == right.negative_ ? word : -word);
    sum.words_.push_back(static_cast<uint64_t>(carry));
  }
  sum.Trim();
  return sum;
}

BigNumber operator*(const BigNumber& left, const BigNumber& right) {
  BigNumber product;
  product.negative_ = left.negative_ != right.negative_;
  product.shift_ = left.shift_ + right.shift_;
  product.words_.resize(left.words_.size() + right.words_.size());
  for (size_t i = 0; i < left.words_.size(); ++i) {
    Unsigned128 carry = 0;
    for (size_t j = 0; j < right.words_.size(); ++j, carry >>= 64) {
      carry += Unsigned128{left.words_[i]} * right.words_[j] + product.words_[i + j];
      product.words_[i + j] = static_cast<uint64_t>(carry);
    }
    product.words_[i + right.words_.size()] = static_cast<uint64_t>(carry);
  }
  product.Trim();
  return product;
}

BigNumber BigNumber::DividedBy(int64_t divisor) const {
  BigNumber quotient;
  quotient.negative_ = negative_;
  quotient.words_.resize(std::max(end(), 0));
  Unsigned128 rest = 0;
  for (int place = end(); place-- > 0; rest %= divisor) {
    rest = rest << 64 | WordAt(place);
    quotient.words_[place] = static_cast<uint64_t>(rest / divisor);
  }
  quotient.Trim();
  return quotient;
}

BigNumber BigNumber::TimesPowerOfTen(int exponent) const {
  if (exponent == 0) return *this;
  const int step = std::clamp(exponent, -Type::kMaxWordDigits, Type::kMaxWordDigits);
  const auto power = static_cast<int64_t>(PowerOfTen(std::abs(step)));
  return (step > 0 ? *this * BigNumber(power) : DividedBy(power)).TimesPowerOfTen(exponent - step);
}

BigNumber BigNumber::RoundedHalf() const {
  return (*this + BigNumber(negative_ ? -1 : 1)).DividedBy(2);
}

std::optional<Int128> BigNumber::ToInteger() const {
  if (end() > 2 || WordAt(1) >> 63 != 0) return std::nullopt;
  const Int128 size = Int128{WordAt(1)} << 64 | WordAt(0);
  return negative_ ? -size : size;
}

uint64_t BigNumber::LowBits() const { return negative_ ? -WordAt(0) : WordAt(0); }

long double BigNumber::ToFloating() const {
  if (is_zero()) return 0;
  const int zeros = std::countl_zero(words_.back());
  const Unsigned128 top = (Unsigned128{words_.back()} << 64 | WordAt(end() - 2)) << zeros;
  // A sticky bit for the dropped words, so that rounding to a double does not see a false tie.
  const bool more = static_cast<uint64_t>(top) != 0 || words_.size() > 2;
  const auto bits = static_cast<long double>(static_cast<uint64_t>(top >> 64) | (more ? 1 : 0));
  return std::ldexp(negative_ ? -bits : bits, 64 * (end() - 1) - zeros);
}

std::string BigNumber::ToString(int scale) const {
  const std::optional<Int128> digits = ToInteger();
  if (!digits) return fmt::format("{:.6g}", ToFloating() / std::pow(10.0L, scale));
  ByteBuffer text;
  AppendDecimal(*digits, scale, text);
  return std::string(text.view());
}

void BigNumber::Encode(ByteBuffer& out) const {
  out.AppendByte(negative_ ? 1 : 0);
  out.AppendFixed(static_cast<int8_t>(shift_));
  out.AppendByte(words_.size());
  out.AppendArray<uint64_t>(words_);
}

BigNumber BigNumber::Decode(ByteReader& in) {
  BigNumber number;
  number.negative_ = in.ReadByte() != 0;
  number.shift_ = in.ReadFixed<int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a number.
  number.words_.resize(in.ReadByte());
  in.ReadArray<uint64_t>(number.words_);
  number.Trim();
  return number;
}

}  // namespace weir::expr
