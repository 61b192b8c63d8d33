#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/testing/status.h"
#include "connectors/kafka/spec.h"
#include "operators/factory.h"
#include "operators/testing/pairs.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(GroupAggregate, HoldsBackASumThatOverflowsWithinAnUpdate) {
  Pairs sum("group_aggregate {" + kSum + "}", kPairs, /*updating=*/true);
  sum.Feed({{1, -5}, {1, INT64_MAX}, {1, 1}});
  sum.Changes();
  Batch update = MakeBatch(kPairs, {{1, -5}, {1, -6}});
  update.kinds = {RowKind::kUpdateBefore, RowKind::kUpdateAfter};
  sum.Send(update);
  EXPECT_THAT(sum.Changes(), ElementsAre("-U 1|9223372036854775803", "+U 1|9223372036854775802"));
}

TEST(GroupAggregate, CountsTheRetractionOfAValueThatItDoesNotHold) {
  for (const char* function : {"MAX", "FIRST_VALUE"}) {
    Pairs group("group_aggregate {" + AggregateText(function, kPairs, 1, Type::kBigint) + "}",
                kPairs, /*updating=*/true);
    group.Feed({{1, 5}, {1, 7}});
    group.Feed({{1, 6}}, RowKind::kDelete);
    EXPECT_EQ(group.Report().counts().unmatched(), 1) << function;
  }
}

TEST(GroupAggregate, SkipsAnUnchangedResultAndCountsAnUnknownRow) {
  Pairs sum("group_aggregate {" + kSum + "}", kPairs, /*updating=*/true);
  sum.Feed({{1, 5}, {1, 0}, {1, 2}});
  sum.Feed({{2, 9}}, RowKind::kDelete);
  EXPECT_THAT(sum.Changes(), ElementsAre("+I 1|5", "-U 1|5", "+U 1|7"));
  EXPECT_EQ(sum.Report().counts().unmatched(), 1);
}

TEST(GroupAggregate, EmitsNoUpdateBeforeIfAllItsSinksTakeUpserts) {
  proto::JobGraph plan = PlanOf("group_aggregate {" + kSum + "}", kPairs, kPairs);
  const auto add_sink = [&](bool upserts) {
    proto::Node& sink = *plan.add_nodes();
    connectors::kafka::MutableKafkaOf(*sink.mutable_sink()).set_upserts(upserts);
    sink.add_inputs()->set_node(kPlannedNode);
  };
  const auto results = [&] {
    OperatorHarness sum(plan, kPlannedNode, 256 << 20);
    sum.Send(MakeBatch(kPairs, {{1, 5}, {1, 2}}));
    return sum.output().rows;
  };
  add_sink(/*upserts=*/true);
  EXPECT_THAT(results(), ElementsAre("1|5", "1|7"));
  add_sink(/*upserts=*/false);
  EXPECT_THAT(results(), ElementsAre("1|5", "1|5", "1|7"));
}

TEST(GroupAggregate, CountsDistinctValuesApartForEachFilter) {
  const Schema input = Concatenated(kPairs, {{"a", Type::kBoolean}, {"b", Type::kBoolean}});
  std::string aggregates;
  Schema output = {kPairs[0]};
  // More aggregates than one DistinctFilter can share.
  for (const int filter : {2, 0, 3, 2, 2, 2, 2, 2, 2, 3}) {
    aggregates += AggregateText(
        "COUNT", input, 1, Type::kBigint,
        "distinct: true " + (filter == 0 ? "" : "filter " + ColumnText(input, filter)));
    output.push_back({"", Type::kBigint});
  }
  OperatorHarness op(PlanOf("group_aggregate {" + aggregates + "}", input, output), kPlannedNode,
                     256 << 20);
  op.Send(MakeBatch(input, {{1, 5, true, false}, {1, 6, false, false}, {2, 5, true, true}}));
  op.Checkpoint();
  op.Restore();
  op.Send(MakeBatch(input, {{1, 5, true, true}, {1, kNull, true, true}, {1, 7, true, kNull}}));
  EXPECT_EQ(op.output().rows.back(), "1|2|3|1|2|2|2|2|2|2|1");
}

TEST(GroupAggregate, FailsIfASingleValueIsTwo) {
  TestJob job(
      PlanOf("group_aggregate {" + AggregateText("SINGLE_VALUE", kPairs, 1, Type::kBigint) + "}",
             kPairs, kPairs));
  RecordingOutput output;
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<Operator> op,
                       OpenDownstreamOperator({&job.context(), kPlannedNode, {0, 1}, &output}));
  EXPECT_OK(op->Process(MakeBatch(kPairs, {{1, 5}})));
  EXPECT_THAT(MessageOf(op->Process(MakeBatch(kPairs, {{1, kNull}}))),
              ::testing::HasSubstr("more than one row"));
  EXPECT_THAT(output.rows, ElementsAre("1|5"));
}

