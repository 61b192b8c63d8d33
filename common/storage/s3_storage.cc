#include "common/storage/s3_storage.h"

#include <utility>

#include <absl/time/time.h>

#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/storage/s3_bucket.h"
#include "common/storage/xml.h"

namespace weir {
namespace {

// Every object carries a random mark, which copies keep. A retried write uses it to tell its own
// earlier success from another writer's object.
constexpr const char* kMarkHeader = "x-amz-meta-weir-mark";

// Neither a lifecycle rule nor MinIO aborts an upload within 24 hours. This is less, to allow for
// the time between starting an upload and writing its receipt.
constexpr absl::Duration kUploadLifetime = absl::Hours(20);

// By the server's clock. Zero if it does not tell.
absl::Duration AgeOf(const HttpResponse& object) {
  absl::Time now;
  absl::Time written;
  const bool told =
      absl::ParseTime(kHttpDateFormat, object.header("date"), &now, nullptr) &&
      absl::ParseTime(kHttpDateFormat, object.header("last-modified"), &written, nullptr);
  return told ? now - written : absl::ZeroDuration();
}

class S3Storage final : public RemoteStorage {
 public:
  S3Storage(RemoteUrl root, S3Account account)
      : RemoteStorage(std::move(root)), bucket_(std::move(account), authority()) {}

  bool is_tree() const override { return false; }

