#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/net/http_client.h"
#include "common/storage/s3_credentials.h"

namespace weir {

struct S3Request {
  std::string method;
  std::string key;  // Empty for the bucket itself.
  std::map<std::string, std::string> query;
  HttpHeaders headers;  // The names are in lower case.
  std::string_view body;
};

// The S3 endpoint and region. It signs and sends requests, and exposes no credentials.
class S3Account {
 public:
  // Reads the region and the endpoint from the AWS_* variables.
  static absl::StatusOr<S3Account> FromEnvironment();

  // Sends `request`, and retries once if S3 rejects the credentials and newer ones are available.
  // Any response is a success, except that credentials which have expired or stopped working give
  // Unavailable. Credentials are redacted from an error's body. Thread-safe.
  absl::StatusOr<HttpResponse> Send(std::string_view bucket, const S3Request& request,
                                    int64_t work_bytes) const;

 private:
  S3Account() = default;

  std::string BucketUrl(std::string_view bucket) const;

  // Addresses `request`, and signs it with Signature Version 4. libcurl can sign too, but gets keys
  // such as "dt=2026" wrong.
  HttpRequest Sign(std::string_view bucket, const S3Request& request, const AwsKeys& keys) const;

  std::string endpoint_;  // Empty for AWS itself.
  std::string region_;
};

}  // namespace weir
