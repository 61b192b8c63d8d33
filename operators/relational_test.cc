// What the models do not reach: the clock, large keys, types, and the operators without state.

#include <array>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/data/value_codec.h"
#include "common/data/value_text.h"
#include "common/testing/chance.h"
#include "common/testing/rows.h"
#include "common/testing/status.h"
#include "expr/aggregates/fixed_width_aggregate.h"
#include "operators/core/result_rows.h"
#include "operators/factory.h"
#include "operators/testing/operator_harness.h"
#include "operators/testing/pairs.h"
#include "operators/testing/plans.h"
#include "state/sorted_map.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const Schema kOneMore = Concatenated(kPairs, {{"n", Type::kBigint}});
const std::string kSum = AggregateText("SUM", kPairs, 1, Type::kBigint);

std::vector<TestRow> Sequence(int64_t from, int64_t to, bool one_key) {
  std::vector<TestRow> rows;
  for (int64_t i = from; i < to; ++i) rows.push_back({one_key ? 0 : i, i});
  return rows;
}

std::unique_ptr<state::StateStore> ScratchStore(TestJob& job) {
  return state::StateStore::Open({.folder = job.folder() / "state",
                                  .key_groups = {0, 1},
                                  .cache = job.context().memory->block_cache(),
                                  .stopping = &job.context().stopping},
                                 {}, CheckpointId())
      .value();
}

