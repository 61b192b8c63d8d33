#include "operators/source/source_operator.h"

#include <deque>

#include <gmock/gmock.h>

#include "common/testing/rows.h"
#include "common/testing/status.h"
#include "operators/testing/test_job.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;
using Supply = connectors::SplitReader::Supply;

// A partition whose rows are just their times, and whose supply the test controls.
class ScriptedSplit final : public connectors::SplitReader {
 public:
  explicit ScriptedSplit(std::string name) : name_(std::move(name)) {}

  Supply supply() override { return times.empty() ? when_empty : Supply::kReady; }

  absl::StatusOr<formats::SplitRead> Read(const formats::ReadLimits& limits) override {
    formats::SplitRead read;
    std::vector<TestRow> rows;
    for (; !times.empty() && rows.size() < limits.rows; times.pop_front()) {
      rows.push_back({times.front()});
      read.positions.push_back(next_++);
    }
    read.batch = MakeBatch({{"ts", Type::kTimestampLtz}}, rows);
    return read;
  }

  proto::Split Snapshot() const override {
    proto::Split split;
    split.set_name(name_);
    return split;
  }
  std::string Describe(int64_t position) const override { return fmt::format("row {}", position); }
  std::string DescribeNext() const override { return Describe(next_); }

  std::deque<int64_t> times;
  Supply when_empty = Supply::kCaughtUp;

 private:
  std::string name_;
  int64_t next_ = 0;
};

class ScriptedSource final : public connectors::SourceReader {
 public:
  enum Kind : uint8_t { kTopic, kFiles, kFolder };

  ScriptedSource(std::vector<connectors::SplitReader*> splits, Kind kind)
      : splits_(std::move(splits)), kind_(kind) {}
  absl::StatusOr<std::vector<connectors::SplitReader*>> Poll() override {
    return std::exchange(splits_, {});
  }
  bool bounded() const override { return kind_ == kFiles; }
  bool awaits_splits() const override { return kind_ == kFolder; }

 private:
  std::vector<connectors::SplitReader*> splits_;
  Kind kind_;
};

class Source : public ::testing::Test {
 protected:
  Source() {
    proto::Node& node = *job_.context().graph.add_nodes();
    node.set_state_name("rows");
    node.set_parallelism(1);
    node.mutable_source()->set_pace_group(1);
    time().set_kind(proto::SourceTime::EVENT);
  }

  proto::Source& spec() { return *job_.context().graph.mutable_nodes(0)->mutable_source(); }
  proto::SourceTime& time() { return *spec().mutable_time(); }

  void Open() { Open(ScriptedSource::kTopic, {&first_, &second_}); }
  void Open(ScriptedSource::Kind kind, const std::vector<connectors::SplitReader*>& splits) {
    source_ = std::make_unique<SourceOperator>(OperatorContext{&job_.context(), 0, {}, &output_},
                                               std::make_unique<ScriptedSource>(splits, kind),
                                               [](auto) {});
  }

  // Moves the clock, then steps until the source would wait.
  void Run(int64_t after_ms = 0, size_t batch_rows = 100) {
    job_.clock().Advance(after_ms);
    for (int64_t wait_us = 0; wait_us == 0;) {
      ASSERT_OK_AND_ASSIGN(wait_us, source_->Step(batch_rows));
    }
  }

  TestJob job_{{}};
  ScriptedSplit first_{"first"};
  ScriptedSplit second_{"second"};
  RecordingOutput output_;
  std::unique_ptr<SourceOperator> source_;
};

