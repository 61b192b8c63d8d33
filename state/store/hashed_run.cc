#include "state/store/hashed_run.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "common/data/key.h"

namespace weir::state {
namespace {

// An entry is this header, the key and the value. A bucket that is not empty ends with a checksum.
struct EntryHead {
  uint32_t hash;
  uint16_t key_size;
  uint16_t kind_and_value_size;
};

constexpr int kValueSizeBits = 14;
static_assert(HashedRun::kMaxBytes < 1 << kValueSizeBits);

// A smaller read is no cheaper, and a larger one costs more than RocksDB would.
constexpr size_t kMinBucketBytes = 512;
constexpr size_t kMaxBucketBytes = 32 << 10;

constexpr size_t kTransferBytes = 128 << 10;

uint32_t ChecksumOf(std::string_view entries) { return static_cast<uint32_t>(HashBytes(entries)); }

HashedRun::Entry TakeEntry(std::string_view& entries) {
  const auto head = LoadWord<EntryHead>(entries.data());
  const std::string_view key(entries.data() + sizeof head, head.key_size);
  const std::string_view value(key.data() + key.size(),
                               head.kind_and_value_size % (1U << kValueSizeBits));
  entries.remove_prefix(sizeof head + key.size() + value.size());
  return {head.hash, static_cast<HashedRun::Kind>(head.kind_and_value_size >> kValueSizeBits), key,
          value};
}

}  // namespace

HashedRun::HashedRun(PosixFile file, Size expected, size_t memory_bytes) : file_(std::move(file)) {
  constexpr size_t kMaxBitsPerEntry = 12;
  const size_t entries = expected.entries + 1;
  // A filter of under two bits for each entry is not worth its memory.
  const bool filters = memory_bytes / 2 >= entries / 4;
  buckets_ = std::min({expected.bytes / kMinBucketBytes, 2 * entries,
                       memory_bytes / (filters ? 2 : 1) / sizeof(uint32_t)});
  const size_t filter_bytes =
      filters ? std::min(memory_bytes - buckets_ * sizeof(uint32_t), entries * kMaxBitsPerEntry / 8)
              : 0;
  buckets_ = std::max(buckets_, expected.bytes / kMaxBucketBytes + 1);
  filter_.resize(filter_bytes / sizeof(uint64_t) + 1);
  filter_probes_ = std::clamp(static_cast<int>(filter_bytes * 8 / entries + 1) / 2, 1, 5);
  starts_.reserve(buckets_ + 1);
  bases_.reserve(buckets_ / kBucketsPerBase + 1);
}

size_t HashedRun::memory_bytes() const {
  return (bases_.size() + filter_.size()) * sizeof(uint64_t) + starts_.size() * sizeof(uint32_t);
}

absl::Status HashedRun::Append(const Entry& entry) {
  if (const size_t bucket = Scale(entry.hash, buckets_); bucket >= starts_.size()) {
    WEIR_RETURN_IF_ERROR(BeginBucket(bucket));
  }
  const size_t kind = static_cast<size_t>(entry.kind) << kValueSizeBits;
  unwritten_.AppendFixed(EntryHead{entry.hash, static_cast<uint16_t>(entry.key.size()),
                                   static_cast<uint16_t>(kind | entry.value.size())});
  unwritten_.Append(entry.key);
  unwritten_.Append(entry.value);
  filter_[Scale(entry.hash, filter_.size())] |= FilterBitsOf(entry.hash);
  ++entries_;
  return absl::OkStatus();
}

absl::Status HashedRun::BeginBucket(size_t bucket) {
  if (unwritten_.size() > bucket_start_) {
    unwritten_.AppendFixed(ChecksumOf(unwritten_.view().substr(bucket_start_)));
  }
  if (unwritten_.size() >= kTransferBytes) WEIR_RETURN_IF_ERROR(Flush());
  bucket_start_ = unwritten_.size();
  const uint64_t start = written_bytes_ + bucket_start_;
  while (starts_.size() <= bucket) {
    if (starts_.size() % kBucketsPerBase == 0) bases_.push_back(start);
    starts_.push_back(static_cast<uint32_t>(start - bases_.back()));
  }
  return absl::OkStatus();
}

absl::Status HashedRun::Flush() {
  WEIR_RETURN_IF_ERROR(file_.Write(unwritten_.view()));
  written_bytes_ += unwritten_.size();
  unwritten_.Clear();
  return absl::OkStatus();
}

absl::Status HashedRun::Finish() {
  WEIR_RETURN_IF_ERROR(BeginBucket(buckets_));
  WEIR_RETURN_IF_ERROR(Flush());
  unwritten_ = {};
  return absl::OkStatus();
}

absl::Status HashedRun::Read(uint64_t from, uint64_t to, ByteBuffer& buffer) const {
  buffer.Clear();
  char* const data = buffer.Extend(to - from);
  for (uint64_t at = from; at < to;) {
    const ssize_t count =
        pread(file_.descriptor(), data + (at - from), to - at, static_cast<off_t>(at));
    if (count > 0) {
      at += count;
    } else if (const int error = count == 0 ? EIO : errno; error != EINTR) {
      return ErrnoStatus(error, "cannot read " + file_.path());
    }
  }
  return absl::OkStatus();
}

// A damaged local file is a transient failure: restoring from a checkpoint replaces it.
absl::StatusOr<std::string_view> HashedRun::EntriesOf(std::string_view bucket) const {
  if (bucket.empty()) return bucket;
  bucket.remove_suffix(sizeof(uint32_t));
  if (ChecksumOf(bucket) == LoadWord<uint32_t>(bucket.data() + bucket.size())) return bucket;
  return Unavailable("{} does not hold what was written to it", file_.path());
}

absl::StatusOr<std::optional<HashedRun::Entry>> HashedRun::Find(uint32_t hash, std::string_view key,
                                                                ByteBuffer& buffer) const {
  const size_t bucket = Scale(hash, buckets_);
  WEIR_RETURN_IF_ERROR(Read(StartOf(bucket), StartOf(bucket + 1), buffer));
  WEIR_ASSIGN_OR_RETURN(std::string_view entries, EntriesOf(buffer.view()));
  while (!entries.empty()) {
    const Entry entry = TakeEntry(entries);
    if (entry.hash > hash) break;
    if (entry.hash == hash && entry.key == key) return entry;
  }
  return std::nullopt;
}

absl::Status HashedRun::Reader::Next() {
  while (rest_.empty()) {
    done_ = next_bucket_ == run_->buckets_;
    if (done_) return absl::OkStatus();
    const uint64_t start = run_->StartOf(next_bucket_);
    const uint64_t end = run_->StartOf(++next_bucket_);
    if (end > buffer_offset_ + buffer_.size()) {
      buffer_offset_ = start;
      WEIR_RETURN_IF_ERROR(run_->Read(
          start, std::clamp(start + kTransferBytes, end, run_->written_bytes_), buffer_));
    }
    WEIR_ASSIGN_OR_RETURN(
        rest_, run_->EntriesOf(buffer_.view().substr(start - buffer_offset_, end - start)));
  }
  entry_ = TakeEntry(rest_);
  return absl::OkStatus();
}

}  // namespace weir::state
