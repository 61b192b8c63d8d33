#include "jobmanager/ha/election.h"

#include <functional>
#include <map>
#include <random>
#include <utility>

#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/ha/leadership.h"
#include "jobmanager/ha/takeover.h"
#include "jobmanager/testing/test_world.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kLeaseMs = 3'000;

// Holds one key.
class FakeEtcd final : public Etcd {
 public:
  explicit FakeEtcd(const Clock& clock) : clock_(clock) {}

  absl::StatusOr<LeaseId> Grant(int64_t ttl_s) override {
    EXPECT_EQ(ttl_s * 1'000, kLeaseMs);
    const LeaseId lease(++leases_granted_);
    expiries_ms_[lease] = clock_.SteadyMs() + kLeaseMs;
    return Answer(lease);
  }
  absl::StatusOr<bool> Renew(LeaseId lease) override {
    if (IsAlive(lease)) expiries_ms_[lease] = clock_.SteadyMs() + kLeaseMs;
    return Answer(IsAlive(lease));
  }
  absl::Status Revoke(LeaseId lease) override {
    expiries_ms_.erase(lease);
    return on_answer();
  }
  absl::Status Create(const std::string&, const std::string& value, LeaseId lease) override {
    if (!IsAlive(lease)) return NotFound("no such lease");
    if (!Holder()) entry_ = {value, lease, ++revision_};
    return on_answer();
  }
  absl::StatusOr<std::optional<Entry>> Read(const std::string&) override {
    return Answer(Holder());
  }

  void DeleteKey() { entry_.reset(); }
  void Wipe() {
    expiries_ms_.clear();
    revision_ = kFirstRevision;
  }

  // Runs when a call has taken effect, and may delay its answer or lose it.
  std::function<absl::Status()> on_answer = absl::OkStatus;

 private:
  static constexpr int64_t kFirstRevision = 40;

  bool IsAlive(LeaseId lease) const {
    return expiries_ms_.contains(lease) && clock_.SteadyMs() < expiries_ms_.at(lease);
  }
  std::optional<Entry> Holder() const {
    return entry_ && IsAlive(entry_->lease) ? entry_ : std::nullopt;
  }
  template <typename T>
  absl::StatusOr<T> Answer(T value) {
    WEIR_RETURN_IF_ERROR(on_answer());
    return value;
  }

  const Clock& clock_;
  std::map<LeaseId, int64_t> expiries_ms_;
  std::optional<Entry> entry_;
  int64_t leases_granted_ = 0;
  int64_t revision_ = kFirstRevision;
};

class ElectionTest : public testing::Test {
 protected:
  ElectionTest() { first_.Advance(); }

  static bool Leads(const Election& election) { return election.term() && election.term()->held(); }

