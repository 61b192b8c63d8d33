#include "expr/spread.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/data/value_text.h"
#include "expr/kernel.h"
#include "expr/numbers.h"

namespace weir::expr {
namespace {

// The square root of `fourfold` / 4, as a whole number that is `rounded` or else truncated.
BigNumber RootOfQuarter(const BigNumber& fourfold, bool rounded) {
  const long double guess = std::sqrt(fourfold.ToFloating()) / 2;
  if (guess > 0x1.fp126L) return BigNumber::OfDouble(static_cast<double>(guess));
  const auto margin = static_cast<Int128>(guess * 0x1p-60L) + 2;
  Int128 low = std::max<Int128>(static_cast<Int128>(guess) - margin, 0);
  for (Int128 high = static_cast<Int128>(guess) + margin; low < high;) {
    const Int128 middle = high - (high - low) / 2;
    const BigNumber twice = BigNumber(middle) + BigNumber(middle - (rounded ? 1 : 0));
    if ((fourfold - twice * twice).is_negative()) {
      high = middle - 1;
    } else {
      low = middle;
    }
  }
  return BigNumber(low);
}

// The variance or the deviation of one row's moments.
class Spread {
 public:
  Spread(const Moments& moments, int64_t count, int64_t divisor, bool root, const Type& type)
      : moments_(moments), count_(count), divisor_(divisor), root_(root), type_(type) {}

  double Floating() const {
    if (!moments_.finite) return std::numeric_limits<double>::quiet_NaN();
    if (moments_.as_in_format_one) return FloatingInFormatOne();
    const long double variance = CountTimesExcess().ToFloating() / count_ / divisor_;
    return Nearest(static_cast<double>(root_ ? std::sqrt(variance) : variance));
  }

  absl::StatusOr<std::optional<Int128>> Exact() const {
    const bool integer = type_.is_integer();
    if (moments_.as_in_format_one) return integer ? IntegerInFormatOne() : DecimalInFormatOne();
    const BigNumber result = integer ? Integer() : RoundedDecimal();
    const std::optional<Int128> digits = result.ToInteger();
    if (FitsExactType(digits, type_)) return digits;
    return Overflow(fmt::format("the {} {}", root_ ? "standard deviation" : "variance",
                                result.ToString(type_.scale())),
                    type_, "CAST the aggregate's argument to DOUBLE");
  }

 private:
  // The excess is the sum of the squared distances from the mean. Only sums that format 1 had
  // rounded can make it negative.
  BigNumber CountTimesExcess() const {
    const BigNumber product = BigNumber(count_) * moments_.squares - moments_.sum * moments_.sum;
    return product.is_negative() || count_ == 1 ? BigNumber() : product;
  }

  // As in Flink, the excess is rounded up to a whole number, and the result is truncated.
  BigNumber Integer() const {
    const BigNumber variance =
        (CountTimesExcess() + BigNumber(count_ - 1)).DividedBy(count_).DividedBy(divisor_);
    return root_ ? RootOfQuarter(variance * BigNumber(4), /*rounded=*/false) : variance;
  }

  BigNumber RoundedDecimal() const {
    const BigNumber multiple =
        (CountTimesExcess() * BigNumber(root_ ? 4 : 2)).DividedBy(count_).DividedBy(divisor_);
    return root_ ? RootOfQuarter(multiple, /*rounded=*/true)
                 : multiple.TimesPowerOfTen(-type_.scale()).RoundedHalf();
  }

  double Nearest(double value) const { return NearestOf(type_.kind(), value); }

  // The plans of format 1 computed (squares - sum * sum / count) / divisor, each step in a type of
  // its own, where an integer wrapped and a decimal that overflowed was NULL.
  double FloatingInFormatOne() const {
    const double sum = Nearest(static_cast<double>(moments_.sum.ToFloating()));
    const double squares = Nearest(static_cast<double>(moments_.squares.ToFloating()));
    const double share = Nearest(Nearest(sum * sum) / Nearest(static_cast<double>(count_)));
    const double variance =
        Nearest(Nearest(squares - share) / Nearest(static_cast<double>(divisor_)));
    return root_ ? Nearest(std::sqrt(variance)) : variance;
  }

