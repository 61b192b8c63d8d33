// Sums in runs of words, as two's complement numbers with the lowest word first. A run that reaches
// from the least double to 2^64 times the greatest adds doubles with no rounding at all, so that
// taking one out again leaves no trace.
#pragma once

#include <cstdint>
#include <span>

#include "expr/numbers.h"

namespace weir::expr {

// Adds `size` * 2^`bit`, or subtracts it.
void AddShifted(std::span<int64_t> sum, Unsigned128 size, int bit, bool subtract);

// `other` is as long as `sum`.
void AddWords(std::span<int64_t> sum, const int64_t* other);

}  // namespace weir::expr
