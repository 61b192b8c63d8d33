#include "expr/aggregates/fixed_point.h"

#include <array>

namespace weir::expr {

void AddShifted(std::span<int64_t> sum, Unsigned128 size, int bit, bool subtract) {
  const int shift = bit % 64;
  const Unsigned128 upper = size >> (64 - shift);
  const std::array<uint64_t, 3> parts = {static_cast<uint64_t>(size << shift),
                                         static_cast<uint64_t>(upper),
                                         static_cast<uint64_t>(upper >> 64)};
  sum = sum.subspan(bit / 64);
  Int128 carry = 0;
  for (size_t i = 0; i < sum.size() && (i < parts.size() || carry != 0); ++i, carry >>= 64) {
    const Int128 part = i < parts.size() ? parts[i] : 0;
    carry += static_cast<uint64_t>(sum[i]) + (subtract ? -part : part);
    sum[i] = static_cast<int64_t>(carry);
  }
}

void AddWords(std::span<int64_t> sum, const int64_t* other) {
  Unsigned128 carry = 0;
  for (size_t i = 0; i < sum.size(); ++i, carry >>= 64) {
    carry += Unsigned128{static_cast<uint64_t>(sum[i])} + static_cast<uint64_t>(other[i]);
    sum[i] = static_cast<int64_t>(carry);
  }
}

}  // namespace weir::expr
