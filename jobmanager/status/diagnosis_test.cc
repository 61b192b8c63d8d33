#include "jobmanager/status/diagnosis.h"

#include <gmock/gmock.h>

#include "jobmanager/testing/test_world.h"

namespace weir::jobmanager {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kOpenWindow = "rows_in: 3 next_window { end_ms: 10000 due_ms: 9999 }";

// The arguments are the fields of the three operators' statuses, and more of the job's.
std::string Why(const std::string& views, const std::string& uv, const std::string& out = "",
                const std::string& job = "", const proto::JobGraph& graph = PageUvGraph()) {
  return Diagnose(graph,
                  FromText<proto::JobStatus>(
                      fmt::format("state: RUNNING operators {{ name: 'views' {} }} "
                                  "operators {{ name: 'uv' {} }} operators {{ name: 'out' {} }} {}",
                                  views, uv, out, job)),
                  {})
      .why;
}

TEST(DiagnosisTest, SaysNothingWhileOutputFlows) {
  EXPECT_EQ(Why("rows_out_per_second: 9", kOpenWindow, "rows_in_per_second: 1",
                "counts { written: 9 late: 1 } checkpoints { counts { written: 5 } }"),
            "");
}

TEST(DiagnosisTest, ASourceWithoutRowsPassesItsWarningsOn) {
  EXPECT_EQ(Why("warnings: 'No broker answers.'", ""),
            "'views' has read no rows yet. No broker answers.");
}

TEST(DiagnosisTest, NamesTheSilentPartition) {
  EXPECT_EQ(Why("splits { name: 'views partition 0' activity: CAUGHT_UP watermark: 24999 } "
                "splits { name: 'views partition 1' activity: CAUGHT_UP quiet_ms: 61500 }",
                kOpenWindow),
            "Window [1970-01-01T00:00:00.000Z, 1970-01-01T00:00:10.000Z) of 'uv' waits for the "
            "watermark to reach 1970-01-01T00:00:09.999Z. The watermark is held back by views "
            "partition 1, which has had no row for 1m 1s; `idle_after` in the `time` of 'views' "
            "would let time go on without it.");
}

TEST(DiagnosisTest, AdvisesAdvanceAfterWhenEveryPartitionIsQuiet) {
  EXPECT_THAT(Why("splits { name: 'p0' activity: CAUGHT_UP watermark: 4999 quiet_ms: 5000 } "
                  "splits { name: 'p1' activity: IDLE } splits { name: 'p2' activity: FINISHED }",
                  kOpenWindow),
              AllOf(HasSubstr("held at 1970-01-01T00:00:04.999Z by p0"), HasSubstr("advance_after"),
                    Not(HasSubstr("idle_after"))));
  EXPECT_THAT(Why("splits { activity: IDLE }", kOpenWindow), HasSubstr("Every partition is idle"));
}

TEST(DiagnosisTest, APartitionWithABacklogGetsNoAdvice) {
  EXPECT_THAT(Why("splits { name: 'p0' watermark: 5 position: 'offset 8' }", kOpenWindow),
              testing::EndsWith("by p0, which is at offset 8."));
}

TEST(DiagnosisTest, NamesTheRowThatMadeTimeJump) {
  EXPECT_THAT(Why("splits { name: 'p0' jump { position: 'offset 1' to_ms: 4070908800000 } }",
                  kOpenWindow, "", "counts { late: 2 }"),
              AllOf(HasSubstr("offset 1 of p0 made event time jump to 2099"),
                    HasSubstr("max_ahead"), HasSubstr("2 late rows")));
}

TEST(DiagnosisTest, NamesTheSlowOperator) {
  EXPECT_THAT(Why("backpressured: 0.9", "busy: 0.1", "busy: 0.6 rows_in_per_second: 100"),
              HasSubstr("'out' is the slow operator: it is busy 60%"));
  proto::JobGraph graph = PageUvGraph();
  graph.mutable_nodes(2)->mutable_sink()->set_rows_per_second(100);
  EXPECT_THAT(Why("", "", "rows_in_per_second: 99", "", graph), HasSubstr("its `rate`"));
}

TEST(DiagnosisTest, SaysWhereEveryRowWent) {
  EXPECT_THAT(Why("counts { bad: 4 }", ""), HasSubstr("Every row that 'views' has read was bad"));
  EXPECT_THAT(Why("", "rows_in: 2 counts { late: 2 }"), HasSubstr("reached 'uv' was late"));
  proto::JobGraph graph = PageUvGraph();
  graph.mutable_nodes(1)->mutable_calc();
  EXPECT_THAT(Why("", "rows_in: 7", "", "", graph), HasSubstr("filtered out every row: 7 rows"));
}

TEST(DiagnosisTest, RowsThatAreWrittenWaitForACheckpoint) {
  EXPECT_EQ(Why("", "", "rows_in_per_second: 3", "counts { written: 6 }"),
            "The next checkpoint will commit 6 rows already written; one is taken every 10s.");
}

}  // namespace
}  // namespace weir::jobmanager
