#include "connectors/kafka/lanes.h"

#include <algorithm>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/testing/status.h"
#include "connectors/kafka/spec.h"

namespace weir::connectors::kafka {
namespace {

using ::testing::ElementsAre;

// Kafka's transactions as a reader of committed records sees them. A chunk's bytes are its rows.
class FakeKafka final : public SinkBroker {
 public:
  enum class Fault { kNone, kRequestLost, kAnswerLost, kRequestLate };

  absl::StatusOr<RecordLimits> Examine() override { return RecordLimits(); }

  absl::StatusOr<std::unique_ptr<SinkProducer>> Connect(const std::string& id) override {
    WEIR_RETURN_IF_ERROR(Call([this, id] {
      Expire(id);
      return true;
    }));
    return std::make_unique<Producer>(*this, id);
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadMarkers() override {
    std::vector<proto::KafkaMarker> markers;
    for (const Entry& entry : log_) {
      if (entry.marker && entry.open) return Unavailable("a transaction is open");
      if (entry.marker) markers.push_back(*entry.marker);
    }
    WEIR_RETURN_IF_ERROR(Call([] { return true; }));
    return markers;
  }

  void ExpireAll() {
    for (const auto& [id, epoch] : epochs_) Expire(id);
  }
  void DeliverLateRequests() {
    for (const auto& request : std::exchange(late_, {})) request();
  }
  void LoseMarkers() {
    std::erase_if(log_, [](const Entry& entry) { return entry.marker.has_value(); });
  }
  bool has_open_transaction() const { return std::ranges::any_of(log_, &Entry::open); }

  std::vector<std::string> Committed() const {
    std::vector<std::string> rows;
    for (const Entry& entry : log_) {
      if (!entry.open && !entry.row.empty()) rows.push_back(entry.row);
    }
    return rows;
  }

  // Runs ahead of each request.
  std::function<Fault()> next_fault = [] { return Fault::kNone; };

 private:
  struct Entry {
    std::string id;
    std::string row;
    std::optional<proto::KafkaMarker> marker;
    bool open = true;
  };

  class Producer final : public SinkProducer {
   public:
    Producer(FakeKafka& kafka, std::string id)
        : kafka_(kafka), id_(std::move(id)), epoch_(kafka.epochs_[id_]) {}

    absl::Status Begin() override { return absl::OkStatus(); }
    absl::Status Produce(std::string_view records) override {
      queued_.push_back({.id = id_, .row = std::string(records)});
      return absl::OkStatus();
    }
    absl::Status Mark(const proto::KafkaMarker& marker) override {
      queued_.push_back({.id = id_, .marker = marker});
      return absl::OkStatus();
    }
    absl::Status Flush() override {
      return Ask([entries = std::exchange(queued_, {})](std::vector<Entry>& log) {
        log.insert(log.end(), entries.begin(), entries.end());
      });
    }
    absl::Status Commit() override {
      return Ask([id = id_](std::vector<Entry>& log) {
        for (Entry& entry : log) entry.open &= entry.id != id;
      });
    }

   private:
    absl::Status Ask(const std::function<void(std::vector<Entry>&)>& change) {
      return kafka_.Call([&kafka = kafka_, id = id_, epoch = epoch_, change] {
        if (kafka.epochs_[id] == epoch) change(kafka.log_);
        return kafka.epochs_[id] == epoch;
      });
    }

    FakeKafka& kafka_;
    const std::string id_;
    const int epoch_;
    std::vector<Entry> queued_;
  };

  absl::Status Call(const std::function<bool()>& request) {
    const Fault fault = next_fault();
    if (fault == Fault::kRequestLate) late_.push_back(request);
    if (fault == Fault::kAnswerLost) request();
    if (fault != Fault::kNone) return Unavailable("timed out");
    return request() ? absl::OkStatus() : Unavailable("fenced");
  }

  void Expire(const std::string& id) {
    ++epochs_[id];
    std::erase_if(log_, [&](const Entry& entry) { return entry.open && entry.id == id; });
  }

  std::vector<Entry> log_;
  std::map<std::string, int> epochs_;
  std::vector<std::function<bool()>> late_;
};

using States = std::vector<proto::SinkState>;

SinkContext Context(const std::string& job, int attempt, States restored, Subtask subtask = {}) {
  SinkContext context = {.job = JobId(job),
                         .attempt = Attempt(attempt),
                         .subtask = subtask,
                         .restored = std::move(restored)};
  MutableKafkaOf(context.spec).set_transactional_id_prefix("shared");
  return context;
}

absl::StatusOr<std::string> Inline(const proto::KafkaChunk& chunk) { return chunk.records(); }

// A subtask of the sink, with the test in the place of its threads.
struct Writer {
  Writer(FakeKafka& kafka, SinkContext given)
      : context(std::move(given)), ledger(context), sender(context, false, kafka, Inline) {}

