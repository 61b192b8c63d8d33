#include "tests/simulation/schedule.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <vector>

#include <absl/strings/str_split.h>

#include "common/base/log.h"
#include "jobmanager/store/stored_job.h"
#include "planner/planner.h"
#include "tests/simulation/checker.h"
#include "tests/simulation/cluster.h"
#include "tests/simulation/exchange.h"
#include "tests/simulation/leases.h"
#include "tests/simulation/tally.h"

namespace weir::sim {
namespace {

constexpr int64_t kLongestFault = 3 * kSecond;  // Beyond both the lease and the heartbeat time-out.
constexpr int64_t kPatience = 120 * kSecond;

template <typename Range>
auto OneOf(const Range& choices) {
  return choices[Dice().Between(0, std::ssize(choices) - 1)];
}

Cluster::Shape DrawShape() {
  const bool elects = !Dice().OneIn(3);
  const int taskmanagers = static_cast<int>(Dice().Between(1, 3));
  return {.jobmanagers = elects ? 2 : 1,
          .taskmanagers = taskmanagers,
          .slots_each = taskmanagers == 1 ? 3 : static_cast<int>(Dice().Between(1, 2)),
          .elects = elects,
          // With so little, state spills and channels hold few rows.
          .memory_bytes = Dice().OneIn(4) ? 64 << 10 : 64 << 20};
}

class Schedule {
 public:
  explicit Schedule(const std::string& work_folder) : cluster_(network_, DrawShape(), work_folder) {
    RouteExchangeOver(network_);
  }

  void Run() {
    Submit();
    Storm();
    checker_.CheckKeptCheckpoints();
    // A job that has lost a file cannot be settled.
    const auto tells_of_loss = [this] {
      return lost_file_ && checker_.record().failure().find(
                               "was removed before it was committed") != std::string::npos;
    };
    Await("the job to finish", [&] { return checker_.record().settled() || tells_of_loss(); });
    if (tells_of_loss()) return;
    if (checker_.record().state() != proto::FINISHED) {
      Convict("the job has failed: " + checker_.record().failure());
    }
    checker_.CheckNothingLost();
    // A job that ends while a zombie still writes cannot clear up after it.
    const bool ended_in_calm = Now() > calm_;
    Sleep(kLongestFault);  // By then the last sweep is done.
    if (ended_in_calm) {
      // A JobManager that was killed as it started has left what the next one removes.
      jobmanager::ProbeStorage(**OpenStorage(kStorageUrl)).IgnoreError();
      checker_.CheckNoLitter();
      ++OwnTally().searched;
    }
    checker_.CheckKeptCheckpoints();
    for (const std::string& url : savepoints_) Checker::CheckRestorable(url);
    OwnTally().restarts = checker_.record().attempt() - 1;
    OwnTally().checkpoints = checker_.record().completed_checkpoints();
  }

 private:
  int most_parallelism() const {
    return std::min(3, cluster_.shape().taskmanagers * cluster_.shape().slots_each);
  }

  static void Await(std::string_view what, const std::function<bool()>& condition) {
    for (const int64_t deadline = Now() + kPatience; !condition(); Sleep(50 * kMs)) {
      if (Now() > deadline) Convict(fmt::format("waited in vain for {}", what));
    }
  }

  void Submit() {
    for (const absl::string_view line : absl::StrSplit(workload_.job_file, '\n')) {
      log::Info("JOB: {}", std::string(line));
    }
    absl::StatusOr<planner::Plan> plan = planner::PlanJobText(workload_.job_file, "/job.yaml", {});
    if (!plan.ok()) Convict(MessageOf(plan.status()));
    proto::SubmitRequest request;
    *request.mutable_graph() = std::move(plan->graph);
    const auto submit = [this, request](jobmanager::JobManager& jobmanager) {
      const absl::Status status = jobmanager.Submit(request).status();
      if (!status.ok()) Convict("the job was refused: " + MessageOf(status));
      submitted_ = true;
    };
    Await("a leader", [&] { return cluster_.Ask(submit); });
    Await("the submission", [this] { return submitted_; });
  }

