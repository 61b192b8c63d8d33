// Arithmetic. The types are Flink's. An integer or a decimal that outgrows its type is an error,
// and floating numbers follow IEEE 754.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <numbers>

#include "common/base/random.h"
#include "common/data/decimal_digits.h"
#include "common/data/value_text.h"
#include "expr/kernel.h"
#include "expr/numbers.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using Arguments = std::span<const Argument>;

enum class Rounding { kHalfAwayFromZero, kTowardZero };

// Rounds the shortest decimal text of the value, so that 1.005 becomes 1.01.
double Round(double value, int32_t places, Rounding rounding) {
  if (!std::isfinite(value)) return value;
  const DecimalDigits decimal(value);
  const int64_t kept = int64_t{decimal.exponent()} + 1 + places;
  if (kept >= std::ssize(decimal.digits())) return value;
  if (kept < 0) return 0;

  int64_t whole = 0;
  for (const char digit : decimal.digits().substr(0, kept)) whole = whole * 10 + (digit - '0');
  if (rounding == Rounding::kHalfAwayFromZero && decimal.digits()[kept] >= '5') ++whole;
  if (whole == 0) return 0;

  std::array<char, 40> text{};
  const char* end = fmt::format_to(text.data(), "{}e{}", whole, -places);
  double rounded = HUGE_VAL;
  std::from_chars(text.data(), end, rounded);
  return std::copysign(rounded, value);
}

// Keeps the scale.
Int128 Round(Decimal value, int32_t places, Rounding rounding) {
  const int64_t dropped = int64_t{value.scale} - places;
  if (dropped <= 0) return value.digits;
  if (dropped > Type::kMaxDecimalDigits) return 0;
  const Int128 unit = PowerOfTen(static_cast<int>(dropped));
  if (rounding == Rounding::kHalfAwayFromZero)
    value.digits += (value.digits < 0 ? -unit : unit) / 2;
  return value.digits - value.digits % unit;
}

absl::Status DivisionByZero(Decimal dividend) {
  ByteBuffer text;
  AppendDecimal(dividend.digits, dividend.scale, text);
  return Invalid("{} is divided by zero; NULLIF(divisor, 0) would give NULL instead", text.view());
}

absl::StatusOr<Column> Unchanged(const Call& call) { return call.operands[0].column(); }

// Each of these says whether its result fits 64 bits.
using Word = Checked<int64_t>;

Word Plus(int64_t x, int64_t y) {
  const bool overflow = __builtin_add_overflow(x, y, &x);
  return {x, !overflow};
}

Word Minus(int64_t x, int64_t y) {
  const bool overflow = __builtin_sub_overflow(x, y, &x);
  return {x, !overflow};
}

Word Times(int64_t x, int64_t y) {
  const bool overflow = __builtin_mul_overflow(x, y, &x);
  return {x, !overflow};
}

Word Negative(int64_t x) { return Minus(0, x); }
Word Absolute(int64_t x) { return x < 0 ? Negative(x) : Word{x, true}; }
Word Signum(int64_t x) { return {std::clamp<int64_t>(x, -1, 1), true}; }

Word Within(IntegerRange range, Word word) {
  return {word.value, word.fits && range.Holds(word.value)};
}

// One kernel serves every width of integer.
template <auto kOperation, typename... Args>
absl::StatusOr<Column> Integers(const Call& call) {
  return MapRows<Args...>(call, [range = IntegerRange(call.result)](Args... operands) {
    return Within(range, kOperation(operands...));
  });
}

// The processor traps where the least integer is divided by -1.
template <bool kRemainder>
absl::StatusOr<Column> DivideIntegers(const Call& call) {
  return MapRows<int64_t, int64_t>(
      call, [range = IntegerRange(call.result)](int64_t x, int64_t y) -> absl::StatusOr<Word> {
        if (y == 0) return DivisionByZero({x});
        if (y == -1) return kRemainder ? Word{0, true} : Within(range, Negative(x));
        return Word{kRemainder ? x % y : x / y, true};
      });
}

