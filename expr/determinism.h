#pragma once

namespace weir {

namespace proto {
class Expression;
}  // namespace proto

// Whether equal rows always give equal values, as they do not with NOW() or RAND().
bool IsDeterministic(const proto::Expression& expression);

// True promises that the two have the same value in every row, so that one can stand for both.
bool GiveSameValues(const proto::Expression& left, const proto::Expression& right);

}  // namespace weir
