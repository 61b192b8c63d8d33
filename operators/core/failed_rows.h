#pragma once

#include <string>
#include <string_view>

#include "expr/row_errors.h"
#include "operators/core/operator.h"

namespace weir::operators {

// Handles a row that an operator cannot process. It fails the job with a message that shows the
// row. If the node skips failed rows, the row is counted as bad and sent to the FAILED port
// instead.
class FailedRows {
 public:
  // `counts` outlives it. Rows have the columns of `schema`.
  FailedRows(const OperatorContext& context, Schema schema, proto::RowCounts& counts);

  absl::Status Reject(const Batch& batch, uint32_t row, std::string_view error);

  // The same for several rows. A retraction is not counted, since the original row was.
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
