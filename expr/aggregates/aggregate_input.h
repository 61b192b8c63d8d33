#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "expr/aggregates/aggregate_function.h"
#include "expr/evaluator.h"

namespace weir::expr {

using AggregateSpecs = google::protobuf::RepeatedPtrField<proto::Aggregate>;

// One aggregate's arguments for the rows of a batch. Those that it lacks are null.
struct AggregateInput {
  // False for a row that the filter rejects, or with a null argument that the function skips.
  bool Takes(size_t row) const {
    return (!filter || filter->Int(row) != 0) && (!value || !value->IsNull(row) || takes_null) &&
           (!rank || !rank->IsNull(row));
  }

  ColumnPtr value;
  ColumnPtr rank;      // The second argument of min_by and max_by.
  ColumnPtr fallback;  // The third argument of LAG.
  ColumnPtr filter;
  bool takes_null = false;
};

// One input for each of a node's aggregates.
using AggregateBatch = std::vector<AggregateInput>;

struct AggregateArgument {
  const proto::Expression* expression;
  ColumnPtr AggregateInput::* target;
};
std::vector<AggregateArgument> ArgumentsOf(const proto::Aggregate& aggregate);

class AggregateInputs {
 public:
  static absl::StatusOr<AggregateInputs> Compile(const AggregateSpecs& specs);

  // `batch` has at least one row. A row that a filter rejects cannot make an argument fail.
  absl::StatusOr<AggregateBatch> Evaluate(const Batch& batch) const;

 private:
  struct Step {
    size_t aggregate;
    ColumnPtr AggregateInput::* target;
    std::unique_ptr<Evaluator> evaluator;
    Type type;
    bool can_fail;
    // An earlier step with the same expression, whose result is reused.
    std::optional<size_t> same_as;
  };

  AggregateBatch blank_;
  std::vector<Step> steps_;
  std::vector<size_t> canonical_;  // Aggregates whose doubles need one form for 0.0 and NaN.
};

}  // namespace weir::expr
