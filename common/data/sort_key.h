// Values as bytes whose order is that of CompareValues. State holds these bytes.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "common/base/bytes.h"
#include "common/data/column.h"

namespace weir {

// An integer that orders as the double with these bits does. Every NaN is the greatest.
inline int64_t OrderedBits(int64_t bits) {
  if (std::isnan(std::bit_cast<double>(bits))) return INT64_MAX;
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

// The same for a value of a column of words, where -0.0 is 0.0.
inline int64_t OrderedWord(const Column& column, size_t row) {
  if (!column.type().is_floating()) return column.Int(row);
  return OrderedBits(std::bit_cast<int64_t>(column.Double(row) + 0.0));
}

// No sort key is a prefix of another, so concatenated keys sort by the first, then the second.
void AppendSortKey(const Column& column, size_t row, bool descending, bool nulls_first,
                   ByteBuffer& out);

}  // namespace weir
