// Storage that is reached over HTTP: S3 and HDFS.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/net/http_client.h"
#include "common/storage/posix_file.h"
#include "common/storage/storage.h"

namespace weir {

// SCHEME://AUTHORITY/PATH. The path is taken as it is spelled: "%20" is three characters.
struct RemoteUrl {
  std::string scheme;     // "s3" or "webhdfs".
  std::string authority;  // A bucket, or a NameNode's host and port.
  std::string path;       // No slash at either end.

  // Refuses a URL that holds credentials, and does not repeat them.
  static absl::StatusOr<RemoteUrl> Parse(std::string_view url);

  std::string ToString() const;
};

// True if `location` has a scheme other than file://.
bool IsRemote(std::string_view location);

// Of the headers Date and Last-Modified, for absl::ParseTime.
inline constexpr const char* kHttpDateFormat = "%a, %d %b %Y %H:%M:%S GMT";

// The path of the receipt, a marker that records a Move of `path`. It sorts just after `path`.
inline std::string ReceiptOf(std::string_view path) { return std::string(path) + ".commit"; }

// Calls `attempt` until it returns anything but Unavailable, for a few seconds at most.
absl::StatusOr<HttpResponse> RetryRequest(
    const std::function<absl::StatusOr<HttpResponse>()>& attempt);

// Sends `request` once, with time-outs that suit a server that has to move `work_bytes` for it.
absl::StatusOr<HttpResponse> SendToStorage(HttpRequest request, int64_t work_bytes);

// Buffers a file for upload, so that it can be sent again after a failure. The first few MiB stay
// in memory, and a larger file goes to a temporary file.
class Spool {
 public:
  absl::Status Append(std::string_view bytes);

  // Calls `use` with everything that was appended.
  absl::Status Lend(const std::function<absl::Status(std::string_view)>& use) const;

 private:
  std::string memory_;
  std::optional<PosixFile> file_;
  size_t size_bytes_ = 0;
};

// Storage, plus the file system operations that the file connector needs. Each call retries for a
// few seconds, and then returns Unavailable.
class RemoteStorage : public Storage {
 public:
  struct Entry {
    // Only in a listing. An S3 key with repeated slashes, such as "a//b", is listed in "a" as "/b".
    std::string name;
    bool is_folder = false;
    int64_t size_bytes = 0;
    int64_t modified_ms = 0;  // In S3, Stat gives only whole seconds.
    std::string identity;     // Only from Stat. Changes when the file is replaced.
    std::string file_id;      // Stays when the file is renamed. Empty if there is no such thing.
  };

  // False for S3, where one path can be both a file and a folder, and a rename is a copy.
  virtual bool is_tree() const = 0;

  // Returns NotFound if nothing is at `path`.
  virtual absl::StatusOr<Entry> Stat(std::string_view path) = 0;

  // In any order; none if the folder does not exist.
  virtual absl::StatusOr<std::vector<Entry>> ListEntries(std::string_view folder) = 0;

  // The range is not empty, and lies within the file as Stat last saw it.
  virtual absl::StatusOr<std::string> ReadRange(std::string_view path, int64_t offset,
                                                int64_t size_bytes) = 0;

  // Makes a whole file, with the outcomes of FileWriter::Publish.
  virtual absl::Status Upload(std::string_view path, std::string_view contents) = 0;

  // Atomically moves an uploaded file to `to`, at most once. Until ForgetMove, a receipt beside
  // `from` makes a repeated call succeed without effect, even if a reader has removed `to`. Returns
  // NotFound if `from` was removed or the move forgotten, and AlreadyExists if `to` is another
  // file.
  virtual absl::Status Move(std::string_view from, std::string_view to) = 0;

  // Removes what a successful Move has left of `from`.
  virtual absl::Status ForgetMove(std::string_view from) = 0;

  std::string UrlOf(std::string_view path) const final;
  absl::StatusOr<std::unique_ptr<FileReader>> Open(std::string_view path) final;
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(std::string_view path) final;
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) final;

 protected:
  explicit RemoteStorage(RemoteUrl root) : root_(std::move(root)) {}

  const std::string& authority() const { return root_.authority; }

  // The whole of `path` below the authority.
  std::string KeyOf(std::string_view path) const;

  // Puts "cannot `verb` URL: " before the message of a failure.
  absl::Status Cannot(std::string_view verb, std::string_view path,
                      const absl::Status& status) const;

 private:
  const RemoteUrl root_;
};

// Reads the settings of the environment, but sends nothing yet. Readers and writers must not
// outlive the storage.
absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenRemoteStorage(std::string_view url,
                                                                 Access access = Access::kOwner);

// The storage whose root is the file at `url`, which comes from a listing. Unlike a user's URL it
// is not normalised, since an S3 key may contain // or "..".
absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenRemoteFile(std::string_view url);

}  // namespace weir
