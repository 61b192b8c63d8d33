#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/base/worker.h"
#include "common/net/http_client.h"

namespace weir {

// Sends hedged requests to a set of equivalent servers. A request first goes to the server that
// answered last. If that fails or is slow, a copy goes to the next server, and so on, while the
// earlier copies keep running. So a frozen server costs only a short delay, but requests must be
// idempotent. Thread-safe.
class HedgedClient {
 public:
  // Returns whether `outcome`, from the server with that index, ends the wait.
  using Accept = std::function<bool(size_t server, const absl::StatusOr<HttpResponse>& outcome)>;

  // Each of `servers` is the start of a URL. The destructor waits for copies that are under way.
  explicit HedgedClient(std::vector<std::string> servers) : servers_(std::move(servers)) {}

  const std::vector<std::string>& servers() const { return servers_; }

  // `request.url` is appended to each server's URL. Calls `accept` on this thread with each
  // outcome, until it returns true, all servers have answered or failed, or the request times out.
  void Send(const HttpRequest& request, int64_t hedge_after_ms, const Accept& accept);

 private:
  struct Call;

  void SendCopy(const std::shared_ptr<Call>& call, size_t server);

  const std::vector<std::string> servers_;
  std::atomic<size_t> preferred_ = 0;

  // Threads are kept because each keeps its connections open.
  std::mutex mutex_;
  std::vector<Worker*> idle_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Worker>> workers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
