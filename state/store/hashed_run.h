#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/storage/posix_file.h"

namespace weir::state {

// One of a Mirror's files: entries in the order of their keys' hashes, cut into buckets by hash.
// Memory holds where each bucket starts, and a Bloom filter, so a search reads one bucket or none.
// The file has no name and is never read by another process. A finished run is thread-safe.
class HashedRun {
 public:
  // The limit for a key, and for a value.
  static constexpr size_t kMaxBytes = 16'000;

  enum class Kind : uint8_t { kValue, kDeleted, kTooLarge };

  struct Entry {
    uint32_t hash = 0;
    Kind kind = Kind::kValue;
    std::string_view key;
    std::string_view value;
  };

  struct Size {
    void Add(Size more) {
      entries += more.entries;
      bytes += more.bytes;
    }

    size_t entries = 0;
    size_t bytes = 0;
  };

  // Reads a run in order. The run must outlive it.
  class Reader {
   public:
    explicit Reader(const HashedRun& run) : run_(&run) {}

    // Moves to the first entry, then to each next one.
    absl::Status Next();
    bool done() const { return done_; }
    const Entry& entry() const { return entry_; }

   private:
    const HashedRun* run_;
    ByteBuffer buffer_;
    uint64_t buffer_offset_ = 0;  // In the file.
    size_t next_bucket_ = 0;
    std::string_view rest_;  // For the current bucket.
    Entry entry_;
    bool done_ = false;
  };

  // `expected` is an approximate upper bound. Less `memory_bytes` means larger buckets and more
  // false positives in the filter.
  HashedRun(PosixFile file, Size expected, size_t memory_bytes);

  // Entries come in order of hash, then of key. Finish comes after the last, and before any read.
  absl::Status Append(const Entry& entry);
  absl::Status Finish();

  Size size() const { return {entries_, written_bytes_}; }
  size_t memory_bytes() const;

  void Prefetch(uint32_t hash) const {
    __builtin_prefetch(&filter_[Scale(hash, filter_.size())]);
    __builtin_prefetch(&starts_[Scale(hash, buckets_)]);
  }

  bool MayHave(uint32_t hash) const {
    const uint64_t bits = FilterBitsOf(hash);
    return (filter_[Scale(hash, filter_.size())] & bits) == bits;
  }

  // The result views `buffer`.
  absl::StatusOr<std::optional<Entry>> Find(uint32_t hash, std::string_view key,
                                            ByteBuffer& buffer) const;

 private:
  static constexpr size_t kBucketsPerBase = 64;

  static size_t Scale(uint32_t hash, size_t count) { return uint64_t{hash} * count >> 32; }

  uint64_t FilterBitsOf(uint32_t hash) const {
    const uint64_t mixed = hash * uint64_t{0x9e3779b97f4a7c15};
    uint64_t bits = 0;
    for (int i = 0; i < filter_probes_; ++i) bits |= uint64_t{1} << (mixed >> (58 - 6 * i) & 63);
    return bits;
  }

  uint64_t StartOf(size_t bucket) const {
    return bases_[bucket / kBucketsPerBase] + starts_[bucket];
  }

  absl::Status BeginBucket(size_t bucket);
  absl::Status Flush();
  absl::Status Read(uint64_t from, uint64_t to, ByteBuffer& buffer) const;
  absl::StatusOr<std::string_view> EntriesOf(std::string_view bucket) const;

  PosixFile file_;
  size_t buckets_ = 1;
  std::vector<uint64_t> bases_;
  std::vector<uint32_t> starts_;  // Relative to `bases_`. One per bucket, and one for the end.
  std::vector<uint64_t> filter_;
  int filter_probes_ = 1;
  size_t entries_ = 0;
  uint64_t written_bytes_ = 0;
  ByteBuffer unwritten_;
  size_t bucket_start_ = 0;  // In `unwritten_`.
};

}  // namespace weir::state
