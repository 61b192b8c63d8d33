#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/storage/remote_storage.h"
#include "common/storage/s3_account.h"

namespace weir {

// The requests that Weir makes to a bucket. Only a complete response is a success: S3 sends the
// status 200 before it has finished a copy or a multipart upload, and may then send an error or
// nothing.
//
// A failure does not name the key. A multipart upload that no longer exists is Aborted.
// Thread-safe.
class S3Bucket {
 public:
  static constexpr int64_t kPartBytes = 16 << 20;

  // A multipart upload whose parts have all arrived.
  struct Upload {
    std::string id;
    std::string parts;  // The body of the request that completes it.
  };

  // Gives the request for a part its body, or the headers of a copy.
  using FillPart = std::function<void(S3Request& part, int64_t offset, int64_t size_bytes)>;

  S3Bucket(S3Account account, std::string name)
      : account_(std::move(account)), name_(std::move(name)) {}

  static std::string RangeOf(int64_t offset, int64_t size_bytes);

  // Tries again for a few seconds.
  absl::StatusOr<HttpResponse> Call(const S3Request& request, int64_t work_bytes = 0) const;

  // Tries once. Sets `answered` to whether S3 itself reported the outcome.
  absl::StatusOr<HttpResponse> Try(const S3Request& request, int64_t work_bytes,
                                   bool& answered) const;

  // Begins an upload with `headers`, and sends its parts. Aborts it if that fails.
  absl::StatusOr<Upload> SendParts(const std::string& key, const HttpHeaders& headers,
                                   int64_t size_bytes, const FillPart& fill) const;
  void Abort(const std::string& key, const Upload& upload) const;

  // Names are relative to `prefix`. If `deep`, it lists recursively, and returns no folders.
  absl::StatusOr<std::vector<RemoteStorage::Entry>> List(const std::string& prefix,
                                                         bool deep) const;

 private:
  const S3Account account_;
  const std::string name_;
};

// Zero if `text` is not a number.
int64_t S3Number(const std::string& text);

}  // namespace weir
