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

// An outage is logged this often, however its wording changes with the member of etcd that is
// tried.
constexpr int64_t kComplainEveryMs = 10'000;

// What the leader leaves in etcd for the others to read: "ADDRESS [URL] STORAGE".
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
    WEIR_RETURN_IF_ERROR(jobmanager_->Claim());
    jobmanager_->Start();
    return absl::OkStatus();
  }
  void Stop() override { jobmanager_->Stop(); }
  Standing standing() const override { return {.jobmanager = jobmanager_}; }
  std::string storage_url() const override { return jobmanager_->storage_url(); }

 private:
  const std::shared_ptr<JobManager> jobmanager_;
};

// One thread keeps up the election. Another takes and leaves office, which waits for storage.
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
    office_.Drain();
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
        office_.Post([this, term] { TakeOffice(term); });
      } else if (before && !term) {
        log::Warning("This JobManager steps down, because {}", MessageOf(election.trouble()));
        office_.Post([this] { LeaveOffice(); });
        // It stands again only once it could lead, which a long copy may put off.
        election.Resign();
        office_.Drain();
      } else if (term && IsUnfitFor(term)) {
        election.Resign();
        // Another may have better luck with its storage.
        due_ms += options_.lease_ms / 3;
      }
    }
    office_.Post([this] { LeaveOffice(); });
    election.Resign();
  }

  // False if stopped first.
  bool SleepUntil(int64_t due_ms) {
    const std::chrono::milliseconds span(due_ms - SystemClock().SteadyMs());
    std::unique_lock lock(mutex_);
    return !stop_.wait_for(lock, span, [this] { return stopping_; });
  }

  void Publish(const Election& election) {
    const Candidate rival = Candidate::Parse(Printable(election.rival()));
    const std::string& leader = rival.address;
    const std::string trouble = Printable(MessageOf(election.trouble()));
    if (const int64_t now_ms = SystemClock().SteadyMs();
        !trouble.empty() && now_ms >= quiet_until_ms_) {
      log::Warning("The election is held up: {}", trouble);
      quiet_until_ms_ = now_ms + kComplainEveryMs;
    }
    const std::lock_guard lock(mutex_);
    if (!leader.empty()) failure_to_lead_.clear();
    standing_.trouble = trouble.empty() ? failure_to_lead_ : trouble;
    standing_.leader_url = rival.url;
    if (std::exchange(standing_.leader, leader) == leader || leader.empty()) return;
    log::Info("This JobManager stands by, while {} leads", leader);
    if (rival.storage_url != storage_url()) {
      log::Warning(
          "The leader has its storage in {}, and this JobManager in {}. Unless the two are one, it "
          "will find none of the jobs; give them the same --storage, or different --cluster names",
          rival.storage_url, storage_url());
    }
  }

  void TakeOffice(const std::shared_ptr<const LeaderTerm>& term) {
    std::shared_ptr<Storage> storage = StorageForTerm(storage_, term);
    absl::StatusOr<std::vector<StoredJob>> jobs = ClaimJobs(storage, *term);
    if (!jobs.ok()) {
      log::Warning("This JobManager was elected, but cannot lead: {}", MessageOf(jobs.status()));
      const std::lock_guard lock(mutex_);
      failure_to_lead_ = Printable("it cannot take the jobs over: " + MessageOf(jobs.status()));
      unfit_for_ = term;
      return;
    }
    log::Info("This JobManager leads now, with token {}", term->token());
    std::shared_ptr<JobManager> jobmanager =
        JobManager::For(*std::move(jobs), std::move(storage), policy_);
    jobmanager->Start();
    const std::lock_guard lock(mutex_);
    failure_to_lead_.clear();
    standing_ = {.jobmanager = std::move(jobmanager), .term = term};
  }

  bool IsUnfitFor(const std::shared_ptr<const LeaderTerm>& term) const {
    const std::lock_guard lock(mutex_);
    return term == unfit_for_;
  }

  void LeaveOffice() {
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
  std::shared_ptr<const LeaderTerm> unfit_for_ ABSL_GUARDED_BY(mutex_);
  std::string failure_to_lead_ ABSL_GUARDED_BY(mutex_);

  int64_t quiet_until_ms_ = kMinTime;  // The campaign's own.
  Worker office_{"office"};
  std::thread campaign_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Leadership>> Leadership::Open(const std::string& storage_url,
                                                             const Policy& policy,
                                                             const ElectionOptions& election) {
  // A standby, too, had better hear now than at the failover that its storage is of no use.
  WEIR_ASSIGN_OR_RETURN(auto jobmanager, JobManager::Open(storage_url, policy));
  if (election.etcd_urls.empty()) return std::make_unique<SoleLeadership>(std::move(jobmanager));
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage, OpenStorage(storage_url));
  return std::make_unique<ElectedLeadership>(std::move(storage), policy, election);
}

}  // namespace weir::jobmanager
