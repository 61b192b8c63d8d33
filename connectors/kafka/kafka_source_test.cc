// Against librdkafka's mock broker. What only a real one can show is in tests/kafka/.

#include "connectors/kafka/kafka_source.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "common/base/secrets.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "connectors/kafka/demo_producer.h"
#include "connectors/kafka/properties.h"
#include "connectors/kafka/spec.h"

namespace weir::connectors::kafka {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Supply = SplitReader::Supply;

bool Eventually(const std::function<bool()>& condition) {
  const int64_t deadline_ms = SystemClock().SteadyMs() + 60'000;
  while (!condition()) {
    if (SystemClock().SteadyMs() > deadline_ms) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

class KafkaSourceTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(producer_, Producer::WithMockBroker());
    ASSERT_OK(producer_->CreateTopic("views", 2));
    context_.schema = {{"n", Type::kBigint}};
    context_.spec.add_origins();
    context_.buffer_bytes = 1 << 20;
    context_.wake = [this] { ++wakes_; };
    spec().set_brokers(producer_->brokers());
    spec().add_topics("views");
    spec().set_group("counters");
    spec().set_discover_interval_ms(50);
  }

  proto::KafkaSource& spec() { return MutableKafkaOf(context_.spec); }

  // Sends the rows [first, end).
  void Send(int partition, int first, int end, const std::string& topic = "views") {
    for (int n = first; n < end; ++n) {
      ASSERT_OK(producer_->Send(topic, partition, fmt::format(R"({{"n": {}}})", n)));
    }
    ASSERT_OK(producer_->Flush());
  }

  void Plan() { ASSERT_OK_AND_ASSIGN(context_.splits, kafka::PlanSplits(spec())); }

  void Open() {
    reader_.reset();
    ASSERT_OK_AND_ASSIGN(reader_, kafka::OpenSource(context_));
    ASSERT_OK_AND_ASSIGN(splits_, reader_->Poll());
  }

  // Reads until `count` rows have come or the split has no more.
  static absl::StatusOr<std::vector<int64_t>> Take(SplitReader* split, size_t count = 1'000'000) {
    std::vector<int64_t> rows;
    absl::Status status;
    const bool done = Eventually([&] {
      while (rows.size() < count && split->supply() == Supply::kReady) {
        const auto read = split->Read({.rows = std::min<size_t>(count - rows.size(), 1000)});
        if (status = read.status(); !status.ok()) return true;
        for (size_t row = 0; row < read->batch.rows; ++row) {
          rows.push_back(read->batch.columns[0]->Int(row));
        }
      }
      const Supply supply = split->supply();
      return rows.size() == count || supply == Supply::kCaughtUp || supply == Supply::kFinished;
    });
    WEIR_RETURN_IF_ERROR(status);
    if (!done) return Unavailable("stuck after {} rows", rows.size());
    return rows;
  }

  std::unique_ptr<Producer> producer_;
  std::atomic<int> wakes_ = 0;
  SourceContext context_;
  std::unique_ptr<SourceReader> reader_;
  std::vector<SplitReader*> splits_;
};

MATCHER_P(Rows, matcher, "") {
  *result_listener << "with status " << arg.status();
  return arg.ok() && ::testing::ExplainMatchResult(matcher, *arg, result_listener);
}

TEST_F(KafkaSourceTest, ResumesFromASnapshotWithExactlyTheUnreadRows) {
  Send(0, 0, 5);
  Plan();
  Open();
  EXPECT_THAT(Take(splits_[0], 3), Rows(ElementsAre(0, 1, 2)));
  EXPECT_GT(wakes_, 0);
  EXPECT_EQ(splits_[0]->DescribeNext(), "offset 3");
  EXPECT_TRUE(Eventually([&] { return splits_[0]->lag() == 2; }));

  context_.splits[0] = splits_[0]->Snapshot();
  Open();
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(3, 4)));
}

TEST_F(KafkaSourceTest, APartitionThatIsLeftUnreadHoldsUpNoOtherAndIsNeverCaughtUp) {
  constexpr int kRows = 40'000;  // Many times what the buffer holds.
  for (int first = 0; first < kRows; first += 2000) {
    Send(0, first, first + 2000);
    Send(1, first, first + 2000);
  }
  Plan();
  Open();
  for (SplitReader* split : splits_) {
    ASSERT_OK_AND_ASSIGN(const std::vector<int64_t> rows, Take(split));
    ASSERT_EQ(rows.size(), kRows);
    for (int n = 0; n < kRows; ++n) ASSERT_EQ(rows[n], n);
  }
}

TEST_F(KafkaSourceTest, LatestIsResolvedWhenPlannedAndNotWhenOpened) {
  Send(0, 0, 2);
  spec().mutable_start()->set_kind(proto::KafkaSource::Position::LATEST);
  Plan();
  Send(0, 2, 4);
  Open();
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(2, 3)));
}

