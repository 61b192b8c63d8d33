#pragma once

#include <string>
#include <string_view>

#include "expr/row_errors.h"
#include "operators/core/operator.h"

namespace weir::operators {

// What becomes of a row that an operator cannot work on. It fails the job with a message that shows
// it, or, if the node skips failed rows, is counted as bad and goes to the FAILED port.
class FailedRows {
 public:
  // `counts` outlives it. Rows have the columns of `schema`.
  FailedRows(const OperatorContext& context, Schema schema, proto::RowCounts& counts);

  absl::Status Reject(const Batch& batch, uint32_t row, std::string_view error);

  // The same for several. A retraction is not counted, since the row that it takes back was.
  absl::Status Reject(const Batch& batch, const expr::RowErrors& errors);

  void Report(proto::NodeReport& report) const;

 private:
  const OperatorContext context_;
  const Schema schema_;
  proto::RowCounts& counts_;
  std::string first_skipped_;
};

// A row as JSON, for a message.
std::string SpellRow(const Schema& schema, const Batch& batch, uint32_t row);

}  // namespace weir::operators