  void Write(const std::string& row) {
    proto::KafkaChunk chunk;
    chunk.set_records(row);
    ledger.Add(chunk, std::ssize(row));
  }

  absl::Status Step() {
    std::vector<proto::KafkaLane> due = ledger.Due();
    busy = true;
    absl::Status status = sender.Step(due);
    busy = false;
    ledger.Advance(due);
    caught_up |= status.ok() && ledger.HasCommitted(CheckpointId());
    return status;
  }

  // Writes a row, and completes a checkpoint.
  States Checkpoint(const std::string& row) {
    Write(row);
    const CheckpointId id = ledger.next_checkpoint();
    States states = {ledger.Prepare(id)};
    ledger.Complete(id);
    return states;
  }

  SinkContext context;
  Ledger ledger;
  LaneSender sender;
  bool caught_up = false;
  bool busy = false;
};

// One job, whose earlier attempts all live on as zombies. Row n has the key n % kKeys.
class Simulation {
 public:
  static constexpr int kKeys = 6;

  explicit Simulation(int seed) : random_(seed) {
    kafka.next_fault = [this] {
      if (Below(8) == 0) StepAny();
      return static_cast<FakeKafka::Fault>(Below(12) == 0 ? 1 + Below(3) : 0);
    };
    Restart();
  }

  void Act() {
    const int choice = Below(100);
    if (choice < 15) {
      live_[next_row_ % kKeys % live_.size()]->Write(std::to_string(next_row_));
      ++next_row_;
    } else if (choice < 30) {
      Checkpoint();
    } else if (choice < 32) {
      Restart();
    } else if (choice < 34) {
      kafka.ExpireAll();
    } else if (choice < 40) {
      kafka.DeliverLateRequests();
    } else {
      StepAny();
    }
  }

  absl::Status Cancel() {
    kafka.next_fault = [] { return FakeKafka::Fault::kNone; };
    kafka.ExpireAll();
    return SettleLanes(Context("job", attempt_ + 1, saved_, {0, 1 + Below(4)}), kafka, Inline);
  }

  FakeKafka kafka;
  int saved_rows = 0;

 private:
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }

  void Restart() {
    ++attempt_;
    next_row_ = saved_rows;
    live_.clear();
    for (Subtask subtask = {0, 1 + Below(4)}; subtask.index < subtask.count; ++subtask.index) {
      live_.push_back(&all_.emplace_back(kafka, Context("job", attempt_, saved_, subtask)));
    }
  }

  // It may fail, and a writer may not hear that it is complete.
  void Checkpoint() {
    const CheckpointId id(++checkpoints_);
    States states;
    for (Writer* writer : live_) states.push_back(writer->ledger.Prepare(id));
    if (!std::ranges::all_of(live_, &Writer::caught_up) || Below(5) == 0) return;
    saved_ = std::move(states);
    saved_rows = next_row_;
    for (Writer* writer : live_) {
      if (Below(5) != 0) writer->ledger.Complete(id);
    }
  }

  void StepAny() {
    Writer& writer =
        Below(5) == 0 ? *std::next(all_.begin(), Below(all_.size())) : *live_[Below(live_.size())];
    if (writer.busy) return;
    const absl::Status status = writer.Step();
    if (writer.context.attempt == Attempt(attempt_)) {
      EXPECT_TRUE(status.ok() || absl::IsUnavailable(status)) << status;
    }
  }

  std::mt19937 random_;
  std::list<Writer> all_;
  std::vector<Writer*> live_;
  States saved_;
  int attempt_ = 0;
  int checkpoints_ = 0;
  int next_row_ = 0;
};

TEST(Lanes, CommitEachCheckpointedRowOnceAndInOrderWhateverFails) {
  int total = 0;
  for (int seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(seed);
    Simulation simulation(seed);
    for (int i = 0; i < 500; ++i) simulation.Act();
    ASSERT_OK(simulation.Cancel());
    simulation.kafka.DeliverLateRequests();

    std::map<int, std::vector<int>> expected;
    std::map<int, std::vector<int>> found;
    for (int n = 0; n < simulation.saved_rows; ++n) expected[n % Simulation::kKeys].push_back(n);
    for (const std::string& row : simulation.kafka.Committed()) {
      found[std::stoi(row) % Simulation::kKeys].push_back(std::stoi(row));
    }
    ASSERT_EQ(found, expected);
    total += simulation.saved_rows;
  }
  EXPECT_GT(total, 1000);
}

class LanesOfAJob : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(first_.Step());
    savepoint_ = first_.Checkpoint("a");
    ASSERT_OK(first_.Step());
  }

