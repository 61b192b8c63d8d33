// Comparisons, three-valued logic and conditionals.
#include <algorithm>
#include <cmath>
#include <functional>

#include "expr/kernel.h"
#include "expr/numbers.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

using Text = std::string_view;

// A NaN equals any other, as it does in a key. It is neither below nor above a number.
template <typename T, typename Comparison = std::equal_to<>>
bool Relates(const T& left, const T& right) {
  if constexpr (std::same_as<T, double>) {
    if (std::isnan(left) && std::isnan(right)) return Comparison()(0, 0);
  }
  return Comparison()(left, right);
}

template <typename T, typename Comparison>
absl::StatusOr<Column> Compare(const Call& call) {
  return MapRows<T, T>(call, [](T left, T right) { return Relates<T, Comparison>(left, right); });
}

template <typename Comparison>
absl::StatusOr<Column> CompareOthers(const Call& call) {
  const bool decimals = call.operands[0].column().type().kind() == Type::kDecimal;
  return decimals ? Compare<Int128, Comparison>(call) : Compare<Cell, Comparison>(call);
}

template <typename T>
absl::StatusOr<Column> IsDistinct(const Call& call) {
  const Operand& left = call.operands[0];
  const Operand& right = call.operands[1];
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    out.Put(row, left.IsNull(row) != right.IsNull(row) ||
                     !Relates(ValueAt<T>(left, row), ValueAt<T>(right, row)));
  }
  return out.Finish();
}

template <typename T>
absl::StatusOr<Column> NullIf(const Call& call) {
  const Operand& value = call.operands[0];
  const Operand& unwanted = call.operands[1];
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    const T given = ValueAt<T>(value, row);
    if (value.IsNull(row) || (!unwanted.IsNull(row) && Relates(given, ValueAt<T>(unwanted, row)))) {
      out.PutNull(row);
    } else {
      out.Put(row, given);
    }
  }
  return out.Finish();
}

template <typename T>
bool IsNan(T value) {
  if constexpr (std::same_as<T, double>) return std::isnan(value);
  return false;
}

template <typename T>
absl::StatusOr<Column> In(const Call& call) {
  std::vector<T> constants;
  std::vector<Operand> others;
  for (const Operand& candidate : call.operands.subspan(1)) {
    if (candidate.constant() && !candidate.IsNull(0) && !IsNan(ValueAt<T>(candidate, 0))) {
      constants.push_back(ValueAt<T>(candidate, 0));
    } else {
      others.push_back(candidate);
    }
  }
  std::sort(constants.begin(), constants.end());

  const Operand& sought = call.operands[0];
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    const T value = ValueAt<T>(sought, row);
    bool found = !IsNan(value) && std::binary_search(constants.begin(), constants.end(), value);
    bool unknown = false;
    for (const Operand& other : others) {
      unknown |= other.IsNull(row);
      found |= !other.IsNull(row) && Relates(ValueAt<T>(other, row), value);
    }
    if (sought.IsNull(row) || (unknown && !found)) {
      out.PutNull(row);
    } else {
      out.Put(row, found);
    }
  }
  return out.Finish();
}

template <typename T, typename Better>
absl::StatusOr<Column> Extreme(const Call& call) {
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    T best = ValueAt<T>(call.operands[0], row);
    bool null = false;
    for (const Operand& operand : call.operands) {
      null |= operand.IsNull(row);
      if (const T value = ValueAt<T>(operand, row); Better()(value, best)) best = value;
    }
    if (!(null ? out.PutNull(row) : out.Put(row, best))) break;
  }
  return out.Finish();
}

// Runs the kernel that suits the first operand: for words, doubles, text, or anything else.
template <Kernel kWords, Kernel kDoubles, Kernel kText, Kernel kOthers>
absl::StatusOr<Column> ByType(const Call& call) {
  const Type& type = call.operands[0].column().type();
  if (type.layout() == Layout::kWord) return type.is_floating() ? kDoubles(call) : kWords(call);
  return type == Type::kString ? kText(call) : kOthers(call);
}

template <typename Order>
constexpr Kernel kCompare = ByType<Compare<int64_t, Order>, Compare<double, Order>,
                                   Compare<Text, Order>, CompareOthers<Order>>;
// Doubles use Cell's comparison, which orders NaN above every number, as MIN and MAX do.
template <typename Order>
constexpr Kernel kExtreme = ByType<Extreme<int64_t, Order>, Extreme<Cell, Order>,
                                   Extreme<Text, Order>, Extreme<Cell, Order>>;

