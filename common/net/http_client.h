// A small blocking HTTP client, for object stores and etcd.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // http:// or https://, sent as it is spelled.
  HttpHeaders headers;
  std::string_view body;
  int64_t timeout_ms = 10'000;  // For the whole exchange.
  // If positive, gives up sooner when connecting takes this long, or no byte moves for as long.
  int64_t silence_ms = 0;
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;  // The names are in lower case.
  std::string body;

  bool ok() const { return status / 100 == 2; }

  // Empty if there is none.
  std::string header(const std::string& name) const;
};

// Sends `request` once, and follows no redirect. Any response is a success, whatever its status.
// Without a response it returns Unavailable, and the request may or may not have taken effect. That
// message names only the server, since the rest of a request may be secret.
//
// Thread-safe; each thread keeps its connections open. Proxies are those of the environment, but
// are never used for loopback.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request);

// Escapes every byte but letters, digits, "-._~" and those in `keep`.
std::string PercentEncode(std::string_view text, std::string_view keep = "");

// The reverse. A "%" that starts no escape stays.
std::string PercentDecode(std::string_view text);

// The "host:port" of a URL, without any user and password.
std::string_view HostOf(std::string_view url);

}  // namespace weir
