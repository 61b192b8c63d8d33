#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/net/http_route.h"
#include "common/net/security.h"

namespace weir {

struct HttpOptions {
  std::string listen;     // HOST:PORT; port 0 picks a free one. Empty: no server is wanted.
  bool any_port = false;  // If that port is taken, a free one will do.
  std::vector<std::string> host_names;  // See GuardCall. The host of `listen` is added.

  int64_t max_body_bytes = 2 << 20;
  int max_connections = 128;
  // For receiving a request, and again for sending its reply. A handler's own time is not limited.
  int64_t timeout_ms = 20'000;
};

// Serves routes until it is destroyed, which waits for those that are running. Each connection has
// a thread, so a route that blocks holds no other up, and an idle server costs next to nothing.
//
// It uses TLS if there is a certificate. Unless its route is open, a request must pass GuardCall
// and present any required client certificate before its body is stored. If no token is set, a
// request for anything but /metrics must also come from this process's user.
class HttpServer {
 public:
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const HttpOptions& options,
                                                           const Security& security,
                                                           std::vector<HttpRoute> routes);

  virtual ~HttpServer() = default;

  // "http://127.0.0.1:8081". `public_host` replaces a wildcard address such as 0.0.0.0.
  virtual std::string Url(const std::string& public_host) const = 0;
};

}  // namespace weir
