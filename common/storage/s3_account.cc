#include "common/storage/s3_account.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <array>

#include <absl/strings/escaping.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include "common/base/text.h"
#include "common/storage/remote_storage.h"
#include "common/storage/xml.h"

namespace weir {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

const unsigned char* BytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string HexSha256(std::string_view text) {
  Digest digest;
  SHA256(BytesOf(text), text.size(), digest.data());
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

std::string Hmac(std::string_view key, std::string_view text) {
  Digest digest;
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), BytesOf(text), text.size(),
       digest.data(), nullptr);
  return {digest.begin(), digest.end()};
}

bool IsExpiry(std::string_view error) {
  return error == "ExpiredToken" || error == "TokenRefreshRequired";
}

// Whether the error is about the credentials. MinIO reports expired keys as unknown ones.
bool BlamesKeys(std::string_view error) {
  return IsExpiry(error) || error == "InvalidToken" || error == "InvalidAccessKeyId" ||
         error == "SignatureDoesNotMatch";
}

}  // namespace

absl::StatusOr<S3Account> S3Account::FromEnvironment() {
  S3Account account;
  WEIR_ASSIGN_OR_RETURN(account.region_, AwsRegion());
  WEIR_ASSIGN_OR_RETURN(account.endpoint_, AwsEndpoint("AWS_ENDPOINT_URL_S3"));
  return account;
}

absl::StatusOr<HttpResponse> S3Account::Send(std::string_view bucket, const S3Request& request,
                                             int64_t work_bytes) const {
  S3Credentials& credentials = S3Credentials::OfProcess();
  for (bool renewed = false;; renewed = true) {
    WEIR_ASSIGN_OR_RETURN(const AwsKeys keys, credentials.Current());
    WEIR_ASSIGN_OR_RETURN(HttpResponse response,
                          SendToStorage(Sign(bucket, request, keys), work_bytes));
    if (response.ok()) {
      credentials.OnAccepted();
      if (request.method != "GET" && Xml(response.body).Has("Error")) {
        response.body = keys.Redact(response.body);
      }
      return response;
    }
    if (request.method == "HEAD" && (response.status == 400 || response.status == 403)) {
      // The response to a HEAD has no body, so make a GET to learn the reason.
      const S3Request get = {"GET", request.key, {}, {{"range", "bytes=0-0"}}};
      WEIR_ASSIGN_OR_RETURN(const HttpResponse told, SendToStorage(Sign(bucket, get, keys), 0));
      if (told.ok()) return Unavailable("HTTP {}", response.status);
      response.body = told.body;
    }
    response.body = keys.Redact(response.body);
    const std::string error = Xml(response.body).Text("Code");
    if (!BlamesKeys(error)) return response;
    if (!renewed && credentials.Renew(keys)) continue;
    if (!IsExpiry(error) && !credentials.ever_accepted()) return response;
    return Unavailable("{} ({}); the credentials in {} need renewing",
                       Excerpt(Xml(response.body).Text("Message"), 400), error, keys.origin);
  }
}

std::string S3Account::BucketUrl(std::string_view bucket) const {
  if (!endpoint_.empty()) return fmt::format("{}/{}", endpoint_, bucket);
  const std::string host = AwsHost("s3", region_);
  // The certificate does not cover a host name with further dots.
  if (bucket.find('.') != std::string::npos) return fmt::format("https://{}/{}", host, bucket);
  return fmt::format("https://{}.{}", bucket, host);
}

HttpRequest S3Account::Sign(std::string_view bucket, const S3Request& request,
                            const AwsKeys& keys) const {
  const std::string url = fmt::format("{}/{}", BucketUrl(bucket), PercentEncode(request.key, "/"));
  const std::string path = url.substr(url.find('/', url.find("://") + 3));
  std::string query;
  for (const auto& [name, value] : request.query) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, PercentEncode(value));
  }
  const std::string now = absl::FormatTime("%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone());
  const std::string body_hash = HexSha256(request.body);
  HttpHeaders headers = request.headers;
  headers["host"] = HostOf(url);
  headers["x-amz-content-sha256"] = body_hash;
  headers["x-amz-date"] = now;
  if (!keys.token.empty()) headers["x-amz-security-token"] = keys.token;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += fmt::format("{}{}", names.empty() ? "" : ";", name);
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query, lines, names, body_hash);
  const std::string day = now.substr(0, now.find('T'));
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region_);
  const std::string key =
      Hmac(Hmac(Hmac(Hmac("AWS4" + keys.secret, day), region_), "s3"), "aws4_request");
  const std::string signature =
      Hmac(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", now, scope, HexSha256(canonical)));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id,
                  scope, names, absl::BytesToHexString(signature));
  return {request.method, query.empty() ? url : url + "?" + query, headers, request.body};
}

}  // namespace weir
