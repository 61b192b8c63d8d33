#include "jobmanager/ha/etcd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include <absl/strings/escaping.h>
#include <simdjson.h>

#include "common/base/json.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/net/hedged_client.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

struct Patience {
  int64_t hedge_after_ms = 0;
  int64_t timeout_ms = 0;
};

constexpr Patience kUsualPatience = {150, 1'000};
// etcd checks a password with bcrypt, which is slow on purpose.
constexpr Patience kSignInPatience = {500, 3'000};
constexpr int kFailuresPerToken = 5;

// The messages on which etcd's own client signs in again.
constexpr auto kSignInDemands = std::to_array<std::string_view>(
    {"user name is empty", "invalid auth token", "revision of auth store is old"});

struct Credentials {
  std::string user;
  std::string password;
};

// Takes them out of `urls`, and returns the last.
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

// The gateway spells 64-bit numbers as strings, and leaves out whatever is zero or empty.
class GatewayAnswer {
 public:
  explicit GatewayAnswer(const std::string& body)
      : json_(std::make_unique<simdjson::dom::document>()) {
    simdjson::dom::parser parser;
    root_ = parser.parse_into_document(*json_, body);
  }

  bool Has(std::string_view pointer) const { return !root_.at_pointer(pointer).error(); }

  std::string Text(std::string_view pointer) const {
    std::string_view text;
    return root_.at_pointer(pointer).get(text) ? "" : std::string(text);
  }

  int64_t Number(std::string_view pointer) const {
    const std::string text = Text(pointer);
    int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
  }

  // Why the request failed. A streaming call, such as a renewal, has that one level down.
  std::string Complaint() const { return Text("/message") + Text("/error/message"); }

 private:
  std::unique_ptr<simdjson::dom::document> json_;
  simdjson::simdjson_result<simdjson::dom::element> root_;
};

// The failure that `complaint` stands for, if every member would make it. Otherwise OK.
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

class EtcdGateway final : public Etcd {
 public:
  EtcdGateway(std::vector<std::string> urls, std::optional<Credentials> credentials)
      : members_(std::move(urls)), credentials_(std::move(credentials)) {}

  absl::StatusOr<LeaseId> Grant(int64_t ttl_s) override {
    WEIR_ASSIGN_OR_RETURN(const auto answer,
                          Post("lease/grant", fmt::format(R"({{"TTL":{}}})", ttl_s), "/ID"));
    return LeaseId(answer.Number("/ID"));
  }

  absl::StatusOr<bool> Renew(LeaseId lease) override {
    WEIR_ASSIGN_OR_RETURN(const auto answer, Post("lease/keepalive", Naming(lease), "/result"));
    return answer.Number("/result/TTL") > 0;
  }

  absl::Status Revoke(LeaseId lease) override {
    const absl::Status outcome = Post("lease/revoke", Naming(lease), "/header").status();
    return absl::IsNotFound(outcome) ? absl::OkStatus() : outcome;
  }

  absl::Status Create(const std::string& key, const std::string& value, LeaseId lease) override {
    const std::string transaction = fmt::format(
        R"({{"compare":[{{"key":"{0}","target":"CREATE","result":"EQUAL","create_revision":"0"}}],)"
        R"("success":[{{"request_put":{{"key":"{0}","value":"{1}","lease":"{2}"}}}}]}})",
        absl::Base64Escape(key), absl::Base64Escape(value), lease.value());
    return Post("kv/txn", transaction, "/header").status();
  }

  absl::StatusOr<std::optional<Entry>> Read(const std::string& key) override {
    const std::string range = fmt::format(R"({{"key":"{}"}})", absl::Base64Escape(key));
    WEIR_ASSIGN_OR_RETURN(const auto answer, Post("kv/range", range, "/header"));
    if (!answer.Has("/kvs/0")) return std::nullopt;
    Entry entry = {.lease = LeaseId(answer.Number("/kvs/0/lease")),
                   .create_revision = answer.Number("/kvs/0/create_revision")};
    absl::Base64Unescape(answer.Text("/kvs/0/value"), &entry.value);
    return entry;
  }

 private:
  static std::string Naming(LeaseId lease) {
    return fmt::format(R"({{"ID":"{}"}})", lease.value());
  }

  // Signs in when etcd asks for it: at first, and whenever the token has expired.
  absl::StatusOr<GatewayAnswer> Post(std::string_view method, const std::string& body,
                                     std::string_view expected) {
    absl::StatusOr<GatewayAnswer> answer = Ask(method, body, expected, token());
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
    const JsonText body =
        JsonText::Object({{"name", credentials.user}, {"password", credentials.password}});
    WEIR_ASSIGN_OR_RETURN(const auto answer,
                          Ask("auth/authenticate", body.text(), "/token", "", kSignInPatience));
    set_token(answer.Text("/token"));
    return absl::OkStatus();
  }

  // A failure can come with status 200, so only an answer that has `expected` is a success.
  absl::StatusOr<GatewayAnswer> Ask(std::string_view method, const std::string& body,
                                    std::string_view expected, const std::string& token,
                                    Patience patience = kUsualPatience) {
    HttpRequest request = GatewayRequest(method, body, token, patience);
    // A member without a leader then says so at once, and does not wait for one.
    request.headers["Grpc-Metadata-Hasleader"] = "true";
    absl::StatusOr<GatewayAnswer> result =
        Unavailable("etcd is out of reach: no answer from {}", ListOf(members_.servers()));
    std::set<std::string> leaderless;
    const auto accept = [&](size_t member, const absl::StatusOr<HttpResponse>& response) {
      GatewayAnswer answer(response.ok() ? response->body : "");
      if (answer.Has(expected)) {
        result = std::move(answer);
        return true;
      }
      absl::Status refusal = RefusalOf(answer.Complaint());
      if (answer.Complaint().ends_with("no leader") && MakesMajority(member, token, leaderless)) {
        refusal = EtcdHasNoLeader();
      }
      result = refusal.ok() ? FailureOf(member, response) : refusal;
      return !refusal.ok();
    };
    members_.Send(request, patience.hedge_after_ms, accept);
    return result;
  }

  // Adds the id of `member` to `ids`, and returns whether those are most of etcd's members. Our
  // URLs cannot tell: they may leave members out, or name one twice. A member needs no leader to
  // answer.
  bool MakesMajority(size_t member, const std::string& token, std::set<std::string>& ids) const {
    const std::string body = "{}";
    HttpRequest request = GatewayRequest("cluster/member/list", body, token, kUsualPatience);
    request.url.insert(0, members_.servers()[member]);
    request.timeout_ms = kUsualPatience.hedge_after_ms;
    const GatewayAnswer list(SendHttp(request).value_or(HttpResponse()).body);
    if (!list.Has("/members/0")) return false;
    ids.insert(list.Text("/header/member_id"));
    return !list.Has(fmt::format("/members/{}", 2 * ids.size() - 1));
  }

  static HttpRequest GatewayRequest(std::string_view method, const std::string& body,
                                    const std::string& token, Patience patience) {
    HttpRequest request = {.method = "POST",
                           .url = fmt::format("/v3/{}", method),
                           .body = body,
                           .timeout_ms = patience.timeout_ms};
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
