#include "common/storage/local_storage.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <utility>

#include "common/base/random.h"
#include "common/storage/job_layout.h"
#include "common/storage/posix_file.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

class LocalReader final : public FileReader {
 public:
  explicit LocalReader(PosixFile file) : file_(std::move(file)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override { return file_.Read(buffer); }

 private:
  PosixFile file_;
};

// Writes a temporary file, and publishes it with link(), which unlike rename() never overwrites.
class LocalWriter final : public FileWriter {
 public:
  LocalWriter(PosixFile draft, fs::path path) : draft_(std::move(draft)), path_(std::move(path)) {}
  ~LocalWriter() override { unlink(draft_.path().c_str()); }

  absl::Status Append(std::string_view bytes) override { return draft_.Write(bytes); }

  absl::Status Publish() override {
    WEIR_RETURN_IF_ERROR(draft_.Sync());
    if (link(draft_.path().c_str(), path_.c_str()) != 0) {
      const int error = errno;
      return ErrnoStatus(error, "cannot create " + path_.string());
    }
    unlink(draft_.path().c_str());
    return SyncFolder(path_.parent_path());
  }

 private:
  PosixFile draft_;
  fs::path path_;
};

class LocalStorage final : public Storage {
 public:
  LocalStorage(fs::path root, Access access) : root_(std::move(root)), access_(access) {}

  std::string UrlOf(std::string_view path) const override {
    return path.empty() ? root_ : root_ / path;
  }

  absl::StatusOr<std::unique_ptr<FileReader>> Open(std::string_view path) override {
    WEIR_ASSIGN_OR_RETURN(PosixFile file, PosixFile::OpenToRead(UrlOf(path)));
    return std::make_unique<LocalReader>(std::move(file));
  }

  absl::StatusOr<std::unique_ptr<FileWriter>> Create(std::string_view path) override {
    fs::path target = UrlOf(path);
    std::optional<mode_t> folder_mode;
    std::optional<mode_t> file_mode;
    if (access_ == Access::kOwner) {
      const bool shared = SharedWithGroup();
      folder_mode = shared ? 02770 : 0700;
      file_mode = shared ? 0660 : 0600;
      WEIR_RETURN_IF_ERROR(MakeFolders(std::string(PublicAncestor(root_.native()))));
    }
    WEIR_RETURN_IF_ERROR(MakeFolders(target.parent_path(), folder_mode));
    WEIR_ASSIGN_OR_RETURN(PosixFile draft,
                          PosixFile::Create(target.string() + ".draft-" + RandomHex(8), file_mode));
    return std::make_unique<LocalWriter>(std::move(draft), std::move(target));
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(UrlOf(folder), error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      return ErrnoStatus(error.value(), "cannot list " + UrlOf(folder));
    }
    std::ranges::sort(names);
    return names;
  }

  absl::Status Remove(std::string_view path) override {
    std::error_code error;
    fs::remove_all(UrlOf(path), error);
    if (!error || error == std::errc::no_such_file_or_directory) return absl::OkStatus();
    return ErrnoStatus(error.value(), "cannot remove " + UrlOf(path));
  }

  absl::Status RemoveFile(std::string_view path) override {
    WEIR_RETURN_IF_ERROR(Remove(path));
    const absl::Status synced = SyncFolder(fs::path(UrlOf(path)).parent_path());
    return absl::IsNotFound(synced) ? absl::OkStatus() : synced;
  }

  void Protect(std::string_view folder) override {
    const std::string path = UrlOf(folder);
    const mode_t others = SharedWithGroup() ? S_IRWXO : S_IRWXG | S_IRWXO;
    struct stat status = {};
    if (stat(path.c_str(), &status) != 0 || status.st_uid != geteuid()) return;
    if ((status.st_mode & others) != 0) chmod(path.c_str(), status.st_mode & ~others);
  }

 private:
  bool SharedWithGroup() const {
    constexpr mode_t kShared = S_ISGID | S_IWGRP;
    struct stat status = {};
    return stat(root_.c_str(), &status) == 0 && (status.st_mode & kShared) == kShared;
  }

  const fs::path root_;
  const Access access_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Storage>> OpenLocalStorage(std::string_view folder, Access access) {
  std::error_code error;
  const fs::path root = fs::absolute(folder, error).lexically_normal();
  if (error) return ErrnoStatus(error.value(), fmt::format("cannot locate {}", folder));
  return std::make_shared<LocalStorage>(root.has_filename() ? root : root.parent_path(), access);
}

}  // namespace weir