TEST(Over, LagsOverNulls) {
  const std::string more =
      fmt::format("arguments {{literal {{integer: 2}}}} arguments {}", ColumnText(kPairs, 0));
  Pairs lag("over {" + AggregateText("LAG", kPairs, 1, Type::kBigint, more) + "}", kOneMore);
  lag.Feed({{7, 1}, {7, kNull}, {7, 3}, {7, 4}, {7, 5}});
  EXPECT_THAT(lag.output().rows, ElementsAre("7|1|7", "7|null|7", "7|3|1", "7|4|null", "7|5|3"));
}

TEST(Over, TakesARowBehindTheWatermarkUntilItsKeyHasMovedOn) {
  Pairs sum("over {by_event_time: true preceding: 1" + kSum + "}", kOneMore);
  sum.Feed({{1, 10}});
  sum.RaiseWatermark(50);
  sum.Feed({{1, 10}, {1, 20}});
  sum.RaiseWatermark(51);
  EXPECT_THAT(sum.output().rows, ElementsAre("1|10|10", "1|20|30"));
  EXPECT_EQ(sum.Report().counts().late(), 1);
}

TEST(Over, WorksInProcessingTime) {
  Pairs sum("over {range: true preceding: 10" + kSum + "}", kOneMore);
  sum.Feed({{1, 1}, {1, 2}});
  EXPECT_THAT(sum.output().rows, IsEmpty());
  sum.Pass(10);
  sum.Feed({{1, 4}});
  sum.Pass(1);
  sum.Feed({{1, 8}});
  sum.Finish();
  EXPECT_THAT(sum.output().rows, ElementsAre("1|1|3", "1|2|3", "1|4|7", "1|8|12"));
}

TEST(PreAggregate, CombinesOnlyRowsOfOneSliceThatAreOnTime) {
  Pairs pre("pre_aggregate {key_columns: 0 slice_ms: 10" + kSum +
                AggregateText("COUNT", kPairs, -1, Type::kBigint) + "}",
            kOneMore);
  Batch batch = MakeBatch(kPairs, {{1, 1}, {1, 12}, {2, 3}, {1, 4}, {1, 5}, {1, 6}, {1, 13}});
  batch.times = batch.columns[1];
  batch.AddWatermark(4, 9);
  pre.Send(batch);
  EXPECT_THAT(pre.output().rows, ElementsAre("1|5|2", "1|25|2", "2|3|1", "1|5|1", "1|6|1"));
  EXPECT_THAT(pre.output().times, ElementsAre(1, 12, 3, 5, 6));
}

TEST(PreAggregate, DoesNotCombineIfTheirSumWouldOverflow) {
  Pairs pre("pre_aggregate {key_columns: 0" + kSum + "}", kPairs);
  pre.Feed({{1, INT64_MAX}, {1, 2}});
  EXPECT_THAT(pre.Changes(), ElementsAre("+I 1|9223372036854775807", "+I 1|2"));
}

TEST(PreAggregate, OnlyProjectsWhileCombiningDoesNotPay) {
  Pairs pre("pre_aggregate {key_columns: 0" + kSum + "}", kPairs);
  pre.Feed({{1, 1}, {1, 2}});
  EXPECT_THAT(pre.Changes(), ElementsAre("+I 1|3"));
  pre.Feed(Sequence(0, 20'000, /*one_key=*/false));
  pre.Changes();
  pre.Feed({{1, 1}, {1, 2}});
  EXPECT_THAT(pre.Changes(), ElementsAre("+I 1|1", "+I 1|2"));
}

TEST(PreAggregate, FeedsWindowsThatAddItsCounts) {
  const Schema bounds = {kPairs[0], {"start", Type::kTimestamp}, {"end", Type::kTimestamp}};
  const std::string count = AggregateText("COUNT", kPairs, 1, Type::kBigint, "merges: true");
  for (const bool sliced : {false, true}) {
    const std::string hop = fmt::format(
        "window {{key_columns: 0 size_ms: 20 slide_ms: 10 triggers {{}} sliced: {}", sliced);
    Pairs counting(hop + count + "}", Concatenated(bounds, {kPairs[1]}));
    Pairs bare(hop + "}", bounds);
    for (Pairs* window : {&counting, &bare}) {
      window->Feed({{1, 3}, {1, 12}});
      window->Finish();
    }
    EXPECT_THAT(counting.output().rows, ElementsAre("1|-10|10|3", "1|0|20|15", "1|10|30|12"));
    EXPECT_THAT(bare.output().rows, ElementsAre("1|-10|10", "1|0|20", "1|10|30"));
  }
}

TEST(Listagg, JoinsInOrderOfArrival) {
  const Schema words = {kPairs[0], {"word", Type::kString}};
  const std::string listagg =
      AggregateText("LISTAGG", words, 1, Type::kString, "arguments {literal {text: '; '}}");
  for (const std::string node :
       {"group_aggregate {",
        "window {key_columns: 0 shape: GLOBAL triggers {kind: COUNT count: 4}"}) {
    OperatorHarness op(PlanOf(node + listagg + "}", words, words), kPlannedNode, 1 << 20);
    op.Send(MakeBatch(words, {{1, "b"}, {1, kNull}, {1, ""}, {1, "a"}}));
    ASSERT_FALSE(op.output().rows.empty());
    EXPECT_EQ(op.output().rows.back(), "1|b; ; a");
  }
}

}  // namespace
}  // namespace weir::operators
