#include "state/store/mirror.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/base/worker.h"
#include "state/store/work_folder.h"

namespace weir::state {
namespace {

// The limit applies separately to the runs added during a background merge.
constexpr size_t kMaxRuns = 8;

// Independent of the hash that chose the key group, and so evenly spread.
uint32_t RunHashOf(std::string_view key) { return static_cast<uint32_t>(HashBytes(key)); }

HashedRun::Entry RunEntryOf(uint32_t hash, const ChangeSet::Entry& change) {
  using enum HashedRun::Kind;
  if (!change.value) return {hash, kDeleted, change.key};
  if (change.value->size() > HashedRun::kMaxBytes) return {hash, kTooLarge, change.key};
  return {hash, kValue, change.key, *change.value};
}

// Gives `merged` the newest entry for each key in `runs`, of which the oldest comes first.
absl::Status MergeRuns(const std::vector<std::shared_ptr<const HashedRun>>& runs,
                       bool keeps_deletions, const std::atomic<bool>& closing, HashedRun& merged) {
  std::vector<HashedRun::Reader> readers;
  readers.reserve(runs.size());
  for (const auto& run : runs) WEIR_RETURN_IF_ERROR(readers.emplace_back(*run).Next());
  while (!closing) {
    HashedRun::Reader* least = nullptr;
    for (HashedRun::Reader& reader : readers) {
      if (reader.done() || (least != nullptr && reader.entry().hash > least->entry().hash))
        continue;
      if (least != nullptr && reader.entry().hash == least->entry().hash) {
        const int order = reader.entry().key.compare(least->entry().key);
        if (order > 0) continue;
        if (order == 0) WEIR_RETURN_IF_ERROR(least->Next());
      }
      least = &reader;
    }
    if (least == nullptr) return merged.Finish();
    if (keeps_deletions || least->entry().kind != HashedRun::Kind::kDeleted) {
      WEIR_RETURN_IF_ERROR(merged.Append(least->entry()));
    }
    WEIR_RETURN_IF_ERROR(least->Next());
  }
  return absl::CancelledError("the store is closing");
}

}  // namespace

Mirror::Mirror(std::string folder, KeyGroupRange key_groups, StateTag tag)
    : folder_(std::move(folder)),
      key_groups_(key_groups),
      tag_(tag),
      frontier_(StatePrefix(key_groups.first, tag)),
      next_group_(key_groups.first) {}

Mirror::~Mirror() {
  closing_ = true;
  if (merge_) merge_->result.wait();
}

absl::Status Mirror::Extend(const Database& database, size_t limit_bytes) {
  constexpr size_t kChunkBytes = 1 << 20;
  ChangeSet chunk;
  std::optional<ByteBuffer> stop;
  const auto copy = [&](std::string_view key, std::string_view value) {
    if (chunk.memory_bytes() < kChunkBytes) {
      chunk.Put(key, value);
    } else {
      stop.emplace().Append(key);
    }
    return !stop;
  };
  while (status_.ok() && !stop && !is_whole()) {
    status_ = database.Scan(frontier_.view(), StatePrefixEnd(next_group_, tag_).view(), copy);
    frontier_ = stop ? *stop : StatePrefix(++next_group_, tag_);
  }
  return Apply(chunk, limit_bytes);
}

absl::Status Mirror::Apply(const ChangeSet& changes, size_t limit_bytes) {
  if (status_.ok()) status_ = EndMerge();
  if (status_.ok()) status_ = Push(changes, limit_bytes);
  if (status_.ok()) status_ = MergeNewest(limit_bytes);
  memory_bytes_ = MemoryBelow(runs_.size());
  return status_;
}

absl::StatusOr<HashedRun::Entry> Mirror::Find(std::string_view key) {
  WEIR_RETURN_IF_ERROR(status_);
  const uint32_t hash = RunHashOf(key);
  for (const Run& run : runs_) run->Prefetch(hash);
  for (size_t place = runs_.size(); place-- > 0;) {
    if (!runs_[place]->MayHave(hash)) continue;
    WEIR_ASSIGN_OR_RETURN(const auto entry, runs_[place]->Find(hash, key, bucket_));
    if (entry) return *entry;
  }
  return HashedRun::Entry{.kind = HashedRun::Kind::kDeleted};
}

size_t Mirror::MemoryBelow(size_t place) const {
  size_t bytes = 0;
  for (size_t i = 0; i < place; ++i) bytes += runs_[i]->memory_bytes();
  return bytes;
}

// A run gets half of the memory that the older runs leave. The oldest gets a third, because its
// filter helps only with absent keys, whereas the others' filters help with most lookups.
absl::StatusOr<std::shared_ptr<HashedRun>> Mirror::NewRun(size_t place, HashedRun::Size size,
                                                          size_t limit_bytes) {
  const std::string path = fmt::format("{}/mirror-{}", folder_, files_made_++);
  WEIR_ASSIGN_OR_RETURN(PosixFile file, LocalStateFailure(PosixFile::CreateNameless(path)));
  const size_t free_bytes = limit_bytes - std::min(MemoryBelow(place), limit_bytes);
  return std::make_shared<HashedRun>(std::move(file), size, free_bytes / (place == 0 ? 3 : 2));
}

absl::Status Mirror::Push(const ChangeSet& changes, size_t limit_bytes) {
  struct Place {
    uint32_t hash;
    uint32_t index;
  };
  std::vector<Place> order;
  order.reserve(changes.size());
  HashedRun::Size size;
  for (uint32_t index = 0; index < changes.size(); ++index) {
    const HashedRun::Entry entry = RunEntryOf(0, changes.at(index));
    if (!Covers(entry.key)) continue;
    order.push_back({RunHashOf(entry.key), index});
    size.Add({1, entry.key.size() + entry.value.size()});
  }
  if (order.empty()) return absl::OkStatus();
  const auto key_of = [&](Place place) { return changes.at(place.index).key; };
  std::ranges::sort(order, [&](Place left, Place right) {
    if (left.hash != right.hash) return left.hash < right.hash;
    return std::pair(key_of(left), left.index) < std::pair(key_of(right), right.index);
  });

  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<HashedRun> run, NewRun(runs_.size(), size, limit_bytes));
  for (size_t i = 0; i < order.size(); ++i) {
    constexpr size_t kAhead = 8;
    if (i + kAhead < order.size()) __builtin_prefetch(key_of(order[i + kAhead]).data());
    const Place place = order[i];
    const bool replaced = i + 1 < order.size() && order[i + 1].hash == place.hash &&
                          key_of(order[i + 1]) == key_of(place);
    if (!replaced)
      WEIR_RETURN_IF_ERROR(run->Append(RunEntryOf(place.hash, changes.at(place.index))));
  }
  WEIR_RETURN_IF_ERROR(run->Finish());
  runs_.push_back(std::move(run));
  return absl::OkStatus();
}

