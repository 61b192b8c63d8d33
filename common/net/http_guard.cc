#include "common/net/http_guard.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "common/base/text.h"

namespace weir {
namespace {

// Prevents DNS rebinding, by which another site points its own name at this machine, so that a
// browser treats its page as ours. That cannot be done with an IP address or with our names.
bool IsOurHost(const std::string& header, const std::vector<std::string>& host_names) {
  if (header.starts_with('[')) return true;
  const std::string host = absl::AsciiStrToLower(header.substr(0, header.find(':')));
  return host.find_first_not_of("0123456789.") == std::string::npos || host == "localhost" ||
         std::ranges::any_of(host_names, [&](const std::string& name) {
           return absl::EqualsIgnoreCase(name, host);
         });
}

bool IsRead(const HttpCall& call) { return call.method == "GET" || call.method == "HEAD"; }

bool ComesFromAnotherSite(const HttpCall& call) {
  const std::string site = call.header("sec-fetch-site");
  // Only browsers set this header, and unlike Host it survives a proxy.
  if (site == "same-origin") return false;
  const bool follows_link = IsRead(call) && call.header("sec-fetch-dest") == "document";
  if (!site.empty() && site != "none" && !follows_link) return true;
  const std::string origin = call.header("origin");
  return !origin.empty() && !absl::EndsWithIgnoreCase(origin, "://" + call.header("host"));
}

// Prevents cross-site requests: a form cannot send this type, and a script needs a CORS preflight.
bool IsJson(const std::string& content_type) {
  const std::string type = content_type.substr(0, content_type.find(';'));
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(type), "application/json");
}

}  // namespace

std::optional<HttpReply> GuardCall(const HttpCall& call, const Security& security,
                                   const std::vector<std::string>& host_names) {
  if (security.token.empty() && !IsOurHost(call.header("host"), host_names)) {
    return HttpReply::Refusal(
        403, fmt::format("this server does not know itself as '{}'; use its IP address, add the "
                         "name to --http-names, or give the cluster a token",
                         Excerpt(call.header("host"))));
  }
  if (ComesFromAnotherSite(call)) {
    return HttpReply::Refusal(403, "a page of another site may not call this server");
  }
  if (const absl::Status fit = CheckAuthorization(security, call.header("authorization"));
      !fit.ok()) {
    HttpReply reply = HttpReply::Refusal(
        401, MessageOf(fit) + "; send the cluster's as 'Authorization: Bearer TOKEN'");
    reply.headers["WWW-Authenticate"] = "Bearer";
    return reply;
  }
  if (!IsRead(call) && !IsJson(call.header("content-type"))) {
    return HttpReply::Refusal(
        415, "send 'Content-Type: application/json', even with a request that has no body");
  }
  return std::nullopt;
}

const HttpHeaders& ProtectiveHeaders() {
  static const HttpHeaders headers = {
      {"Cache-Control", "no-store"},
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
       "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
       "require-trusted-types-for 'script'"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"Referrer-Policy", "same-origin"},
      {"X-Content-Type-Options", "nosniff"},
      {"X-Frame-Options", "DENY"}};
  return headers;
}

}  // namespace weir
