// What an HTTP server serves: routes, and the calls and replies that pass through them.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/status.h"
#include "common/net/http_client.h"

namespace weir {

// A request that has come in.
struct HttpCall {
  // Empty if there is none. `name` is in lower case.
  std::string header(const std::string& name) const;

  std::string method;
  std::vector<std::string> path;  // Its segments, each decoded on its own.
  std::map<std::string, std::string> query;
  HttpHeaders headers;  // The names are in lower case.
  std::string body;
  std::string argument;  // The segment that the route's * stands for.
};

struct HttpReply {
  static HttpReply Of(const JsonValue& json, int status = 200);

  // {"errors": [MESSAGE]}, as in Flink's REST API.
  static HttpReply Refusal(int status, const std::string& message);
  static HttpReply Refusal(const absl::Status& failure);

  int status = 200;
  std::string content_type;
  std::string body;
  HttpHeaders headers;
};

struct HttpRoute {
  std::string method;   // A route for GET answers HEAD too.
  std::string pattern;  // "/jobs/*/checkpoints", with one * at most.
  // It may block, and is called from several threads at once.
  std::function<absl::StatusOr<HttpReply>(const HttpCall&)> handle;
  bool open = false;  // Needs no authentication, and so must reveal nothing.
};

// An open route that answers "ok" if `check` passes, and otherwise 503.
HttpRoute HealthRoute(std::string path, std::function<absl::Status()> check);

// The first of `routes` that fits `call`, whose argument it sets; or else null.
const HttpRoute* MatchRoute(std::span<const HttpRoute> routes, HttpCall& call);

// The answer to a call that none of `routes` fits.
HttpReply ReplyToUnmatched(std::span<const HttpRoute> routes, const HttpCall& call);

}  // namespace weir
