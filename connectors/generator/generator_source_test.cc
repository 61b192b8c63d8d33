#include <set>

#include "common/testing/status.h"
#include "connectors/generator/spec.h"
#include "connectors/source_harness.h"

namespace weir::connectors {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class GeneratorTest : public testing::Test {
 protected:
  proto::GeneratorSource& spec() { return MutableGeneratorOf(source_.spec); }

  SourceHarness source_;
};

TEST_F(GeneratorTest, FollowsTheSettingsOfItsColumns) {
  source_.schema = {{"n", Type::kInt}, {"user", Type::kString}, {"ts", Type::kTimestampLtz}};
  spec().set_rows(4);
  proto::GeneratorSource::Column& n = *spec().add_columns();
  n.set_sequence(true);
  n.set_min(-1);
  n.set_max(1);
  spec().add_columns()->set_sequence(true);
  source_.spec.set_rows_per_second(3);
  source_.clock.Advance(5000);
  EXPECT_THAT(source_.ReadAll(),
              ElementsAre("-1|user_0|5000", "0|user_1|5333", "1|user_2|5666", "-1|user_3|6000"));
}

TEST_F(GeneratorTest, DrawsEveryAllowedValueAndNoOther) {
  source_.schema = {{"n", Type::kBigint}, {"s", Type::kString}};
  spec().set_rows(200);
  spec().add_columns()->set_max(1);
  spec().add_columns()->add_values("a");
  spec().mutable_columns(1)->add_values("b");
  const Lines rows = source_.ReadAll();
  EXPECT_THAT(std::set(rows.begin(), rows.end()), ElementsAre("0|a", "0|b", "1|a", "1|b"));
}

TEST_F(GeneratorTest, RowsDependOnTheSeedAndNotOnParallelismOrRestores) {
  source_.schema = {
      {"d", Type::kDouble}, {"a", Type::ArrayOf(Type::kInt)}, {"ts", Type::kTimestampLtz}};
  spec().set_rows(50);
  const Lines expected = source_.ReadAll();
  ASSERT_EQ(expected.size(), 50);

  ASSERT_OK_AND_ASSIGN(std::vector<proto::Split> splits,
                       PlanSplits(source_.spec, 3, source_.clock));
  ASSERT_OK(source_.Restore(splits));
  Lines rows;
  while (source_.AnyReady()) {
    std::ranges::move(source_.ReadRound(7).value(), std::back_inserter(rows));
    source_.clock.Advance(1000);
    ASSERT_OK(source_.Restore(source_.Snapshot()));
  }
  EXPECT_THAT(rows, UnorderedElementsAreArray(expected));

  spec().set_start_ms(0);
  spec().set_seed(1);
  EXPECT_NE(source_.ReadAll(), expected);
}

}  // namespace
}  // namespace weir::connectors