  ManualClock clock_;
  FakeEtcd etcd_{clock_};
  Election first_{clock_, etcd_, {"key", "first", kLeaseMs}};
  Election second_{clock_, etcd_, {"key", "second", kLeaseMs}};
};

TEST_F(ElectionTest, ALeaderThatRenewsKeepsItsTerm) {
  const auto term = first_.term();
  while (clock_.SteadyMs() < 10 * kLeaseMs) {
    clock_.Advance(first_.Advance() - clock_.SteadyMs());
    second_.Advance();
    ASSERT_TRUE(term->held());
    ASSERT_EQ(second_.other_leader(), "first");
  }
  EXPECT_FALSE(second_.term());
}

TEST_F(ElectionTest, AFrozenLeaderIsDeposedBeforeItRunsAgain) {
  const auto term = first_.term();
  clock_.Advance(kLeaseMs);
  EXPECT_FALSE(term->held());
  second_.Advance();
  EXPECT_GT(second_.term()->token(), term->token());
  first_.Advance();
  EXPECT_THAT(first_.error(), FailsWith("not renewed for 3s"));
  first_.Advance();
  EXPECT_EQ(first_.other_leader(), "second");
}

TEST_F(ElectionTest, ARenewalCountsFromWhenItWasSent) {
  etcd_.on_answer = [&] {
    clock_.Advance(900);
    return absl::OkStatus();
  };
  first_.Advance();
  clock_.Advance(kLeaseMs - 1 - clock_.SteadyMs());
  EXPECT_TRUE(Leads(first_));
  clock_.Advance(1);
  EXPECT_FALSE(Leads(first_));
}

TEST_F(ElectionTest, TheLeaseDoesNotRunWhileEtcdHasNoLeader) {
  etcd_.on_answer = EtcdHasNoLeader;
  clock_.Advance(kLeaseMs - 1);
  first_.Advance();
  clock_.Advance(kLeaseMs - 1);
  EXPECT_TRUE(Leads(first_));
  // Once it has run out, though, another may have been elected before etcd lost its leader.
  clock_.Advance(1);
  first_.Advance();
  EXPECT_FALSE(first_.term());
}

TEST_F(ElectionTest, OnlyAnOutageAsLongAsTheLeaseEndsTheTerm) {
  etcd_.on_answer = [] { return Unavailable("etcd is down"); };
  clock_.Advance(kLeaseMs - 1);
  first_.Advance();
  EXPECT_TRUE(Leads(first_));
  clock_.Advance(1);
  first_.Advance();
  EXPECT_FALSE(first_.term());
  EXPECT_THAT(first_.error(), FailsWith("etcd is down"));

  // etcd did renew the lease, which must not keep its old holder waiting.
  etcd_.on_answer = absl::OkStatus;
  first_.Advance();
  EXPECT_TRUE(Leads(first_));
}

TEST_F(ElectionTest, ResigningLetsAnotherLeadAtOnce) {
  const auto term = first_.term();
  first_.Resign();
  EXPECT_FALSE(term->held());
  second_.Advance();
  EXPECT_TRUE(Leads(second_));
}

TEST_F(ElectionTest, ADeletedKeyEndsTheTerm) {
  etcd_.DeleteKey();
  first_.Advance();
  EXPECT_FALSE(first_.term());
}

TEST_F(ElectionTest, NoTwoEverLeadWhateverIsLateOrLost) {
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): it is to repeat.
  etcd_.on_answer = [&] {
    if (chance() % 8 == 0) clock_.Advance(static_cast<int64_t>(chance() % (2 * kLeaseMs)));
    return chance() % 8 == 0 ? Unavailable("lost") : absl::OkStatus();
  };
  int64_t newest_token = 0;
  for (int step = 0; step < 5'000; ++step) {
    Election& election = chance() % 2 == 0 ? first_ : second_;
    election.Advance();
    ASSERT_FALSE(Leads(first_) && Leads(second_));
    if (!Leads(election)) continue;
    ASSERT_GE(election.term()->token(), newest_token);
    newest_token = election.term()->token();
  }
  EXPECT_GT(newest_token, 100);
}

class TakeoverTest : public ElectionTest {
 protected:
  TakeoverTest() { Submit("000000000000000a", /*at_ms=*/1); }

  void Submit(const std::string& id, int64_t at_ms) {
    JobStore store(storage_, "jobs/" + id);
    proto::JobRecord record;
    record.set_name("job");
    record.set_submitted_at_ms(at_ms);
    record.set_plan(*store.WritePlan({}, 1));
    ASSERT_OK(store.Append(record));
  }

  // The clock stays as it is, like that of a machine that slept: the first believes in its term.
  void ElectSecondInAWipedEtcd() {
    etcd_.Wipe();
    second_.Advance();
  }

  // Once, between etcd's next answer and its arrival.
  void Meanwhile(std::function<void()> event) {
    etcd_.on_answer = [event = std::move(event), done = false]() mutable {
      if (!std::exchange(done, true)) event();
      return absl::OkStatus();
    };
  }

  absl::StatusOr<std::vector<StoredJob>> Claim(const Election& election) {
    return ClaimJobs(storage_, election.term().get());
  }
  static absl::Status Write(const StoredJob& job) { return job.store->Append(job.record); }

  ScratchFolder folder_;
  const std::shared_ptr<Storage> storage_ = *OpenStorage(folder_.path());
};

