#include "common/storage/s3_credentials.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <sstream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include "common/base/encoding.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/storage/remote_storage.h"
#include "common/storage/xml.h"
#include "common/time/clock.h"

namespace weir {
namespace {

constexpr int64_t kRenewAheadMs = 5 * 60'000;
constexpr int64_t kAskStsAgainMs = 10'000;

std::string Trimmed(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// The first of the variables that is set, or else `fallback`.
std::string Variable(std::initializer_list<const char*> names, std::string fallback = "") {
  for (const char* name : names) {
    const char* value = secure_getenv(name);
    if (value != nullptr && *value != '\0') return Trimmed(value);
  }
  return fallback;
}

// Returns NotFound if the profile has no keys.
absl::StatusOr<AwsKeys> ReadCredentialsFile() {
  const std::string path =
      Variable({"AWS_SHARED_CREDENTIALS_FILE"}, Variable({"HOME"}) + "/.aws/credentials");
  const std::string profile = "[" + Variable({"AWS_PROFILE"}, "default") + "]";
  AwsKeys keys = {.origin = Printable(path)};
  std::istringstream file(ReadTextFile(path).value_or(""));
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    line = Trimmed(line);
    if (line.starts_with('[')) inside = line.starts_with(profile);
    const size_t equals = line.find('=');
    if (!inside || equals == std::string::npos) continue;
    const std::string name = absl::AsciiStrToLower(Trimmed(line.substr(0, equals)));
    const std::string value = Trimmed(line.substr(equals + 1));
    if (name == "aws_access_key_id") keys.id = value;
    if (name == "aws_secret_access_key") keys.secret = value;
    if (name == "aws_session_token") keys.token = value;
  }
  if (!keys.id.empty() && !keys.secret.empty()) return keys;
  return NotFound(
      "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
      "AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN, or put keys under {} in {}",
      Printable(profile), keys.origin);
}

absl::Status RefusalOfSts(const HttpResponse& response, const std::string& token) {
  const std::string error = Xml(response.body).Text("Code");
  const std::string reason =
      error.empty() ? fmt::format("HTTP {}, and no keys", response.status)
                    : fmt::format("{} ({})", Xml(response.body).Text("Message"), error);
  const bool is_transient = response.ok() || response.status == 429 || response.status >= 500 ||
                            error.starts_with("ExpiredToken") || error.starts_with("Throttling") ||
                            error == "IDPCommunicationError";
  return {is_transient ? absl::StatusCode::kUnavailable : absl::StatusCode::kPermissionDenied,
          Excerpt(absl::StrReplaceAll(reason, {{token, "***"}}), 400)};
}

// Returns an answer that holds <Credentials>. The request needs no signature.
absl::StatusOr<HttpResponse> AssumeRole(const std::string& token_file) {
  const std::string role = Variable({"AWS_ROLE_ARN"});
  if (role.empty()) return Unmet("AWS_ROLE_ARN is not set");
  const std::string token = Trimmed(ReadTextFile(token_file).value_or(""));
  if (token.empty()) return Unmet("that file is empty, or cannot be read");

  WEIR_ASSIGN_OR_RETURN(const std::string region, AwsRegion());
  WEIR_ASSIGN_OR_RETURN(std::string endpoint, AwsEndpoint("AWS_ENDPOINT_URL_STS"));
  if (endpoint.empty()) endpoint = "https://" + AwsHost("sts", region);
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&"
      "WebIdentityToken={}",
      PercentEncode(role),
      PercentEncode(Variable({"AWS_ROLE_SESSION_NAME"}, "weir-" + RandomHex(8))),
      PercentEncode(token));
  const HttpHeaders headers = {{"Content-Type", "application/x-www-form-urlencoded"}};
  WEIR_ASSIGN_OR_RETURN(HttpResponse response,
                        SendToStorage({"POST", endpoint + "/", headers, form}, 0));
  if (response.ok() && Xml(response.body).Has("Credentials")) return response;
  return RefusalOfSts(response, token);
}

// The lifetime of the keys in a response of STS, by the server's clock, since ours may be skewed.
int64_t LifetimeMs(const HttpResponse& answer) {
  absl::Time now = absl::FromUnixMillis(SystemClock().NowMs());
  absl::ParseTime(kHttpDateFormat, answer.header("date"), &now, nullptr);
  absl::Time end = now;
  absl::ParseTime(absl::RFC3339_full, Xml(answer.body).Text("Expiration"), &end, nullptr);
  return std::max<int64_t>(absl::ToInt64Milliseconds(end - now), 1000);
}

}  // namespace

