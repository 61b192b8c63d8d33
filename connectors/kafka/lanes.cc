#include "connectors/kafka/lanes.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "common/base/random.h"
#include "common/base/text.h"

namespace weir::connectors::kafka {
namespace {

using proto::KafkaChunk;
using proto::KafkaLane;
using proto::KafkaMarker;

constexpr std::string_view kHowToConsent =
    "To accept that, submit the job with --from and --allow-duplicates";

std::string WroteSince(const SinkContext& context, const KafkaMarker& marker) {
  return fmt::format("job {} has committed rows to topic {} that come after the restored state",
                     Printable(marker.job_id()), Printable(KafkaOf(context.spec).topic()));
}

void NoteCommitted(KafkaLane& lane, int chunks) {
  lane.set_committed_number(lane.pending(chunks - 1).number());
  lane.set_committed_token(lane.pending(chunks - 1).token());
  lane.mutable_pending()->DeleteSubrange(0, chunks);
}

absl::Status CheckNotReplaced(const SinkContext& context, const KafkaMarker& marker) {
  if (marker.job_id() != context.job.value() || marker.attempt() <= context.attempt.value()) {
    return absl::OkStatus();
  }
  return absl::AbortedError(fmt::format("attempt {} has taken over", marker.attempt()));
}

}  // namespace

Ledger::Ledger(const SinkContext& context) : job_(context.job) {
  const Subtask subtask = context.subtask;
  for (const proto::SinkState& state : context.restored) {
    for (const KafkaLane& lane : state.GetRepeatedExtension(proto::KafkaLane::lanes)) {
      if (lane.index() % subtask.count != subtask.index) continue;
      for (const KafkaChunk& chunk : lane.pending()) held_.push_back({lanes_.size(), chunk, 0, {}});
      if (lane.index() == subtask.index) {
        last_number_ = lane.committed_number() + lane.pending_size();
      }
      lanes_.emplace_back(lane).clear_pending();
    }
  }
  own_lane_ = std::ranges::find(lanes_, subtask.index, &KafkaLane::index) - lanes_.begin();
  if (own_lane_ < lanes_.size()) return;
  lanes_.emplace_back().set_index(subtask.index);
  // With the attempt, because an edited sink of this job may have left markers under its id.
  lanes_.back().set_lineage(fmt::format("{}.{}", job_, context.attempt));
}

void Ledger::Add(KafkaChunk chunk, int64_t bytes) {
  chunk.set_number(++last_number_);
  chunk.set_token(RandomBits());
  held_.push_back({own_lane_, std::move(chunk), bytes, next_checkpoint_});
}

proto::SinkState Ledger::Prepare(CheckpointId id) {
  proto::SinkState state;
  for (KafkaLane& lane : Holding(next_checkpoint_)) {
    lane.set_job_id(job_.value());
    *state.AddExtension(proto::KafkaLane::lanes) = std::move(lane);
  }
  next_checkpoint_ = CheckpointId(id.value() + 1);
  return state;
}

void Ledger::Complete(CheckpointId id) { completed_before_ = std::exchange(completed_, id); }

std::vector<KafkaLane> Ledger::Due() const { return Holding(completed_); }

std::vector<KafkaLane> Ledger::Holding(CheckpointId up_to) const {
  std::vector<KafkaLane> lanes = lanes_;
  for (const Held& held : held_) {
    if (held.since <= up_to) *lanes[held.lane].add_pending() = held.chunk;
  }
  return lanes;
}

void Ledger::Advance(const std::vector<KafkaLane>& lanes) {
  lanes_ = lanes;
  for (KafkaLane& lane : lanes_) lane.clear_pending();
  std::erase_if(held_, [&](const Held& held) {
    return held.chunk.number() <= lanes_[held.lane].committed_number();
  });
}

Ledger::Backlog Ledger::Overdue() const {
  Backlog backlog;
  for (const Held& held : held_) {
    if (held.since > completed_before_) break;
    ++backlog.chunks;
    backlog.bytes += held.bytes;
  }
  return backlog;
}

int64_t Ledger::InlineBytes() const {
  int64_t bytes = 0;
  for (const Held& held : held_) bytes += std::ssize(held.chunk.records());
  return bytes;
}

LaneSender::LaneSender(const SinkContext& context, bool job_ended, SinkBroker& broker, Load load)
    : context_(context), job_ended_(job_ended), broker_(broker), load_(std::move(load)) {}

absl::Status LaneSender::Step(std::vector<KafkaLane>& lanes) {
  const bool opening = producers_.empty();
  absl::Status status = opening ? Open(lanes) : SendNext(lanes);
  if (!opening && transaction_ && IsStillQueued(status)) return status;
  transaction_.reset();
  // What became of a transaction is never guessed: opening again settles it, and the marker tells.
  if (!status.ok()) producers_.clear();
  return status;
}

absl::Status LaneSender::Fence(const std::vector<KafkaLane>& lanes) {
  producers_.clear();
  for (const KafkaLane& lane : lanes) {
    WEIR_ASSIGN_OR_RETURN(producers_.emplace_back(), broker_.Connect(IdOf(lane)));
  }
  return absl::OkStatus();
}

absl::Status LaneSender::Open(std::vector<KafkaLane>& lanes) {
  // All are fenced first, or the reading could wait behind a transaction of one of them.
  WEIR_RETURN_IF_ERROR(Fence(lanes));
  WEIR_ASSIGN_OR_RETURN(const std::vector<KafkaMarker> markers, broker_.ReadMarkers());
  std::map<std::string_view, const KafkaMarker*> newest;
  std::map<std::pair<std::string_view, std::string_view>, const KafkaMarker*> by_lineage;
  for (const KafkaMarker& marker : markers) {
    newest[marker.transactional_id()] = &marker;
    by_lineage[{marker.transactional_id(), marker.lineage()}] = &marker;
  }
  for (KafkaLane& lane : lanes) {
    const std::string id = IdOf(lane);
    if (newest.contains(id)) WEIR_RETURN_IF_ERROR(CheckOwner(*newest[id]));
    const auto own = by_lineage.find({id, lane.lineage()});
    if (own != by_lineage.end()) WEIR_RETURN_IF_ERROR(CheckLaterLanes(*own->second, markers));
    WEIR_RETURN_IF_ERROR(Reconcile(own == by_lineage.end() ? nullptr : own->second, lane));
  }
  for (size_t i = 0; i < lanes.size(); ++i) {
    KafkaLane& lane = lanes[i];
    WEIR_RETURN_IF_ERROR(
        Begin(i, "", Marker(lane, lane.committed_number(), lane.committed_token())));
    WEIR_RETURN_IF_ERROR(Conclude());
    lane.set_job_id(context_.job.value());
    if (lane.index() != context_.subtask.index && lane.pending().empty()) producers_[i].reset();
  }
  claimed_ = true;
  return absl::OkStatus();
}

// Nothing that is committed depends on this. It keeps two writers from fencing each other for ever.
absl::Status LaneSender::CheckOwner(const KafkaMarker& newest) const {
  WEIR_RETURN_IF_ERROR(CheckNotReplaced(context_, newest));
  if (newest.job_id() == context_.job.value() || !claimed_ || newest.job_ended()) {
    return absl::OkStatus();
  }
  return Unmet(
      "job {} has taken over the transactional id {}. Two running jobs cannot share a "
      "{}, nor continue from one savepoint",
      Printable(newest.job_id()), Printable(newest.transactional_id()),
      context_.spec.format().has_table() ? "'sink.transactional-id-prefix'"
                                         : "`transactional_id_prefix`");
}

absl::Status LaneSender::Reconcile(const KafkaMarker* marker, KafkaLane& lane) const {
  const std::string& job = context_.job.value();
  if (marker == nullptr && lane.job_id().empty()) return absl::OkStatus();
  if (marker != nullptr) {
    WEIR_RETURN_IF_ERROR(CheckNotReplaced(context_, *marker));
    if (marker->token() == lane.committed_token()) return absl::OkStatus();
    const auto sent = std::ranges::find(lane.pending(), marker->token(), &KafkaChunk::token);
    if (sent != lane.pending().end()) {
      NoteCommitted(lane, static_cast<int>(sent - lane.pending().begin()) + 1);
      return absl::OkStatus();
    }
  }
  // Consent covers the state that the job was started from, and no later mishap.
  if (context_.allow_duplicates && lane.job_id() != job) return absl::OkStatus();

  const proto::KafkaSink& sink = KafkaOf(context_.spec);
  const std::string finding =
      marker == nullptr || marker->number() < lane.committed_number()
          ? fmt::format("the progress topic {} has lost track of what was written to topic {}",
                        Printable(sink.progress_topic()), Printable(sink.topic()))
          : WroteSince(context_, *marker);
  return Unmet(
      "{}, so going on could repeat rows (transactional id {}: the state ends at chunk {}, Kafka "
      "at {}). {}",
      finding, Printable(IdOf(lane)), lane.committed_number() + lane.pending_size(),
      marker == nullptr ? "none" : std::to_string(marker->number()), kHowToConsent);
}

// A rescale after the restored state may have added lanes, and all rows since may have gone to
// those. Whoever wrote to a restored lane last has opened them too.
absl::Status LaneSender::CheckLaterLanes(const KafkaMarker& own,
                                         const std::vector<KafkaMarker>& markers) const {
  if (own.job_id() == context_.job.value() || context_.allow_duplicates) return absl::OkStatus();
  int restored = 0;
  for (const proto::SinkState& state : context_.restored)
    restored += state.ExtensionSize(proto::KafkaLane::lanes);
  const std::string stem = fmt::format("-{}-", context_.state_name);
  for (const KafkaMarker& marker : markers) {
    if (marker.job_id() != own.job_id() || marker.attempt() != own.attempt()) continue;
    const std::string_view id = marker.transactional_id();
    const size_t index_at = id.rfind('-') + 1;
    int index = 0;
    std::from_chars(id.begin() + index_at, id.end(), index);
    if (marker.number() == 0 || index < restored || !id.substr(0, index_at).ends_with(stem))
      continue;
    return Unmet("{}, so going on could repeat rows (transactional id {}). {}",
                 WroteSince(context_, marker), Printable(id), kHowToConsent);
  }
  return absl::OkStatus();
}

absl::Status LaneSender::SendNext(std::vector<KafkaLane>& lanes) {
  const size_t i = transaction_
                       ? transaction_->lane
                       : std::ranges::find_if(lanes, &KafkaLane::pending_size) - lanes.begin();
  if (i == lanes.size()) return absl::OkStatus();
  KafkaLane& lane = lanes[i];
  if (!transaction_) {
    const KafkaChunk& chunk = lane.pending(0);
    WEIR_ASSIGN_OR_RETURN(const std::string records, load_(chunk));
    WEIR_RETURN_IF_ERROR(Begin(i, records, Marker(lane, chunk.number(), chunk.token())));
  }
  WEIR_RETURN_IF_ERROR(Conclude());
  NoteCommitted(lane, 1);
  if (lane.index() != context_.subtask.index && lane.pending().empty()) producers_[i].reset();
  return absl::OkStatus();
}

absl::Status LaneSender::Begin(size_t lane, std::string_view records, KafkaMarker marker) {
  WEIR_RETURN_IF_ERROR(producers_[lane]->Begin());
  WEIR_RETURN_IF_ERROR(producers_[lane]->Produce(records));
  transaction_ = {lane, std::move(marker)};
  return absl::OkStatus();
}

absl::Status LaneSender::Conclude() {
  SinkProducer& producer = *producers_[transaction_->lane];
  // The marker goes last, so that even a torn transaction cannot commit it without the rows.
  WEIR_RETURN_IF_ERROR(producer.Flush());
  if (const std::optional<KafkaMarker> marker = std::exchange(transaction_->marker, {})) {
    WEIR_RETURN_IF_ERROR(producer.Mark(*marker));
    WEIR_RETURN_IF_ERROR(producer.Flush());
  }
  transaction_.reset();
  return producer.Commit();
}

KafkaMarker LaneSender::Marker(const KafkaLane& lane, int64_t number, uint64_t token) const {
  KafkaMarker marker;
  marker.set_transactional_id(IdOf(lane));
  marker.set_lineage(lane.lineage());
  marker.set_job_id(context_.job.value());
  marker.set_attempt(context_.attempt.value());
  marker.set_job_ended(job_ended_);
  marker.set_number(number);
  marker.set_token(token);
  return marker;
}

std::string LaneSender::IdOf(const KafkaLane& lane) const {
  const std::string& prefix = KafkaOf(context_.spec).transactional_id_prefix();
  const std::string founder = lane.lineage().substr(0, lane.lineage().find('.'));
  return fmt::format("{}-{}-{}", prefix.empty() ? "weir-" + founder : prefix, context_.state_name,
                     lane.index());
}

bool HasPending(const std::vector<KafkaLane>& lanes) {
  return std::ranges::any_of(lanes, [](const KafkaLane& lane) { return !lane.pending().empty(); });
}

absl::Status SettleLanes(const SinkContext& context, SinkBroker& broker, LaneSender::Load load) {
  std::vector<KafkaLane> lanes;
  SinkContext each = context;
  for (each.subtask.index = 0; each.subtask.index < each.subtask.count; ++each.subtask.index) {
    for (KafkaLane& lane : Ledger(each).Due()) lanes.push_back(std::move(lane));
  }
  LaneSender sender(context, /*job_ended=*/true, broker, std::move(load));
  if (!HasPending(lanes)) return sender.Fence(lanes);
  while (HasPending(lanes)) {
    const absl::Status status = sender.Step(lanes);
    if (!absl::IsResourceExhausted(status)) WEIR_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace weir::connectors::kafka
