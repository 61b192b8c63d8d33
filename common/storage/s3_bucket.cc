#include "common/storage/s3_bucket.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/time/time.h>

#include "common/base/text.h"
#include "common/storage/xml.h"

namespace weir {
namespace {

constexpr int64_t kMostParts = 10'000;

int64_t MillisecondsOf(const std::string& text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ? absl::ToUnixMillis(time) : 0;
}

absl::StatusCode CodeOf(int http_status, std::string_view error) {
  using Code = absl::StatusCode;
  if (error == "NoSuchBucket") return Code::kFailedPrecondition;
  if (error == "NoSuchUpload") return Code::kAborted;
  // MinIO says this while another request is completing the same upload.
  if (error == "InvalidPart") return Code::kUnavailable;
  if (error == "NoSuchKey") return Code::kNotFound;
  if (error == "PreconditionFailed") return Code::kAlreadyExists;
  if (error == "RequestTimeout" || error == "IncompleteBody" || error == "RequestTimeTooSkewed") {
    return Code::kUnavailable;
  }
  switch (http_status) {
    case 401:
    case 403:
      return Code::kPermissionDenied;
    case 404:
      return Code::kNotFound;
    case 412:
      return Code::kAlreadyExists;
    case 200:
    case 408:
    case 409:  // Another conditional write of the key is under way.
    case 429:
      return Code::kUnavailable;
    default:
      return http_status >= 500 && http_status != 501 ? Code::kUnavailable
                                                      : Code::kFailedPrecondition;
  }
}

absl::Status RefusalOfS3(const HttpResponse& response) {
  const std::string error = Xml(response.body).Text("Code");
  std::string message = fmt::format("HTTP {}", response.status);
  if (response.status == 404) message = "there is no such file";
  if (!error.empty()) message = fmt::format("{} ({})", Xml(response.body).Text("Message"), error);
  const std::string region = response.header("x-amz-bucket-region");
  if (response.status == 301 && !region.empty()) message += "; set AWS_REGION=" + region;
  return {CodeOf(response.status, error), Excerpt(message, 400)};
}

// Whether `response`, whose status is a success, holds the whole result that `request` asks for.
bool IsComplete(const S3Request& request, const HttpResponse& response) {
  const std::string& body = response.body;
  if (request.method == "POST") {
    const Xml xml(body);
    if (request.query.contains("uploads")) return !xml.Text("UploadId").empty();
    return xml.Has("CompleteMultipartUploadResult") && xml.Has("ETag");
  }
  if (request.method == "PUT") {
    if (!request.headers.contains("x-amz-copy-source")) return !response.header("etag").empty();
    const Xml xml(body);
    return (xml.Has("CopyPartResult") || xml.Has("CopyObjectResult")) && !xml.Text("ETag").empty();
  }
  if (request.query.contains("list-type")) {
    const Xml xml(body);
    return xml.Has("ListBucketResult") &&
           (xml.Text("IsTruncated") != "true" || !xml.Text("NextContinuationToken").empty());
  }
  if (request.method != "GET") return true;
  // A server may ignore a range, and send the object from its start.
  const auto range = request.headers.find("range");
  return !body.empty() && (range == request.headers.end() || response.status == 206 ||
                           range->second == S3Bucket::RangeOf(0, std::ssize(body)));
}

}  // namespace

int64_t S3Number(const std::string& text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

std::string S3Bucket::RangeOf(int64_t offset, int64_t size_bytes) {
  return fmt::format("bytes={}-{}", offset, offset + size_bytes - 1);
}

absl::StatusOr<HttpResponse> S3Bucket::Call(const S3Request& request, int64_t work_bytes) const {
  bool answered = false;
  return RetryRequest([&] { return Try(request, work_bytes, answered); });
}

absl::StatusOr<HttpResponse> S3Bucket::Try(const S3Request& request, int64_t work_bytes,
                                           bool& answered) const {
  absl::StatusOr<HttpResponse> response = account_.Send(name_, request, work_bytes);
  // A gateway's own 502 or 504 does not say how the request went.
  answered = response.ok() && (response->ok() || Xml(response->body).Has("Error"));
  if (!response.ok()) return response;
  const bool failed_late = request.method != "GET" && Xml(response->body).Has("Error");
  if (!response->ok() || failed_late) return RefusalOfS3(*response);
  if (IsComplete(request, *response)) return response;
  if (request.query.contains("list-type")) {
    return Unavailable("the answer is not a whole S3 listing; is AWS_ENDPOINT_URL right?");
  }
  return Unavailable("S3 answered HTTP {} without a whole result", response->status);
}

absl::StatusOr<S3Bucket::Upload> S3Bucket::SendParts(const std::string& key,
                                                     const HttpHeaders& headers, int64_t size_bytes,
                                                     const FillPart& fill) const {
  WEIR_ASSIGN_OR_RETURN(const HttpResponse begun, Call({"POST", key, {{"uploads", ""}}, headers}));
  Upload upload = {Xml(begun.body).Text("UploadId"), "<CompleteMultipartUpload>"};
  const int64_t part_bytes = std::max(kPartBytes, size_bytes / kMostParts + 1);
  for (int64_t offset = 0; offset == 0 || offset < size_bytes; offset += part_bytes) {
    const std::string number = std::to_string(offset / part_bytes + 1);
    const int64_t bytes = std::min(part_bytes, size_bytes - offset);
    S3Request part = {"PUT", key, {{"partNumber", number}, {"uploadId", upload.id}}};
    fill(part, offset, bytes);
    const absl::StatusOr<HttpResponse> sent = Call(part, bytes);
    if (!sent.ok()) {
      Abort(key, upload);
      return sent.status();
    }
    const std::string copied = Xml(sent->body).Text("ETag");
    upload.parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                                copied.empty() ? sent->header("etag") : copied);
  }
  upload.parts += "</CompleteMultipartUpload>";
  return upload;
}

void S3Bucket::Abort(const std::string& key, const Upload& upload) const {
  Call({"DELETE", key, {{"uploadId", upload.id}}}).IgnoreError();
}

absl::StatusOr<std::vector<RemoteStorage::Entry>> S3Bucket::List(const std::string& prefix,
                                                                 bool deep) const {
  S3Request request = {"GET", "", {{"list-type", "2"}, {"prefix", prefix}}};
  if (!deep) request.query["delimiter"] = "/";
  const auto below = [&](std::string key) { return key.erase(0, prefix.size()); };
  std::vector<RemoteStorage::Entry> entries;
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse response, Call(request));
    const Xml page(response.body);
    const std::vector<std::string> keys = page.TextOfEach("Contents", "Key");
    const std::vector<std::string> sizes = page.TextOfEach("Contents", "Size");
    const std::vector<std::string> times = page.TextOfEach("Contents", "LastModified");
    for (size_t i = 0; i < keys.size(); ++i) {
      entries.push_back({.name = below(keys[i]),
                         .size_bytes = S3Number(sizes[i]),
                         .modified_ms = MillisecondsOf(times[i])});
    }
    for (const std::string& folder : page.TextOfEach("CommonPrefixes", "Prefix")) {
      std::string name = below(folder);
      if (name.ends_with('/')) name.pop_back();
      entries.push_back({.name = std::move(name), .is_folder = true});
    }
    const std::string next = page.Text("NextContinuationToken");
    if (next.empty()) return entries;
    request.query["continuation-token"] = next;
  }
}

}  // namespace weir
