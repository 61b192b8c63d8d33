// Retractions that find no row, deletions that wait, and late rows of joins.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "operators/testing/pairs.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const Schema kTwoPairs = Concatenated(kPairs, kPairs);

TEST(Retraction, ThatFindsNoRowIsCountedAndShown) {
  for (const auto& [node, output] : std::vector<std::pair<std::string, Schema>>{
           {"join { regular {} }", kTwoPairs},
           {"rank { first: 1 last: 3 }", kPairs},
           {"materialize {}", kPairs},
           {"normalize { input: CHANGES partial: true }", kPairs}}) {
    Pairs op(node, output, /*updating=*/true);
    op.Feed({{2, 9}}, RowKind::kDelete);
    EXPECT_THAT(op.Changes(), IsEmpty()) << node;
    EXPECT_THAT(op.Report().warnings(), ElementsAre(HasSubstr(R"({"k":2,"v":9})"))) << node;
    op.Checkpoint();
    op.Restore();
    EXPECT_EQ(op.Report().counts().unmatched(), 1) << node;
  }
}

TEST(Materialize, MakesOneUpdateOfADeletionAndTheRowAfterIt) {
  for (const char* node : {"materialize {}", "materialize { has_upserts: true }"}) {
    Pairs upserts(node, kPairs, /*updating=*/true);
    upserts.Feed({{1, 5}, {2, 6}, {3, 7}});
    upserts.Changes();
    upserts.Feed({{1, 5}, {2, 6}}, RowKind::kDelete);
    upserts.Pass(60'000);  // However long the task stood still.
    upserts.Feed({{1, 8}});
    EXPECT_THAT(upserts.Changes(), ElementsAre("+U 1|8")) << node;
    upserts.Pass(1000);
    EXPECT_THAT(upserts.Changes(), ElementsAre("-D 2|6")) << node;

    upserts.Feed({{3, 7}}, RowKind::kDelete);
    upserts.Checkpoint();
    EXPECT_THAT(upserts.Changes(), ElementsAre("-D 3|7")) << node;
  }
}

TEST(IntervalJoin, HoldsTheWatermarkBackAndWorksInProcessingTime) {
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

TEST(IntervalJoin, NeverPadsALateRow) {
  Pairs join("join { type: LEFT interval { lower_ms: -10 upper_ms: 10 } }", kTwoPairs);
  join.Feed({{1, 100}, {2, 195}}, RowKind::kInsert, 1);
  join.RaiseWatermark(200);
  join.Feed({{1, 100}, {2, 192}, {3, 195}});
  join.RaiseWatermark(kMaxTime);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 2|192|2|195"));
  EXPECT_EQ(join.Report().counts().late(), 3);
}

TEST(TemporalJoin, GivesALateRowItsVersionOrCountsIt) {
  Pairs join("join { type: LEFT temporal {} }", kTwoPairs);
  join.Feed({{1, 10}, {1, 20}, {2, 20}}, RowKind::kInsert, 1);
  join.RaiseWatermark(30);
  join.Feed({{1, 15}, {1, 25}, {2, 15}});
  join.RaiseWatermark(40);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 2|15|null|null", "+I 1|25|1|20"));
  EXPECT_EQ(join.Report().counts().late(), 1);
}

TEST(TemporalJoin, RetractsWhatItSentAlthoughALateVersionCame) {
  Pairs join("join { type: LEFT temporal {} }", kTwoPairs, /*updating=*/true);
  join.Feed({{1, 10}}, RowKind::kInsert, 1);
  join.Feed({{1, 25}});
  join.RaiseWatermark(30);
  join.Feed({{1, 20}}, RowKind::kInsert, 1);
  join.Feed({{1, 25}}, RowKind::kDelete);
  join.RaiseWatermark(40);
  EXPECT_THAT(join.Changes(), ElementsAre("+I 1|25|1|10", "-D 1|25|1|10"));
  EXPECT_EQ(join.Report().counts().late(), 1);
}

}  // namespace
}  // namespace weir::operators
