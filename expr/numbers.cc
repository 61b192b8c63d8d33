#include "expr/numbers.h"

#include "common/data/decimal_digits.h"

namespace weir::expr {
namespace {

constexpr int kMaxDigits = Type::kMaxDecimalDigits;

struct Division {
  Unsigned128 quotient;
  Unsigned128 remainder;
};

// left * right / divisor, by way of 256 bits if need be. All three are below 2^127.
std::optional<Division> MultiplyAndDivide(Unsigned128 left, Unsigned128 right,
                                          Unsigned128 divisor) {
  Unsigned128 low = 0;
  if (!__builtin_mul_overflow(left, right, &low)) {
    if ((low | divisor) >> 64 != 0) return Division{low / divisor, low % divisor};
    const auto dividend = static_cast<uint64_t>(low);
    const auto word = static_cast<uint64_t>(divisor);
    return Division{dividend / word, dividend % word};
  }
  constexpr Unsigned128 kHalf = UINT64_MAX;
  const Unsigned128 middle = (left >> 64) * (right & kHalf) + (left & kHalf) * (right >> 64) +
                             ((left & kHalf) * (right & kHalf) >> 64);
  Unsigned128 high = (left >> 64) * (right >> 64) + (middle >> 64);
  if (high >= divisor) return std::nullopt;
  for (int bit = 0; bit < 128; ++bit) {
    high = high << 1 | low >> 127;
    low <<= 1;
    if (high >= divisor) {
      high -= divisor;
      low |= 1;
    }
  }
  return Division{low, high};
}

std::optional<Int128> Rounded(Int128 left, Int128 right, Int128 divisor) {
  const std::optional<Division> division =
      MultiplyAndDivide(MagnitudeOf(left), MagnitudeOf(right), MagnitudeOf(divisor));
  if (!division || division->quotient > MagnitudeOf(PowerOfTen(kMaxDigits))) return std::nullopt;
  const Int128 size = static_cast<Int128>(division->quotient) +
                      (division->remainder * 2 >= MagnitudeOf(divisor) ? 1 : 0);
  return ((left < 0) != (right < 0)) != (divisor < 0) ? -size : size;
}

std::string_view UsualRemedy(const Type& type) {
  if (type == Type::kBigint) return "CAST an operand to DECIMAL(38, 0) or DOUBLE first";
  if (type.is_integer()) return "CAST an operand to BIGINT first";
  if (type.kind() == Type::kDecimal) {
    return "CAST an operand to a DECIMAL with more digits before the point, or to DOUBLE, first";
  }
  if (type == Type::kFloat) return "CAST an operand to DOUBLE first";
  if (type.is_timestamp() && type.precision() > 6) {
    return "with over 6 digits of a second it reaches only from 1678 to 2261, so use fewer";
  }
  if (type.is_timestamp() || type.kind() == Type::kDate) {
    return "it has the years 0 to 9999, so keep such values out with WHERE or CASE";
  }
  return "keep such values out with WHERE or CASE";
}

}  // namespace

IntegerRange::IntegerRange(const Type& integer)
    : most_(integer.kind() == Type::kTinyint    ? INT8_MAX
            : integer.kind() == Type::kSmallint ? INT16_MAX
            : integer.kind() == Type::kInt      ? INT32_MAX
                                                : INT64_MAX) {}

int64_t IntegerRange::Wrap(uint64_t bits) const {
  const int unused = std::countl_zero(static_cast<uint64_t>(most_)) - 1;
  return static_cast<int64_t>(bits << unused) >> unused;
}

absl::Status Overflow(std::string_view what, const Type& type, std::string_view remedy) {
  return Invalid("overflow: {} is out of the range of {}; {}", what, type.ToSql(),
                 remedy.empty() ? UsualRemedy(type) : remedy);
}

std::optional<Int128> Rescale(Decimal value, int scale) {
  const int more = scale - value.scale;
  if (more == 0 || value.digits == 0) return value.digits;
  if (more < 0) return more < -kMaxDigits ? 0 : Rounded(value.digits, 1, PowerOfTen(-more));
  Int128 digits = 0;
  if (more > kMaxDigits || __builtin_mul_overflow(value.digits, PowerOfTen(more), &digits)) {
    return std::nullopt;
  }
  return digits;
}

std::optional<Int128> AddDecimals(Decimal left, Decimal right, int scale) {
  // The digits below the result's scale are added separately, to avoid a needless overflow.
  const int finest = std::max({left.scale, right.scale, scale});
  Int128 kept = 0;
  Int128 dropped = 0;
  for (Decimal term : {left, right}) {
    if (term.scale > scale) {
      const Int128 unit = PowerOfTen(term.scale - scale);
      dropped += term.digits % unit * PowerOfTen(finest - term.scale);
      term = {term.digits / unit, scale};
    }
    const std::optional<Int128> digits = Rescale(term, scale);
    if (!digits || __builtin_add_overflow(kept, *digits, &kept)) return std::nullopt;
  }
  if (dropped == 0) return kept;
  if (!FitsDecimal(kept, kMaxDigits)) return std::nullopt;
  // Give both parts the same sign, or a half would be rounded toward zero.
  const int lent = kept > 1 ? 2 : kept < -1 ? -2 : static_cast<int>(kept);
  return kept - lent + *Rescale({dropped + lent * PowerOfTen(finest - scale), finest}, scale);
}

std::optional<Int128> MultiplyDecimals(Decimal left, Decimal right, int scale) {
  const int exact_scale = left.scale + right.scale;
  if (Int128 product = 0; !__builtin_mul_overflow(left.digits, right.digits, &product)) {
    return Rescale({product, exact_scale}, scale);
  }
  const int dropped = exact_scale - scale;
  if (dropped <= kMaxDigits) return Rounded(left.digits, right.digits, PowerOfTen(dropped));
  const auto size = static_cast<Int128>(
      MultiplyAndDivide(MagnitudeOf(left.digits), MagnitudeOf(right.digits), PowerOfTen(kMaxDigits))
          ->quotient);
  return Rescale({(left.digits < 0) != (right.digits < 0) ? -size : size, exact_scale - kMaxDigits},
                 scale);
}

std::optional<Int128> DivideDecimals(Decimal left, Decimal right, int scale) {
  const int shift = scale + right.scale - left.scale;
  const int later = std::clamp(shift, 0, kMaxDigits);
  const std::optional<Int128> dividend = Rescale(left, left.scale + shift - later);
  return dividend ? Rounded(*dividend, PowerOfTen(later), right.digits) : std::nullopt;
}

Int128 DecimalRemainder(Decimal left, Decimal right) {
  if (left.scale >= right.scale) {
    const std::optional<Int128> divisor = Rescale(right, left.scale);
    return divisor ? left.digits % *divisor : left.digits;
  }
  const auto size = static_cast<Int128>(MultiplyAndDivide(MagnitudeOf(left.digits % right.digits),
                                                          PowerOfTen(right.scale - left.scale),
                                                          MagnitudeOf(right.digits))
                                            ->remainder);
  return left.digits < 0 ? -size : size;
}

int CompareDecimals(Decimal left, Decimal right) {
  if (left.scale > right.scale) return -CompareDecimals(right, left);
  const std::optional<Int128> digits = Rescale(left, right.scale);
  if (!digits) return left.digits < 0 ? -1 : 1;
  return *digits < right.digits ? -1 : *digits > right.digits ? 1 : 0;
}

double DecimalToDouble(Decimal value) {
  // The quotient of two exact doubles is the nearest there is.
  constexpr int kMaxExactPower = 22;
  if (MagnitudeOf(value.digits) >> 53 == 0 && value.scale <= kMaxExactPower) {
    return static_cast<double>(static_cast<int64_t>(value.digits)) /
           static_cast<double>(PowerOfTen(value.scale));
  }
  ByteBuffer text;
  AppendDecimal(value.digits, value.scale, text);
  return *ParseDouble(text.view());
}

std::optional<Int128> DoubleToDecimal(double value, int scale) {
  const DecimalDigits decimal(value);
  int64_t digits = 0;
  for (const char digit : decimal.digits()) digits = digits * 10 + (digit - '0');
  const int own_scale = static_cast<int>(decimal.digits().size()) - 1 - decimal.exponent();
  return Rescale({value < 0 ? -digits : digits, own_scale}, scale);
}

Type DecimalOfAtMost(int precision, int scale) {
  constexpr int kLeastScale = 6;
  if (precision <= kMaxDigits) return Type::Decimal(std::max(precision, 1), scale);
  return Type::Decimal(kMaxDigits,
                       std::max(kMaxDigits - (precision - scale), std::min(scale, kLeastScale)));
}

}  // namespace weir::expr
