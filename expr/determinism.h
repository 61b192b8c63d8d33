#pragma once

namespace weir::proto {
class Expression;
}  // namespace weir::proto

namespace weir::expr {

// Whether equal rows always give equal values, as they do not with NOW() or RAND().
bool IsDeterministic(const proto::Expression& expression);

// If true, the two have the same value in every row, so either can replace the other.
bool GiveSameValues(const proto::Expression& left, const proto::Expression& right);

}  // namespace weir::expr
