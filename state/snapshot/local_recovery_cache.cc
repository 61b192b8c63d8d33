#include "state/snapshot/local_recovery_cache.h"

#include <filesystem>
#include <functional>
#include <span>
#include <utility>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "common/base/text.h"
#include "common/storage/posix_file.h"
#include "state/store/work_folder.h"

namespace weir::state {
namespace {

namespace fs = std::filesystem;

struct Copied {
  int64_t size_bytes = 0;
  uint64_t checksum = 0;
};

absl::StatusOr<Copied> Copy(const std::function<absl::StatusOr<size_t>(std::span<char>)>& read,
                            const std::function<absl::Status(std::string_view)>& write,
                            const std::atomic<bool>& stopping) {
  constexpr size_t kChunkBytes = 256 << 10;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  XXH3_state_t hash;
  XXH3_64bits_reset(&hash);
  for (int64_t size_bytes = 0; !stopping;) {
    WEIR_ASSIGN_OR_RETURN(const size_t count, read({buffer.get(), kChunkBytes}));
    if (count == 0) return Copied{size_bytes, XXH3_64bits_digest(&hash)};
    XXH3_64bits_update(&hash, buffer.get(), count);
    WEIR_RETURN_IF_ERROR(write({buffer.get(), count}));
    size_bytes += static_cast<int64_t>(count);
  }
  return absl::CancelledError("the task is stopping");
}

}  // namespace

LocalRecoveryCache::LocalRecoveryCache(std::string folder, std::shared_ptr<Storage> job_folder)
    : folder_(std::move(folder)), job_folder_(std::move(job_folder)) {}

LocalRecoveryCache::~LocalRecoveryCache() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string LocalRecoveryCache::CachePathOf(const proto::StateFile& file) const {
  return folder_ / fs::path(file.path()).filename();
}

// Errors are ignored: the file would just be downloaded again.
void LocalRecoveryCache::AddToCache(const proto::StateFile& file, const std::string& local_path) {
  std::error_code ignored;
  fs::create_directory(folder_, ignored);
  fs::create_hard_link(local_path, CachePathOf(file), ignored);
}

bool LocalRecoveryCache::LinkFromCache(const proto::StateFile& file, const std::string& local_path,
                                       const std::atomic<bool>& stopping) {
  absl::StatusOr<PosixFile> cached = PosixFile::OpenToRead(CachePathOf(file));
  if (!cached.ok()) return false;
  const absl::StatusOr<Copied> read =
      Copy([&](std::span<char> buffer) { return cached->Read(buffer); },
           [](std::string_view) { return absl::OkStatus(); }, stopping);
  std::error_code error;
  if (!read.ok() || read->checksum != file.checksum()) {
    if (!stopping) fs::remove(CachePathOf(file), error);
    return false;
  }
  fs::create_hard_link(CachePathOf(file), local_path, error);
  return !error;
}

absl::StatusOr<proto::StateFile> LocalRecoveryCache::Upload(const std::string& folder,
                                                            const std::string& name,
                                                            StateFileOrigin origin,
                                                            const std::atomic<bool>& stopping) {
  proto::StateFile file;
  file.set_path(NewStateFilePath(origin));
  file.set_local_name(name);
  WEIR_ASSIGN_OR_RETURN(PosixFile local,
                        LocalStateFailure(PosixFile::OpenToRead(folder + "/" + name)));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<FileWriter> remote, job_folder_->Create(file.path()));
  WEIR_ASSIGN_OR_RETURN(
      const Copied copied,
      Copy([&](std::span<char> buffer) { return LocalStateFailure(local.Read(buffer)); },
           [&](std::string_view bytes) { return remote->Append(bytes); }, stopping));
  WEIR_RETURN_IF_ERROR(remote->Publish());
  file.set_size_bytes(copied.size_bytes);
  file.set_checksum(copied.checksum);
  AddToCache(file, local.path());
  return file;
}

absl::Status LocalRecoveryCache::Fetch(const proto::StateFile& file, const std::string& folder,
                                       const std::atomic<bool>& stopping) {
  const std::string url = job_folder_->UrlOf(file.path());
  if (file.local_name().find('/') != std::string::npos) {
    return Damaged("the checkpoint's entry for {} is malformed", url);
  }
  const std::string local_path = folder + "/" + file.local_name();
  if (LinkFromCache(file, local_path, stopping)) return absl::OkStatus();

  absl::StatusOr<std::unique_ptr<FileReader>> remote = job_folder_->Open(file.path());
  if (absl::IsNotFound(remote.status())) return Damaged("the state file {} is missing", url);
  WEIR_RETURN_IF_ERROR(remote.status());
  WEIR_ASSIGN_OR_RETURN(PosixFile local, LocalStateFailure(PosixFile::Create(local_path)));
  WEIR_ASSIGN_OR_RETURN(
      const Copied copied,
      Copy([&](std::span<char> buffer) { return (*remote)->Read(buffer); },
           [&](std::string_view bytes) { return LocalStateFailure(local.Write(bytes)); },
           stopping));
  if (copied.size_bytes != file.size_bytes()) {
    return Damaged("the state file {} is damaged: it has {}, but was written with {}", url,
                   Counted(copied.size_bytes, "byte"), Counted(file.size_bytes(), "byte"));
  }
  if (copied.checksum != file.checksum()) {
    return Damaged("the state file {} is damaged: its checksum does not match", url);
  }
  AddToCache(file, local_path);
  return absl::OkStatus();
}

void LocalRecoveryCache::KeepOnly(const std::set<std::string>& paths, StateFileOrigin latest) {
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (ParseStateFileName(name) > latest) continue;
    std::error_code ignored;
    if (!paths.contains(fmt::format("{}/{}", kStateFolder, name)))
      fs::remove(entry->path(), ignored);
  }
}

}  // namespace weir::state
