#include "jobmanager/ha/leadership.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/worker.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/ha/takeover.h"

namespace weir::jobmanager {
namespace {

// An etcd outage is logged at most this often.
constexpr int64_t kComplainEveryMs = 10'000;

// The value of the leader's key in etcd: "ADDRESS [URL] STORAGE".
struct Candidate {
  static Candidate Parse(std::string text) {
    const auto take_word = [&text] {
      std::string word = text.substr(0, text.find(' '));
      text.erase(0, word.size() + 1);
      return word;
    };
    Candidate candidate = {.address = take_word()};
    if (text.starts_with("http://") || text.starts_with("https://")) candidate.url = take_word();
    candidate.storage_url = std::move(text);
    return candidate;
  }

  std::string ToString() const {
    return fmt::format("{} {}{}{}", address, url, url.empty() ? "" : " ", storage_url);
  }

  std::string address;
  std::string url;
  std::string storage_url;
};

class SoleLeadership final : public Leadership {
 public:
  explicit SoleLeadership(std::shared_ptr<JobManager> jobmanager)
      : jobmanager_(std::move(jobmanager)) {}

  absl::Status Start(const std::string&, const std::string&) override {
    WEIR_ASSIGN_OR_RETURN(std::vector<StoredJob> jobs, ClaimJobs(jobmanager_->storage()));
    jobmanager_->Start(std::move(jobs));
    return absl::OkStatus();
  }
  void Stop() override { jobmanager_->Stop(); }
  Standing standing() const override { return {.jobmanager = jobmanager_}; }
  std::string storage_url() const override { return jobmanager_->storage()->UrlOf(""); }

 private:
  const std::shared_ptr<JobManager> jobmanager_;
};

// One thread runs the election. A second starts and stops the JobManager, which blocks on storage.
class ElectedLeadership final : public Leadership {
 public:
  ElectedLeadership(std::shared_ptr<Storage> storage, const Policy& policy, ElectionOptions options)
      : storage_(std::move(storage)), policy_(policy), options_(std::move(options)) {}

  ~ElectedLeadership() override { ElectedLeadership::Stop(); }

  absl::Status Start(const std::string& address, const std::string& url) override {
    log::Info("Standing for election in cluster {}, as {}", options_.cluster, address);
    const Candidate self = {address, url, storage_url()};
    campaign_ = std::thread([this, self] { Campaign(self); });
    return absl::OkStatus();
  }

  void Stop() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    stop_.notify_one();
    if (campaign_.joinable()) campaign_.join();
    lifecycle_.Drain();
  }

  Standing standing() const override {
    const std::lock_guard lock(mutex_);
    return standing_;
  }

  std::string storage_url() const override { return storage_->UrlOf(""); }

 private:
  void Campaign(const Candidate& self) {
    NameThisThread("election");
    Election election(SystemClock(), *etcd_,
                      {.key = fmt::format("/weir/{}/leader", options_.cluster),
                       .candidate = self.ToString(),
                       .lease_ms = options_.lease_ms});
    for (int64_t due_ms = 0; SleepUntil(due_ms);) {
      const std::shared_ptr<const LeaderTerm> before = election.term();
      due_ms = election.Advance();
      Publish(election);
      if (const auto term = election.term(); term && !before) {
        lifecycle_.Post([this, term] { StartLeading(term); });
      } else if (before && !term) {
        log::Warning("This JobManager steps down, because {}", MessageOf(election.error()));
        lifecycle_.Post([this] { StopLeading(); });
        // Campaign again only after the JobManager has stopped, which a savepoint's copy can delay.
        election.Resign();
        lifecycle_.Drain();
      } else if (term && FailedToLead(term)) {
        election.Resign();
        // Wait, so that a candidate that can reach the storage may win.
        due_ms += options_.lease_ms / 3;
      }
    }
    lifecycle_.Post([this] { StopLeading(); });
    election.Resign();
  }

