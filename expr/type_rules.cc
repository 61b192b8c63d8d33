#include "expr/type_rules.h"

#include <algorithm>
#include <array>

namespace weir::expr {
namespace {

using enum Type::Kind;

// From the narrowest.
constexpr std::array kNumbers = {kTinyint, kSmallint, kInt, kBigint, kDecimal, kFloat, kDouble};

int RankOf(const Type& number) {
  return static_cast<int>(std::ranges::find(kNumbers, number.kind()) - kNumbers.begin());
}

// A row's fields, a map's key and value, or an array's element.
const Schema& PartsOf(const Type& nested) {
  return nested.kind() == kMap ? nested.element().fields() : nested.fields();
}

bool AllParts(const Type& from, const Type& to, bool (*test)(const Type&, const Type&)) {
  return from.kind() == to.kind() &&
         std::ranges::equal(PartsOf(from), PartsOf(to), test, &Field::type, &Field::type);
}

// If 38 digits cannot hold both types, the scale is kept. A large value then overflows, but no
// value is silently rounded.
Type CommonNumber(const Type& narrow, const Type& wide) {
  if (wide.kind() != kDecimal) return narrow.kind() == kDecimal ? kDouble : wide;
  const Type other = AsDecimal(narrow);
  const int whole = std::max(wide.precision() - wide.scale(), other.precision() - other.scale());
  const int scale = std::max(wide.scale(), other.scale());
  return Type::Decimal(std::min(whole + scale, Type::kMaxDecimalDigits), scale);
}

std::optional<Type> CommonNested(const Type& left, const Type& right) {
  Schema parts = PartsOf(left);
  if (parts.size() != PartsOf(right).size()) return std::nullopt;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<Type> common = CommonType(parts[i].type, PartsOf(right)[i].type);
    if (!common) return std::nullopt;
    parts[i].type = *common;
  }
  if (left.kind() == kArray) return Type::ArrayOf(parts[0].type);
  return left.kind() == kMap ? Type::MapOf(parts[0].type, parts[1].type) : Type::RowOf(parts);
}

}  // namespace

bool Widens(const Type& from, const Type& to) {
  if (from == to || from == kNull) return true;
  return from.is_numeric() && to.is_numeric() && to.kind() != kDecimal &&
         RankOf(from) < RankOf(to) && !(from.kind() == kDecimal && to == kFloat);
}

std::optional<Type> CommonType(const Type& left, const Type& right) {
  if (left == right || right == kNull) return left;
  if (left == kNull) return right;
  if (left.is_numeric() && right.is_numeric()) {
    return RankOf(left) < RankOf(right) ? CommonNumber(left, right) : CommonNumber(right, left);
  }
  if (left.is_nested() && left.kind() == right.kind()) return CommonNested(left, right);
  if (!IsTemporal(left) || !IsTemporal(right) ||
      (left.kind() == kTime) != (right.kind() == kTime)) {
    return std::nullopt;
  }
  Type::Kind kind = left.kind() == kTime ? kTime : kTimestamp;
  if (left.kind() == kTimestampLtz || right.kind() == kTimestampLtz) kind = kTimestampLtz;
  return Type::WithPrecision(kind, std::max(left.precision(), right.precision()));
}

bool IsAssignable(const Type& from, const Type& to) {
  if (from == kNull) return true;
  if (to.is_nested()) return AllParts(from, to, IsAssignable);
  if (from.is_numeric() && to.is_numeric()) {
    return to.kind() == kDecimal || RankOf(from) <= RankOf(to);
  }
  return from.kind() == to.kind() || (from.is_timestamp() && to.is_timestamp()) ||
         (from.kind() == kTimestamp && IsTemporal(to));
}

bool IsCastable(const Type& from, const Type& to) {
  if (from == kNull || from == to || to == kString) return true;
  if (to.is_nested()) return AllParts(from, to, IsCastable);
  if (from == kString) return to != kNull && !IsInterval(to);
  if (IsTemporal(from) && IsTemporal(to)) {
    return from.is_timestamp() || to.is_timestamp() || from.kind() == to.kind();
  }
  return (from.is_numeric() || from == kBoolean) && (to.is_numeric() || to == kBoolean);
}

Type AsDecimal(const Type& exact) {
  constexpr std::array kDigits = {3, 5, 10, 19};
  return exact.is_integer() ? Type::Decimal(kDigits[RankOf(exact)], 0) : exact;
}

bool Involves(const Type& type, Type::Kind kind) {
  return type.kind() == kind ||
         (type.is_nested() && std::ranges::any_of(PartsOf(type), [&](const Field& part) {
            return Involves(part.type, kind);
          }));
}

int NestingOf(const Type& type) {
  if (!type.is_nested()) return 0;
  int below = 0;
  for (const Field& part : PartsOf(type)) below = std::max(below, NestingOf(part.type));
  return below + 1;
}

}  // namespace weir::expr
