#include "connectors/kafka/monitor.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include <absl/strings/ascii.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/worker.h"
#include "connectors/kafka/topics.h"

namespace weir::connectors::kafka {
namespace {

constexpr auto kTick = std::chrono::milliseconds(50);
constexpr auto kClosingTick = std::chrono::milliseconds(2);
constexpr int64_t kProbeIntervalMs = 500;
constexpr int64_t kFreshMs = 3000;
constexpr int64_t kRetryMs = 200;
// A group's first commit can fail for as long as its coordinator takes to get ready.
constexpr int kCommitFailuresToWarn = 3;

int64_t NowMs() { return SystemClock().SteadyMs(); }

std::string Sentence(const absl::Status& status) {
  std::string text = MessageOf(status);
  if (text.starts_with("cannot ") || text.starts_with("topic ") || text.starts_with("no ")) {
    text[0] = absl::ascii_toupper(text[0]);
  }
  return text + ".";
}

std::vector<Partition> KeysOf(const std::map<Partition, Extent*>& extents) {
  const auto keys = std::views::keys(extents);
  return {keys.begin(), keys.end()};
}

}  // namespace

Monitor::Monitor(std::unique_ptr<Client> client, const SourceContext& context)
    : source_(KafkaOf(context.spec)),
      subtask_(context.subtask),
      client_(std::move(client)),
      wake_(context.wake) {
  for (const proto::Split& split : context.splits) known_.insert(PartitionOf(split));
}

void Monitor::Start() {
  thread_ = std::thread([self = shared_from_this()] { self->Run(); });
}

void Monitor::Close(int64_t patience_ms) {
  if (!thread_.joinable()) return;
  std::unique_lock lock(mutex_);
  wake_ = nullptr;
  close_by_ms_ = NowMs() + patience_ms;
  changed_.notify_all();
  const bool closed =
      changed_.wait_for(lock, std::chrono::milliseconds(patience_ms), [&] { return closed_; });
  lock.unlock();
  // librdkafka's calls cannot be interrupted, and a broker that is down must not delay a restart.
  closed ? thread_.join() : thread_.detach();
}

Extent& Monitor::Watch(const Partition& partition) {
  const std::lock_guard lock(mutex_);
  return extents_[partition];
}

void Monitor::Probe() {
  const std::lock_guard lock(mutex_);
  probe_wanted_ = true;
  changed_.notify_all();
}

std::vector<proto::Split> Monitor::TakeDiscovered() {
  const std::lock_guard lock(mutex_);
  return std::exchange(discovered_, {});
}

void Monitor::Commit(Positions offsets) {
  if (source_.group().empty() || source_.leaves_group_alone()) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(offsets, [&](const auto& entry) {
    const auto extent = extents_.find(entry.first);
    return extent != extents_.end() && extent->second.absent;
  });
  uncommitted_ = std::move(offsets);
  changed_.notify_all();
}

std::vector<std::string> Monitor::Warnings() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> sentences;
  sentences.reserve(warnings_.size());
  for (const auto& [concern, sentence] : warnings_) sentences.push_back(sentence);
  return sentences;
}

void Monitor::Run() {
  NameThisThread("kafka-monitor");
  std::unique_lock lock(mutex_);
  while (close_by_ms_ == kMaxTime) {
    if (std::exchange(probe_wanted_, false)) probe_due_ms_ = kMinTime;
    lock.unlock();
    Step();
    lock.lock();
    if (!probe_wanted_ && close_by_ms_ == kMaxTime) changed_.wait_for(lock, kTick);
  }
  lock.unlock();

  FinishCommits();
  client_.reset();
  lock.lock();
  closed_ = true;
  changed_.notify_all();
}

void Monitor::Step() {
  if (client_->ServeEvents()) {
    for (const auto& [partition, extent] : Watched()) extent->fresh_until_ms = kMinTime;
    survey_due_ms_ = kMinTime;
  }
  SendCommit();

  const int64_t began_ms = NowMs();
  const bool surveying = began_ms >= survey_due_ms_;
  if (!surveying && began_ms < probe_due_ms_) return;
  absl::Status status = surveying ? Survey() : absl::OkStatus();
  if (status.ok()) status = RenewExtents();
  // A probe that fails quickly may only have met a leader that moved, which a survey mends.
  const bool timed_out = NowMs() - began_ms > Patience::kWholeMs / 2;
  if (status.ok() || surveying || timed_out) {
    Report(Concern::kConnection, status);
    connected_ = all_in_reach_ && (status.ok() || absl::IsResourceExhausted(status));
  }
  if (!status.ok()) survey_due_ms_ = NowMs() + (surveying ? kRetryMs : 0);
  probe_due_ms_ = status.ok() ? NowMs() + kProbeIntervalMs : kMaxTime;
  Wake();
}

absl::Status Monitor::Survey() {
  WEIR_ASSIGN_OR_RETURN(catalog_, FindPartitions(*client_, source_));
  readable_ = {catalog_.partitions.begin(), catalog_.partitions.end()};
  for (const Partition& partition : catalog_.leaderless) readable_.erase(partition);

  const bool denies_nothing = catalog_.trouble.ok() || absl::IsNotFound(catalog_.trouble);
  all_in_reach_ = true;
  for (const auto& [partition, extent] : Watched()) {
    const bool readable = readable_.contains(partition);
    const bool leaderless = !readable && std::ranges::count(catalog_.leaderless, partition) > 0;
    extent->absent = !readable && !leaderless && denies_nothing;
    if (readable) continue;
    extent->fresh_until_ms = kMinTime;
    // The topics of a pattern come and go, and a topic that is made again may be smaller.
    const bool expected = source_.topics().empty() || catalog_.leaders.contains(partition.topic);
    if (!extent->absent || !expected) all_in_reach_ = false;
    catalog_.trouble.Update(
        Unavailable("cannot read {}: it is gone, or has no leader", partition.name()));
  }
  if (catalog_.partitions.empty()) {
    catalog_.trouble.Update(
        NotFound("no topic matches `{}` yet", Excerpt(source_.topic_pattern())));
  }
  Report(Concern::kTopics, catalog_.trouble);

  const bool settled = catalog_.trouble.ok() && catalog_.leaderless.empty();
  const int64_t interval_ms = source_.discover_interval_ms();
  survey_due_ms_ = NowMs() + (settled ? interval_ms : std::min<int64_t>(interval_ms, 1000));
  return source_.has_end() ? absl::OkStatus() : Discover();
}