TEST(SortedMap, AgreesWithAModelBeyondMemory) {
  TestJob job({});
  const std::unique_ptr<state::StateStore> store = ScratchStore(job);
  state::StateTable table(*store, 200'000);
  Chance chance(1);
  std::map<std::string, std::string> model;
  const auto same = [&](const state::SortedMap::Cursor& cursor, auto entry) {
    return entry == model.end()
               ? !cursor
               : cursor && cursor.key() == entry->first && cursor.value() == entry->second;
  };
  for (int step = 0; step < 12'000; ++step) {
    state::SortedMap map(table, {}, 0);
    const std::string key =
        std::to_string(chance.Between(0, 4000)) + std::string(chance.Between(0, 1) * 200, 'k');
    const auto from = model.lower_bound(key);
    ASSERT_TRUE(same(map.Before(key), from == model.begin() ? model.end() : std::prev(from)))
        << step;
    state::SortedMap::Cursor cursor = map.From(key);
    ASSERT_TRUE(same(cursor, from)) << step;
    if (chance.Between(0, 12'000) > step) {
      map.Put(key,
              model[key] = std::string(chance.OneIn(100) ? 5000 : chance.Between(0, 200), 'v'));
    } else if (cursor) {
      cursor.Erase();
      ASSERT_TRUE(same(cursor, model.erase(from))) << step;
    }
    ASSERT_LT(table.memory_bytes(), 250'000);
  }
  state::SortedMap map(table, {}, 0);
  auto entry = model.begin();
  for (auto cursor = map.First(); cursor; cursor.Erase()) ASSERT_TRUE(same(cursor, entry++));
  EXPECT_TRUE(entry == model.end() && map.empty());
  EXPECT_FALSE(store->untouched());
  EXPECT_OK(table.status());
}

TEST(WordAggregate, OnlyItsResultCanOverflow) {
  const auto of = [](proto::Aggregate::Function function, const Type& input, const Type& output,
                     const std::vector<Int128>& values) {
    expr::AggregateSpecs specs;
    proto::Aggregate& spec = *specs.Add();
    spec.set_function(function);
    *spec.add_arguments()->mutable_type() = ToProto(input);
    *spec.mutable_type() = ToProto(output);
    const expr::WordAggregate::Layout layout(specs, expr::WordAggregate::Use::kWindows);
    const expr::WordAggregate& aggregate = *layout.slots[0].aggregate;
    std::vector<int64_t> state(layout.words);
    Column column(input);
    for (const Int128 value : values) {
      column.AppendDecimal(value);
      aggregate.Add(state.data(), &column, column.size() - 1);
    }
    Column result(output);
    const absl::Status status = aggregate.AppendResult(state.data(), result);
    if (!status.ok()) return MessageOf(status).substr(0, MessageOf(status).find(','));
    ByteBuffer text;
    AppendAsPrinted(result, 0, text);
    return std::string(text.view());
  };
  using Spec = proto::Aggregate;
  EXPECT_EQ(of(Spec::SUM, Type::kTinyint, Type::kTinyint, {100, 100}), "overflow: 200");
  EXPECT_EQ(of(Spec::AVG, Type::kTinyint, Type::kTinyint, {100, 101}), "100");
  EXPECT_EQ(of(Spec::SUM, Type::kSmallint, Type::kSmallint, {32'767, 1, -2}), "32766");
  EXPECT_EQ(of(Spec::SUM, Type::kBigint, Type::kBigint, {INT64_MIN, -1}),
            "overflow: -9223372036854775809");
  EXPECT_EQ(of(Spec::AVG, Type::kBigint, Type::kBigint, std::vector<Int128>(100'000, INT64_MIN)),
            "-9223372036854775808");
  EXPECT_EQ(of(Spec::AVG, Type::Decimal(6, 2), Type::Decimal(38, 6), {100, 100, 0}), "0.666667");
  EXPECT_EQ(of(Spec::AVG, Type::Decimal(9, 6), Type::Decimal(38, 6), {-1'000'001, 0}), "-0.500001");
  const Type wide = Type::Decimal(38, 0);
  const Int128 most = PowerOfTen(38) - 1;
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, 1}), "overflow: 1" + std::string(38, '0'));
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, most, most}), "overflow: 3e+38");
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, most, -most, -most, 7}), "7");
  EXPECT_EQ(of(Spec::AVG, wide, wide, std::vector(200'000, most)), std::string(38, '9'));
}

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

TEST(GroupAggregate, SaysNothingOfAnEqualResultAndCountsAnUnknownRow) {
  Pairs sum("group_aggregate {" + kSum + "}", kPairs, /*updating=*/true);
  sum.Feed({{1, 5}, {1, 0}, {1, 2}});
  sum.Feed({{2, 9}}, RowKind::kDelete);
  EXPECT_THAT(sum.Changes(), ElementsAre("+I 1|5", "-U 1|5", "+U 1|7"));
  EXPECT_EQ(sum.Report().counts().unmatched(), 1);
}

TEST(GroupAggregate, TakesNothingBackIfAllItsSinksTakeUpserts) {
  proto::JobGraph plan = PlanOf("group_aggregate {" + kSum + "}", kPairs, kPairs);
  const auto add_sink = [&](bool upserts) {
    proto::Node& sink = *plan.add_nodes();
    sink.mutable_sink()->mutable_kafka()->set_upserts(upserts);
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
  for (const int filter : {2, 0, 3, 2, 2, 2, 2, 2, 2, 3}) {  // More than one record has bits for.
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

TEST(TimeToLive, RunsFromTheLastWriteAndAcrossARestore) {
  Pairs sum("group_aggregate {ttl_ms: 100" + kSum + "}", kPairs);
  sum.Feed({{1, 1}, {2, 1}});
  sum.Pass(99);
  sum.Feed({{1, 0}});
  sum.Checkpoint();
  sum.Restore();
  sum.Pass(1);
  sum.Feed({{1, 1}, {2, 5}});
  EXPECT_THAT(sum.Changes(),
              ElementsAre("+I 1|1", "+I 2|1", "-U 1|1", "+U 1|1", "-U 1|1", "+U 1|2", "+I 2|5"));
}

TEST(TimeToLive, GoesByRowInAJoin) {
  Pairs join("join {regular {left_ttl_ms: 100}}", Concatenated(kPairs, kPairs), /*updating=*/true);
  join.Pass(1);
  join.Feed({{1, 10}});
  join.Pass(60);
  join.Feed({{1, 11}});
  join.Pass(40);
  join.Feed({{1, 20}}, RowKind::kInsert, 1);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 1|11|1|20"));
}

TEST(TimeToLive, AnExpiredRowStillTakesBackItsPairs) {
  Pairs join("join {regular {left_ttl_ms: 100}}", Concatenated(kPairs, kPairs), /*updating=*/true);
  join.Pass(1);
  join.Feed({{1, 10}});
  join.Feed({{1, 20}}, RowKind::kInsert, 1);
  join.Pass(200);
  join.Feed({{1, 10}}, RowKind::kDelete);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 1|10|1|20", "-D 1|10|1|20"));
}

TEST(TimeToLive, FreesMemoryAndDisk) {
  const std::string distinct = AggregateText("COUNT", kPairs, 1, Type::kBigint, "distinct: true");
  for (const auto& [node, output] : std::vector<std::pair<std::string, Schema>>{
           {"group_aggregate {ttl_ms: 100" + distinct + "}", kPairs},
           {"over {ttl_ms: 100 preceding: 5" + distinct + "}", kOneMore},
           {"rank {ttl_ms: 100 first: 1 last: 3}", kPairs},
           {"deduplicate {ttl_ms: 100}", kPairs},
           {"normalize {ttl_ms: 100}", kPairs},
           {"materialize {ttl_ms: 100}", kPairs},
           {"join {regular {left_ttl_ms: 100}}", Concatenated(kPairs, kPairs)}}) {
    SCOPED_TRACE(node);
    Pairs op(node, output);
    op.Feed(Sequence(0, 2000, /*one_key=*/false));
    const int64_t memory_bytes = op.Report().state_memory_bytes();
    const int64_t disk_bytes = op.Checkpoint();
    op.Pass(200);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (op.Checkpoint() > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    EXPECT_GT(disk_bytes, 10'000);
    EXPECT_EQ(op.Checkpoint(), 0);
    EXPECT_LT(op.Report().state_memory_bytes(), memory_bytes / 3);
  }
}

TEST(OneLargeKey, StaysWithinItsMemory) {
  constexpr int64_t kRows = 10'000;
  constexpr size_t kMemoryBytes = 250'000;
  const auto fill = [&](Pairs& op) {
    for (int64_t from = 0; from < kRows; from += 1000) {
      op.Feed(Sequence(from, from + 1000, /*one_key=*/true));
      EXPECT_LT(op.Report().state_memory_bytes(), kMemoryBytes / 2);
    }
    op.Checkpoint();
    op.Restore();
    op.Changes();
  };
  Pairs least("group_aggregate {" + AggregateText("MIN", kPairs, 1, Type::kBigint) + "}", kPairs,
              true, kMemoryBytes);
  fill(least);
  least.Feed({{0, 1}, {0, 0}}, RowKind::kDelete);
  EXPECT_THAT(least.Changes(), ElementsAre("-U 0|0", "+U 0|2"));

  Pairs distinct("group_aggregate {" +
                     AggregateText("COUNT", kPairs, 1, Type::kBigint, "distinct: true") + "}",
                 kPairs, false, kMemoryBytes);
  fill(distinct);
  distinct.Feed({{0, 7}, {0, -1}});
  EXPECT_THAT(distinct.Changes(), ElementsAre("-U 0|10000", "+U 0|10001"));

  Pairs join("join {type: LEFT regular {}}", Concatenated(kPairs, kPairs), false, kMemoryBytes);
  fill(join);
  join.Feed({{0, 5}}, RowKind::kInsert, 1);
  const std::vector<std::string> changes = join.Changes();
  ASSERT_EQ(changes.size(), 2 * kRows);
  EXPECT_EQ(changes[changes.size() - 2], "-D 0|9999|null|null");
  EXPECT_EQ(changes.back(), "+I 0|9999|0|5");
  EXPECT_LE(join.output().largest_batch_rows, kResultBatchRows);
  EXPECT_LT(join.Report().state_memory_bytes(), kMemoryBytes / 2);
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

TEST(Over, GoesByTheClock) {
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

TEST(IntervalJoin, HoldsTheWatermarkBackAndGoesByTheClock) {
  const Schema pair = Concatenated(kPairs, kPairs);
  Pairs by_time("join {interval {lower_ms: -30 upper_ms: 5}}", pair);
  by_time.RaiseWatermark(100);
  EXPECT_EQ(by_time.output().watermark, 70);

  Pairs by_clock("join {type: LEFT interval {lower_ms: -30 upper_ms: 0 by_clock: true}}", pair);
  by_clock.Feed({{1, 1}, {2, 2}});
  by_clock.Pass(30);
  by_clock.Feed({{1, 3}}, RowKind::kInsert, 1);
  by_clock.Pass(1);
  by_clock.Feed({{2, 4}}, RowKind::kInsert, 1);
  EXPECT_THAT(by_clock.Changes(), ElementsAre("+I 1|1|1|3", "+I 2|2|null|null"));
}

TEST(PreAggregate, CombinesOnlyRowsOfOneSliceThatAreOnTime) {
  Pairs pre("pre_aggregate {key_columns: 0 slice_ms: 10" + kSum +
                AggregateText("COUNT", kPairs, -1, Type::kBigint) + "}",
            kOneMore);
  Batch batch = MakeBatch(kPairs, {{1, 1}, {1, 12}, {2, 3}, {1, 4}, {1, 5}, {1, 6}, {1, 13}});
  batch.times = batch.columns[1];
  batch.Raise(4, 9);
  pre.Send(batch);
  EXPECT_THAT(pre.output().rows, ElementsAre("1|5|2", "1|25|2", "2|3|1", "1|5|1", "1|6|1"));
  EXPECT_THAT(pre.output().times, ElementsAre(1, 12, 3, 5, 6));
}

TEST(PreAggregate, LeavesRowsApartIfTheirSumWouldOverflow) {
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

TEST(Unnest, NumbersElementsAndPadsEmptyLists) {
  const Schema input = {{"list", Type::ArrayOf(Type::kBigint)}};
  OperatorHarness unnest(
      PlanOf("unnest {outer: true ordinality: true collection " + ColumnText(input, 0) + "}", input,
             Concatenated(input, kPairs)),
      kPlannedNode, 1 << 20);
  std::vector<Column> columns = MakeColumns(input);
  for (const int value : {7, 8}) columns[0].mutable_elements().AppendInt(value);
  columns[0].EndList();
  columns[0].EndList();
  columns[0].AppendNull();
  Batch batch = Batch::Of(std::move(columns), 3);
  batch.kinds = {RowKind::kDelete, RowKind::kInsert, RowKind::kInsert};
  unnest.Send(batch);
  EXPECT_THAT(unnest.output().rows,
              ElementsAre("[7,8]|7|1", "[7,8]|8|2", "[]|null|null", "null|null|null"));
  EXPECT_EQ(unnest.output().kinds[1], RowKind::kDelete);
}

}  // namespace
}  // namespace weir::operators
