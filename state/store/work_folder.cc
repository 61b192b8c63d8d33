#include "state/store/work_folder.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include <absl/strings/cord.h>

#include "common/base/random.h"

namespace weir::state {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "weir-work-";
constexpr int kNameDigits = 16;
constexpr const char* kLocalStateMark = "weir/local-state";

bool TryLock(const PosixFile& folder) { return flock(folder.descriptor(), LOCK_EX | LOCK_NB) == 0; }

void RemoveAbandoned(const std::string& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if (!name.starts_with(kPrefix) || name.size() != kPrefix.size() + kNameDigits ||
        !fs::is_directory(entry->symlink_status(ignored))) {
      continue;
    }
    const absl::StatusOr<PosixFile> folder = PosixFile::OpenToRead(entry->path());
    if (folder.ok() && TryLock(*folder)) fs::remove_all(entry->path(), ignored);
  }
}

}  // namespace

WorkFolder::WorkFolder(std::string path, PosixFile lock)
    : path_(std::move(path)), lock_(std::move(lock)) {}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  if (Exists()) fs::remove_all(path_, ignored);
}

bool WorkFolder::Exists() const {
  struct stat named = {};
  struct stat locked = {};
  return lstat(path_.c_str(), &named) == 0 && fstat(lock_.descriptor(), &locked) == 0 &&
         named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
}

absl::StatusOr<std::unique_ptr<WorkFolder>> WorkFolder::Create(std::string parent) {
  if (parent.empty()) {
    const char* temporary = std::getenv("TMPDIR");
    parent = temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
  }
  WEIR_RETURN_IF_ERROR(MakeFolders(parent));
  RemoveAbandoned(parent);

  // Rename it only once it is locked, or another process could remove it as abandoned.
  std::string path = fmt::format("{}/{}{}", parent, kPrefix, RandomHex(kNameDigits));
  const std::string draft = path + ".new";
  const std::string failure = "cannot make a work folder in " + parent;
  if (mkdir(draft.c_str(), 0700) != 0) return ErrnoStatus(errno, failure);
  WEIR_ASSIGN_OR_RETURN(PosixFile lock, PosixFile::OpenToRead(draft));
  if (!TryLock(lock) || std::rename(draft.c_str(), path.c_str()) != 0) {
    return ErrnoStatus(errno, failure);
  }
  return std::unique_ptr<WorkFolder>(new WorkFolder(std::move(path), std::move(lock)));
}

absl::Status LocalStateFailure(const absl::Status& status) {
  if (status.ok() || IsLocalStateFailure(status)) return status;
  absl::Status failure =
      Unavailable("the copy of state in --work-dir is unusable: {}", MessageOf(status));
  failure.SetPayload(kLocalStateMark, absl::Cord());
  return failure;
}

bool IsLocalStateFailure(const absl::Status& status) {
  return status.GetPayload(kLocalStateMark).has_value();
}

}  // namespace weir::state
