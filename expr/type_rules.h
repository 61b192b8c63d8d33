// Which types convert to which, by Flink's rules.
#pragma once

#include <optional>

#include "common/data/type.h"

namespace weir::expr {

// Whether an argument of type `from` is implicitly converted to `to`: NULL to any type, and a
// number to a wider integer, FLOAT or DOUBLE.
bool Widens(const Type& from, const Type& to);

// The type that values of both types take in a union or a comparison, if there is one.
std::optional<Type> CommonType(const Type& left, const Type& right);

// Whether INSERT converts `from` to a column of type `to` without a CAST.
bool IsAssignable(const Type& from, const Type& to);

bool IsCastable(const Type& from, const Type& to);

// The decimal that holds every value of an integer or decimal type.
Type AsDecimal(const Type& exact);

inline bool IsExact(const Type& type) { return type.is_integer() || type.kind() == Type::kDecimal; }
inline bool IsInterval(const Type& type) {
  return type == Type::kInterval || type == Type::kMonths;
}

// A date, a time or a timestamp.
inline bool IsTemporal(const Type& type) {
  return type.is_timestamp() || type.kind() == Type::kDate || type.kind() == Type::kTime;
}

// Whether `type` or any of its parts is of `kind`.
bool Involves(const Type& type, Type::Kind kind);

// The depth of nested arrays, maps and rows.
int NestingOf(const Type& type);

}  // namespace weir::expr