absl::StatusOr<std::string> AwsRegion() {
  std::string region = Variable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  if (PercentEncode(region) == region) return region;
  return Invalid("AWS_REGION must name a region, such as eu-west-1");
}

absl::StatusOr<std::string> AwsEndpoint(const char* variable) {
  std::string endpoint = Variable({variable, "AWS_ENDPOINT_URL"});
  if (!endpoint.empty() &&
      (!(endpoint.starts_with("http://") || endpoint.starts_with("https://")) ||
       endpoint.find_first_of("@?#") != std::string::npos)) {
    return Invalid("{} must be http://HOST:PORT or https://HOST, without credentials",
                   Variable({variable}).empty() ? "AWS_ENDPOINT_URL" : variable);
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

std::string AwsHost(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

std::string AwsKeys::Redact(const std::string& text) const {
  return absl::StrReplaceAll(text, {{id, "***"}, {secret, "***"}, {token, "***"}});
}

S3Credentials& S3Credentials::OfProcess() {
  static auto* const credentials = new S3Credentials();
  return *credentials;
}

absl::StatusOr<AwsKeys> S3Credentials::Current() {
  AwsKeys given = {Variable({"AWS_ACCESS_KEY_ID"}), Variable({"AWS_SECRET_ACCESS_KEY"}),
                   Variable({"AWS_SESSION_TOKEN"}), "AWS_ACCESS_KEY_ID"};
  if (given.id.empty() != given.secret.empty()) {
    return Unmet("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (!given.id.empty()) return given;

  absl::StatusOr<AwsKeys> stored = ReadCredentialsFile();
  const std::lock_guard lock(mutex_);
  if (stored.ok()) return last_.emplace(*std::move(stored));
  if (const std::string file = Variable({"AWS_WEB_IDENTITY_TOKEN_FILE"}); !file.empty()) {
    return FromWebIdentity(file);
  }
  // The file may be in the middle of being rewritten.
  if (last_) return *last_;
  return Unmet("{}", MessageOf(stored.status()));
}

bool S3Credentials::Renew(const AwsKeys& keys) {
  {
    const std::lock_guard lock(mutex_);
    if (last_ == keys) renew_at_ms_ = expires_at_ms_ = 0;
  }
  const absl::StatusOr<AwsKeys> now = Current();
  // A failure is for the next request to report.
  return !now.ok() || *now != keys;
}

absl::StatusOr<AwsKeys> S3Credentials::FromWebIdentity(const std::string& token_file) {
  const int64_t now_ms = SystemClock().SteadyMs();
  if (last_ && now_ms < renew_at_ms_) return *last_;
  const absl::StatusOr<HttpResponse> answer = AssumeRole(token_file);
  if (answer.ok()) {
    const int64_t lifetime_ms = LifetimeMs(*answer);
    expires_at_ms_ = now_ms + lifetime_ms;
    renew_at_ms_ = expires_at_ms_ - std::min(kRenewAheadMs, lifetime_ms / 2);
    const Xml xml(answer->body);
    last_ = {xml.Text("AccessKeyId"), xml.Text("SecretAccessKey"), xml.Text("SessionToken"),
             Printable(token_file)};
    return *last_;
  }
  absl::Status failure = Annotate(
      answer.status(), "STS gives no keys for the web identity in " + Printable(token_file));
  if (last_ && now_ms < expires_at_ms_) {
    log::Warning("{}; the present keys still hold", MessageOf(failure));
    renew_at_ms_ = std::min(now_ms + kAskStsAgainMs, expires_at_ms_);
    return *last_;
  }
  return last_ ? Unavailable("{}", MessageOf(failure)) : failure;
}

}  // namespace weir
