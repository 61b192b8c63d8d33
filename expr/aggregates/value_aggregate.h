#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/data/column.h"
#include "expr/aggregates/aggregate_function.h"

namespace weir::expr {

// Builds the results of the functions that keep input values, such as MIN_BY, FIRST_VALUE and
// LISTAGG. To get one result, call Append for each kept value in the function's order, then Finish.
class ValueAggregate {
 public:
  explicit ValueAggregate(const proto::Aggregate& spec);

  // `value` is as EncodeValue wrote it. Only COLLECT looks at the number of `copies`.
  void Append(std::string_view value, Column& results, int64_t copies = 1);
  absl::Status Finish(Column& results);

 private:
  const proto::Aggregate::Function function_;
  const std::string separator_;
  size_t count_ = 0;
  ByteBuffer text_;
};

}  // namespace weir::expr
