#include "state/store/database.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <utility>

#include <rocksdb/db.h>
#include <rocksdb/file_system.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include "common/storage/posix_file.h"
#include "state/store/work_folder.h"

namespace weir::state {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// The target file size. It bounds how much one compaction adds to the next checkpoint's upload.
constexpr uint64_t kTableBytes = 64 << 20;

// This many sorted runs trigger a compaction.
constexpr int kUsualTiers = 10;
constexpr int kLazyTiers = 32;

class UnsyncedFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class UnsyncedFolder final : public rocksdb::FSDirectory {
 public:
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class UnsyncedFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  UnsyncedFileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "UnsyncedFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    return Wrap(target()->NewWritableFile(path, options, file, debug), *file);
  }

  IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext* debug) override {
    return Wrap(target()->ReopenWritableFile(path, options, file, debug), *file);
  }

  IOStatus NewDirectory(const std::string&, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext*) override {
    *folder = std::make_unique<UnsyncedFolder>();
    return IOStatus::OK();
  }

 private:
  static IOStatus Wrap(IOStatus opened, std::unique_ptr<rocksdb::FSWritableFile>& file) {
    if (opened.ok()) file = std::make_unique<UnsyncedFile>(std::move(file));
    return opened;
  }
};

class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::NUM_INFO_LOG_LEVELS) {}
  using Logger::Logv;
  void Logv(const char*, va_list) override {}
};

rocksdb::Options MakeOptions(const std::shared_ptr<rocksdb::Cache>& cache) {
  static rocksdb::Env* const env =
      rocksdb::NewCompositeEnv(std::make_shared<UnsyncedFileSystem>()).release();

  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // Fixed, because checkpoints contain these files.
  table.block_cache = cache;
  table.checksum = rocksdb::kXXH3;  // Debian's build has no hardware CRC32.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;

  rocksdb::Options options;
  options.env = env;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compression = rocksdb::kLZ4Compression;
  options.target_file_size_base = kTableBytes;
  // Every ingested file spans all key groups, so levels would rewrite a byte dozens of times, and a
  // checkpoint would upload it as often. Tiers rewrite it a few times, in at most twice the space.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.compaction_options_universal.max_size_amplification_percent = 100;
  options.compaction_options_universal.min_merge_width = 4;
  options.level0_file_num_compaction_trigger = kUsualTiers;
  options.level0_slowdown_writes_trigger = 2 * kLazyTiers;
  options.level0_stop_writes_trigger = 3 * kLazyTiers;
  options.info_log = std::make_shared<SilentLogger>();
  options.db_host_id.clear();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.allow_fallocate = false;
  options.avoid_flush_during_shutdown = true;
  options.max_open_files = 256;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = 16 << 10;  // Every checkpoint contains the manifest.
  return options;
}

absl::Status Check(const rocksdb::Status& status, const std::string& folder) {
  if (status.ok()) return absl::OkStatus();
  return LocalStateFailure(Unavailable("RocksDB in {}: {}", folder, status.ToString()));
}

absl::Status InstallManifest(const std::string& folder, std::string_view manifest) {
  WEIR_ASSIGN_OR_RETURN(PosixFile file, PosixFile::Create(folder + "/MANIFEST-000001"));
  WEIR_RETURN_IF_ERROR(file.Write(manifest));
  WEIR_ASSIGN_OR_RETURN(PosixFile current, PosixFile::Create(folder + "/CURRENT"));
  return current.Write("MANIFEST-000001\n");
}

}  // namespace

Database::Database(std::string folder, std::unique_ptr<rocksdb::DB> db)
    : folder_(std::move(folder)), db_(std::move(db)) {}

