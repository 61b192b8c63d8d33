// Turns a function of one row into a kernel. Its C++ types give its SQL signature:
//
//   AddScalar(table, "sqrt", [](double x) { return std::sqrt(x); });
//
// The types are bool, int32_t, int64_t, double, std::string_view and Binary. A NULL argument gives
// NULL without a call. Return std::optional to give NULL otherwise, absl::StatusOr to fail, or
// Checked to fail with an overflow.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <concepts>
#include <initializer_list>
#include <utility>

#include "expr/function.h"

namespace weir::expr {

using FunctionTable = std::vector<Function>;

// The families of functions, a file each.
void AddCastFunctions(FunctionTable& table);
void AddCollectionFunctions(FunctionTable& table);
void AddEncodingFunctions(FunctionTable& table);
void AddJsonFunctions(FunctionTable& table);
void AddLogicFunctions(FunctionTable& table);
void AddMathFunctions(FunctionTable& table);
void AddPlannerFunctions(FunctionTable& table);
void AddRegexFunctions(FunctionTable& table);
void AddSpreadFunctions(FunctionTable& table);
void AddStringFunctions(FunctionTable& table);
void AddTimeFunctions(FunctionTable& table);
void AddTimeTextFunctions(FunctionTable& table);

// Each returns the new overload, which may be amended until the next is added.
Function& AddFunction(FunctionTable& table, std::string_view name,
                      std::initializer_list<Type::Kind> parameters, Type::Kind result,
                      Kernel kernel);
Function& AddVariadic(FunctionTable& table, std::string_view name,
                      std::initializer_list<Type::Kind> parameters, Type::Kind result,
                      Kernel kernel);

// Adds the latest overload again without its last parameter, and so on, `count` times.
void AddShorter(FunctionTable& table, int count = 1);

// Gives the overloads that `name` has so far a second name.
void AddAlias(FunctionTable& table, std::string_view alias, std::string_view name);

// As a Function's `rule`: the result is an array of strings.
bool GivesStrings(std::span<const Argument> arguments, Overload& overload);

// A value of the type BYTES.
struct Binary : std::string_view {};

// A reference to one value of any type in a column.
struct Cell {
  bool IsNull() const { return column->IsNull(row); }

  // A null equals a null, and is less than all else.
  friend std::strong_ordering operator<=>(const Cell& left, const Cell& right) {
    if (left.IsNull() || right.IsNull()) return right.IsNull() <=> left.IsNull();
    return CompareValues(*left.column, left.row, *right.column, right.row) <=> 0;
  }
  friend bool operator==(const Cell& left, const Cell& right) { return std::is_eq(left <=> right); }

  const Column* column;
  size_t row;
};

// The most text that one call makes for one batch, well within what a column holds.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr size_t kMaxTextBytes = size_t{1} << 16;  // Or the fuzzer would mostly copy text.
#else
inline constexpr size_t kMaxTextBytes = size_t{1} << 30;
#endif
absl::Status TooMuchText();

// The total size of the operands, with each constant counted once per row. This estimates the
// output of a function that concatenates them.
size_t OperandBytes(const Call& call);

template <typename T>
inline constexpr Type::Kind kKindOf = kKindOf<typename T::value_type>;
template <>
inline constexpr Type::Kind kKindOf<bool> = Type::kBoolean;
template <>
inline constexpr Type::Kind kKindOf<int32_t> = Type::kInt;
template <>
inline constexpr Type::Kind kKindOf<int64_t> = Type::kBigint;
template <>
inline constexpr Type::Kind kKindOf<double> = Type::kDouble;
template <>
inline constexpr Type::Kind kKindOf<std::string_view> = Type::kString;
template <>
inline constexpr Type::Kind kKindOf<Binary> = Type::kBytes;

// T may also be Int128, for a decimal, or Cell.
template <typename T>
T ValueAt(const Operand& operand, size_t row) {
  if constexpr (std::derived_from<T, std::string_view>) {
    return T{operand.String(row)};
  } else if constexpr (std::same_as<T, double>) {
    return std::bit_cast<double>(operand.Word(row));
  } else if constexpr (std::same_as<T, Int128>) {
    return operand.column().Decimal(operand.IndexOf(row));
  } else if constexpr (std::same_as<T, Cell>) {
    return {&operand.column(), operand.IndexOf(row)};
  } else {
    return static_cast<T>(operand.Word(row));
  }
}

// Whether any operand is null in `row`.
bool HasNull(const Call& call, size_t row);

// A result that may be out of the range of its type. It is two plain values, so that a loop pays
// only for a branch that is never taken.
template <typename T>
struct Checked {
  T value{};
  bool fits = false;
};

// The error for a result that is out of range. It shows the call with the operands of `row`.
absl::Status OverflowAt(const Call& call, size_t row);

// Collects the results of a kernel, which come in the order of their rows.
class ResultWriter {
 public:
  explicit ResultWriter(const Call& call);
  ~ResultWriter();

  // Each returns false if the kernel should stop, because Finish is going to fail.
  bool Put(size_t row, std::integral auto value) {
    words_[row] = value;
    return true;
  }
  bool Put(size_t row, double value) { return Put(row, std::bit_cast<int64_t>(value)); }
  bool Put(size_t row, Int128 decimal) {
    if (!words_.empty()) return Put(row, static_cast<int64_t>(decimal));
    others_.AppendDecimal(decimal);
    return true;
  }
  bool Put(size_t row, std::string_view value);
  bool Put(size_t row, Cell value);
  bool PutNull(size_t row);
  bool Fail(const absl::Status& status);

