// The TTL of state, and keys that are larger than memory.

#include <chrono>
#include <thread>
#include <utility>

#include <gmock/gmock.h>

#include "operators/core/result_rows.h"
#include "operators/testing/pairs.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;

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

TEST(TimeToLive, AppliesToEachRowInAJoin) {
  Pairs join("join {regular {left_ttl_ms: 100}}", Concatenated(kPairs, kPairs), /*updating=*/true);
  join.Pass(1);
  join.Feed({{1, 10}});
  join.Pass(60);
  join.Feed({{1, 11}});
  join.Pass(40);
  join.Feed({{1, 20}}, RowKind::kInsert, 1);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 1|11|1|20"));
}

TEST(TimeToLive, AnExpiredRowStillRetractsItsPairs) {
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

}  // namespace
}  // namespace weir::operators