// Floats are computed as doubles and then rounded, which comes to the same.
template <typename Operation, typename... Args>
absl::StatusOr<Column> Floating(const Call& call) {
  return MapRows<Args...>(call, [narrow = call.result == kFloat](Args... operands) {
    const double result = Operation()(operands...);
    return narrow ? static_cast<float>(result) : result;
  });
}

// Rounds a number of any type to the places in the second operand, or else to none.
template <Rounding kRounding>
absl::StatusOr<Column> RoundNumbers(const Call& call) {
  const Operand& value = call.operands[0];
  const auto places = [&](size_t row) {
    return call.operands.size() > 1 ? ValueAt<int32_t>(call.operands[1], row) : 0;
  };
  if (call.result.is_floating()) {
    return ForRows(call, [&](size_t row) {
      const auto given = ValueAt<double>(value, row);
      const double result = NearestOf(call.result.kind(), Round(given, places(row), kRounding));
      // Adding zero turns -0.0 into 0.0.
      return Checked<double>{result + 0.0, std::isfinite(result) || !std::isfinite(given)};
    });
  }
  const int scale = value.column().type().scale();
  return ForRows(call, [&](size_t row) -> Checked<Int128> {
    const Int128 rounded = Round({ValueAt<Int128>(value, row), scale}, places(row), kRounding);
    const std::optional<Int128> digits = Rescale({rounded, scale}, call.result.scale());
    return {digits.value_or(0), FitsExactType(digits, call.result)};
  });
}

bool RoundedDecimalType(Arguments arguments, Overload& overload) {
  const Type given = overload.result;
  const std::optional<int64_t> places = arguments.size() > 1 ? arguments[1].integer : 0;
  if (places && *places < given.scale()) {
    const int scale = static_cast<int>(std::max<int64_t>(*places, 0));
    overload.result = DecimalOfAtMost(1 + given.precision() - given.scale() + scale, scale);
  }
  return true;
}

void AddRounding(FunctionTable& table, Type::Kind kind) {
  for (const auto& [name, kernel] : {std::pair("round", &RoundNumbers<Rounding::kHalfAwayFromZero>),
                                     {"truncate", &RoundNumbers<Rounding::kTowardZero>}}) {
    AddFunction(table, name, {kind, kInt}, kind, kernel).rule =
        kind == kDecimal ? RoundedDecimalType : nullptr;
    AddShorter(table);
  }
}

// Intervals have these too.
void AddSums(FunctionTable& table, Type::Kind kind) {
  AddFunction(table, "+", {kind, kind}, kind, Integers<Plus, int64_t, int64_t>);
  AddFunction(table, "-", {kind, kind}, kind, Integers<Minus, int64_t, int64_t>);
  AddFunction(table, "-", {kind}, kind, Integers<Negative, int64_t>);
  AddFunction(table, "abs", {kind}, kind, Integers<Absolute, int64_t>);
}

constexpr Kernel kMultiplyIntegers = Integers<Times, int64_t, int64_t>;

void AddIntegerFunctions(FunctionTable& table, Type::Kind kind) {
  AddSums(table, kind);
  AddFunction(table, "*", {kind, kind}, kind, kMultiplyIntegers);
  AddFunction(table, "/", {kind, kind}, kind, DivideIntegers<false>);
  AddFunction(table, "%", {kind, kind}, kind, DivideIntegers<true>);
  AddFunction(table, "sign", {kind}, kind, Integers<Signum, int64_t>);
  AddFunction(table, "floor", {kind}, kind, Unchanged);
  AddFunction(table, "ceil", {kind}, kind, Unchanged);
  AddRounding(table, kind);
}

