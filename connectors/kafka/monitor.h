#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "connectors/kafka/admin.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/spec.h"
#include "connectors/source.h"

namespace weir::connectors::kafka {

// What the monitor has lately learnt about one partition.
struct Extent {
  // Whether `end` is recent, and no connection has failed since.
  bool fresh() const { return SystemClock().SteadyMs() < fresh_until_ms; }

  std::atomic<int64_t> end = -1;
  std::atomic<int64_t> fresh_until_ms = kMinTime;
  std::atomic<bool> absent = false;  // The brokers say that there is no such partition.

  // While this is set, the rest belongs to the monitor. It renews that and `end`, and clears this.
  std::atomic<bool> inquiring = true;
  int64_t first = -1;
  TopicIdentity identity;
};

// Does, on a thread of its own, all of a source subtask's waiting for the network apart from
// fetching: it learns where partitions end, finds new ones, commits offsets and notices outages.
//
// Only the task's thread calls it, and only Close waits.
class Monitor : public std::enable_shared_from_this<Monitor> {
 public:
  Monitor(std::unique_ptr<Client> client, const SourceContext& context);

  void Start();

  // Sends the last commit and closes the client, which nobody may use any more. What is not done
  // within `patience_ms` goes on in the background. `wake` is not called after this returns.
  void Close(int64_t patience_ms);

  Client& client() { return *client_; }

  // Keeps the partition's extent up to date from now on. It lives as long as the monitor. Probe
  // hastens its first inquiry.
  Extent& Watch(const Partition& partition);

  // Asks where partitions end now, rather than when that is next due.
  void Probe();

  // This subtask's partitions that have appeared since the last call, at their first offsets.
  std::vector<proto::Split> TakeDiscovered();

  // Replaces any offsets that still wait their turn.
  void Commit(Positions offsets);

  std::vector<std::string> Warnings() const;

  // False while some partition cannot be read, for lack of a broker.
  bool connected() const { return connected_; }

 private:
  // What can be wrong, each independently of the others.
  enum class Concern { kConnection, kTopics, kCommit };

  void Run();
  void Step();
  absl::Status Survey();
  absl::Status Discover();
  absl::Status RenewExtents();
  absl::Status Inquire(const std::map<Partition, Extent*>& extents);
  void SendCommit();
  void OnCommitted(const Positions& offsets, const absl::Status& status);
  void FinishCommits();
  void Report(Concern concern, const absl::Status& status);
  std::map<Partition, Extent*> Watched();
  void Wake();

  const proto::KafkaSource source_;
  const Subtask subtask_;
  std::unique_ptr<Client> client_;
  std::thread thread_;
  std::atomic<bool> connected_ = true;

  // Only for the monitor's thread.
  std::set<Partition> known_;     // Given to some subtask already.
  Catalog catalog_;               // As of the last survey, as are the next two.
  std::set<Partition> readable_;  // Has a leader.
  bool all_in_reach_ = true;      // Of those that are watched.
  int64_t survey_due_ms_ = kMinTime;
  int64_t probe_due_ms_ = kMinTime;
  int64_t commit_due_ms_ = kMinTime;
  bool committing_ = false;
  int failed_commits_ = 0;  // In a row.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> wake_ ABSL_GUARDED_BY(mutex_);
  std::map<Partition, Extent> extents_ ABSL_GUARDED_BY(mutex_);
  std::vector<proto::Split> discovered_ ABSL_GUARDED_BY(mutex_);
  Positions uncommitted_ ABSL_GUARDED_BY(mutex_);
  std::map<Concern, std::string> warnings_ ABSL_GUARDED_BY(mutex_);
  bool probe_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t close_by_ms_ ABSL_GUARDED_BY(mutex_) = kMaxTime;  // Until Close is called.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir::connectors::kafka
