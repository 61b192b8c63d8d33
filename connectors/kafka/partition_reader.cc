#include "connectors/kafka/partition_reader.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include <librdkafka/rdkafka.h>

#include "common/base/log.h"
#include "connectors/kafka/topics.h"

namespace weir::kafka {
namespace {

struct MessageDeleter {
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
};

std::optional<std::string_view> Bytes(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

void ListHeaders(const rd_kafka_message_t& record, std::vector<Message::Header>& list) {
  list.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers)) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (!rd_kafka_header_get_all(headers, list.size(), &name, &value, &size)) {
    list.push_back({name, Bytes(value, size)});
  }
}

}  // namespace

PartitionReader::PartitionReader(proto::Split split, Shared& shared)
    : split_(std::move(split)),
      partition_(PartitionOf(split_)),
      end_offset_(split_.kafka().has_end_offset() ? split_.kafka().end_offset()
                                                  : std::numeric_limits<int64_t>::max()),
      shared_(shared),
      next_offset_(split_.kafka().next_offset()),
      state_(split_.finished() ? State::kFinished : State::kBehind) {}

PartitionReader::~PartitionReader() {
  if (queue_ == nullptr) return;
  rd_kafka_queue_cb_event_enable(queue_, nullptr, nullptr);
  rd_kafka_queue_destroy(queue_);
}

absl::Status PartitionReader::Start() {
  if (finished()) return absl::OkStatus();
  Client& client = shared_.monitor->client();
  queue_ =
      rd_kafka_queue_get_partition(client.handle(), partition_.topic.c_str(), partition_.number);
  if (queue_ == nullptr) return Invalid("librdkafka cannot read {}", partition_.name());
  // Otherwise assigning would merge the queue with those of the other partitions.
  rd_kafka_queue_forward(queue_, nullptr);
  rd_kafka_queue_cb_event_enable(
      queue_, [](rd_kafka_t*, void* shared) { static_cast<Shared*>(shared)->wake(); }, &shared_);
  extent_ = &shared_.monitor->Watch(partition_);
  return client.Assign(partition_, next_offset_);
}

SplitReader::Supply PartitionReader::supply() {
  if (finished()) return Supply::kFinished;
  if (state_ == State::kLost) return extent_->first_wanted ? Supply::kFetching : Supply::kReady;
  if (rd_kafka_queue_length(queue_) > 0) return Supply::kReady;
  // Silence proves nothing: a broker that is down or frozen is silent too.
  // Only a fetch tells of rows behind an open transaction, and the monitor may have looked before
  // it.
  const bool caught_up = state_ == State::kAtEnd && extent_->fresh() &&
                         next_offset_ >= extent_->end &&
                         next_offset_ >= shared_.monitor->client().FetchedEnd(partition_);
  return caught_up ? Supply::kCaughtUp : Supply::kFetching;
}

absl::StatusOr<SplitRead> PartitionReader::Read(const ReadLimits& limits) {
  int64_t missing = 0;
  if (state_ == State::kLost && !extent_->first_wanted) {
    WEIR_ASSIGN_OR_RETURN(missing, SkipMissingOffsets());
  }

  MessageDecoder& decoder = *shared_.decoder;
  decoder.Begin(limits);
  // One at a time, because librdkafka's batch call misplaces offsets before version 2.13.
  while ((state_ == State::kBehind || state_ == State::kAtEnd) && !decoder.full()) {
    const std::unique_ptr<rd_kafka_message_t, MessageDeleter> message(
        rd_kafka_consume_queue(queue_, 0));
    if (message == nullptr) break;
    if (message->err) [[unlikely]] {
      WEIR_RETURN_IF_ERROR(OnEvent(*message));
    } else {
      OnRecord(*message);
    }
  }
  KeepFetching();

  WEIR_ASSIGN_OR_RETURN(SplitRead read, decoder.Finish());
  read.missing = missing;
  return read;
}