void AddIntervalFunctions(FunctionTable& table, Type::Kind kind) {
  AddSums(table, kind);
  AddFunction(table, "*", {kind, kBigint}, kind, kMultiplyIntegers);
  AddFunction(table, "*", {kBigint, kind}, kind, kMultiplyIntegers);
  AddFunction(table, "/", {kind, kBigint}, kind, DivideIntegers<false>);
}

template <std::optional<Int128> kOperation(Decimal, Decimal, int), bool kDivides = false>
absl::StatusOr<Column> Decimals(const Call& call) {
  const int left = call.operands[0].column().type().scale();
  const int right = call.operands[1].column().type().scale();
  const Int128 limit = PowerOfTen(call.result.precision());
  return MapRows<Int128, Int128>(call, [&](Int128 x, Int128 y) -> absl::StatusOr<Checked<Int128>> {
    if (kDivides && y == 0) return DivisionByZero({x, left});
    const std::optional<Int128> digits = kOperation({x, left}, {y, right}, call.result.scale());
    return Checked<Int128>{digits.value_or(0), digits && *digits < limit && *digits > -limit};
  });
}

// Most products have a type that holds all their digits, so nothing need be rounded or checked.
absl::StatusOr<Column> MultiplyDecimalColumns(const Call& call) {
  const Type& left = call.operands[0].column().type();
  const Type& right = call.operands[1].column().type();
  if (left.scale() + right.scale() != call.result.scale() ||
      left.precision() + right.precision() > call.result.precision()) {
    return Decimals<MultiplyDecimals>(call);
  }
  return MapRows<Int128, Int128>(call, std::multiplies<>());
}

std::optional<Int128> Subtract(Decimal left, Decimal right, int scale) {
  return AddDecimals(left, {-right.digits, right.scale}, scale);
}

std::optional<Int128> Remainder(Decimal left, Decimal right, int /*scale*/) {
  return DecimalRemainder(left, right);
}

bool DecimalResultType(Arguments /*arguments*/, Overload& overload) {
  const Type& left = overload.parameters[0];
  const Type& right = overload.parameters[1];
  const int left_whole = left.precision() - left.scale();
  const int right_whole = right.precision() - right.scale();
  const std::string& name = overload.function->name;
  int whole = std::max(left_whole, right_whole) + 1;
  int scale = std::max(left.scale(), right.scale());
  if (name == "*") {
    whole = left_whole + right_whole + 1;
    scale = left.scale() + right.scale();
  } else if (name == "/") {
    whole = left_whole + right.scale();
    scale = std::max(6, left.scale() + right.precision() + 1);
  } else if (name == "%" || name == "mod") {
    whole = scale == 0 ? right_whole : std::min(left_whole, right_whole);
  }
  overload.result = DecimalOfAtMost(whole + scale, scale);
  return true;
}

// `Operation` takes the unscaled value, and 1 at the same scale.
template <typename Operation>
Function& AddDecimalFunction(FunctionTable& table, std::string_view name, Operation /*stateless*/) {
  return AddFunction(table, name, {kDecimal}, kDecimal, [](const Call& call) {
    return MapRows<Int128>(
        call, [one = PowerOfTen(call.operands[0].column().type().scale())](Int128 x) -> Int128 {
          return Operation()(x, one);
        });
  });
}

// A type with no digit before its point has no room for the number one.
absl::StatusOr<Column> DecimalSigns(const Call& call) {
  const Int128 one = PowerOfTen(call.result.scale());
  const bool fits = FitsDecimal(one, call.result.precision());
  return MapRows<Int128>(call, [&](Int128 x) -> Checked<Int128> {
    if (x == 0) return {x, true};
    return {x < 0 ? -one : one, fits};
  });
}