  // Each storm has only some kinds of trouble, so that the rare ones get their turn too.
  void Storm() {
    using Fault = void (Schedule::*)();
    std::vector<Fault> kinds;
    while (kinds.empty()) {
      for (const Fault kind : {&Schedule::Kill, &Schedule::Freeze, &Schedule::Partition,
                               &Schedule::Outage, &Schedule::Usurp, &Schedule::Rescale,
                               &Schedule::Savepoint, &Schedule::Stop, &Schedule::Throttle}) {
        if (Dice().OneIn(2)) kinds.push_back(kind);
      }
    }
    // It ends most of the jobs that it strikes, so few storms have it.
    if (Dice().OneIn(10)) kinds.push_back(&Schedule::RemovePendingFile);
    if (Dice().OneIn(3)) StartReader();
    bucket_.SetBadAnswerOdds(OneOf(std::array{0, 200, 20}));
    network_.SetMishapOdds(OneOf(std::array{0, 2000, 400, 80}));
    SetLagOdds(OneOf(std::array{0, 1000, 100}));
    for (const int64_t end = Now() + storm_span_; Now() < end; ++OwnTally().faults) {
      // Some strike while the job is still recovering from the last.
      Sleep(Dice().Between(0, OneOf(std::array{20 * kMs, 400 * kMs, 1500 * kMs})));
      ChooseVictim();
      (this->*OneOf(kinds))();
    }
    bucket_.SetBadAnswerOdds(0);
    network_.SetMishapOdds(0);
    SetLagOdds(0);
    NoteTroubleUntil(network_.settled_at());
    log::Info("FAULTS: no more");
  }

  // A random instant seldom falls between two steps of a commit, so most victims are caught in the
  // act.
  void ChooseVictim() {
    const Process* caller = nullptr;
    for (int64_t calls = Dice().Between(-10, 30); calls > 0; --calls) {
      caller = network_.AwaitCall(Now() + 100 * kMs);
      if (caller == nullptr) break;
    }
    victim_ = OneOf(cluster_.daemons());
    for (Cluster::Daemon* daemon : cluster_.daemons()) {
      if (&daemon->process == caller) victim_ = daemon;
    }
  }

  void NoteTroubleUntil(int64_t time) { calm_ = std::max(calm_, time + 500 * kMs); }

  int64_t DrawEnd() {
    const int64_t end = Now() + Dice().Between(kMs, Dice().OneIn(2) ? kLongestFault : 500 * kMs);
    NoteTroubleUntil(end);
    return end;
  }

  void Kill() { Kill(*victim_); }
  void Kill(Cluster::Daemon& victim) {
    // When a whole machine goes, nobody closes its connections.
    const bool silently = Dice().OneIn(4);
    log::Info("FAULTS: {} is killed{}", victim.process.name, silently ? ", silently" : "");
    victim.process.dead = true;
    if (!silently) network_.BreakAllOf(victim.process);
    if (!victim.replaced) cluster_.Replace(victim, DrawEnd() - Now());
  }

  // As a supervisor does it: a signal, and a kill if the process has not ended in time.
  void Stop() {
    log::Info("FAULTS: {} is told to stop", victim_->process.name);
    const auto drained = std::make_shared<bool>(false);
    const int64_t end = DrawEnd();
    Spawn(victim_->process, [victim = victim_, drained] {
      Cluster::Drain(*victim, kLongestFault / kMs);
      *drained = true;
    });
    Spawn(Observer(), [this, victim = victim_, drained, end] {
      while (!*drained && Now() < end) Sleep(kMs);
      if (!victim->process.dead) Kill(*victim);
    });
  }

  void Throttle() {
    const int64_t end = DrawEnd();
    log::Info("FAULTS: Kafka holds producers to a quota for {} ms", (end - Now()) / kMs);
    broker_.ThrottleUntil(end);
  }

  void Freeze() {
    Process& victim = victim_->process;
    victim.frozen_until = std::max(victim.frozen_until, DrawEnd());
    log::Info("FAULTS: {} is frozen for {} ms", victim.name, (victim.frozen_until - Now()) / kMs);
  }

  const Process& AnyService() const {
    return *OneOf(std::array{&bucket_.service(), &broker_.service(), &leases_.service()});
  }

  void Partition() {
    const Process& one = victim_->process;
    const Process* other = Dice().OneIn(2) ? &AnyService() : &OneOf(cluster_.daemons())->process;
    if (other == &one) other = nullptr;
    const int64_t end = DrawEnd();
    log::Info("FAULTS: {} is parted from {} for {} ms", one.name, other ? other->name : "all",
              (end - Now()) / kMs);
    network_.Partition(one, other, end);
  }