void PartitionReader::OnRecord(const rd_kafka_message_t& record) {
  if (record.offset < end_offset_) {
    rd_kafka_timestamp_type_t stamp = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
    const int64_t timestamp_ms = rd_kafka_message_timestamp(&record, &stamp);
    if (shared_.decoder->reads_headers()) ListHeaders(record, headers_);
    shared_.decoder->Add({
        .topic = partition_.topic,
        .partition = partition_.number,
        .offset = record.offset,
        .timestamp_ms = timestamp_ms < 0 ? std::nullopt : std::optional(timestamp_ms),
        .key = Bytes(record.key, record.key_len),
        .value = Bytes(record.payload, record.len),
        .stamped_by_broker = stamp == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME,
        .headers = headers_,
    });
  }
  ++taken_.messages;
  taken_.bytes += static_cast<int64_t>(record.len);
  AdvanceTo(record.offset + 1, State::kBehind);
}

absl::Status PartitionReader::OnEvent(const rd_kafka_message_t& event) {
  absl::StatusCode code = absl::StatusCode::kUnavailable;
  switch (event.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      // This is what steps over the markers of transactions, and over rows that were aborted.
      AdvanceTo(std::max(next_offset_, event.offset), State::kAtEnd);
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      // The fetcher may have passed gaps that this reader has not seen the end of.
      next_offset_ = std::max(next_offset_, event.offset);
      state_ = State::kLost;
      extent_->first_wanted = true;
      shared_.monitor->Probe();
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      // The monitor warns of it, and fetching goes on by itself if the partition comes back.
      state_ = State::kBehind;
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      code = absl::StatusCode::kPermissionDenied;
      break;
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      code = absl::StatusCode::kDataLoss;
      break;
    default:
      break;
  }
  // librdkafka may go on past what it could not read, so only a restart is sure to lose nothing.
  return {code, fmt::format("cannot read {} at offset {}: {}", partition_.name(), next_offset_,
                            shared_.monitor->client().Explain(rd_kafka_message_errstr(&event)))};
}

void PartitionReader::AdvanceTo(int64_t offset, State state) {
  next_offset_ = std::min(offset, end_offset_);
  state_ = offset >= end_offset_ ? State::kFinished : state;
}

// Once every queue is full, librdkafka 2.0 sleeps for up to a second, however soon they empty. Any
// request to the broker wakes it, so a probe keeps a small queue as fast as a huge one.
void PartitionReader::KeepFetching() {
  const Prefetch& limit = shared_.prefetch;
  if (taken_.messages < limit.messages / 4 && taken_.bytes < limit.bytes / 4) return;
  taken_ = {};
  shared_.monitor->Probe();
}

absl::StatusOr<int64_t> PartitionReader::SkipMissingOffsets() {
  const int64_t first = extent_->first;
  const bool deleted = next_offset_ < first;
  const std::string gone = fmt::format(
      "{}: offset {} is gone. The partition now starts at offset {} and ends at {}, so {}",
      partition_.name(), next_offset_, first, extent_->end.load(),
      deleted ? "records were deleted before they were read"
              : "the topic was made again or has lost records");
  if (!shared_.skip_missing_offsets) {
    return Unmet(
        "{}. To go on from offset {}, set `on_missing_offset: skip` (a table's "
        "'weir.on-missing-offset')",
        gone, first);
  }
  log::Warning("{}. Going on from offset {}", gone, first);

  const int64_t skipped = std::max<int64_t>(std::min(first, end_offset_) - next_offset_, 0);
  AdvanceTo(first, State::kBehind);
  Client& client = shared_.monitor->client();
  WEIR_RETURN_IF_ERROR(client.Unassign(partition_));
  if (!finished()) WEIR_RETURN_IF_ERROR(client.Assign(partition_, first));
  return skipped;
}

proto::Split PartitionReader::Snapshot() const {
  proto::Split split = split_;
  split.mutable_kafka()->set_next_offset(next_offset_);
  split.set_finished(finished());
  return split;
}

std::string PartitionReader::Describe(int64_t position) const {
  return fmt::format("offset {}", position);
}

std::optional<int64_t> PartitionReader::lag() const {
  if (finished()) return 0;
  const int64_t end = extent_->end;
  if (end < 0) return std::nullopt;
  return std::max<int64_t>(std::min(end, end_offset_) - next_offset_, 0);
}

}  // namespace weir::kafka