void AddDecimalFunctions(FunctionTable& table) {
  for (const auto& [name, kernel] : {std::pair("+", &Decimals<AddDecimals>),
                                     {"-", &Decimals<Subtract>},
                                     {"*", &MultiplyDecimalColumns},
                                     {"/", &Decimals<DivideDecimals, true>},
                                     {"%", &Decimals<Remainder, true>}}) {
    AddFunction(table, name, {kDecimal, kDecimal}, kDecimal, kernel).rule = DecimalResultType;
  }
  const auto whole = [](Arguments /*arguments*/, Overload& overload) {
    overload.result = Type::Decimal(overload.result.precision(), 0);
    return true;
  };
  AddDecimalFunction(table, "-", [](Int128 x, Int128) { return -x; });
  AddDecimalFunction(table, "abs", [](Int128 x, Int128) { return x < 0 ? -x : x; });
  AddFunction(table, "sign", {kDecimal}, kDecimal, DecimalSigns);
  AddDecimalFunction(table, "floor", [](Int128 x, Int128 one) {
    return x / one - (x % one < 0 ? 1 : 0);
  }).rule = whole;
  AddDecimalFunction(table, "ceil", [](Int128 x, Int128 one) {
    return x / one + (x % one > 0 ? 1 : 0);
  }).rule = whole;
  AddRounding(table, kDecimal);
}

// These functions cost far more than an indirect call, so they share one loop.
using Unary = double (*)(double);
void AddUnary(FunctionTable& table, std::string_view name, Unary function,
              Type::Kind kind = kDouble) {
  AddFunction(table, name, {kind}, kind, [](const Call& call) {
    return MapRows<double>(call, *static_cast<const Unary*>(call.site.function->context.get()));
  }).context = std::make_shared<Unary>(function);
}

constexpr auto kFloatingRemainder = [](double x, double y) { return std::fmod(x, y); };

void AddFloatingFunctions(FunctionTable& table, Type::Kind kind) {
  AddFunction(table, "+", {kind, kind}, kind, Floating<std::plus<>, double, double>);
  AddFunction(table, "-", {kind, kind}, kind, Floating<std::minus<>, double, double>);
  AddFunction(table, "*", {kind, kind}, kind, Floating<std::multiplies<>, double, double>);
  AddFunction(table, "/", {kind, kind}, kind, Floating<std::divides<>, double, double>);
  AddFunction(table, "%", {kind, kind}, kind,
              Floating<decltype(kFloatingRemainder), double, double>);
  AddFunction(table, "-", {kind}, kind, Floating<std::negate<>, double>);
  const auto add = [&](std::string_view name, Unary function) {
    AddUnary(table, name, function, kind);
  };
  add("abs", [](double x) { return std::abs(x); });
  add("sign", [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); });
  add("floor", [](double x) { return std::floor(x); });
  add("ceil", [](double x) { return std::ceil(x); });
  AddRounding(table, kind);
}

void AddAnalysis(FunctionTable& table) {
  using std::numbers::pi;
  AddUnary(table, "sqrt", [](double x) { return std::sqrt(x); });
  AddUnary(table, "exp", [](double x) { return std::exp(x); });
  AddUnary(table, "ln", [](double x) { return std::log(x); });
  AddUnary(table, "log10", [](double x) { return std::log10(x); });
  AddUnary(table, "log2", [](double x) { return std::log(x) / std::numbers::ln2; });
  AddUnary(table, "sin", [](double x) { return std::sin(x); });
  AddUnary(table, "cos", [](double x) { return std::cos(x); });
  AddUnary(table, "tan", [](double x) { return std::tan(x); });
  AddUnary(table, "cot", [](double x) { return 1 / std::tan(x); });
  AddUnary(table, "asin", [](double x) { return std::asin(x); });
  AddUnary(table, "acos", [](double x) { return std::acos(x); });
  AddUnary(table, "atan", [](double x) { return std::atan(x); });
  AddUnary(table, "sinh", [](double x) { return std::sinh(x); });
  AddUnary(table, "cosh", [](double x) { return std::cosh(x); });
  AddUnary(table, "tanh", [](double x) { return std::tanh(x); });
  AddUnary(table, "degrees", [](double x) { return x * (180 / pi); });
  AddUnary(table, "radians", [](double x) { return x * (pi / 180); });
  AddAlias(table, "log", "ln");
  AddScalar(table, "log", [](double base, double x) { return std::log(x) / std::log(base); });
  AddScalar(table, "power", [](double x, double y) { return std::pow(x, y); });
  AddScalar(table, "atan2", [](double y, double x) { return std::atan2(y, x); });
  AddFunction(table, "pi", {}, kDouble,
              [](const Call& call) { return ForRows(call, [](size_t) { return pi; }); });
  AddFunction(table, "e", {}, kDouble, [](const Call& call) {
    return ForRows(call, [](size_t) { return std::numbers::e; });
  });
}