Database::~Database() {
  if (compaction_.valid()) {
    db_->DisableManualCompaction();
    compaction_.wait();
  }
  db_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

absl::StatusOr<std::shared_ptr<Database>> Database::Open(
    std::string folder, std::string_view manifest, const std::shared_ptr<rocksdb::Cache>& cache) {
  if (!manifest.empty()) WEIR_RETURN_IF_ERROR(LocalStateFailure(InstallManifest(folder, manifest)));
  rocksdb::Options options = MakeOptions(cache);
  // Otherwise, if the restored files were just deleted, the database would silently start empty.
  options.create_if_missing = manifest.empty();
  rocksdb::DB* db = nullptr;
  WEIR_RETURN_IF_ERROR(Check(rocksdb::DB::Open(options, folder, &db), folder));
  return std::shared_ptr<Database>(
      new Database(std::move(folder), std::unique_ptr<rocksdb::DB>(db)));
}

absl::Status Database::Ingest(ChangeSet& changes) {
  const rocksdb::Options options = db_->GetOptions();
  std::vector<std::string> paths;
  std::optional<rocksdb::SstFileWriter> writer;
  const auto write = [&](std::string_view key, std::optional<std::string_view> value) {
    if (!writer || writer->FileSize() >= kTableBytes) {
      if (writer) WEIR_RETURN_IF_ERROR(Check(writer->Finish(), folder_));
      paths.push_back(fmt::format("{}/incoming-{}", folder_, paths.size()));
      writer.emplace(rocksdb::EnvOptions(), options, nullptr, /*invalidate_page_cache=*/false);
      WEIR_RETURN_IF_ERROR(Check(writer->Open(paths.back()), folder_));
    }
    if (!value && TagOfStateKey(key) == StateTag::kRecords) ++deleted_records_;
    return Check(value ? writer->Put(key, *value) : writer->Delete(key), folder_);
  };
  WEIR_RETURN_IF_ERROR(changes.ForEachSorted(write));
  if (!writer) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(Check(writer->Finish(), folder_));

  rocksdb::IngestExternalFileOptions ingestion;
  ingestion.move_files = true;
  ingestion.write_global_seqno = false;
  WEIR_RETURN_IF_ERROR(Check(db_->IngestExternalFile(paths, ingestion), folder_));
  CompactIfMostlyDeleted();
  return has_few_reads_ ? TuneCompactions(changes.size()) : absl::OkStatus();
}

// More tiers mean less rewriting. They waste little space while each is small next to the whole.
absl::Status Database::TuneCompactions(uint64_t ingested_keys) {
  keys_per_ingest_ = std::max(ingested_keys, keys_per_ingest_ / 8 * 7);
  uint64_t keys = 0;
  db_->GetIntProperty(rocksdb::DB::Properties::kEstimateNumKeys, &keys);
  const bool lazy = keys / kUsualTiers > keys_per_ingest_;
  if (std::exchange(is_lazy_, lazy) == lazy) return absl::OkStatus();
  return Check(db_->SetOptions({{"level0_file_num_compaction_trigger",
                                 std::to_string(lazy ? kLazyTiers : kUsualTiers)}}),
               folder_);
}

// Compaction is triggered by file sizes, and deletions are small. Without this, expired state would
// stay on disk until as much again had been written.
void Database::CompactIfMostlyDeleted() {
  constexpr uint64_t kMinDeletions = 1000;
  uint64_t live_keys = 0;
  if (deleted_records_ < kMinDeletions ||
      !db_->GetIntProperty(rocksdb::DB::Properties::kEstimateNumKeys, &live_keys) ||
      deleted_records_ < live_keys / 2 ||
      (compaction_.valid() &&
       compaction_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)) {
    return;
  }
  deleted_records_ = 0;
  compaction_ = std::async(std::launch::async, [db = db_.get()] {
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    db->CompactRange(options, nullptr, nullptr)
        .PermitUncheckedError();  // The next write reports any error.
  });
}

absl::StatusOr<std::optional<std::string>> Database::Get(std::string_view key,
                                                         bool fill_cache) const {
  std::string value;
  const rocksdb::Status status =
      db_->Get(rocksdb::ReadOptions(/*cksum=*/true, fill_cache), key, &value);
  if (status.IsNotFound()) return std::nullopt;
  WEIR_RETURN_IF_ERROR(Check(status, folder_));
  return value;
}

absl::Status Database::Scan(std::string_view from, std::string_view to,
                            const Visitor& visit) const {
  const rocksdb::Slice bound(to);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options));
  for (cursor->Seek(from); cursor->Valid(); cursor->Next()) {
    WEIR_ASSIGN_OR_RETURN(const bool more,
                          visit(cursor->key().ToStringView(), cursor->value().ToStringView()));
    if (!more) break;
  }
  return Check(cursor->status(), folder_);
}

absl::StatusOr<Database::Frozen> Database::Freeze() {
  WEIR_RETURN_IF_ERROR(Check(db_->DisableFileDeletions(), folder_));
  Frozen frozen{.folder = folder_};
  frozen.hold = std::shared_ptr<void>(nullptr, [self = shared_from_this()](void*) {
#if ROCKSDB_MAJOR >= 9  // Older versions force by default.
    self->db_->EnableFileDeletions().PermitUncheckedError();
#else
    self->db_->EnableFileDeletions(/*force=*/false).PermitUncheckedError();
#endif
  });

  std::vector<std::string> names;
  uint64_t manifest_bytes = 0;
  WEIR_RETURN_IF_ERROR(
      Check(db_->GetLiveFiles(names, &manifest_bytes, /*flush_memtable=*/false), folder_));
  for (const std::string& name : names) {
    if (name.ends_with(".sst")) frozen.table_names.push_back(name.substr(1));
    if (name.starts_with("/MANIFEST")) {
      WEIR_RETURN_IF_ERROR(Check(
          rocksdb::ReadFileToString(db_->GetEnv(), folder_ + name, &frozen.manifest), folder_));
      frozen.manifest.resize(manifest_bytes);  // A compaction may have added to it since.
    }
  }
  return frozen;
}

}  // namespace weir::state