// Maps have no order, and the order of their entries means nothing.
bool Comparable(std::span<const Argument> /*arguments*/, Overload& overload) {
  return !Involves(overload.parameters[0], Type::kMap);
}

// For two decimals that have no common type.
template <typename Order>
void AddDecimalComparison(FunctionTable& table, std::string_view name) {
  const Kernel kernel = [](const Call& call) {
    const int left = call.operands[0].column().type().scale();
    const int right = call.operands[1].column().type().scale();
    return MapRows<Int128, Int128>(call, [&](Int128 x, Int128 y) {
      return Order()(CompareDecimals({x, left}, {y, right}), 0);
    });
  };
  AddFunction(table, name, {Type::kDecimal, Type::kDecimal}, Type::kBoolean, kernel).rule =
      [](std::span<const Argument> /*arguments*/, Overload& overload) {
        const std::vector<Type>& sides = overload.parameters;
        const auto whole = [](const Type& type) { return type.precision() - type.scale(); };
        return whole(*CommonType(sides[0], sides[1])) < std::max(whole(sides[0]), whole(sides[1]));
      };
}

// The two sides of "=" always have one type, so that they can be the keys of a join.
template <typename Order>
void AddComparison(FunctionTable& table, std::string_view name) {
  if constexpr (!std::same_as<Order, std::equal_to<>>) AddDecimalComparison<Order>(table, name);
  AddFunction(table, name, {kAnyType, kAnyType}, Type::kBoolean, kCompare<Order>).rule = Comparable;
}

void AddComparisons(FunctionTable& table) {
  AddComparison<std::equal_to<>>(table, "=");
  AddComparison<std::not_equal_to<>>(table, "<>");
  AddComparison<std::less<>>(table, "<");
  AddComparison<std::less_equal<>>(table, "<=");
  AddComparison<std::greater<>>(table, ">");
  AddComparison<std::greater_equal<>>(table, ">=");
  const std::initializer_list<Type::Kind> pair = {kAnyType, kAnyType};
  AddFunction(table, "is distinct from", pair, Type::kBoolean,
              ByType<IsDistinct<int64_t>, IsDistinct<double>, IsDistinct<Text>, IsDistinct<Cell>>)
      .rule = Comparable;
  AddVariadic(table, "in", pair, Type::kBoolean,
              ByType<In<int64_t>, In<double>, In<Text>, In<Cell>>)
      .rule = Comparable;
  AddFunction(table, "nullif", pair, kAnyType,
              ByType<NullIf<int64_t>, NullIf<double>, NullIf<Text>, NullIf<Cell>>)
      .rule = Comparable;
  AddVariadic(table, "greatest", pair, kAnyType, kExtreme<std::greater<>>).rule = Comparable;
  AddVariadic(table, "least", pair, kAnyType, kExtreme<std::less<>>).rule = Comparable;
}

// For tests that have an answer for NULL, too.
template <bool kTest(const Operand&, size_t)>
absl::StatusOr<Column> Is(const Call& call) {
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) out.Put(row, kTest(call.operands[0], row));
  return out.Finish();
}

bool Null(const Operand& value, size_t row) { return value.IsNull(row); }
bool True(const Operand& value, size_t row) { return value.Word(row) != 0; }
bool False(const Operand& value, size_t row) { return !True(value, row) && !value.IsNull(row); }

void AddConditionals(FunctionTable& table) {
  using enum Function::Form;
  constexpr Type::Kind kTruth = Type::kBoolean;
  table.push_back({"and", {kTruth, kTruth}, kTruth, nullptr, true, kAnd});
  table.push_back({"or", {kTruth, kTruth}, kTruth, nullptr, true, kOr});
  table.push_back({"coalesce", {kAnyType}, kAnyType, nullptr, true, kCoalesce});
  table.push_back({"ifnull", {kAnyType, kAnyType}, kAnyType, nullptr, false, kCoalesce});
  table.push_back({"case", {kTruth, kAnyType, kAnyType}, kAnyType, nullptr, true, kCase});
  table.push_back({"if", {kTruth, kAnyType, kAnyType}, kAnyType, nullptr, false, kCase});
}

}  // namespace

void AddLogicFunctions(FunctionTable& table) {
  AddComparisons(table);
  AddConditionals(table);

  AddScalar(table, "not", [](bool value) { return !value; });
  AddFunction(table, "is null", {kAnyType}, Type::kBoolean, Is<Null>);
  AddFunction(table, "is true", {Type::kBoolean}, Type::kBoolean, Is<True>);
  AddFunction(table, "is false", {Type::kBoolean}, Type::kBoolean, Is<False>);
}

}  // namespace weir::expr