  std::optional<Int128> IntegerInFormatOne() const {
    const IntegerRange range(type_);
    const uint64_t sum = moments_.sum.LowBits();
    const auto squares = static_cast<uint64_t>(range.Wrap(moments_.squares.LowBits()));
    const int64_t variance =
        static_cast<int64_t>(squares - range.Wrap(sum * sum) / count_) / divisor_;
    if (!root_) return range.Wrap(variance);
    return range.Wrap(variance < 0 ? 0 : static_cast<int64_t>(std::sqrt(variance)));
  }

  std::optional<Int128> DecimalInFormatOne() const {
    constexpr int kDigits = Type::kMaxDecimalDigits;
    const int scale = type_.scale();
    const int product_scale = DecimalOfAtMost(2 * kDigits + 1, 2 * scale).scale();
    const int excess_scale = DecimalOfAtMost(kDigits + 1, product_scale).scale();
    bool fits = true;
    const auto step = [&](std::optional<Int128> digits, int own_scale) {
      fits = fits && digits && FitsDecimal(*digits, kDigits);
      return Decimal{fits ? *digits : 0, own_scale};
    };
    const Decimal sum = step(moments_.sum.ToInteger(), scale);
    const Decimal squares = step(
        moments_.squares.TimesPowerOfTen(product_scale - 2 * scale).ToInteger(), product_scale);
    const Decimal square = step(MultiplyDecimals(sum, sum, product_scale), product_scale);
    const Decimal share = step(DivideDecimals(square, {-count_}, product_scale), product_scale);
    const Decimal excess = step(AddDecimals(squares, share, excess_scale), excess_scale);
    const Decimal variance = step(DivideDecimals(excess, {divisor_}, excess_scale), excess_scale);
    if (root_ && variance.digits < 0) return std::nullopt;
    const Decimal result = step(root_ ? DoubleToDecimal(std::sqrt(DecimalToDouble(variance)), scale)
                                      : Rescale(variance, scale),
                                scale);
    return fits ? std::optional(result.digits) : std::nullopt;
  }

  const Moments& moments_;
  const int64_t count_;
  const int64_t divisor_;
  const bool root_;
  const Type& type_;
};

// `result` is the member of Spread that suits the call's type. A sample of one has no spread.
template <typename Result>
absl::StatusOr<Column> Spreads(const Call& call, Result (Spread::*result)() const) {
  return MapRows<Binary, int64_t, bool, bool>(
      call, [&](Binary bytes, int64_t count, bool sample, bool root) -> std::optional<Result> {
        ByteReader in(bytes);
        const Moments moments = Moments::Decode(in);
        const int64_t lost = sample ? 1 : 0;
        if (count <= lost) return std::nullopt;
        return (Spread(moments, count, count - lost, root, call.result).*result)();
      });
}

}  // namespace

void Moments::Encode(ByteBuffer& out) const {
  sum.Encode(out);
  squares.Encode(out);
  out.AppendByte(finite ? 1 : 0);
  out.AppendByte(as_in_format_one ? 1 : 0);
}

Moments Moments::Decode(ByteReader& in) {
  return {BigNumber::Decode(in), BigNumber::Decode(in), in.ReadByte() != 0, in.ReadByte() != 0};
}

void AddSpreadFunctions(FunctionTable& table) {
  const Kernel kernel = [](const Call& call) {
    return call.result.is_floating() ? Spreads(call, &Spread::Floating)
                                     : Spreads(call, &Spread::Exact);
  };
  AddFunction(table, "spread of", {Type::kBytes, Type::kBigint, Type::kBoolean, Type::kBoolean},
              kOwnType, kernel)
      .rule = [](std::span<const Argument> /*arguments*/, Overload& overload) {
    return overload.result.is_numeric();
  };
}

}  // namespace weir::expr
