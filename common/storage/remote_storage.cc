#include "common/storage/remote_storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/storage/s3_storage.h"
#include "common/storage/webhdfs_storage.h"

namespace weir {
namespace {

constexpr size_t kSpoolMemoryBytes = 4 << 20;
constexpr int64_t kReadBytes = 8 << 20;

std::string Join(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || name.empty() ? "" : "/", name);
}

bool IsNameByte(char byte) {
  return absl::ascii_isalnum(byte) || byte == '-' || byte == '.' || byte == '_';
}

// A question mark alone is a glob; one that "name=" follows starts a query.
bool HasQuery(std::string_view path) {
  for (size_t mark = path.find('?'); mark != std::string::npos; mark = path.find('?', mark + 1)) {
    const std::string_view rest = path.substr(mark + 1);
    const size_t name = std::ranges::find_if_not(rest, IsNameByte) - rest.begin();
    if (name > 0 && rest.substr(name).starts_with('=')) return true;
  }
  return false;
}

bool IsAuthority(std::string_view text, bool with_port) {
  const size_t colon = text.rfind(':');
  if (with_port && colon != std::string::npos && colon + 1 < text.size() &&
      std::ranges::all_of(text.substr(colon + 1), absl::ascii_isdigit)) {
    text = text.substr(0, colon);
  }
  if (with_port && text.starts_with('[') && text.ends_with(']')) {
    return text.find_first_not_of("[]:0123456789abcdefABCDEF") == std::string::npos;
  }
  return !text.empty() && std::ranges::all_of(text, IsNameByte);
}

class RemoteReader final : public FileReader {
 public:
  RemoteReader(RemoteStorage& storage, std::string_view path, int64_t size_bytes)
      : storage_(storage), path_(path), size_bytes_(size_bytes) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (taken_ == chunk_.size() && offset_ < size_bytes_) {
      WEIR_ASSIGN_OR_RETURN(
          chunk_, storage_.ReadRange(path_, offset_, std::min(kReadBytes, size_bytes_ - offset_)));
      if (chunk_.empty()) return Unavailable("{} gave no bytes", Printable(storage_.UrlOf(path_)));
      offset_ += std::ssize(chunk_);
      taken_ = 0;
    }
    const size_t count = chunk_.copy(buffer.data(), buffer.size(), taken_);
    taken_ += count;
    return count;
  }

 private:
  RemoteStorage& storage_;
  const std::string path_;
  const int64_t size_bytes_;
  int64_t offset_ = 0;  // Of the end of `chunk_`.
  std::string chunk_;
  size_t taken_ = 0;
};

class RemoteWriter final : public FileWriter {
 public:
  RemoteWriter(RemoteStorage& storage, std::string_view path) : storage_(storage), path_(path) {}

  absl::Status Append(std::string_view bytes) override { return spool_.Append(bytes); }

  absl::Status Publish() override {
    return spool_.Lend([&](std::string_view bytes) { return storage_.Upload(path_, bytes); });
  }

 private:
  RemoteStorage& storage_;
  const std::string path_;
  Spool spool_;
};

absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenAt(RemoteUrl root, Access access) {
  if (root.scheme == "s3") return OpenS3Storage(std::move(root));
  return OpenWebHdfsStorage(std::move(root), access);
}

}  // namespace

absl::StatusOr<RemoteUrl> RemoteUrl::Parse(std::string_view url) {
  const std::string_view scheme = url.substr(0, url.find("://"));
  if (scheme.size() == url.size() || (scheme != "s3" && scheme != "webhdfs")) {
    return Invalid(
        "{}:// is not supported; give a path, s3://BUCKET/PATH or webhdfs://HOST:PORT/PATH",
        Excerpt(scheme));
  }
  url.remove_prefix(scheme.size() + 3);
  const std::string_view authority = url.substr(0, url.find('/'));
  const std::string_view path = url.substr(authority.size());
  const bool s3 = scheme == "s3";
  if (!IsAuthority(authority, /*with_port=*/!s3) || HasQuery(path)) {
    return Invalid(
        "write the URL as {}, without credentials or options: those come from {}",
        s3 ? "s3://BUCKET/PATH" : "webhdfs://HOST:PORT/PATH",
        s3 ? "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL" : "HADOOP_USER_NAME");
  }
  RemoteUrl parsed{std::string(scheme), std::string(authority)};
  const std::vector<std::string> steps = absl::StrSplit(std::string(path), '/', absl::SkipEmpty());
  for (const std::string& step : steps) {
    if (step == "..") return Invalid("a path in {}:// cannot have .. in it", scheme);
    if (step != ".") parsed.path = Join(parsed.path, step);
  }
  return parsed;
}

