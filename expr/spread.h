// Variance and standard deviation. An aggregate gives the exact moments of its values as BYTES, and
// the function "spread of" turns those into a result. Its other arguments are the number of values,
// whether they are a sample, and whether to take the root.
#pragma once

#include "common/base/bytes.h"
#include "expr/big_number.h"

namespace weir::expr {

struct Moments {
  void Encode(ByteBuffer& out) const;
  static Moments Decode(ByteReader& in);

  BigNumber sum;       // Of decimals, without the point, at the scale of the result.
  BigNumber squares;   // Their sum, at twice that scale.
  bool finite = true;  // No value is NaN or an infinity.

  // The state is unchanged since it was restored from format 1. The result that was emitted then
  // has yet to be retracted, so it must be recomputed with that release's rounding.
  bool as_in_format_one = false;
};

}  // namespace weir::expr