  void Outage() {
    const Process& service = AnyService();
    const int64_t end = DrawEnd();
    log::Info("FAULTS: {} is down for {} ms", service.name, (end - Now()) / kMs);
    network_.Partition(service, nullptr, end);
  }

  // Makes for two JobManagers that both think they lead.
  void Usurp() {
    if (cluster_.shape().elects) {
      log::Info("FAULTS: etcd forgets its leases");
      leases_.Forget();
      return NoteTroubleUntil(Now() + kLongestFault);
    }
    for (Cluster::Daemon* daemon : cluster_.daemons()) {
      if (!daemon->is_jobmanager || daemon->replaced) continue;
      log::Info("FAULTS: a second JobManager starts beside {}", daemon->process.name);
      cluster_.Replace(*daemon, 0);
      // Either may win the job, so in the end both make way for a third.
      Spawn(Observer(), [this, daemon, end = DrawEnd()] {
        Sleep(end - Now());
        Kill(*daemon);
        for (Cluster::Daemon* heir : cluster_.daemons()) {
          if (heir->is_jobmanager && !heir->replaced) return Kill(*heir);
        }
      });
      return;
    }
  }

  // It takes every committed file away, just after some process has made a request.
  void StartReader() {
    bucket_.ExpectReader();
    Spawn(Observer(), [this] {
      while (true) {
        network_.AwaitCall(kNever);
        for (const std::string& key : KeysAfter(fmt::format("{}/part-", kOutputFolder))) {
          bucket_.Take(key);
        }
      }
    });
  }

  // The job has to fail, unless it turns out not to need the file.
  void RemovePendingFile() {
    const std::vector<std::string> keys = KeysAfter(fmt::format("{}/.pending-", kOutputFolder));
    if (keys.empty()) return;
    const std::string key = OneOf(keys);
    // In S3, a receipt is the only trace of a commit whose file a reader has taken.
    if (key.ends_with(".commit")) return;
    log::Info("FAULTS: {} is removed", key);
    bucket_.Take(key);
    lost_file_ = true;
  }

  std::vector<std::string> KeysAfter(const std::string& prefix) const {
    std::vector<std::string> keys;
    for (auto object = bucket_.objects().lower_bound(prefix);
         object != bucket_.objects().end() && object->first.starts_with(prefix); ++object) {
      keys.push_back(object->first);
    }
    return keys;
  }

  void Rescale() {
    proto::RescaleRequest request;
    request.set_job(kJobName);
    request.set_parallelism(static_cast<int>(Dice().Between(1, most_parallelism())));
    log::Info("FAULTS: a rescale to {}", request.parallelism());
    cluster_.Ask([request](jobmanager::JobManager& jobmanager) {
      std::ignore = jobmanager.Rescale(request);
    });
  }

  void Savepoint() {
    proto::SavepointRequest request;
    request.set_job(kJobName);
    log::Info("FAULTS: a savepoint");
    cluster_.Ask([this, request](jobmanager::JobManager& jobmanager) {
      const absl::StatusOr<proto::Savepoint> savepoint = jobmanager.TakeSavepoint(request);
      if (savepoint.ok()) savepoints_.push_back(savepoint->path());
    });
  }

  Network network_;
  Bucket bucket_{network_};
  Broker broker_{network_};
  Leases leases_{network_};
  Cluster cluster_;

  const int64_t storm_span_ = Dice().Between(kSecond, 4 * kSecond);
  // Most jobs outlast the storm, and some end in the midst of it.
  const Workload workload_ =
      Workload::Draw(Dice().OneIn(4) ? storm_span_ / 2 : storm_span_ + kSecond, most_parallelism());
  Checker checker_{network_, bucket_, broker_, workload_};

  bool submitted_ = false;
  bool lost_file_ = false;
  Cluster::Daemon* victim_ = nullptr;  // Of the next fault.
  int64_t calm_ = 0;
  std::vector<std::string> savepoints_;
};

}  // namespace

void RunSchedule(uint64_t seed, const std::string& work_folder) {
  Seed(seed);
  // Never destroyed, since the threads that use it never end.
  static auto* const schedule = new Schedule(work_folder);
  schedule->Run();
  OwnTally().digest = Digest();
}

}  // namespace weir::sim
