#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "state/store/change_set.h"

namespace rocksdb {
class Cache;
class DB;
}  // namespace rocksdb

namespace weir::state {

// A RocksDB instance in a scratch folder, and the only place that knows RocksDB's interface.
//
// It uses no write-ahead log and no memtable: each ChangeSet becomes a table file, which is
// ingested. That is several times cheaper than single Puts, and the files on disk are always the
// whole state. Nothing is synced, because the folder is never reopened after a crash. Thread-safe.
class Database : public std::enable_shared_from_this<Database> {
 public:
  // Returns whether to go on.
  using Visitor = std::function<absl::StatusOr<bool>(std::string_view key, std::string_view value)>;

  // The files that make up the database at one moment. They stay on disk while this lives.
  struct Frozen {
    std::string manifest;
    std::string folder;
    std::vector<std::string> table_names;
    std::shared_ptr<void> hold;
  };

  // With a `manifest`, `folder` holds the table files that it lists. The folder is removed when the
  // database is destroyed.
  static absl::StatusOr<std::shared_ptr<Database>> Open(
      std::string folder, std::string_view manifest, const std::shared_ptr<rocksdb::Cache>& cache);

  ~Database();

  // One call at a time.
  absl::Status Ingest(ChangeSet& changes);

  // Says that Get will be rare, so that more files may gather before they are merged. Must not
  // overlap with Ingest.
  void ExpectFewReads() { has_few_reads_ = true; }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key, bool fill_cache) const;

  // Visits the keys in [from, to), in order.
  absl::Status Scan(std::string_view from, std::string_view to, const Visitor& visit) const;

  // Must not overlap with Ingest.
  absl::StatusOr<Frozen> Freeze();

 private:
  Database(std::string folder, std::unique_ptr<rocksdb::DB> db);

  absl::Status TuneCompactions(uint64_t ingested_keys);
  void CompactIfMostlyDeleted();

  const std::string folder_;
  std::unique_ptr<rocksdb::DB> db_;
  bool has_few_reads_ = false;
  bool is_lazy_ = false;
  uint64_t keys_per_ingest_ = 0;  // A decaying maximum.
  uint64_t deleted_records_ = 0;  // Since `compaction_` began.
  std::future<void> compaction_;
};

}  // namespace weir::state
