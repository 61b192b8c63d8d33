#include "connectors/kafka/sender.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include <absl/base/thread_annotations.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/worker.h"

namespace weir::connectors::kafka {
namespace {

constexpr std::chrono::milliseconds kFirstPause{20};
constexpr std::chrono::milliseconds kLongestPause{1000};
constexpr std::chrono::milliseconds kLookUpEvery{20};

}  // namespace

struct Sender::Shared {
  std::atomic<bool> stopping = false;
  std::mutex mutex;
  std::condition_variable changed;
  bool woken ABSL_GUARDED_BY(mutex) = false;
  int64_t reached ABSL_GUARDED_BY(mutex) = 0;
  absl::Status failure ABSL_GUARDED_BY(mutex);
  bool in_outage ABSL_GUARDED_BY(mutex) = false;
  std::string warning ABSL_GUARDED_BY(mutex);
};

Sender::Sender(std::string sink, Step step)
    : sink_(std::move(sink)),
      step_(std::move(step)),
      shared_(std::make_shared<Shared>()),
      thread_([this] { Run(); }) {}

Sender::~Sender() {
  shared_->stopping = true;
  Wake();
  thread_.join();
}

void Sender::Wake() {
  const std::lock_guard lock(shared_->mutex);
  shared_->woken = true;
  shared_->changed.notify_all();
}

int64_t Sender::reached() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->reached;
}

absl::Status Sender::failure() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->failure;
}

std::string Sender::warning() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->warning;
}

bool Sender::in_outage() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->in_outage;
}

std::function<absl::Status()> Sender::Awaiting(int64_t goal,
                                               const std::atomic<bool>& give_up) const {
  return [shared = shared_, sink = sink_, goal, &give_up] {
    std::unique_lock lock(shared->mutex);
    while (shared->reached < goal) {
      WEIR_RETURN_IF_ERROR(Annotate(shared->failure, sink));
      if (shared->stopping || give_up) return absl::CancelledError("the task is stopping");
      shared->changed.wait_for(lock, kLookUpEvery);
    }
    return absl::OkStatus();
  };
}

void Sender::Run() {
  NameThisThread("kafka-sink");
  Shared& shared = *shared_;
  auto pause = kFirstPause;
  while (!shared.stopping) {
    const absl::StatusOr<Progress> progress = step_(shared.stopping);
    std::unique_lock lock(shared.mutex);
    shared.changed.notify_all();
    shared.in_outage = !progress.ok() && !absl::IsResourceExhausted(progress.status());
    if (progress.ok()) {
      shared.reached = std::max(shared.reached, progress->reached);
      shared.warning.clear();
      if (progress->more) continue;
      pause = kFirstPause;
      shared.changed.wait(lock, [&] { return std::exchange(shared.woken, false); });
    } else if (IsPermanent(progress.status()) || absl::IsAborted(progress.status())) {
      shared.failure = progress.status();
      return;
    } else if (!shared.stopping) {
      const std::string warning =
          fmt::format("Sink {} keeps its rows and {}: {}.", sink_,
                      shared.in_outage ? "tries again" : "sends them slowly",
                      Printable(MessageOf(progress.status())));
      if (std::exchange(shared.warning, warning) != warning) log::Warning("{}", warning);
      if (!shared.in_outage) continue;  // The step itself has waited, and the broker has too.
      shared.changed.wait_for(lock, pause, [&] { return shared.stopping.load(); });
      pause = std::min(2 * pause, kLongestPause);
    }
  }
}

}  // namespace weir::connectors::kafka