  // False if stopped first.
  bool SleepUntil(int64_t due_ms) {
    const std::chrono::milliseconds span(due_ms - SystemClock().SteadyMs());
    std::unique_lock lock(mutex_);
    return !stop_.wait_for(lock, span, [this] { return stopping_; });
  }

  void Publish(const Election& election) {
    const Candidate other = Candidate::Parse(Printable(election.other_leader()));
    const std::string& leader = other.address;
    const std::string trouble = Printable(MessageOf(election.error()));
    if (const int64_t now_ms = SystemClock().SteadyMs();
        !trouble.empty() && now_ms >= quiet_until_ms_) {
      log::Warning("The election is held up: {}", trouble);
      quiet_until_ms_ = now_ms + kComplainEveryMs;
    }
    const std::lock_guard lock(mutex_);
    if (!leader.empty()) failure_to_lead_.clear();
    standing_.trouble = trouble.empty() ? failure_to_lead_ : trouble;
    standing_.leader_url = other.url;
    if (std::exchange(standing_.leader, leader) == leader || leader.empty()) return;
    log::Info("This JobManager stands by, while {} leads", leader);
    if (other.storage_url != storage_url()) {
      log::Warning(
          "The leader has its storage in {}, and this JobManager in {}. Unless the two are one, it "
          "will find none of the jobs; give them the same --storage, or different --cluster names",
          other.storage_url, storage_url());
    }
  }

  void StartLeading(const std::shared_ptr<const LeaderTerm>& term) {
    std::shared_ptr<Storage> storage = StorageForTerm(storage_, term);
    absl::StatusOr<std::vector<StoredJob>> jobs = ClaimJobs(storage, term.get());
    if (!jobs.ok()) {
      log::Warning("This JobManager was elected, but cannot lead: {}", MessageOf(jobs.status()));
      const std::lock_guard lock(mutex_);
      failure_to_lead_ = Printable("it cannot take the jobs over: " + MessageOf(jobs.status()));
      failed_term_ = term;
      return;
    }
    log::Info("This JobManager leads now, with token {}", term->token());
    auto jobmanager = std::make_shared<JobManager>(std::move(storage), policy_);
    jobmanager->Start(*std::move(jobs));
    const std::lock_guard lock(mutex_);
    failure_to_lead_.clear();
    standing_ = {.jobmanager = std::move(jobmanager), .term = term};
  }

  bool FailedToLead(const std::shared_ptr<const LeaderTerm>& term) const {
    const std::lock_guard lock(mutex_);
    return term == failed_term_;
  }

  void StopLeading() {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<JobManager> jobmanager = std::exchange(standing_.jobmanager, nullptr);
    lock.unlock();
    if (jobmanager) jobmanager->Stop();
  }

  const std::shared_ptr<Storage> storage_;
  const Policy policy_;
  const ElectionOptions options_;
  const std::unique_ptr<Etcd> etcd_ = OpenEtcd(options_.etcd_urls);

  mutable std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  Standing standing_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const LeaderTerm> failed_term_ ABSL_GUARDED_BY(mutex_);
  std::string failure_to_lead_ ABSL_GUARDED_BY(mutex_);

  int64_t quiet_until_ms_ = kMinTime;  // Used only by the election thread.
  Worker lifecycle_{"leadership"};
  std::thread campaign_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Leadership>> Leadership::Open(const std::string& storage_url,
                                                             const Policy& policy,
                                                             const ElectionOptions& election) {
  // A standby checks its storage too, so that a mistake shows now and not at a failover.
  WEIR_ASSIGN_OR_RETURN(auto jobmanager, JobManager::Open(storage_url, policy));
  if (election.etcd_urls.empty()) return std::make_unique<SoleLeadership>(std::move(jobmanager));
  return std::make_unique<ElectedLeadership>(jobmanager->storage(), policy, election);
}

}  // namespace weir::jobmanager