  template <typename T>
  bool Put(size_t row, const std::optional<T>& value) {
    return value ? Put(row, *value) : PutNull(row);
  }
  template <typename T>
  bool Put(size_t row, const absl::StatusOr<T>& value) {
    return value.ok() ? Put(row, *value) : Fail(value.status());
  }

  template <typename T>
  bool Put(size_t row, const Checked<T>& result) {
    if (!result.fits) [[unlikely]] {
      return Overflow(row);
    }
    return Put(row, result.value);
  }

  absl::StatusOr<Column> Finish();

 private:
  bool Overflow(size_t row);

  const Call& call_;
  std::vector<int64_t> words_;
  RowList null_words_;
  Column others_;  // Has the result's type, but holds rows only if those are not words.
  size_t text_bytes_ = 0;
  absl::Status status_;
};

// Applies `function` to each row without a NULL, reading the operands as `Args`.
template <typename... Args, typename RowFunction>
absl::StatusOr<Column> MapRows(const Call& call, RowFunction function) {
  ResultWriter out(call);
  const auto loop = [&](const std::conditional_t<true, Operand, Args>... operands) {
    const bool nullable = (operands.column().may_have_nulls() || ...);
    for (size_t row = 0, rows = call.rows; row < rows; ++row) {
      if (nullable && (operands.IsNull(row) || ...)) {
        out.PutNull(row);
      } else if (!out.Put(row, function(ValueAt<Args>(operands, row)...))) {
        return;
      }
    }
  };
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    loop(call.operands[kIndex]...);
  }(std::index_sequence_for<Args...>());
  return out.Finish();
}

// The same for a function that takes the row's number, and reads the operands itself.
template <typename RowFunction>
absl::StatusOr<Column> ForRows(const Call& call, RowFunction function) {
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    if (!(HasNull(call, row) ? out.PutNull(row) : out.Put(row, function(row)))) break;
  }
  return out.Finish();
}

// Lets a function whose output can be far larger than its input, such as REPEAT, fail before it
// allocates. `least_bytes` gives a lower bound on the size of one row's result.
template <typename... Args, typename RowFunction>
absl::Status CheckTextFits(const Call& call, RowFunction least_bytes) {
  Int128 total = 0;
  const bool nullable = std::ranges::any_of(
      call.operands, [](const Operand& operand) { return operand.column().may_have_nulls(); });
  for (size_t row = 0; row < call.rows; ++row) {
    if (nullable && HasNull(call, row)) continue;
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      total += std::max<Int128>(least_bytes(ValueAt<Args>(call.operands[kIndex], row)...), 0);
    }(std::index_sequence_for<Args...>());
    if (total > kMaxTextBytes) return TooMuchText();
  }
  return absl::OkStatus();
}

// MapRows for a function that appends its result to the ByteBuffer which it takes first. It returns
// nothing, or whether there is a result.
template <typename... Args, typename RowFunction>
absl::StatusOr<Column> MapToText(const Call& call, RowFunction function) {
  ByteBuffer text;
  return MapRows<Args...>(call, [&](Args... arguments) -> std::optional<std::string_view> {
    text.Clear();
    if constexpr (std::is_void_v<decltype(function(text, arguments...))>) {
      function(text, arguments...);
    } else if (!function(text, arguments...)) {
      return std::nullopt;
    }
    return text.view();
  });
}

template <typename Lambda, typename Result, typename... Args>
Function& AddScalar(FunctionTable& table, std::string_view name,
                    Result (Lambda::*)(Args...) const) {
  return AddFunction(table, name, {kKindOf<Args>...}, kKindOf<Result>,
                     [](const Call& call) { return MapRows<Args...>(call, Lambda()); });
}

// A lambda that takes a ByteBuffer& first gives a string, as MapToText has it.
template <typename Lambda, typename Result, typename... Args>
Function& AddScalar(FunctionTable& table, std::string_view name,
                    Result (Lambda::*)(ByteBuffer&, Args...) const) {
  return AddFunction(table, name, {kKindOf<Args>...}, Type::kString,
                     [](const Call& call) { return MapToText<Args...>(call, Lambda()); });
}

template <typename Lambda>
  requires std::is_empty_v<Lambda>
Function& AddScalar(FunctionTable& table, std::string_view name, Lambda /*captures_nothing*/) {
  return AddScalar(table, name, &Lambda::operator());
}

// Caches what a call site compiles from text, such as patterns, so that a constant is compiled only
// once. T::Compile returns a StatusOr<T>.
template <typename T>
class CompiledCache {
 public:
  // Good until the next call.
  absl::StatusOr<T>& Get(std::string_view text) {
    constexpr size_t kMaxEntries = 16;
    for (auto& [known, compiled] : entries_) {
      if (known == text) return compiled;
    }
    if (entries_.size() == kMaxEntries) entries_.clear();
    return entries_.emplace_back(text, T::Compile(text)).second;
  }

 private:
  std::vector<std::pair<std::string, absl::StatusOr<T>>> entries_;
};

// As a Function's `check`: refuses an integer literal at `kIndex` for which `kCheck` fails.
template <absl::Status kCheck(int64_t), size_t kIndex>
absl::Status CheckInteger(std::span<const Argument> arguments) {
  if (kIndex >= arguments.size() || !arguments[kIndex].integer) return absl::OkStatus();
  return kCheck(*arguments[kIndex].integer);
}

// As a Function's `check`: refuses a literal at `kIndex` that T does not compile.
template <typename T, size_t kIndex>
absl::Status CheckCompiles(std::span<const Argument> arguments) {
  if (kIndex >= arguments.size() || !arguments[kIndex].text) return absl::OkStatus();
  return T::Compile(*arguments[kIndex].text).status();
}

}  // namespace weir::expr