TEST_F(TakeoverTest, TheEpochRisesToTheTokenAndNeverFalls) {
  ASSERT_OK_AND_ASSIGN(auto jobs, Claim(first_));
  EXPECT_EQ(jobs[0].record.epoch(), first_.term()->token());
  jobs[0].record.set_epoch(1'000);
  ASSERT_OK(Write(jobs[0]));
  ElectSecondInAWipedEtcd();
  EXPECT_EQ(Claim(second_)->front().record.epoch(), 1'000);
  EXPECT_THAT(Write(jobs[0]), FailsWith("taken over"));
}

TEST_F(TakeoverTest, WithoutAnElectionALateWriteOfThePreviousJobManagerIsFenced) {
  ASSERT_OK_AND_ASSIGN(auto predecessors, LoadJobs(storage_));
  ASSERT_OK_AND_ASSIGN(const auto leadership, Leadership::Open(folder_.path(), {}, {}));
  predecessors[0].record.set_state(proto::CANCELED);
  ASSERT_OK(Write(predecessors[0]));
  ASSERT_OK(leadership->Start("", ""));
  EXPECT_EQ(leadership->standing().jobmanager->GetJob(RequestFor("job", kMaxTime))->state(),
            proto::CANCELED);
  EXPECT_THAT(Write(predecessors[0]), FailsWith("taken over"));
}

TEST_F(TakeoverTest, AProbeRemovesThoseThatWereLeftBehind) {
  ASSERT_OK(storage_->WriteFile("jobs/.probe-0123456789abcdef", ""));
  ASSERT_OK(ProbeStorage(*storage_));
  EXPECT_EQ(*storage_->List("jobs"), std::vector<std::string>{"000000000000000a"});
}

TEST_F(TakeoverTest, ALeaderFrozenBeforeItReadsCannotFenceItsSuccessor) {
  ElectSecondInAWipedEtcd();
  ASSERT_EQ(first_.term()->token(), second_.term()->token());
  ASSERT_OK_AND_ASSIGN(const auto jobs, Claim(second_));
  EXPECT_TRUE(absl::IsAborted(Claim(first_).status()));
  EXPECT_OK(Write(jobs[0]));
}

TEST_F(TakeoverTest, ALeaderFrozenAfterItsConfirmationCannotFenceItsSuccessor) {
  std::vector<StoredJob> jobs;
  Meanwhile([&] {
    ElectSecondInAWipedEtcd();
    jobs = *Claim(second_);
  });
  EXPECT_TRUE(absl::IsAborted(Claim(first_).status()));
  EXPECT_OK(Write(jobs.at(0)));
}

TEST_F(TakeoverTest, APredecessorsLastRecordIsNotLost) {
  ASSERT_OK_AND_ASSIGN(auto old, Claim(first_));
  ElectSecondInAWipedEtcd();
  old[0].record.set_completed_checkpoints(7);
  Meanwhile([&] { EXPECT_OK(Write(old[0])); });
  EXPECT_EQ(Claim(second_)->front().record.completed_checkpoints(), 7);
  EXPECT_THAT(Write(old[0]), FailsWith("taken over"));
}

TEST_F(TakeoverTest, APlanThatThePredecessorHasJustReplacedIsNotMissed) {
  ASSERT_OK_AND_ASSIGN(auto old, Claim(first_));
  StoredJob& job = old[0];
  ElectSecondInAWipedEtcd();
  const auto watched = std::make_shared<FaultyStorage>(folder_.path());
  int changes = 0;
  watched->before_open = [&](std::string_view path) {
    if (!path.ends_with(job.record.plan()) || ++changes > 2) return;
    job.record.set_plan(*job.store->WritePlan({}, job.record.epoch()));
    EXPECT_OK(Write(job));
    EXPECT_OK(job.store->Sweep(job.record));
  };
  ASSERT_OK_AND_ASSIGN(const auto jobs, ClaimJobs(watched, second_.term().get()));
  EXPECT_OK(jobs.at(0).damage);
  EXPECT_EQ(jobs.at(0).record.plan(), job.record.plan());
  EXPECT_THAT(Write(job), FailsWith("taken over"));
}

TEST_F(TakeoverTest, APlanThatIsLostIsNamed) {
  const std::string plan = LoadJobs(storage_)->at(0).record.plan();
  ASSERT_OK(storage_->Remove("jobs/000000000000000a/" + plan));
  EXPECT_THAT(Claim(first_)->at(0).damage, FailsWith(plan));
}

TEST_F(TakeoverTest, AJobThatWasSubmittedAgainRunsOnce) {
  Submit("000000000000000b", /*at_ms=*/2);
  ASSERT_OK_AND_ASSIGN(const auto jobs, Claim(first_));
  EXPECT_EQ(jobs[0].record.state(), proto::CANCELED);
  EXPECT_EQ(jobs[1].record.state(), proto::CREATED);
}

TEST_F(TakeoverTest, StorageChangesOnlyDuringTheTerm) {
  const std::shared_ptr<Storage> storage = StorageForTerm(storage_, first_.term());
  ASSERT_OK(storage->WriteFile("kept", "rows"));
  ASSERT_OK_AND_ASSIGN(const auto begun, storage->Create("late"));
  clock_.Advance(kLeaseMs);
  EXPECT_THAT(begun->Publish(), FailsWith("no longer leads"));
  EXPECT_THAT(storage->Remove("kept"), FailsWith("no longer leads"));
  EXPECT_EQ(*storage->ReadFile("kept"), "rows");
}

}  // namespace
}  // namespace weir::jobmanager