TEST_F(KafkaSourceTest, ABoundedSourceEndsWherePlannedAndCommitsBeforeItIsGone) {
  Send(0, 0, 2);
  spec().mutable_end()->set_kind(proto::KafkaSource::Position::LATEST);
  Plan();
  Send(0, 2, 4);
  Open();
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(0, 1)));
  EXPECT_EQ(splits_[0]->supply(), Supply::kFinished);
  EXPECT_EQ(splits_[1]->supply(), Supply::kFinished);

  reader_->OnCheckpointComplete(std::vector{splits_[0]->Snapshot()});
  reader_.reset();
  spec().mutable_start()->set_kind(proto::KafkaSource::Position::COMMITTED);
  Plan();
  EXPECT_EQ(KafkaOf(context_.splits[0]).next_offset(), 2);
}

TEST_F(KafkaSourceTest, IsNotCaughtUpWhileTheBrokerIsDown) {
  Send(0, 0, 1);
  Plan();
  Open();
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(0)));

  rd_kafka_mock_broker_set_down(producer_->mock_broker(), 1);
  ASSERT_TRUE(Eventually([&] { return !reader_->Warnings().empty(); }));
  EXPECT_THAT(reader_->Warnings()[0], HasSubstr("Cannot reach Kafka at " + spec().brokers()));
  EXPECT_EQ(splits_[0]->supply(), Supply::kFetching);

  rd_kafka_mock_broker_set_up(producer_->mock_broker(), 1);
  Send(0, 1, 2);
  // Until it hears of the row, the reader is right to count as caught up.
  ASSERT_TRUE(Eventually([&] { return splits_[0]->lag() == 1; }));
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(1)));
  EXPECT_TRUE(Eventually([&] { return reader_->Warnings().empty(); }));
}

TEST_F(KafkaSourceTest, AnOffsetBeyondTheEndFailsForGoodUnlessItMayBeSkipped) {
  Send(0, 0, 2);
  Plan();
  MutableKafkaOf(context_.splits[0]).set_next_offset(100);
  Open();
  const absl::Status failure = Take(splits_[0]).status();
  EXPECT_THAT(failure, FailsWith("views partition 0: offset 100 is gone"));
  EXPECT_THAT(failure, FailsWith("starts at offset 0 and ends at 2"));
  EXPECT_TRUE(IsPermanent(failure));

  spec().set_skip_missing_offsets(true);
  Open();
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(0, 1)));
}

TEST_F(KafkaSourceTest, ANewTopicThatMatchesIsReadFromItsStartByOneSubtaskEach) {
  spec().clear_topics();
  spec().set_topic_pattern(R"(clicks-\d+)");
  context_.subtask = {.index = 1, .count = 2};
  Plan();
  Open();
  ASSERT_TRUE(splits_.empty());

  ASSERT_OK(producer_->CreateTopic("clicks-1-copy", 2));
  ASSERT_OK(producer_->CreateTopic("clicks-1", 2));
  Send(0, 0, 2, "clicks-1");
  Send(1, 0, 2, "clicks-1");
  ASSERT_TRUE(Eventually([&] { return !(splits_ = reader_->Poll().value()).empty(); }));
  ASSERT_EQ(splits_.size(), 1);
  EXPECT_EQ(KafkaOf(splits_[0]->Snapshot()).topic(), "clicks-1");
  EXPECT_EQ(splits_[0]->Snapshot().ordinal() % 2, 1);
  EXPECT_THAT(Take(splits_[0]), Rows(ElementsAre(0, 1)));
}

TEST(KafkaSettingsTest, RefusesPropertiesThatAreUnknownUnfitOrUnsafe) {
  EXPECT_OK(CheckProperty("security.protocol", "sasl_ssl"));
  EXPECT_OK(CheckProperty("security.protocol", "${secret:PROTOCOL}"));
  EXPECT_OK(CheckProperty("enable.auto.commit", "false"));
  EXPECT_THAT(CheckProperty("sasl.usernme", "a"), FailsWith("did you mean `sasl.username`"));
  EXPECT_THAT(CheckProperty("sasl.jaas.config", "a"), FailsWith("JAAS"));
  EXPECT_THAT(CheckProperty("security.protocol", "pigeon"), FailsWith("pigeon"));
  EXPECT_THAT(CheckProperty("enable.auto.commit", "true"), FailsWith("checkpoint"));
  EXPECT_THAT(CheckProperty("topic.auto.offset.reset", "latest"), FailsWith("skip rows"));
  EXPECT_THAT(CheckProperty("group.id", ""), FailsWith("`group`"));
}

TEST(KafkaSettingsTest, SecretsComeFromAVariableOrAFileAndAreConcealed) {
  const ScratchFolder folder;
  setenv("TEST_USER", "ada", 1);
  setenv("TEST_WORD_FILE", folder.Write("word", "sesame\n").c_str(), 1);
  setenv("TEST_LOST_FILE", (folder / "lost").c_str(), 1);
  Secrets secrets;
  EXPECT_EQ(secrets.Resolve("<${secret:TEST_USER}:${secret:TEST_WORD}>").value(), "<ada:sesame>");
  EXPECT_EQ(secrets.Conceal("bad word sesame"), "bad word ${secret:TEST_WORD}");
  EXPECT_THAT(secrets.Resolve("${secret:TEST_UNSET}"), FailsWith("TEST_UNSET is not set"));
  EXPECT_THAT(secrets.Resolve("${secret:TEST_LOST}"), FailsWith("No such file"));
}

}  // namespace
}  // namespace weir::connectors::kafka