std::string RemoteUrl::ToString() const {
  return fmt::format("{}://{}", scheme, Join(authority, path));
}

bool IsRemote(std::string_view location) {
  return location.find("://") < location.find('/') && !location.starts_with("file://");
}

absl::Status Spool::Append(std::string_view bytes) {
  size_bytes_ += bytes.size();
  if (size_bytes_ <= kSpoolMemoryBytes) {
    memory_ += bytes;
    return absl::OkStatus();
  }
  if (!file_) {
    std::error_code error;
    const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
    if (error) return Unmet("cannot use the temporary folder, TMPDIR: {}", error.message());
    WEIR_ASSIGN_OR_RETURN(file_, PosixFile::CreateNameless(folder / ("weir-" + RandomHex(16))));
    WEIR_RETURN_IF_ERROR(file_->Write(std::exchange(memory_, {})));
  }
  return file_->Write(bytes);
}

absl::Status Spool::Lend(const std::function<absl::Status(std::string_view)>& use) const {
  if (!file_) return use(memory_);
  void* bytes = mmap(nullptr, size_bytes_, PROT_READ, MAP_SHARED, file_->descriptor(), 0);
  if (bytes == MAP_FAILED) {
    const int error = errno;
    return ErrnoStatus(error, "cannot read " + file_->path());
  }
  absl::Status outcome = use({static_cast<const char*>(bytes), size_bytes_});
  munmap(bytes, size_bytes_);
  return outcome;
}

std::string RemoteStorage::UrlOf(std::string_view path) const {
  return Join(root_.ToString(), path);
}

std::string RemoteStorage::KeyOf(std::string_view path) const { return Join(root_.path, path); }

absl::StatusOr<std::unique_ptr<FileReader>> RemoteStorage::Open(std::string_view path) {
  WEIR_ASSIGN_OR_RETURN(const Entry entry, Stat(path));
  if (entry.is_folder) return Cannot("read", path, Unmet("it is a folder"));
  return std::make_unique<RemoteReader>(*this, path, entry.size_bytes);
}

absl::StatusOr<std::unique_ptr<FileWriter>> RemoteStorage::Create(std::string_view path) {
  return std::make_unique<RemoteWriter>(*this, path);
}

absl::StatusOr<std::vector<std::string>> RemoteStorage::List(std::string_view folder) {
  WEIR_ASSIGN_OR_RETURN(std::vector<Entry> entries, ListEntries(folder));
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (Entry& entry : entries) {
    if (!entry.name.empty()) names.push_back(std::move(entry.name));
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

absl::Status RemoteStorage::Cannot(std::string_view verb, std::string_view path,
                                   const absl::Status& status) const {
  return Annotate(status, fmt::format("cannot {} {}", verb, Printable(UrlOf(path))));
}

absl::StatusOr<HttpResponse> RetryRequest(
    const std::function<absl::StatusOr<HttpResponse>()>& attempt) {
  using std::chrono::milliseconds;
  using std::chrono::steady_clock;
  constexpr int kMostTries = 4;
  const auto last_start = steady_clock::now() + milliseconds(4000);
  milliseconds pause(50);
  for (int tries = 1;; ++tries, pause *= 4) {
    absl::StatusOr<HttpResponse> response = attempt();
    if (!absl::IsUnavailable(response.status()) || tries == kMostTries ||
        steady_clock::now() + pause > last_start) {
      return response;
    }
    std::this_thread::sleep_for(pause);
  }
}

absl::StatusOr<HttpResponse> SendToStorage(HttpRequest request, int64_t work_bytes) {
  constexpr int64_t kSlowestDiskBytesPerMs = 4 << 10;
  constexpr int64_t kSlowestLinkBytesPerMs = 64;
  request.silence_ms = std::min<int64_t>(5000 + work_bytes / kSlowestDiskBytesPerMs, 60'000);
  request.timeout_ms = 30'000 + work_bytes / kSlowestLinkBytesPerMs;
  return SendHttp(request);
}

absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenRemoteStorage(std::string_view url,
                                                                 Access access) {
  WEIR_ASSIGN_OR_RETURN(RemoteUrl root, RemoteUrl::Parse(url));
  return OpenAt(std::move(root), access);
}

absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenRemoteFile(std::string_view url) {
  const size_t slash = url.find('/', url.find("://") + 3);
  WEIR_ASSIGN_OR_RETURN(RemoteUrl root, RemoteUrl::Parse(url.substr(0, slash)));
  if (slash != std::string_view::npos) root.path = url.substr(slash + 1);
  return OpenAt(std::move(root), Access::kOwner);
}

}  // namespace weir
