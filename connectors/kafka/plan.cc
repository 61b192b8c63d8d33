// Resolves a new job's `start` and `end` to offsets.

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/base/log.h"
#include "common/base/text.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/kafka/spec.h"
#include "connectors/kafka/topics.h"

namespace weir::connectors::kafka {
namespace {

using Bound = proto::KafkaSource::Position;

// The offsets that `position` lists, and the group's for the other partitions.
absl::StatusOr<Offsets> FindGiven(Client& client, const Bound& position,
                                  const std::vector<Partition>& partitions) {
  Offsets found;
  for (const auto& [number, offset] : position.offsets()) {
    const auto partition = std::ranges::find(partitions, number, &Partition::number);
    if (partition == partitions.end()) {
      return NotFound("an offset is given for partition {}, which the topic does not have", number);
    }
    found[*partition] = offset;
  }
  if (found.size() == partitions.size()) return found;
  WEIR_ASSIGN_OR_RETURN(Offsets committed, client.ListCommitted(partitions));
  found.merge(committed);
  const int64_t missing = std::ssize(partitions) - std::ssize(found);
  if (missing == 0) return found;
  if (position.fallback() == Bound::FAIL) {
    return Unmet(
        "the group has no committed offset for {}; set 'properties.auto.offset.reset' to "
        "'earliest' "
        "or 'latest', or choose another mode than 'group-offsets'",
        Counted(missing, "partition"));
  }
  log::Info("The group has no committed offset for {}, so the {} is taken there",
            Counted(missing, "partition"),
            position.fallback() == Bound::TO_LATEST ? "latest" : "earliest");
  return found;
}

absl::StatusOr<Offsets> Resolve(Client& client, const Bound& position,
                                const std::vector<Partition>& partitions) {
  const bool given = position.kind() == Bound::COMMITTED || position.kind() == Bound::OFFSETS;
  const bool from_earliest =
      position.kind() == Bound::EARLIEST || (given && position.fallback() != Bound::TO_LATEST);
  // Asked first: a record that arrives between the two questions must not be passed over.
  WEIR_ASSIGN_OR_RETURN(
      Offsets fallback,
      client.ListOffsets(partitions, from_earliest ? Client::kEarliest : Client::kLatest));

  Offsets found;
  if (given) {
    WEIR_ASSIGN_OR_RETURN(found, FindGiven(client, position, partitions));
  } else if (position.kind() == Bound::TIMESTAMP) {
    WEIR_ASSIGN_OR_RETURN(
        found, client.ListOffsets(partitions, std::max<int64_t>(position.timestamp_ms(), 0)));
  }
  found.merge(fallback);
  return found;
}

absl::StatusOr<std::vector<proto::Split>> TryToPlan(Client& client,
                                                    const proto::KafkaSource& source) {
  WEIR_ASSIGN_OR_RETURN(const Catalog catalog, FindPartitions(client, source));
  WEIR_RETURN_IF_ERROR(catalog.trouble);
  if (!catalog.leaderless.empty()) {
    return Unavailable("{} has no leader", catalog.leaderless.front().name());
  }
  if (catalog.partitions.empty() && source.has_end()) {
    return NotFound("no topic in Kafka at {} matches `{}`", Printable(source.brokers()),
                    Excerpt(source.topic_pattern()));
  }

  // First, so that offsets are never taken for those of a later topic.
  WEIR_ASSIGN_OR_RETURN(Identities identities, IdentifyTopics(client, catalog, catalog.partitions));
  WEIR_ASSIGN_OR_RETURN(const Offsets starts, Resolve(client, source.start(), catalog.partitions));
  Offsets ends;
  if (source.has_end()) {
    WEIR_ASSIGN_OR_RETURN(ends, Resolve(client, source.end(), catalog.partitions));
  }
  std::vector<proto::Split> splits;
  for (const auto& [partition, start] : starts) {
    proto::Split& split =
        splits.emplace_back(MakeSplit(partition, identities[partition.topic], start));
    if (!source.has_end()) continue;
    MutableKafkaOf(split).set_end_offset(ends[partition]);
    // A group that is beyond the latest offset is not done: its offset is gone, as reading tells.
    const bool beyond_log = start > ends[partition] && source.end().kind() == Bound::LATEST;
    split.set_finished(start >= ends[partition] && !beyond_log);
  }
  return splits;
}

}  // namespace

absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::KafkaSource& source) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(source));
  // A topic or group that was made a moment ago has no leader yet.
  const int64_t deadline_ms = SystemClock().SteadyMs() + Patience::kWholeMs / 2;
  while (true) {
    auto splits = TryToPlan(*client, source);
    if (!absl::IsUnavailable(splits.status()) || SystemClock().SteadyMs() > deadline_ms) {
      return splits;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace weir::connectors::kafka