TEST_F(Source, ASilentSplitHoldsTheWatermarkUntilItIsIdle) {
  time().set_idle_after_ms(1'000);
  Open();
  first_.times = {1, 25};
  Run();
  Run(999);
  EXPECT_EQ(output_.watermark, kMinTime);
  Run(1);
  EXPECT_EQ(output_.watermark, 24);
  EXPECT_EQ(source_->activity(), Activity::kIdle);
}

TEST_F(Source, ASplitWithRowsOnTheirWayIsNeverIdle) {
  time().set_idle_after_ms(1'000);
  second_.when_empty = Supply::kFetching;
  Open();
  first_.times = {25};
  Run();
  Run(60'000);
  EXPECT_EQ(output_.watermark, kMinTime);
  EXPECT_EQ(source_->activity(), Activity::kActive);
}

TEST_F(Source, WithNothingLeftToReadItOpensAsEndedAndNotAsIdle) {
  first_.when_empty = Supply::kFinished;
  for (const auto& splits :
       {std::vector<connectors::SplitReader*>{}, std::vector<connectors::SplitReader*>{&first_}}) {
    Open(ScriptedSource::kFiles, splits);
    ASSERT_OK(source_->Step(1));
    EXPECT_EQ(source_->activity(), Activity::kEnded);
  }
}

TEST_F(Source, AFolderOfStillFilesHoldsTimeAtTheFurthest) {
  first_.when_empty = second_.when_empty = Supply::kDormant;
  Open(ScriptedSource::kFolder, {&first_, &second_});
  first_.times = {25};
  second_.times = {5};
  Run();
  Run(60'000);
  EXPECT_EQ(output_.watermark, 24);
  EXPECT_EQ(source_->activity(), Activity::kActive);
}

TEST_F(Source, AnEmptyFolderIsIdleOnlyIfAndWhenTheJobSaysSo) {
  Open(ScriptedSource::kFolder, {});
  Run(60'000);
  EXPECT_EQ(source_->activity(), Activity::kActive);

  time().set_idle_after_ms(1'000);
  Open(ScriptedSource::kFolder, {});
  Run(999);
  EXPECT_EQ(source_->activity(), Activity::kActive);
  Run(1);
  EXPECT_EQ(source_->activity(), Activity::kIdle);
}

TEST_F(Source, TheSplitThatIsBehindIsReadFirst) {
  Open();
  first_.times = {100, 200, 300};
  second_.times = {1, 2, 150, 160};
  Run(0, /*batch_rows=*/1);
  EXPECT_THAT(output_.rows, ElementsAre("100", "1", "2", "150", "200", "160", "300"));
  EXPECT_EQ(output_.watermark, 159);
}

TEST_F(Source, WithoutRowsEventTimeGoesOnAtTheSpeedOfTheClock) {
  time().set_advance_after_ms(2'000);
  job_.clock().Advance(1'000'000);
  Open();
  first_.times = {5'000};
  Run();
  Run(1'999);
  EXPECT_EQ(output_.watermark, kMinTime);
  Run(1'001);
  EXPECT_EQ(output_.watermark, 7'999);
}

TEST_F(Source, AfterASilenceItIsActiveAheadOfItsFirstRow) {
  time().set_advance_after_ms(2'000);
  Open();
  first_.times = {5'000};
  Run();
  Run(3'000);
  ASSERT_EQ(source_->activity(), Activity::kByClock);
  first_.times = {60'000};
  ASSERT_OK(source_->Step(100));
  EXPECT_EQ(source_->activity(), Activity::kActive);
  EXPECT_THAT(output_.times, ElementsAre(5'000));
}

TEST_F(Source, IngestionTimeKeepsAStillOrEmptyFolderActive) {
  time().set_kind(proto::SourceTime::INGESTION);
  first_.when_empty = Supply::kDormant;
  for (const auto& splits :
       {std::vector<connectors::SplitReader*>{}, std::vector<connectors::SplitReader*>{&first_}}) {
    Open(ScriptedSource::kFolder, splits);
    Run(5'000);
    EXPECT_EQ(source_->activity(), Activity::kActive);
    EXPECT_EQ(output_.watermark, job_.clock().NowMs() - 1);
  }
}

TEST_F(Source, IngestionTimeFollowsTheClockAndNeverGoesBack) {
  time().set_kind(proto::SourceTime::INGESTION);
  Open();
  Run(5'000);
  EXPECT_EQ(output_.watermark, 4'999);
  job_.Trigger();
  ASSERT_OK(job_.Save(*source_, 0, 0));
  job_.Complete();

  job_.clock().Advance(-3'000);
  Open();
  first_.times = {7};
  Run();
  EXPECT_EQ(output_.watermark, 4'999);
  EXPECT_THAT(output_.times, ElementsAre(5'000));
  Run(4'000);
  EXPECT_EQ(output_.watermark, 5'999);
}

TEST_F(Source, ARateLimitSpreadsRowsOverTime) {
  spec().set_rows_per_second(1'000);
  Open();
  first_.times.resize(5'000);
  for (int ms = 0; ms < 1'000; ++ms) Run(1);
  EXPECT_NEAR(static_cast<double>(output_.rows.size()), 1'000, 20);
}

TEST_F(Source, ItNamesTheRowThatMadeTimeJump) {
  Open();
  first_.times = {1, 4'070'908'800'000, 2};
  Run();
  proto::NodeReport report;
  source_->Report(report);
  EXPECT_EQ(report.splits(0).jump().position(), "row 1");
  EXPECT_EQ(report.splits(0).jump().from_ms(), 1);
}

TEST_F(Source, ASplitWithOnlyRowsFromTheFutureFallsIdle) {
  time().set_trusted_ahead_ms(1'000'000);
  time().set_idle_after_ms(1'000);
  Open();
  for (int64_t step = 1; step <= 5; ++step) {
    first_.times.push_back(4'070'908'800'000);
    second_.times.push_back(step * 10);
    Run(300);
    EXPECT_EQ(output_.watermark, step < 5 ? kMinTime : 49) << "at step " << step;
  }
}

TEST(WatermarkAligner, ASubtaskMayLeadByWhatTheSlowestHasLatelyCovered) {
  std::vector<std::optional<int64_t>> said;
  WatermarkAligner aligner([&](std::optional<int64_t> at) { said.push_back(at); });
  EXPECT_EQ(aligner.Limit(0), kMinTime);
  aligner.OnOwnWatermark(500, 0);
  EXPECT_THAT(said, ElementsAre(500)) << "one that has to wait says where it is at once";

  aligner.OnSlowestOther(100, 0);
  aligner.OnSlowestOther(400, 50);
  EXPECT_EQ(aligner.Limit(50), 700);
  EXPECT_EQ(aligner.Limit(1'000), 400);
  aligner.OnSlowestOther(std::nullopt, 1'000);
  EXPECT_EQ(aligner.Limit(1'000), kMaxTime);
}

}  // namespace
}  // namespace weir::operators
