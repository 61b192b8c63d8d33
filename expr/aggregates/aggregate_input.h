#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "expr/evaluator.h"
#include "proto/graph.pb.h"

namespace weir::expr {

using AggregateSpecs = google::protobuf::RepeatedPtrField<proto::Aggregate>;

// One aggregate's arguments for the rows of a batch. What it does not have is absent.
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

// An argument that is computed for each row, and where it goes.
struct AggregateArgument {
  const proto::Expression* expression;
  ColumnPtr AggregateInput::* target;
};
std::vector<AggregateArgument> ArgumentsOf(const proto::Aggregate& aggregate);

// Computes the inputs of all of a node's aggregates.
class AggregateInputs {
 public:
  static absl::StatusOr<AggregateInputs> Compile(const AggregateSpecs& specs);

  // `batch` has at least one row. A row that a filter rejects cannot make an argument fail.
  absl::StatusOr<std::vector<AggregateInput>> Evaluate(const Batch& batch) const;

 private:
  struct Step {
    size_t aggregate;
    ColumnPtr AggregateInput::* target;
    std::unique_ptr<Evaluator> evaluator;
    Type type;
    bool can_fail;
    std::optional<size_t> twin;  // An earlier step with the same values. It has the evaluator.
  };

  std::vector<AggregateInput> blank_;
  std::vector<Step> steps_;
  std::vector<size_t> canonical_;  // The aggregates that tell doubles apart by their bytes.
};

// What LISTAGG puts between values.
std::string SeparatorOf(const proto::Aggregate& aggregate);

// The string in a result of EncodeValue.
inline std::string_view TextOfEncoded(std::string_view value) {
  ByteReader in(value);
  in.ReadVarint();
  return in.rest();
}

}  // namespace weir::expr
