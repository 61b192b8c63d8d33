#include "jobmanager/ha/etcd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include <absl/strings/escaping.h>

#include "common/base/json.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/net/hedged_client.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

struct Timeouts {
  int64_t hedge_after_ms = 0;
  int64_t timeout_ms = 0;
};

constexpr Timeouts kUsualTimeouts = {150, 1'000};
// etcd checks a password with bcrypt, which is slow on purpose.
constexpr Timeouts kSignInTimeouts = {500, 3'000};
constexpr int kFailuresPerToken = 5;

// The messages on which etcd's own client signs in again.
constexpr auto kSignInDemands = std::to_array<std::string_view>(
    {"user name is empty", "invalid auth token", "revision of auth store is old"});

struct Credentials {
  std::string user;
  std::string password;
};

// Removes the credentials from `urls`, and returns the last that it found.
std::optional<Credentials> TakeCredentials(std::vector<std::string>& urls) {
  std::optional<Credentials> credentials;
  for (std::string& url : urls) {
    const size_t start = url.find("://") + 3;
    const size_t at = url.rfind('@');
    if (at == std::string::npos) continue;
    const std::string both = url.substr(start, at - start);
    const size_t colon = std::min(both.find(':'), both.size());
    credentials = {PercentDecode(both.substr(0, colon)),
                   PercentDecode(both.substr(std::min(colon + 1, both.size())))};
    url.erase(start, at + 1 - start);
  }
  return credentials;
}

// Why a request failed. A streaming call, such as a renewal, has the message one level down.
std::string ComplaintIn(const JsonValue& answer) {
  return answer.String("/message") + answer.String("/error/message");
}

// The error for a `complaint` that every member would repeat. OK if another member may succeed.
absl::Status RefusalOf(const std::string& complaint) {
  if (complaint.ends_with("lease not found")) {
    return NotFound("a lease in etcd has expired before it was used");
  }
  if (std::ranges::any_of(kSignInDemands, [&](auto end) { return complaint.ends_with(end); })) {
    return absl::UnauthenticatedError(
        "etcd wants a user and a password; give them with --etcd-user and --etcd-password-file");
  }
  if (complaint.ends_with("invalid user ID or password")) {
    return Unavailable("etcd refuses the user or the password");
  }
  if (complaint.ends_with("permission denied")) {
    return Unavailable(
        "etcd denies permission; its user must read and write the keys under /weir/");
  }
  return absl::OkStatus();
}

// etcd's JSON gateway writes 64-bit numbers as strings, and omits values that are zero or empty.
class EtcdGateway final : public Etcd {
 public:
  EtcdGateway(std::vector<std::string> urls, std::optional<Credentials> credentials)
      : members_(std::move(urls)), credentials_(std::move(credentials)) {}

  absl::StatusOr<LeaseId> Grant(int64_t ttl_s) override {
    WEIR_ASSIGN_OR_RETURN(const auto answer,
                          Post("lease/grant", JsonValue::Object({{"TTL", ttl_s}}), "/ID"));
    return LeaseId(answer.Integer("/ID"));
  }

  absl::StatusOr<bool> Renew(LeaseId lease) override {
    WEIR_ASSIGN_OR_RETURN(const auto answer, Post("lease/keepalive", Naming(lease), "/result"));
    return answer.Integer("/result/TTL") > 0;
  }

  absl::Status Revoke(LeaseId lease) override {
    const absl::Status outcome = Post("lease/revoke", Naming(lease), "/header").status();
    return absl::IsNotFound(outcome) ? absl::OkStatus() : outcome;
  }

  absl::Status Create(const std::string& key, const std::string& value, LeaseId lease) override {
    const JsonValue absent = JsonValue::Object({{"key", absl::Base64Escape(key)},
                                                {"target", "CREATE"},
                                                {"result", "EQUAL"},
                                                {"create_revision", "0"}});
    const JsonValue put = JsonValue::Object({{"key", absl::Base64Escape(key)},
                                             {"value", absl::Base64Escape(value)},
                                             {"lease", std::to_string(lease.value())}});
    const JsonValue transaction = JsonValue::Object(
        {{"compare", JsonValue::Array({absent})},
         {"success", JsonValue::Array({JsonValue::Object({{"request_put", put}})})}});
    return Post("kv/txn", transaction, "/header").status();
  }

  absl::StatusOr<std::optional<Entry>> Read(const std::string& key) override {
    const JsonValue range = JsonValue::Object({{"key", absl::Base64Escape(key)}});
    WEIR_ASSIGN_OR_RETURN(const auto answer, Post("kv/range", range, "/header"));
    if (!answer.Has("/kvs/0")) return std::nullopt;
    Entry entry = {.lease = LeaseId(answer.Integer("/kvs/0/lease")),
                   .create_revision = answer.Integer("/kvs/0/create_revision")};
    absl::Base64Unescape(answer.String("/kvs/0/value"), &entry.value);
    return entry;
  }

 private:
  static JsonValue Naming(LeaseId lease) {
    return JsonValue::Object({{"ID", std::to_string(lease.value())}});
  }

  // Signs in when etcd asks for it: at first, and whenever the token has expired.
  absl::StatusOr<JsonValue> Post(std::string_view method, const JsonValue& request,
                                 const std::string& expected) {
    const std::string body = request.text();
    absl::StatusOr<JsonValue> answer = Ask(method, body, expected, token());
    if (absl::IsUnauthenticated(answer.status()) && credentials_) {
      WEIR_RETURN_IF_ERROR(SignIn(*credentials_));
      answer = Ask(method, body, expected, token());
    }
    // An etcd that has lost its data does not refuse a token from before, but lets the call hang.
    if (!absl::IsUnavailable(answer.status())) {
      failures_in_a_row_ = 0;
    } else if (++failures_in_a_row_ % kFailuresPerToken == 0) {
      set_token("");
    }
    return answer;
  }

  absl::Status SignIn(const Credentials& credentials) {
    set_token("");
    const JsonValue body =
        JsonValue::Object({{"name", credentials.user}, {"password", credentials.password}});
    WEIR_ASSIGN_OR_RETURN(const auto answer,
                          Ask("auth/authenticate", body.text(), "/token", "", kSignInTimeouts));
    set_token(answer.String("/token"));
    return absl::OkStatus();
  }

  // A failure can come with status 200, so only an answer that has `expected` is a success.
  absl::StatusOr<JsonValue> Ask(std::string_view method, const std::string& body,
                                const std::string& expected, const std::string& token,
                                Timeouts timeouts = kUsualTimeouts) {
    HttpRequest request = GatewayRequest(method, body, token, timeouts);
    // A member without a leader then says so at once, and does not wait for one.
    request.headers["Grpc-Metadata-Hasleader"] = "true";
    absl::StatusOr<JsonValue> result =
        Unavailable("etcd is out of reach: no answer from {}", ListOf(members_.servers()));
    std::set<std::string> leaderless;
    const auto accept = [&](size_t member, const absl::StatusOr<HttpResponse>& response) {
      JsonValue answer = JsonValue::Parse(response.ok() ? response->body : "");
      if (answer.Has(expected)) {
        result = std::move(answer);
        return true;
      }
      absl::Status refusal = RefusalOf(ComplaintIn(answer));
      if (ComplaintIn(answer).ends_with("no leader") && MakesMajority(member, token, leaderless)) {
        refusal = EtcdHasNoLeader();
      }
      result = refusal.ok() ? FailureOf(member, response) : refusal;
      return !refusal.ok();
    };
    members_.Send(request, timeouts.hedge_after_ms, accept);
    return result;
  }

  // Adds the id of `member` to `ids`, and returns whether `ids` is a majority of the cluster. It
  // asks the member for the member list, which needs no leader, because the configured URLs may
  // omit or repeat members.
  bool MakesMajority(size_t member, const std::string& token, std::set<std::string>& ids) const {
    const std::string body = "{}";
    HttpRequest request = GatewayRequest("cluster/member/list", body, token, kUsualTimeouts);
    request.url.insert(0, members_.servers()[member]);
    request.timeout_ms = kUsualTimeouts.hedge_after_ms;
    const JsonValue list = JsonValue::Parse(SendHttp(request).value_or(HttpResponse()).body);
    if (!list.Has("/members/0")) return false;
    ids.insert(list.String("/header/member_id"));
    return !list.Has(fmt::format("/members/{}", 2 * ids.size() - 1));
  }

  static HttpRequest GatewayRequest(std::string_view method, const std::string& body,
                                    const std::string& token, Timeouts timeouts) {
    HttpRequest request = {.method = "POST",
                           .url = fmt::format("/v3/{}", method),
                           .body = body,
                           .timeout_ms = timeouts.timeout_ms};
    if (!token.empty()) request.headers["Authorization"] = token;
    return request;
  }

  absl::Status FailureOf(size_t member, const absl::StatusOr<HttpResponse>& response) const {
    if (!response.ok()) return Annotate(response.status(), "etcd is out of reach");
    return Unavailable("etcd at {} answers with status {}: {}", HostOf(members_.servers()[member]),
                       response->status, Excerpt(response->body, 200));
  }

  std::string token() const {
    const std::lock_guard lock(mutex_);
    return token_;
  }

  void set_token(std::string token) {
    const std::lock_guard lock(mutex_);
    token_ = std::move(token);
  }

  HedgedClient members_;
  const std::optional<Credentials> credentials_;
  std::atomic<int64_t> failures_in_a_row_ = 0;
  mutable std::mutex mutex_;
  std::string token_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Etcd> OpenEtcd(std::vector<std::string> urls) {
  std::optional<Credentials> credentials = TakeCredentials(urls);
  if (credentials) WithholdFromJobs(credentials->password);
  return std::make_unique<EtcdGateway>(std::move(urls), std::move(credentials));
}

}  // namespace weir::jobmanager
