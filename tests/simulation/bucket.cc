#include "tests/simulation/bucket.h"

#include <memory>
#include <utility>

#include "tests/simulation/tally.h"

namespace weir::sim {
namespace {

Bucket* the_bucket = nullptr;

HttpResponse S3Error(int status, std::string_view code) {
  return {status, {}, fmt::format("<Error><Code>{0}</Code><Message>{0}</Message></Error>", code)};
}

HttpResponse S3Result(std::string_view name, std::string_view contents) {
  return {200, {}, fmt::format("<{0}>{1}</{0}>", name, contents)};
}

HttpHeaders MetadataOf(HttpHeaders headers) {
  std::erase_if(headers,
                [](const auto& header) { return !header.first.starts_with("x-amz-meta-"); });
  return headers;
}

bool IsCompletion(const S3Request& request) {
  return request.method == "POST" && request.query.contains("uploadId");
}

}  // namespace

Bucket::Bucket(Network& network) : network_(network) { the_bucket = this; }

absl::StatusOr<HttpResponse> Bucket::Send(const S3Request& request) {
  const auto given_up = std::make_shared<bool>(false);
  const bool by_observer = network_.IsObserver();
  absl::StatusOr<HttpResponse> response = network_.Call(
      service_,
      [this, request, body = std::string(request.body), given_up,
       by_observer]() -> absl::StatusOr<HttpResponse> {
        if (has_reader_ && *given_up && request.method == "PUT") return HttpResponse();
        S3Request arrived = request;
        arrived.body = body;
        const bool badly = !by_observer && bad_answer_odds_ > 0 && Dice().OneIn(bad_answer_odds_) &&
                           !(has_reader_ && IsCompletion(request));
        return badly ? AnswerBadly(arrived) : Answer(arrived);
      });
  *given_up = true;
  return response;
}

HttpResponse Bucket::AnswerBadly(const S3Request& request) {
  ++OwnTally().mishaps;
  if (Dice().OneIn(4)) return S3Error(503, "SlowDown");
  if (request.headers.contains("if-none-match") && Dice().OneIn(2)) {
    return S3Error(409, "ConditionalRequestConflict");
  }
  // After an internal error, the request may or may not have taken effect.
  if (Dice().OneIn(2)) Answer(request);
  const bool sends_status_first =
      IsCompletion(request) || request.headers.contains("x-amz-copy-source");
  if (!sends_status_first) return S3Error(500, "InternalError");
  return Dice().OneIn(2) ? S3Error(200, "InternalError") : HttpResponse{200, {}, " "};
}

HttpResponse Bucket::Answer(const S3Request& request) {
  if (request.query.contains("list-type")) return List(request);
  if (!request.query.empty()) return AnswerAboutUpload(request);
  if (request.method == "DELETE") {
    if (objects_.erase(request.key) > 0) on_deleted(request.key);
    return {204};
  }
  if (request.method != "PUT") return Read(request);
  if (request.headers.contains("if-none-match") && objects_.contains(request.key)) {
    return S3Error(412, "PreconditionFailed");
  }
  Create(request.key, {std::string(request.body), MetadataOf(request.headers)});
  return {200, {{"etag", "1"}}};
}

HttpResponse Bucket::AnswerAboutUpload(const S3Request& request) {
  if (request.query.contains("uploads")) {
    const std::string id = std::to_string(++uploads_begun_);
    uploads_[id] = {request.key, {"", MetadataOf(request.headers)}};
    return S3Result("UploadId", id);
  }
  const auto upload = uploads_.find(request.query.at("uploadId"));
  if (upload == uploads_.end()) return S3Error(404, "NoSuchUpload");
  if (request.method == "GET") return S3Result("ListPartsResult", "");
  if (request.method == "PUT") {
    const std::string& path = request.headers.at("x-amz-copy-source");
    const auto source = objects_.find(path.substr(path.find('/', 1) + 1));
    if (source == objects_.end()) return S3Error(404, "NoSuchKey");
    upload->second.object.contents = source->second.contents;
    return S3Result("CopyPartResult", "<ETag>1</ETag>");
  }
  Upload ended = std::move(uploads_.extract(upload).mapped());
  if (request.method == "DELETE") return {204};
  Create(ended.key, std::move(ended.object));
  return S3Result("CompleteMultipartUploadResult", "<ETag>1</ETag>");
}

HttpResponse Bucket::List(const S3Request& request) const {
  const std::string& prefix = request.query.at("prefix");
  std::string entries;
  std::string_view folder;
  for (auto object = objects_.lower_bound(prefix);
       object != objects_.end() && object->first.starts_with(prefix); ++object) {
    const std::string_view key = object->first;
    const size_t slash = key.find('/', prefix.size());
    if (slash == std::string::npos || !request.query.contains("delimiter")) {
      entries += fmt::format("<Contents><Key>{}</Key><Size>{}</Size></Contents>", key,
                             object->second.contents.size());
    } else if (folder != key.substr(0, slash + 1)) {
      folder = key.substr(0, slash + 1);
      entries += fmt::format("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", folder);
    }
  }
  return S3Result("ListBucketResult", entries);
}

HttpResponse Bucket::Read(const S3Request& request) const {
  const auto found = objects_.find(request.key);
  if (found == objects_.end()) return {404};
  const auto& [contents, metadata] = found->second;
  HttpResponse response = {200, metadata};
  response.headers["content-length"] = std::to_string(contents.size());
  if (request.method == "HEAD") return response;
  const auto range = request.headers.find("range");
  if (range == request.headers.end()) return {200, metadata, contents};
  const size_t first = std::stoul(range->second.substr(range->second.find('=') + 1));
  const size_t last = std::stoul(range->second.substr(range->second.find('-') + 1));
  return {206, metadata, contents.substr(first, last - first + 1)};
}

void Bucket::Create(const std::string& key, Object object) {
  const auto [stored, is_new] = objects_.try_emplace(key, object);
  if (stored->second.contents != object.contents)
    Convict("rows were lost: " + key + " was overwritten");
  if (is_new) on_created(key, object.contents);
}

}  // namespace weir::sim

namespace weir {

absl::StatusOr<S3Account> S3Account::FromEnvironment() { return S3Account(); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the real one uses its members.
absl::StatusOr<HttpResponse> S3Account::Send(std::string_view /*bucket*/, const S3Request& request,
                                             int64_t /*work_bytes*/) const {
  return sim::the_bucket->Send(request);
}

}  // namespace weir