absl::Status Monitor::Discover() {
  std::vector<Partition> found;
  for (const Partition& partition : readable_) {
    if (!known_.contains(partition) && IsReadBy(OrdinalOf(partition), subtask_)) {
      found.push_back(partition);
    }
  }
  WEIR_ASSIGN_OR_RETURN(Identities identities, IdentifyTopics(*client_, catalog_, found));
  WEIR_ASSIGN_OR_RETURN(const Offsets firsts, client_->ListOffsets(found, Client::kEarliest));
  for (const auto& [partition, first] : firsts) {
    log::Info("Found {}, and reading it from offset {}", partition.name(), first);
    known_.insert(partition);
    const std::lock_guard lock(mutex_);
    discovered_.push_back(MakeSplit(partition, identities[partition.topic], first));
  }
  return absl::OkStatus();
}

absl::Status Monitor::RenewExtents() {
  std::map<Partition, Extent*> watched = Watched();
  std::erase_if(watched, [&](const auto& entry) { return !readable_.contains(entry.first); });
  std::map<Partition, Extent*> asked = watched;
  std::erase_if(asked, [](const auto& entry) { return !entry.second->inquiring; });

  WEIR_ASSIGN_OR_RETURN(const Offsets ends, client_->ListOffsets(KeysOf(watched), Client::kLatest));
  for (const auto& [partition, end] : ends) {
    Extent& extent = *watched.at(partition);
    // Rows behind an open transaction cannot be read yet, but they are a backlog all the same.
    const int64_t fetched_end = asked.contains(partition) ? -1 : client_->FetchedEnd(partition);
    extent.end = std::max(end, fetched_end);
    extent.fresh_until_ms = NowMs() + kFreshMs;
  }
  return Inquire(asked);
}

// librdkafka knows some id for each topic by now, and reports any later change in the partitions'
// queues. So a reader that agrees with this answer gets no record of another topic.
absl::Status Monitor::Inquire(const std::map<Partition, Extent*>& extents) {
  const std::vector<Partition> partitions = KeysOf(extents);
  WEIR_ASSIGN_OR_RETURN(Identities identities, IdentifyTopics(*client_, catalog_, partitions));
  WEIR_ASSIGN_OR_RETURN(const Offsets firsts, client_->ListOffsets(partitions, Client::kEarliest));
  for (const auto& [partition, extent] : extents) {
    extent->identity = identities[partition.topic];
    extent->first = firsts.at(partition);
    extent->inquiring = false;
  }
  return absl::OkStatus();
}

void Monitor::SendCommit() {
  if (committing_ || NowMs() < commit_due_ms_) return;
  std::unique_lock lock(mutex_);
  const Positions offsets = std::exchange(uncommitted_, {});
  lock.unlock();
  if (offsets.empty()) return;
  committing_ = true;
  client_->StartCommit(
      offsets, [this, offsets](const absl::Status& status) { OnCommitted(offsets, status); });
}

void Monitor::OnCommitted(const Positions& offsets, const absl::Status& status) {
  committing_ = false;
  failed_commits_ = status.ok() ? 0 : failed_commits_ + 1;
  const bool retry = absl::IsUnavailable(status);
  if (!retry || failed_commits_ >= kCommitFailuresToWarn) Report(Concern::kCommit, status);
  if (!retry) return;
  commit_due_ms_ = NowMs() + kRetryMs * std::min(failed_commits_, 25);
  const std::lock_guard lock(mutex_);
  if (uncommitted_.empty()) uncommitted_ = offsets;
}

void Monitor::FinishCommits() {
  while (true) {
    client_->ServeEvents();
    SendCommit();
    std::unique_lock lock(mutex_);
    if (!committing_ && uncommitted_.empty()) return;
    if (NowMs() > close_by_ms_ + Patience::kWholeMs) {
      return log::Warning("The last checkpoint's offsets did not reach Kafka group {}",
                          source_.group());
    }
    changed_.wait_for(lock, kClosingTick);
  }
}

void Monitor::Report(Concern concern, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (close_by_ms_ != kMaxTime && concern != Concern::kCommit) return;  // Nobody reads any more.
  if (!status.ok()) {
    const auto [entry, is_new] = warnings_.insert_or_assign(concern, Sentence(status));
    if (is_new) log::Warning("{}", entry->second);
  } else if (warnings_.erase(concern) > 0 && concern == Concern::kConnection) {
    log::Info("Kafka at {} answers again", source_.brokers());
  }
}

std::map<Partition, Extent*> Monitor::Watched() {
  const std::lock_guard lock(mutex_);
  std::map<Partition, Extent*> watched;
  for (auto& [partition, extent] : extents_) watched.emplace(partition, &extent);
  return watched;
}

void Monitor::Wake() {
  const std::lock_guard lock(mutex_);
  if (wake_) wake_();
}

}  // namespace weir::connectors::kafka
