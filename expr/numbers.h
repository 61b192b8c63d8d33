// Exact arithmetic. A decimal is an unscaled integer and a scale: 1.50 is 150 with scale 2. Results
// are rounded half away from zero, and are nullopt beyond 128 bits. The caller checks whether they
// fit a precision.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/data/type.h"
#include "common/data/value_text.h"

namespace weir::expr {

__extension__ using Unsigned128 = unsigned __int128;

inline Unsigned128 MagnitudeOf(Int128 value) {
  return value < 0 ? -static_cast<Unsigned128>(value) : value;
}

// The magnitude of a finite double is mantissa * 2^exponent.
struct BinaryParts {
  explicit BinaryParts(double value) {
    constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
    const auto bits = std::bit_cast<uint64_t>(value);
    const auto biased = static_cast<int>(bits >> 52 & 0x7ff);
    mantissa = (bits & (kLeadingOne - 1)) | (biased != 0 ? kLeadingOne : 0);
    exponent = std::max(biased, 1) - 1075;
  }

  uint64_t mantissa;
  int exponent;
};

// The values of an integer type. An interval has those of a BIGINT.
class IntegerRange {
 public:
  explicit IntegerRange(const Type& integer);

  bool Holds(int64_t value) const { return value <= most_ && value >= ~most_; }
  bool Holds(Int128 value) const { return value <= most_ && value >= ~most_; }

  // What is left of `bits` in a two's complement number of this width.
  int64_t Wrap(uint64_t bits) const;

 private:
  int64_t most_;
};

// Whether an integer or a decimal type holds `digits`, which are at its scale.
inline bool FitsExactType(std::optional<Int128> digits, const Type& type) {
  if (!digits) return false;
  return type.is_integer() ? IntegerRange(type).Holds(*digits)
                           : FitsDecimal(*digits, type.precision());
}

// The error for `what`, a value or a computation, that `type` cannot hold. Without a `remedy` it
// names the usual one for the type.
absl::Status Overflow(std::string_view what, const Type& type, std::string_view remedy = {});

// The nearest value of a floating type.
inline double NearestOf(Type::Kind floating, double value) {
  return floating == Type::kFloat ? static_cast<float>(value) : value;
}

struct Decimal {
  Int128 digits = 0;
  int scale = 0;
};

std::optional<Int128> Rescale(Decimal value, int scale);
std::optional<Int128> AddDecimals(Decimal left, Decimal right, int scale);
std::optional<Int128> MultiplyDecimals(Decimal left, Decimal right, int scale);

// `right` is not zero. The remainder has the greater of the two scales, and the sign of `left`.
std::optional<Int128> DivideDecimals(Decimal left, Decimal right, int scale);
Int128 DecimalRemainder(Decimal left, Decimal right);

// Negative, zero or positive.
int CompareDecimals(Decimal left, Decimal right);

double DecimalToDouble(Decimal value);

// From the shortest decimal text of a finite double, so that 0.1 is exactly 0.1.
std::optional<Int128> DoubleToDecimal(double value, int scale);

// The scale of an average or a variance of decimals.
inline int AverageScale(int scale) { return std::max(scale, 6); }

// The decimal type for a result. Above 38 digits it gives up digits of the fraction, down to six.
Type DecimalOfAtMost(int precision, int scale);

}  // namespace weir::expr
