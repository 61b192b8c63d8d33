#include "common/storage/posix_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

namespace weir {
namespace {

absl::Status LastError(std::string_view verb, std::string_view path) {
  const int error = errno;
  return ErrnoStatus(error, fmt::format("cannot {} {}", verb, path));
}

}  // namespace

PosixFile::PosixFile(std::string path, int descriptor)
    : path_(std::move(path)), descriptor_(descriptor) {}

PosixFile::PosixFile(PosixFile&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

PosixFile& PosixFile::operator=(PosixFile&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

PosixFile::~PosixFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<PosixFile> PosixFile::Open(std::string path, int flags, std::string_view verb,
                                          mode_t mode) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) return LastError(verb, path);
  return PosixFile(std::move(path), descriptor);
}

absl::StatusOr<PosixFile> PosixFile::OpenToRead(std::string path) {
  return Open(std::move(path), O_RDONLY, "read");
}

absl::StatusOr<PosixFile> PosixFile::Create(std::string path, std::optional<mode_t> mode) {
  WEIR_ASSIGN_OR_RETURN(PosixFile file, Open(std::move(path), O_WRONLY | O_CREAT | O_EXCL, "create",
                                             mode.value_or(0666)));
  // Some file systems have no modes. Ignoring a failure is safe: the umask only removes
  // permissions.
  if (mode) fchmod(file.descriptor(), *mode);
  return file;
}

absl::StatusOr<PosixFile> PosixFile::CreateNameless(std::string path) {
  WEIR_ASSIGN_OR_RETURN(PosixFile file,
                        Open(std::move(path), O_RDWR | O_CREAT | O_EXCL, "create", 0600));
  unlink(file.path().c_str());
  return file;
}

absl::StatusOr<size_t> PosixFile::Read(std::span<char> buffer) {
  while (true) {
    const ssize_t count = read(descriptor_, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return LastError("read", path_);
  }
}

absl::Status PosixFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      return LastError("write", path_);
    }
  }
  return absl::OkStatus();
}

absl::Status PosixFile::Sync() {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : LastError("sync", path_);
}

absl::Status SyncFolder(const std::string& folder) {
  WEIR_ASSIGN_OR_RETURN(PosixFile file, PosixFile::OpenToRead(folder));
  return file.Sync();
}

absl::Status MakeFolders(const std::string& folder, std::optional<mode_t> mode) {
  std::error_code ignored;
  if (std::filesystem::is_directory(folder, ignored)) return absl::OkStatus();
  std::string parent = std::filesystem::path(folder).parent_path();
  if (parent.empty()) parent = ".";
  if (parent != folder) WEIR_RETURN_IF_ERROR(MakeFolders(parent, mode));
  if (mkdir(folder.c_str(), mode.value_or(0777)) != 0) {
    if (errno != EEXIST) return LastError("make the folder", folder);
    if (!std::filesystem::is_directory(folder, ignored)) {
      return Unmet("cannot make the folder {}: a file has that name", folder);
    }
  } else if (mode) {
    chmod(folder.c_str(), *mode);
  }
  return SyncFolder(parent);
}

absl::StatusOr<std::string> MakeTemporaryFolder(const std::string& prefix) {
  const char* const variable = std::getenv("TMPDIR");
  const std::string parent = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  std::string path = std::filesystem::absolute(parent) / (prefix + "-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return LastError("make a temporary folder in", parent);
  return path;
}

}  // namespace weir