  FakeKafka kafka_;
  Writer first_{kafka_, Context("first", 7, {})};
  States savepoint_;
};

TEST_F(LanesOfAJob, GoOnUnderAnotherJobThatCountsAttemptsAnew) {
  Writer next(kafka_, Context("next", 1, savepoint_));
  ASSERT_OK(next.Step());
  next.Checkpoint("b");
  ASSERT_OK(next.Step());
  EXPECT_THAT(kafka_.Committed(), ElementsAre("a", "b"));
}

TEST_F(LanesOfAJob, GoBackOnlyWithConsent) {
  first_.Checkpoint("b");
  ASSERT_OK(first_.Step());
  SinkContext context = Context("next", 1, savepoint_);
  EXPECT_THAT(Writer(kafka_, context).Step(), FailsWith("come after the restored state"));
  context.allow_duplicates = true;
  Writer next(kafka_, context);
  ASSERT_OK(next.Step());
  context.restored = next.Checkpoint("c");
  ASSERT_OK(next.Step());
  ASSERT_OK(next.Step());
  EXPECT_THAT(kafka_.Committed(), ElementsAre("a", "b", "a", "c"));

  kafka_.LoseMarkers();
  EXPECT_THAT(Writer(kafka_, context).Step(), FailsWith("has lost track"));
}

TEST_F(LanesOfAJob, DoNotGoBackPastRowsInALaneThatARescaleAdded) {
  Writer old_lane(kafka_, Context("first", 8, savepoint_, {.index = 0, .count = 2}));
  Writer new_lane(kafka_, Context("first", 8, savepoint_, {.index = 1, .count = 2}));
  ASSERT_OK(old_lane.Step());
  ASSERT_OK(new_lane.Step());
  new_lane.Checkpoint("b");
  ASSERT_OK(new_lane.Step());
  EXPECT_THAT(Writer(kafka_, Context("next", 1, savepoint_)).Step(),
              FailsWith("come after the restored state"));
}

TEST_F(LanesOfAJob, DoNotTakeATwinsChunkForTheirOwn) {
  const States unsent = first_.Checkpoint("b");
  Writer twin(kafka_, Context("twin", 1, savepoint_));
  ASSERT_OK(twin.Step());
  twin.Checkpoint("c");
  ASSERT_OK(twin.Step());
  EXPECT_THAT(Writer(kafka_, Context("first", 8, unsent)).Step(), FailsWith("job twin"));
}

TEST_F(LanesOfAJob, YieldLoudlyToAJobWithTheirPrefixAndLoseNothing) {
  Writer other(kafka_, Context("other", 1, {}));
  ASSERT_OK(other.Step());
  const States last = first_.Checkpoint("b");
  EXPECT_THAT(first_.Step(), FailsWith("fenced"));
  EXPECT_THAT(first_.Step(), FailsWith("job other has taken over"));
  ASSERT_OK(SettleLanes(Context("first", 8, last), kafka_, Inline));

  other.Checkpoint("c");
  EXPECT_THAT(other.Step(), FailsWith("fenced"));
  ASSERT_OK(other.Step());
  ASSERT_OK(other.Step());
  EXPECT_THAT(kafka_.Committed(), ElementsAre("a", "b", "c"));
}

TEST_F(LanesOfAJob, AreSettledWithNoTransactionLeftOpen) {
  const States last = first_.Checkpoint("b");
  int requests = 0;
  kafka_.next_fault = [&] {
    return ++requests == 3 ? FakeKafka::Fault::kRequestLost : FakeKafka::Fault::kNone;
  };
  EXPECT_THAT(first_.Step(), FailsWith("timed out"));
  EXPECT_TRUE(kafka_.has_open_transaction());
  ASSERT_OK(SettleLanes(Context("first", 8, last), kafka_, Inline));
  EXPECT_FALSE(kafka_.has_open_transaction());
  EXPECT_THAT(kafka_.Committed(), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace weir::connectors::kafka
