#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

// An open file on this machine. Every failure names its path.
class PosixFile {
 public:
  static absl::StatusOr<PosixFile> OpenToRead(std::string path);

  // Returns AlreadyExists if there is a file at `path`. A given `mode` overrides the umask.
  static absl::StatusOr<PosixFile> Create(std::string path, std::optional<mode_t> mode = {});

  // A temporary file to write and read back. `path` is unlinked at once, so closing deletes it.
  static absl::StatusOr<PosixFile> CreateNameless(std::string path);

  PosixFile(PosixFile&& other) noexcept;
  PosixFile& operator=(PosixFile&& other) noexcept;
  ~PosixFile();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }

  // Returns how many bytes it read. Zero is the end.
  absl::StatusOr<size_t> Read(std::span<char> buffer);
  absl::Status Write(std::string_view bytes);
  absl::Status Sync();

 private:
  static absl::StatusOr<PosixFile> Open(std::string path, int flags, std::string_view verb,
                                        mode_t mode = 0);
  PosixFile(std::string path, int descriptor);

  std::string path_;
  int descriptor_;
};

// Makes the names in `folder` durable.
absl::Status SyncFolder(const std::string& folder);

// Creates `folder` and its missing ancestors, durably. A given `mode` overrides the umask.
absl::Status MakeFolders(const std::string& folder, std::optional<mode_t> mode = {});

// Makes a new folder in $TMPDIR or /tmp, and returns its absolute path.
absl::StatusOr<std::string> MakeTemporaryFolder(const std::string& prefix);

}  // namespace weir