  absl::StatusOr<Entry> Stat(std::string_view path) override {
    const std::string key = KeyOf(path);
    absl::StatusOr<HttpResponse> head = HttpResponse();
    if (!key.empty()) head = bucket_.Call({"HEAD", key});
    if (!key.empty() && head.ok()) {
      absl::Time modified = absl::UnixEpoch();
      absl::ParseTime(kHttpDateFormat, head->header("last-modified"), &modified, nullptr);
      return Entry{.size_bytes = S3Number(head->header("content-length")),
                   .modified_ms = absl::ToUnixMillis(modified),
                   .identity = head->header("etag")};
    }
    if (absl::IsUnavailable(head.status())) return Cannot("read", path, head.status());
    // HEAD cannot tell a missing bucket from a missing key, but a listing can.
    const absl::StatusOr<HttpResponse> below = bucket_.Call(
        {"GET", "", {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", PrefixOf(path)}}});
    if (!below.ok()) return Cannot("read", path, below.status());
    if (key.empty() || Xml(below->body).Has("Contents")) return Entry{.is_folder = true};
    return Cannot("read", path, head.status());
  }

  absl::StatusOr<std::vector<Entry>> ListEntries(std::string_view folder) override {
    std::vector<Entry> entries;
    // Where a key has several slashes in a row, the folders between them have no name.
    std::string slashes;
    for (bool deeper = true; std::exchange(deeper, false); slashes += '/') {
      absl::StatusOr<std::vector<Entry>> level =
          bucket_.List(PrefixOf(folder) + slashes, /*deep=*/false);
      if (!level.ok()) return Cannot("list", folder, level.status());
      for (Entry& entry : *level) {
        deeper = deeper || (entry.name.empty() && entry.is_folder);
        // Some tools stand for a folder by an empty object with the folder's own prefix.
        if (entry.name.empty() && entry.size_bytes == 0) continue;
        entry.name.insert(0, slashes);
        entries.push_back(std::move(entry));
      }
    }
    return entries;
  }

  absl::StatusOr<std::string> ReadRange(std::string_view path, int64_t offset,
                                        int64_t size_bytes) override {
    absl::StatusOr<HttpResponse> response = bucket_.Call(
        {"GET", KeyOf(path), {}, {{"range", S3Bucket::RangeOf(offset, size_bytes)}}}, size_bytes);
    if (!response.ok()) return Cannot("read", path, response.status());
    return std::move(response->body);
  }

  absl::Status Upload(std::string_view path, std::string_view contents) override {
    return Cannot("create", path, CreateObject(KeyOf(path), contents));
  }

  absl::Status Move(std::string_view from, std::string_view to) override {
    absl::Status outcome = CopyOnce(from, KeyOf(to));
    if (absl::IsAborted(outcome)) outcome = Unavailable("{}", MessageOf(outcome));
    return Cannot("move a file to", to, outcome);
  }

  absl::Status ForgetMove(std::string_view from) override {
    WEIR_RETURN_IF_ERROR(RemoveFile(from));
    return RemoveFile(ReceiptOf(from));
  }

  absl::Status Remove(std::string_view path) override {
    WEIR_RETURN_IF_ERROR(RemoveFile(path));
    return Cannot("remove", path, RemoveKeysAfter(PrefixOf(path)));
  }

  absl::Status RemoveFile(std::string_view path) override {
    // Without a key, this request would delete the bucket.
    if (KeyOf(path).empty()) return absl::OkStatus();
    return Cannot("remove", path, bucket_.Call({"DELETE", KeyOf(path)}).status());
  }

 private:
  struct Receipt {
    S3Bucket::Upload upload;
    absl::Duration age;
  };

  std::string PrefixOf(std::string_view folder) const {
    const std::string key = KeyOf(folder);
    return key.empty() ? key : key + "/";
  }

  absl::Status RemoveKeysAfter(const std::string& prefix) const {
    WEIR_ASSIGN_OR_RETURN(const std::vector<Entry> entries, bucket_.List(prefix, /*deep=*/true));
    for (const Entry& entry : entries) {
      WEIR_RETURN_IF_ERROR(bucket_.Call({"DELETE", prefix + entry.name}).status());
    }
    return absl::OkStatus();
  }

  // Succeeds if `key` has `mark`. Otherwise it is NotFound, or AlreadyExists.
  absl::Status CheckMark(const std::string& key, const std::string& mark) const {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse head, bucket_.Call({"HEAD", key}));
    if (head.header(kMarkHeader) == mark) return absl::OkStatus();
    return absl::AlreadyExistsError("another file has that name");
  }

  absl::Status CreateObject(const std::string& key, std::string_view contents) const {
    const std::string mark = RandomHex(32);
    const HttpHeaders headers = {{"if-none-match", "*"}, {kMarkHeader, mark}};
    absl::Status outcome =
        std::ssize(contents) <= S3Bucket::kPartBytes
            ? bucket_.Call({"PUT", key, {}, headers, contents}, std::ssize(contents)).status()
            : CreateInParts(key, mark, contents);
    if (!absl::IsAlreadyExists(outcome) && !absl::IsAborted(outcome)) return outcome;
    absl::Status ours = CheckMark(key, mark);
    return absl::IsNotFound(ours) ? Unavailable("{}", MessageOf(outcome)) : ours;
  }

  absl::Status CreateInParts(const std::string& key, const std::string& mark,
                             std::string_view contents) const {
    const auto fill = [&](S3Request& part, int64_t offset, int64_t size_bytes) {
      part.body = contents.substr(offset, size_bytes);
    };
    // After a conflict or an internal error, S3 may want the upload begun anew.
    for (bool again = false;; again = true) {
      WEIR_ASSIGN_OR_RETURN(
          const S3Bucket::Upload upload,
          bucket_.SendParts(key, {{kMarkHeader, mark}}, std::ssize(contents), fill));
      const S3Request complete = {
          "POST", key, {{"uploadId", upload.id}}, {{"if-none-match", "*"}}, upload.parts};
      absl::Status outcome = bucket_.Call(complete, std::ssize(contents)).status();
      if (outcome.ok()) return outcome;
      bucket_.Abort(key, upload);
      const bool is_transient = absl::IsAborted(outcome) || absl::IsUnavailable(outcome);
      if (again || !is_transient || !absl::IsNotFound(CheckMark(key, mark))) return outcome;
    }
  }

  absl::Status CopyOnce(std::string_view from, const std::string& to) {
    WEIR_ASSIGN_OR_RETURN(const HttpResponse source, bucket_.Call({"HEAD", KeyOf(from)}));
    const std::string mark = source.header(kMarkHeader);
    const int64_t size_bytes = S3Number(source.header("content-length"));
    if (absl::Status there = CheckMark(to, mark); !absl::IsNotFound(there)) return there;

    WEIR_ASSIGN_OR_RETURN(const Receipt receipt, AgreeOnUpload(from, to, mark, size_bytes));
    const S3Request complete = {
        "POST", to, {{"uploadId", receipt.upload.id}}, {}, receipt.upload.parts};
    int tries = 0;
    int answers = 0;
    int tries_without_parts = 0;
    const auto attempt = [&]() -> absl::StatusOr<HttpResponse> {
      bool answered = false;
      absl::StatusOr<HttpResponse> response = bucket_.Try(complete, size_bytes, answered);
      ++tries;
      // Parts also go missing while an earlier try, which timed out, is completing the upload.
      const bool no_parts = MessageOf(response.status()).ends_with("(InvalidPart)");
      tries_without_parts += no_parts ? 1 : 0;
      answers += answered && !no_parts ? 1 : 0;
      // The request may have succeeded anyway. Check at once, before a reader can remove the file.
      const bool doubtful = answered && absl::IsUnavailable(response.status());
      if (doubtful && CheckMark(to, mark).ok()) return HttpResponse();
      return response;
    };
    absl::Status outcome = RetryRequest(attempt).status();
    // The server has lost the parts for good, so the next try needs another upload.
    if (tries > 2 && tries_without_parts == tries) {
      bucket_.Abort(to, receipt.upload);
      if (absl::Status there = CheckMark(to, mark); !absl::IsNotFound(there)) return there;
      WEIR_RETURN_IF_ERROR(RemoveFile(ReceiptOf(from)));
      return outcome;
    }
    // Every try was answered with a failure, so check whether the upload still exists. Listing its
    // parts has no side effect, unlike another try at completing it.
    if (absl::IsUnavailable(outcome) && answers == tries) {
      const absl::Status listed = bucket_.Call({"GET", to, complete.query}).status();
      if (absl::IsAborted(listed)) outcome = listed;
    }
    if (!absl::IsAborted(outcome)) return outcome;
    if (absl::Status there = CheckMark(to, mark); !absl::IsNotFound(there)) return there;

    // Neither the upload nor the target exists. If S3 has just reported that completing failed,
    // then it dropped the upload. Otherwise the move succeeded earlier and a reader removed the
    // file, unless the upload is so old that it may have expired.
    if (tries > 1 && answers == tries) {
      WEIR_RETURN_IF_ERROR(RemoveFile(ReceiptOf(from)));
      return outcome;
    }
    if (receipt.age < kUploadLifetime) {
      log::Warning("{} was committed before, and has since been taken away", Printable(to));
      return absl::OkStatus();
    }
    return Unmet(
        "its commit was cut short so long ago that either a reader has taken the file, or S3 has "
        "dropped the upload. If no reader has it, remove {}; otherwise remove {}",
        Printable(UrlOf(ReceiptOf(from))), Printable(UrlOf(from)));
  }

  // Returns the receipt for the copy of `from`, which it makes unless there is one.
  absl::StatusOr<Receipt> AgreeOnUpload(std::string_view from, const std::string& to,
                                        const std::string& mark, int64_t size_bytes) {
    const auto fill = [&](S3Request& part, int64_t offset, int64_t part_bytes) {
      part.headers["x-amz-copy-source"] =
          fmt::format("/{}/{}", authority(), PercentEncode(KeyOf(from), "/"));
      // S3 takes a range only of an object that is large enough to need one.
      if (part_bytes == size_bytes) return;
      part.headers["x-amz-copy-source-range"] = S3Bucket::RangeOf(offset, part_bytes);
    };
    WEIR_ASSIGN_OR_RETURN(S3Bucket::Upload upload,
                          bucket_.SendParts(to, {{kMarkHeader, mark}}, size_bytes, fill));
    const std::string key = KeyOf(ReceiptOf(from));
    const absl::Status created = CreateObject(key, upload.id + "\n" + upload.parts);
    if (absl::IsAlreadyExists(created)) {
      bucket_.Abort(to, upload);
      WEIR_ASSIGN_OR_RETURN(const HttpResponse first, bucket_.Call({"GET", key}));
      const size_t end = first.body.find('\n');
      return Receipt{{first.body.substr(0, end), first.body.substr(end + 1)}, AgeOf(first)};
    }
    WEIR_RETURN_IF_ERROR(created);
    // Creating the receipt also succeeds if another process has already finished the move and
    // called ForgetMove. In that case the source is gone.
    absl::Status source = bucket_.Call({"HEAD", KeyOf(from)}).status();
    if (source.ok()) return Receipt{std::move(upload)};
    if (absl::IsNotFound(source)) {
      bucket_.Abort(to, upload);
      RemoveFile(ReceiptOf(from)).IgnoreError();
    }
    return source;
  }

  const S3Bucket bucket_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenS3Storage(RemoteUrl root) {
  absl::StatusOr<S3Account> account = S3Account::FromEnvironment();
  WEIR_RETURN_IF_ERROR(Annotate(account.status(), "cannot use " + Printable(root.ToString())));
  return std::make_shared<S3Storage>(std::move(root), *std::move(account));
}

}  // namespace weir
