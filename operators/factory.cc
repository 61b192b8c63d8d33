#include "operators/factory.h"

#include "operators/aggregate/aggregate_operators.h"
#include "operators/calc/calc_operator.h"
#include "operators/changelog/changelog_operators.h"
#include "operators/join/joins.h"
#include "operators/plugin/process_operator.h"
#include "operators/rank/rank_operators.h"
#include "operators/sink/sink_operator.h"
#include "operators/window/general/general_operator.h"
#include "operators/window/sliced/sliced_operator.h"

namespace weir::operators {
namespace {

OpenedOperator OpenJoin(const OperatorContext& context) {
  const proto::Join& join = context.node().join();
  if (join.has_interval()) return OpenIntervalJoin(context);
  if (join.has_windowed()) return OpenWindowJoin(context);
  return join.has_temporal() ? OpenTemporalJoin(context) : OpenRegularJoin(context);
}

}  // namespace

OpenedOperator OpenDownstreamOperator(const OperatorContext& context) {
  switch (context.node().kind_case()) {
    case proto::Node::kCalc:
      return OpenCalcOperator(context);
    case proto::Node::kSink:
      return OpenSinkOperator(context);
    case proto::Node::kWindow:
      return context.node().window().sliced() ? OpenSlicedOperator(context)
                                              : OpenGeneralOperator(context);
    case proto::Node::kUnnest:
      return OpenUnnest(context);
    case proto::Node::kPreAggregate:
      return OpenPreAggregate(context);
    case proto::Node::kGroupAggregate:
      return OpenGroupAggregate(context);
    case proto::Node::kOver:
      return OpenOver(context);
    case proto::Node::kRank:
      return OpenRank(context);
    case proto::Node::kDeduplicate:
      return OpenDeduplicate(context);
    case proto::Node::kJoin:
      return OpenJoin(context);
    case proto::Node::kNormalize:
      return OpenNormalize(context);
    case proto::Node::kMaterialize:
      return OpenMaterialize(context);
    case proto::Node::kProcess:
      return OpenProcessOperator(context);
    default:
      return Invalid("this release does not know that kind of operator");
  }
}

}  // namespace weir::operators
