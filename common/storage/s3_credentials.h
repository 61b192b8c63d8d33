// The AWS region, endpoints and credentials, from the environment.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

absl::StatusOr<std::string> AwsRegion();

// The URL in `variable` or else in AWS_ENDPOINT_URL. Empty for AWS itself.
absl::StatusOr<std::string> AwsEndpoint(const char* variable);

std::string AwsHost(std::string_view service, std::string_view region);

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string token;
  std::string origin;  // The variable or the file that they come from, for messages.

  // `text`, which a server wrote, without any credential that it repeats.
  std::string Redact(const std::string& text) const;

  friend bool operator==(const AwsKeys&, const AwsKeys&) = default;
};

// The keys of this process, from the first of these that has any: the AWS_* variables, the shared
// credentials file, and a web identity token that STS exchanges for keys. Never from a metadata
// service. Thread-safe; calls may wait for STS.
class S3Credentials {
 public:
  static S3Credentials& OfProcess();

  // Rereads the credentials file, and renews STS keys before they expire. If neither gives keys,
  // returns the previous ones.
  absl::StatusOr<AwsKeys> Current();

  // S3 has refused `keys`. Returns true if there are others now.
  bool Renew(const AwsKeys& keys);

  // Once credentials have worked they are not misconfigured, so a later rejection is transient.
  void OnAccepted() { ever_accepted_ = true; }
  bool ever_accepted() const { return ever_accepted_; }

 private:
  absl::StatusOr<AwsKeys> FromWebIdentity(const std::string& token_file);

  std::atomic<bool> ever_accepted_ = false;
  std::mutex mutex_;
  std::optional<AwsKeys> last_;
  // For keys from STS, by the steady clock.
  int64_t renew_at_ms_ = 0;
  int64_t expires_at_ms_ = 0;
};

}  // namespace weir