// The generator that java.util.Random is specified to be, so that a seed gives Flink's numbers.
class JavaRandom {
 public:
  explicit JavaRandom(uint64_t seed) : state_(seed ^ kMultiplier) {}

  double Fraction() {
    const int64_t high = Next(26);
    return std::ldexp(static_cast<double>((high << 27) + Next(27)), -53);
  }

  int64_t Below(int64_t bound) {
    if (std::has_single_bit(static_cast<uint64_t>(bound))) return bound * Next(31) >> 31;
    while (true) {
      const int64_t bits = Next(31);
      if (bits - bits % bound + bound <= int64_t{1} << 31) return bits % bound;
    }
  }

 private:
  static constexpr uint64_t kMultiplier = 0x5deece66d;

  int64_t Next(int bits) {
    state_ = (state_ * kMultiplier + 11) & ((uint64_t{1} << 48) - 1);
    return static_cast<int64_t>(state_ >> (48 - bits));
  }

  uint64_t state_;
};

// A constant seed gives one sequence for all rows. Otherwise each row seeds its own.
JavaRandom& Generator(const Call& call, bool seeded, size_t row) {
  auto& generator = call.site.Cached<std::optional<JavaRandom>>();
  if (!generator || (seeded && !call.operands[0].constant())) {
    generator.emplace(seeded ? call.operands[0].Word(row) : RandomBits());
  }
  return *generator;
}

absl::Status CheckBound(int64_t bound) {
  if (bound > 0) return absl::OkStatus();
  return Invalid("rand_integer takes a bound above zero, not {}", bound);
}

void AddRandom(FunctionTable& table) {
  AddFunction(table, "rand", {kBigint}, kDouble, [](const Call& call) {
    return ForRows(
        call, [&](size_t row) { return Generator(call, !call.operands.empty(), row).Fraction(); });
  }).deterministic = false;
  AddShorter(table);
  Function& below = AddFunction(table, "rand_integer", {kInt, kInt}, kInt, [](const Call& call) {
    return ForRows(call, [&](size_t row) -> absl::StatusOr<int64_t> {
      const int64_t bound = call.operands.back().Word(row);
      WEIR_RETURN_IF_ERROR(CheckBound(bound));
      return Generator(call, call.operands.size() > 1, row).Below(bound);
    });
  });
  below.deterministic = false;
  below.check = [](Arguments arguments) { return CheckInteger<CheckBound, 0>(arguments.last(1)); };
  AddShorter(table);
}

}  // namespace

void AddMathFunctions(FunctionTable& table) {
  for (const Type::Kind kind : {kTinyint, kSmallint, kInt, kBigint}) {
    AddIntegerFunctions(table, kind);
  }
  AddDecimalFunctions(table);
  for (const Type::Kind kind : {kFloat, kDouble}) AddFloatingFunctions(table, kind);
  for (const Type::Kind kind : {kInterval, kMonths}) AddIntervalFunctions(table, kind);
  AddAnalysis(table);
  AddRandom(table);
  AddAlias(table, "mod", "%");
  AddAlias(table, "ceiling", "ceil");
}

}  // namespace weir::expr