// Runs are merged with the next older one once they are about as large, in bytes or in entries.
// Counting entries lets deletions, which are small, free disk space.
absl::StatusOr<std::optional<Mirror::Merge>> Mirror::PlanMerge(size_t floor, size_t limit_bytes,
                                                               std::launch launch) {
  if (runs_.size() < floor + 2) return std::nullopt;
  size_t first = runs_.size() - 1;
  HashedRun::Size size = runs_.back()->size();
  for (; first > floor; size.Add(runs_[--first]->size())) {
    const HashedRun::Size below = runs_[first - 1]->size();
    const bool far_larger =
        below.entries > size.entries / 2 * 3 && below.bytes > size.bytes / 2 * 3;
    if (far_larger && first < floor + kMaxRuns) break;
  }
  if (first == runs_.size() - 1) return std::nullopt;

  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<HashedRun> merged, NewRun(first, size, limit_bytes));
  auto merge = [this, first, launch, merged = std::move(merged),
                inputs = std::vector(runs_.begin() + static_cast<ptrdiff_t>(first),
                                     runs_.end())]() -> absl::StatusOr<Run> {
    if (launch == std::launch::async) NameThisThread("mirror");
    WEIR_RETURN_IF_ERROR(MergeRuns(inputs, /*keeps_deletions=*/first > 0, closing_, *merged));
    return merged;
  };
  return Merge{first, runs_.size(), std::async(launch, std::move(merge))};
}

absl::Status Mirror::Install(Merge merge) {
  WEIR_ASSIGN_OR_RETURN(runs_[merge.first], merge.result.get());
  runs_.erase(runs_.begin() + static_cast<ptrdiff_t>(merge.first) + 1,
              runs_.begin() + static_cast<ptrdiff_t>(merge.end));
  return absl::OkStatus();
}

// Starts a background merge. If one is running, it may take long, so newer runs are merged inline.
absl::Status Mirror::MergeNewest(size_t limit_bytes) {
  if (!merge_) {
    WEIR_ASSIGN_OR_RETURN(merge_, PlanMerge(0, limit_bytes, std::launch::async));
    return absl::OkStatus();
  }
  if (runs_.size() < merge_->end + kMaxRuns) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(auto merge, PlanMerge(merge_->end, limit_bytes, std::launch::deferred));
  return merge ? Install(*std::move(merge)) : absl::OkStatus();
}

absl::Status Mirror::EndMerge() {
  if (!merge_ || merge_->result.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return absl::OkStatus();
  }
  return Install(*std::exchange(merge_, std::nullopt));
}

}  // namespace weir::state
