#include "connectors/file/open_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include <absl/time/time.h>

#include "common/storage/remote_storage.h"

namespace weir::connectors {

void OpenFiles::Hold(const ListedFile& file) {
  constexpr size_t kMostFiles = 32;
  if (IsRemote(file.path)) return;
  if (const auto held = files_.find(file.id); held != files_.end()) {
    held->second.modified_s = file.stamp.modified_s;
    return;
  }
  absl::StatusOr<PosixFile> open = PosixFile::OpenToRead(file.path);
  if (!open.ok() || StatOpenFile(*open).value_or(ListedFile()).id != file.id) return;
  files_.emplace(file.id, Held{*std::move(open), file.stamp.modified_s});
  if (files_.size() <= kMostFiles) return;
  files_.erase(
      std::ranges::min_element(files_, {}, [](const auto& one) { return one.second.modified_s; }));
}

std::optional<ListedFile> OpenFiles::Locate(const ListedFile& file) const {
  const auto held = files_.find(file.id);
  if (held == files_.end()) return std::nullopt;
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink(
      fmt::format("/proc/self/fd/{}", held->second.file.descriptor()), error);
  // These file systems rename an open file in place of removing it.
  const std::string name = path.filename();
  if (error || name.starts_with(".nfs") || name.starts_with(".fuse_hidden")) return std::nullopt;
  const std::optional<ListedFile> found = StatFile(path).value_or(std::nullopt);
  return found && found->id == file.id ? found : std::nullopt;
}

std::optional<OpenFiles::Removal> OpenFiles::RemovalOf(const ListedFile& file) const {
  const auto held = files_.find(file.id);
  struct stat status = {};
  if (held == files_.end() || fstat(held->second.file.descriptor(), &status) != 0 ||
      status.st_nlink > 0) {
    return std::nullopt;
  }
  return Removal{absl::ToUnixNanos(absl::TimeFromTimespec(status.st_ctim)), status.st_size};
}

}  // namespace weir::connectors
