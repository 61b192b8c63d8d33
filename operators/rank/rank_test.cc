#include <gmock/gmock.h>

#include "operators/testing/pairs.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Deduplicate, GivesOnlyTheLatestOfAMiniBatchUnlessVersionsMatter) {
  const std::string node = "deduplicate {keep_last: true by_event_time: true mini_batch: true}";
  Pairs latest(node, kPairs);
  latest.Feed({{1, 5}, {1, 7}, {2, 1}, {1, 6}});
  EXPECT_THAT(latest.Changes(), ElementsAre("+I 1|7", "+I 2|1"));

  proto::JobGraph plan = PlanOf(node, kPairs, kPairs);
  proto::Node& join = *plan.add_nodes();
  join.mutable_join()->mutable_temporal();
  join.add_inputs()->set_node(kPlannedNode);
  OperatorHarness versions(plan, kPlannedNode, 256 << 20);
  Batch batch = MakeBatch(kPairs, {{1, 5}, {1, 7}});
  batch.times = batch.columns[1];
  versions.Send(batch);
  EXPECT_THAT(versions.output().rows, ElementsAre("1|5", "1|5", "1|7"));
}

TEST(Rank, UpdatesNumbersAsFlinkAndKeepsOnlyTheTop) {
  Pairs top("rank {order {column: 1} first: 1 last: 2 numbered: true}", kOneMore);
  top.Feed({{0, 5}, {0, 3}, {0, 4}});
  EXPECT_THAT(top.Changes(),
              ElementsAre("+I 0|5|1", "-U 0|5|1", "+U 0|3|1", "+I 0|5|2", "-U 0|5|2", "+U 0|4|2"));
  top.Feed(Sequence(10, 5000, /*one_key=*/true));
  EXPECT_THAT(top.Changes(), IsEmpty());
  EXPECT_LT(top.Report().state_memory_bytes(), 1000);
}

}  // namespace
}  // namespace weir::operators
