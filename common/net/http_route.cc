#include "common/net/http_route.h"

#include <optional>
#include <utility>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "common/base/text.h"

namespace weir {
namespace {

// If `path` fits `pattern`, the segment that its * stands for.
std::optional<std::string> Fit(const std::string& pattern, const std::vector<std::string>& path) {
  const std::vector<std::string> wanted = absl::StrSplit(pattern, '/', absl::SkipEmpty());
  if (wanted.size() != path.size()) return std::nullopt;
  std::string argument;
  for (size_t index = 0; index < path.size(); ++index) {
    if (wanted[index] == "*") {
      argument = path[index];
    } else if (wanted[index] != path[index]) {
      return std::nullopt;
    }
  }
  return argument;
}

int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kPermissionDenied:  // Storage or a broker has refused the cluster.
      return 409;
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

}  // namespace

std::string HttpCall::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply HttpReply::Of(const JsonValue& json, int status) {
  return {status, "application/json", json.text() + "\n"};
}

HttpReply HttpReply::Refusal(int status, const std::string& message) {
  return Of(JsonValue::Object({{"errors", JsonValue::Array(std::vector{message})}}), status);
}

HttpReply HttpReply::Refusal(const absl::Status& failure) {
  return Refusal(HttpStatusOf(failure.code()), MessageOf(failure));
}

HttpRoute HealthRoute(std::string path, std::function<absl::Status()> check) {
  const auto handle = [check = std::move(check)](const HttpCall&) {
    const absl::Status health = check();
    return HttpReply{health.ok() ? 200 : 503, "text/plain; charset=utf-8",
                     (health.ok() ? "ok" : MessageOf(health)) + "\n"};
  };
  return {.method = "GET", .pattern = std::move(path), .handle = handle, .open = true};
}

const HttpRoute* MatchRoute(std::span<const HttpRoute> routes, HttpCall& call) {
  for (const HttpRoute& route : routes) {
    if (route.method != (call.method == "HEAD" ? "GET" : call.method)) continue;
    if (std::optional<std::string> argument = Fit(route.pattern, call.path)) {
      call.argument = *std::move(argument);
      return &route;
    }
  }
  return nullptr;
}

HttpReply ReplyToUnmatched(std::span<const HttpRoute> routes, const HttpCall& call) {
  std::string allowed;
  for (const HttpRoute& route : routes) {
    if (!Fit(route.pattern, call.path) || allowed.find(route.method) != std::string::npos) continue;
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  const std::string path = Excerpt("/" + absl::StrJoin(call.path, "/"));
  if (allowed.empty()) return HttpReply::Refusal(404, "nothing is served at " + path);
  HttpReply reply = HttpReply::Refusal(
      405, fmt::format("{} takes {}, not {}", path, allowed, Excerpt(call.method)));
  reply.headers["Allow"] = allowed;
  return reply;
}

}  // namespace weir
