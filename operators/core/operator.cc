#include "operators/core/operator.h"

#include "common/graph/row_counts.h"
#include "common/graph/topology.h"

namespace weir::operators {

Schema OperatorContext::input_schema() const { return SchemaOf(job->graph, node().inputs(0)); }

std::vector<const proto::SubtaskState*> OperatorContext::restored() const {
  std::vector<const proto::SubtaskState*> states;
  for (const proto::SubtaskState& state : job->restored) {
    if (state.state_name() == node().state_name()) states.push_back(&state);
  }
  return states;
}

proto::RowCounts OperatorContext::restored_counts() const {
  proto::RowCounts total;
  for (const proto::SubtaskState* state : restored()) {
    if (state->subtask() % subtask.count == subtask.index) AddCounts(state->counts(), total);
  }
  return total;
}

}  // namespace weir::operators
