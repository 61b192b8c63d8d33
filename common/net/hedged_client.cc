#include "common/net/hedged_client.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <optional>

namespace weir {

// Shared with the copies, which may outlive the wait for them.
struct HedgedClient::Call {
  using Time = std::chrono::steady_clock::time_point;

  struct Outcome {
    size_t server = 0;
    absl::StatusOr<HttpResponse> response;
  };

  explicit Call(const HttpRequest& original)
      : request(original),
        body(original.body),
        deadline(std::chrono::steady_clock::now() +
                 std::chrono::milliseconds(original.timeout_ms)) {}

  void Run(size_t server, const std::string& url_start) {
    HttpRequest copy = request;
    copy.url.insert(0, url_start);
    copy.body = body;
    const auto left = deadline - std::chrono::steady_clock::now();
    copy.timeout_ms = std::chrono::ceil<std::chrono::milliseconds>(left).count();
    absl::StatusOr<HttpResponse> response = SendHttp(copy);
    const std::lock_guard lock(mutex);
    outcomes.push_back({server, std::move(response)});
    arrived.notify_one();
  }

  std::optional<Outcome> Await(Time until) {
    std::unique_lock lock(mutex);
    if (!arrived.wait_until(lock, until, [this] { return !outcomes.empty(); })) return std::nullopt;
    Outcome outcome = std::move(outcomes.front());
    outcomes.pop_front();
    return outcome;
  }

  const HttpRequest request;
  const std::string body;
  const Time deadline;
  std::mutex mutex;
  std::condition_variable arrived;
  std::deque<Outcome> outcomes ABSL_GUARDED_BY(mutex);
};

void HedgedClient::Send(const HttpRequest& request, int64_t hedge_after_ms, const Accept& accept) {
  const auto call = std::make_shared<Call>(request);
  const size_t first = preferred_;
  size_t sent = 0;
  size_t ended = 0;
  Call::Time hedge_at;
  for (Call::Time now; (now = std::chrono::steady_clock::now()) < call->deadline;) {
    if (now >= hedge_at) {
      SendCopy(call, (first + sent++) % servers_.size());
      hedge_at = now + std::chrono::milliseconds(hedge_after_ms);
    }
    const std::optional<Call::Outcome> outcome = call->Await(std::min(hedge_at, call->deadline));
    if (!outcome) continue;
    if (accept(outcome->server, outcome->response)) {
      preferred_ = outcome->server;
      return;
    }
    ++ended;
    if (sent < servers_.size()) {
      hedge_at = now;
    } else if (ended == sent) {
      return;
    }
  }
  // With many servers, there may have been no time to try them all.
  preferred_ = (first + sent) % servers_.size();
}

void HedgedClient::SendCopy(const std::shared_ptr<Call>& call, size_t server) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) idle_.push_back(workers_.emplace_back(std::make_unique<Worker>("http")).get());
  Worker* const worker = idle_.back();
  idle_.pop_back();
  worker->Post([this, call, server, worker] {
    call->Run(server, servers_[server]);
    const std::lock_guard returning(mutex_);
    idle_.push_back(worker);
  });
}

}  // namespace weir
