#include <algorithm>
#include <array>
#include <utility>

#include <re2/re2.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "connectors/kafka/kafka_options.h"
#include "connectors/kafka/kafka_sink.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/kafka/sink_broker.h"

namespace weir::connectors::kafka {
namespace {

using StartPosition = proto::KafkaSource::Position;

// Consumers see an exactly-once sink's rows only at checkpoints.
constexpr int64_t kCheckpointIntervalMs = 1000;

std::vector<std::string> SortedTopics(const proto::KafkaSource& spec) {
  std::vector<std::string> topics(spec.topics().begin(), spec.topics().end());
  std::ranges::sort(topics);
  return topics;
}

bool PatternsMayOverlap(const RE2& one, const RE2& other) {
  constexpr int kLongestTopic = 249;
  std::array<std::string, 2> least;
  std::array<std::string, 2> most;
  return !one.PossibleMatchRange(&least.front(), &most.front(), kLongestTopic) ||
         !other.PossibleMatchRange(&least.back(), &most.back(), kLongestTopic) ||
         (least.front() <= most.back() && least.back() <= most.front());
}

class TopicSelection final : public SplitSelection {
 public:
  explicit TopicSelection(const proto::KafkaSource& spec)
      : topics_(SortedTopics(spec)), bounded_(spec.has_end()) {
    if (!spec.topic_pattern().empty()) pattern_.emplace(spec.topic_pattern(), RE2::Quiet);
  }

  std::vector<std::string> Key() const override {
    return pattern_ ? std::vector<std::string>{"", pattern_->pattern()} : topics_;
  }

  bool MayOverlap(const SplitSelection& selection) const override {
    const auto* other = dynamic_cast<const TopicSelection*>(&selection);
    if (other == nullptr) return false;
    if (pattern_ && other->pattern_) return PatternsMayOverlap(*pattern_, *other->pattern_);
    if (pattern_) return other->MayOverlap(*this);
    return std::ranges::any_of(topics_,
                               [&](const std::string& topic) { return other->Has(topic); });
  }

  std::optional<std::string> NameOf(const proto::Split& split) const override {
    return Has(KafkaOf(split).topic()) ? std::optional(split.name()) : std::nullopt;
  }

  // A partition that was added to a topic which the job already read is read from its start,
  // whatever the job's starting position.
  bool Discovers(bool selected_before_edit) const override {
    return !bounded_ && selected_before_edit;
  }

 private:
  bool Has(const std::string& topic) const {
    return pattern_ ? RE2::FullMatch(topic, *pattern_) : std::ranges::binary_search(topics_, topic);
  }

  const std::vector<std::string> topics_;
  const bool bounded_;
  std::optional<RE2> pattern_;
};

class KafkaSourceFactory final : public SourceFactory {
 public:
  explicit KafkaSourceFactory(bool upserts) : upserts_(upserts) {}

  void Plan(TableUse& use, TableSource& plan) const override {
    PlanSource(use, upserts_, plan.source);
  }

  bool Owns(const proto::Source& spec) const override {
    return spec.HasExtension(proto::KafkaSource::kafka);
  }

  SourceTraits Traits(const proto::Source& spec) const override {
    const proto::KafkaSource& own = KafkaOf(spec);
    const std::string signature = own.topics().empty()
                                      ? "kafka topics matching " + own.topic_pattern()
                                      : "kafka " + Joined(SortedTopics(own));
    return {.signature = signature,
            .description = fmt::format("{} at {} as {}{}", signature, own.brokers(),
                                       FormatName(spec.format()), spec.upserts() ? " upserts" : ""),
            .changes = spec.upserts() ? Changes::kUpserts : ChangesOf(spec.format()),
            .skips_history = own.start().kind() != StartPosition::EARLIEST,
            .starts_at_end = own.start().kind() == StartPosition::LATEST,
            .after_edit =
                "the topics that it still reads keep their offsets, and new ones start where the "
                "job says"};
  }

  std::optional<SplitPosition> PositionOf(const proto::Split& split) const override {
    if (!split.HasExtension(proto::KafkaSplit::kafka)) return std::nullopt;
    const proto::KafkaSplit& own = KafkaOf(split);
    return SplitPosition{
        fmt::format("offset {}", own.next_offset()),
        {{"topic", own.topic()}, {"partition", own.partition()}, {"offset", own.next_offset()}}};
  }

  std::unique_ptr<SplitSelection> Selection(const proto::Source& spec) const override {
    return std::make_unique<TopicSelection>(KafkaOf(spec));
  }

  // Committed offsets without the state that goes with them would make a later job miss rows.
  void KeepProgressPrivate(proto::Source& spec) const override {
    proto::KafkaSource& own = MutableKafkaOf(spec);
    own.set_leaves_group_alone(true);
    if (own.group().empty() || own.start().kind() != StartPosition::COMMITTED) return;
    log::Warning("Without --storage, no offset is committed to Kafka group {}",
                 Printable(own.group()));
  }

  absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::Source& spec,
                                                       int /*parallelism*/,
                                                       const Clock& /*clock*/) const override {
    return kafka::PlanSplits(KafkaOf(spec));
  }

  absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(
      const SourceContext& context) const override {
    return kafka::OpenSource(context);
  }

 private:
  const bool upserts_;
};

// Leaves out the brokers, since their address may change while the state stays valid.
std::string DescribeTopic(const proto::KafkaSink& sink) {
  std::string text = "Kafka topic " + Printable(sink.topic());
  if (sink.delivery() == proto::KafkaSink::AT_LEAST_ONCE) return text + ", at least once";
  text += ", exactly once, progress in " + Printable(sink.progress_topic());
  const std::string& prefix = sink.transactional_id_prefix();
  return prefix.empty() ? text : text + ", transactional id prefix " + Printable(prefix);
}

class KafkaSinkFactory final : public SinkFactory {
 public:
  explicit KafkaSinkFactory(bool upserts) : upserts_(upserts) {}

  void Plan(TableUse& use, TableSink& plan) const override { PlanSink(use, upserts_, plan.sink); }

  bool Owns(const proto::Sink& spec) const override {
    return spec.HasExtension(proto::KafkaSink::kafka);
  }

  SinkTraits Traits(const proto::Sink& spec, const Schema& schema) const override {
    const proto::KafkaSink& own = KafkaOf(spec);
    SinkTraits traits = {
        .signature = "sink to " + DescribeTopic(own),
        .description = {fmt::format("write {}{} to {}", FormatName(spec.format()),
                                    own.upserts() ? " upserts" : "", DescribeTopic(own))},
        .accepts = own.upserts() ? Changes::kUpserts : ChangesOf(spec.format()),
        .destination = "kafka:" + own.topic(),
        .two_phase = own.delivery() == proto::KafkaSink::EXACTLY_ONCE,
        .fences_writers = true,
        .ignores_update_before = own.upserts(),
        .columns = {own.key_columns().begin(), own.key_columns().end()}};
    if (traits.two_phase) traits.checkpoint_interval_ms = kCheckpointIntervalMs;
    if (!traits.columns.empty()) {
      traits.description.push_back("with the key " + ListColumns(schema, traits.columns));
    }
    return traits;
  }

  // Another delivery guarantee needs other ACLs and other readers, so it changes only on request.
  void KeepUnstated(const proto::Sink& before, proto::Sink& spec,
                    std::string_view name) const override {
    const proto::KafkaSink& was = KafkaOf(before);
    proto::KafkaSink& own = MutableKafkaOf(spec);
    if (!own.delivery_unstated() || was.delivery() == own.delivery() ||
        was.topic() != own.topic()) {
      return;
    }
    log::Warning(
        "Sink {} stays at least once, as the job was begun. To change that, set "
        "'sink.delivery-guarantee' = 'exactly-once'.",
        name);
    own.set_delivery(was.delivery());
  }

  void AddPending(const proto::SinkState& state, PendingOutput& pending) const override {
    int64_t rows = pending.rows.value_or(0);
    for (const proto::KafkaLane& lane : state.GetRepeatedExtension(proto::KafkaLane::lanes)) {
      for (const proto::KafkaChunk& chunk : lane.pending()) rows += chunk.rows();
    }
    pending.rows = rows;
  }

  void MarkCommitted(proto::SinkState& state) const override {
    for (proto::KafkaLane& lane : *state.MutableRepeatedExtension(proto::KafkaLane::lanes)) {
      if (lane.pending().empty()) continue;
      lane.set_committed_number(lane.pending().rbegin()->number());
      lane.set_committed_token(lane.pending().rbegin()->token());
      lane.clear_pending();
    }
  }

  absl::Status CheckSink(const proto::Sink& spec) const override {
    return CheckSinkBroker(KafkaOf(spec));
  }

  absl::Status RecoverSink(const SinkContext& context) const override {
    return kafka::RecoverSink(context);
  }

  absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext context) const override {
    return kafka::OpenSink(std::move(context));
  }

 private:
  const bool upserts_;
};

}  // namespace
}  // namespace weir::connectors::kafka

namespace weir::connectors {

void RegisterKafka(ConnectorList& connectors) {
  for (const bool upserts : {false, true}) {
    connectors.push_back({.name = upserts ? Spelling("upsert-kafka", "upsert_kafka") : "kafka",
                          .options = kafka::KafkaOptions(),
                          .source = std::make_unique<kafka::KafkaSourceFactory>(upserts),
                          .sink = std::make_unique<kafka::KafkaSinkFactory>(upserts),
                          .writes_by_key = upserts});
  }
}

}  // namespace weir::connectors
