// The options of the kafka and upsert-kafka connectors.

#include <algorithm>
#include <limits>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "common/time/epoch.h"
#include "connectors/kafka/settings.h"
#include "planner/catalog/connector_plan.h"

namespace weir::planner {
namespace {

using proto::ColumnOrigin;
using Position = proto::KafkaSource::Position;

constexpr int64_t kDiscoverEveryMs = 5000;

// How the table's columns lie in a message.
struct MessageLayout {
  std::vector<int> key_columns;
  std::vector<int> value_columns;
  proto::Format key_format;
  proto::Format value_format;
  std::vector<ColumnOrigin> origins;
};

std::vector<int> ReadKeyColumns(TableUse& use, bool upserts) {
  const OptionValue fields = use.options["key.fields"];
  if (upserts) {
    fields.Forbid("does not go with upsert-kafka, where the key is the PRIMARY KEY");
    if (use.table.primary_key.empty()) {
      use.diagnostics.Refuse(use.table.name.place, "an upsert-kafka table needs a PRIMARY KEY");
    }
    return use.table.primary_key;
  }
  if (use.options["key.format"]) use.options.Require("key.fields", "user_id;item_id");
  const std::vector<int> physical = use.Columns(TableColumn::Kind::kPhysical);
  std::vector<std::string> names;
  names.reserve(physical.size());
  for (const int column : physical) names.push_back(use.column(column).name.text);
  std::vector<int> columns;
  for (const std::string& name : fields.List()) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) {
      columns.push_back(physical[found - names.begin()]);
    } else if (name.find(',') != std::string::npos) {
      fields.Refuse("the key's fields are parted by semicolons, as in 'a;b'");
    } else {
      fields.Refuse("the table has no physical column {}{}", Quoted(name), Suggestion(name, names));
    }
  }
  return columns;
}

void ReadValueFormat(TableUse& use, bool upserts, MessageLayout& layout) {
  const bool prefixed = upserts || use.options["value.format"];
  if (prefixed) use.options["format"].Forbid("does not go here; give only 'value.format'");
  const std::string key = prefixed ? "value.format" : "format";
  layout.value_format = ReadTableFormat(use, key, prefixed ? "value." : "", layout.value_columns);
  const bool has_changes = layout.value_format.kind() == proto::Format::DEBEZIUM_JSON;
  if (upserts && has_changes) use.options[key].Refuse("upsert-kafka takes json, csv or raw");
  if (!upserts && !has_changes && !use.table.primary_key.empty()) {
    use.diagnostics.Refuse(
        use.table.name.place,
        "a kafka table in this format cannot have a PRIMARY KEY; for upserts, use "
        "the connector 'upsert-kafka'");
  }
}

MessageLayout ReadLayout(TableUse& use, bool upserts) {
  MessageLayout layout{ReadKeyColumns(use, upserts), use.Columns(TableColumn::Kind::kPhysical)};
  const OptionValue prefix = use.options["key.fields-prefix"];
  if (!layout.key_columns.empty()) {
    layout.key_format =
        ReadTableFormat(use, "key.format", "key.", layout.key_columns, prefix.Text());
  }
  if (layout.key_format.kind() == proto::Format::DEBEZIUM_JSON) {
    use.options["key.format"].Refuse("a key's format is json, csv or raw");
  }
  for (const int column : layout.key_columns) {
    const std::string& name = use.column(column).name.text;
    if (name.starts_with(prefix.Text()) && name != prefix.Text()) continue;
    prefix.Refuse("the key's column {} has to start with this prefix, and go on", Quoted(name));
  }
  const bool keys_apart = use.options["value.fields-include"].Choice({"ALL", "EXCEPT_KEY"}) == 1;
  if (keys_apart) {
    std::erase_if(layout.value_columns,
                  [&](int column) { return std::ranges::count(layout.key_columns, column) > 0; });
  } else if (!prefix.Text().empty()) {
    prefix.Forbid("needs 'value.fields-include' = 'EXCEPT_KEY'");
  }
  ReadValueFormat(use, upserts, layout);

  std::vector<MetadataKey> keys = FormatMetadata(layout.value_format, "value.");
  keys.push_back(MakeMetadataKey("topic", ColumnOrigin::TOPIC));
  keys.push_back(MakeMetadataKey("partition", ColumnOrigin::PARTITION));
  keys.push_back(MakeMetadataKey("offset", ColumnOrigin::OFFSET));
  keys.push_back(MakeMetadataKey("timestamp", ColumnOrigin::TIMESTAMP, /*writable=*/true));
  keys.push_back(MakeMetadataKey("timestamp-type", ColumnOrigin::TIMESTAMP_TYPE));
  keys.push_back(MakeMetadataKey("headers", ColumnOrigin::HEADERS, /*writable=*/true));
  for (const int column : use.Columns(TableColumn::Kind::kMetadata)) {
    const Identifier& key = use.column(column).metadata_key;
    if (key.text != "leader-epoch") continue;
    use.diagnostics.Refuse(key.place, "the metadata 'leader-epoch' is not supported");
  }
  layout.origins = OriginsOf(use, keys);
  for (int field = 0; field < std::ssize(layout.key_columns); ++field) {
    ColumnOrigin& origin = layout.origins[layout.key_columns[field]];
    origin.set_key_field(layout.key_format.table().fields(field));
    if (keys_apart) origin.set_metadata(ColumnOrigin::KEY_FIELD);
  }
  return layout;
}

void ReadOffsets(const OptionValue& list, Position& position) {
  for (const std::string& entry : list.List()) {
    const std::vector<std::string> parts = absl::StrSplit(entry, absl::ByAnyChar(":,"));
    int32_t partition = 0;
    int64_t offset = 0;
    if (parts.size() != 4 || parts[0] != "partition" || parts[2] != "offset" ||
        !absl::SimpleAtoi(parts[1], &partition) || !absl::SimpleAtoi(parts[3], &offset) ||
        offset < 0) {
      list.Refuse("write offsets as in 'partition:0,offset:42;partition:1,offset:300'");
    }
    (*position.mutable_offsets())[partition] = offset;
  }
}

// `side` is "scan.startup" or "scan.bounded".
Position ReadPosition(TableOptions& options, const std::string& side, Position::Kind kind,
                      const proto::KafkaSource& kafka) {
  Position position;
  position.set_kind(kind);
  if (kind == Position::TIMESTAMP) {
    const OptionValue time = options.Require(side + ".timestamp-millis", "1767225600000");
    position.set_timestamp_ms(time.Integer(0, std::numeric_limits<int64_t>::max()));
    if (IsRecentInSeconds(position.timestamp_ms())) {
      time.Refuse("as milliseconds this is in 1970; if it is in seconds, write {}000",
                  position.timestamp_ms());
    }
  } else if (kind == Position::OFFSETS) {
    const OptionValue list = options.Require(side + ".specific-offsets", "partition:0,offset:42");
    if (kafka.topics_size() != 1) list.Forbid("is for a table of one topic");
    ReadOffsets(list, position);
  } else if (kind == Position::COMMITTED && !options["properties.group.id"]) {
    options[side + ".mode"].Refuse(
        "'{}.mode' is 'group-offsets'{}, which needs 'properties.group.id'; or set it to another "
        "mode, such as 'latest-offset'",
        side, options[side + ".mode"] ? "" : " unless it is set");
  }
  return position;
}

void ReadRange(TableOptions& options, bool upserts, proto::KafkaSource& kafka) {
  const OptionValue start = options["scan.startup.mode"];
  // In the order of Position::Kind.
  auto kind = static_cast<Position::Kind>(start.Choice(
      {"earliest-offset", "latest-offset", "group-offsets", "timestamp", "specific-offsets"}));
  if (!start && !upserts) kind = Position::COMMITTED;
  if (upserts && kind != Position::EARLIEST) {
    start.Refuse("upsert-kafka is always read from its earliest offset");
  }
  *kafka.mutable_start() = ReadPosition(options, "scan.startup", kind, kafka);
  const OptionValue reset = options["properties.auto.offset.reset"];
  const auto fallback =
      static_cast<Position::Fallback>(reset.Choice({"earliest", "latest", "none"}));
  if (kind == Position::COMMITTED) {
    kafka.mutable_start()->set_fallback(reset ? fallback : Position::FAIL);
  }

  const int end = options["scan.bounded.mode"].Choice(
      {"unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"});
  if (end == 0) return;
  *kafka.mutable_end() =
      ReadPosition(options, "scan.bounded", static_cast<Position::Kind>(end), kafka);
  if (end == Position::COMMITTED) kafka.mutable_end()->set_fallback(Position::FAIL);
}

std::vector<std::string> ReadTopics(TableOptions& options) {
  const OptionValue list = options.Require("topic", "page-views");
  std::vector<std::string> topics = list.List();
  if (list.Text().find(',') != std::string::npos || (list && topics.empty())) {
    list.Refuse("topics are parted by semicolons, as in 'a;b'");
  }
  if (std::set(topics.begin(), topics.end()).size() < topics.size()) {
    list.Refuse("a topic is listed twice");
  }
  return topics;
}

std::string ReadBrokers(TableOptions& options) {
  const OptionValue brokers = options.Require("properties.bootstrap.servers", "localhost:9092");
  if (brokers.Text().find('@') != std::string::npos) {
    brokers.Refuse("a broker is HOST:PORT; give a user and a password in 'properties.sasl.*'");
  }
  return brokers.Text();
}

void ReadDelivery(TableOptions& options, proto::KafkaSink& kafka) {
  const OptionValue older = options["sink.semantic"];
  const OptionValue guarantee = older ? older : options["sink.delivery-guarantee"];
  options["sink.transaction-naming-strategy"].Ignore("Weir names its transactions itself");
  kafka.set_delivery_unstated(!guarantee);
  if (guarantee.Choice({"exactly-once", "at-least-once", "none"}) != 0) {
    return kafka.set_delivery(proto::KafkaSink::AT_LEAST_ONCE);
  }
  kafka.set_transactional_id_prefix(options["sink.transactional-id-prefix"].Text());
  kafka.set_progress_topic(
      options["weir.progress-topic"].Text(connectors::kafka::kDefaultProgressTopic));
  if (kafka.progress_topic() == kafka.topic()) {
    options["topic"].Refuse("the sink keeps its progress in this topic, so rows need another");
  }
}

void ReadPartitioner(const OptionValue& name, bool upserts, proto::KafkaSink& kafka) {
  if (name.Text().find('.') != std::string::npos) {
    name.Refuse("a partitioner in Java is not supported; choose default, fixed or round-robin");
  }
  kafka.set_partitioner(
      static_cast<proto::KafkaSink::Partitioner>(name.Choice({"default", "fixed", "round-robin"})));
  if (upserts && kafka.partitioner() != proto::KafkaSink::BY_KEY) {
    name.Refuse("upsert-kafka always partitions by the key");
  }
  if (!kafka.key_columns().empty() && kafka.partitioner() == proto::KafkaSink::ROUND_ROBIN) {
    name.Refuse("'round-robin' does not go with 'key.fields'");
  }
}

void AllowKafkaOptions(TableOptions& options) {
  options.Allow(
      {"scan.bounded.mode", "scan.bounded.specific-offsets", "scan.bounded.timestamp-millis",
       "scan.startup.mode", "scan.startup.specific-offsets", "scan.startup.timestamp-millis",
       "scan.topic-partition-discovery.interval", "weir.on-missing-offset",
       "sink.buffer-flush.interval", "sink.buffer-flush.max-rows", "sink.delivery-guarantee",
       "sink.partitioner", "sink.semantic", "sink.transaction-naming-strategy",
       "sink.transactional-id-prefix", "weir.progress-topic"});
}

}  // namespace

void PlanKafkaTableSource(TableUse& use, bool upserts, std::span<const int> wanted,
                          TableSource& plan) {
  TableOptions& options = use.options;
  AllowKafkaOptions(options);
  proto::KafkaSource& kafka = *plan.source.mutable_kafka();
  if (const OptionValue pattern = options["topic-pattern"]) {
    options["topic"].Forbid("does not go with 'topic-pattern'; give one of them");
    kafka.set_topic_pattern(options.Require("topic-pattern", "").Pattern());
  } else {
    for (const std::string& topic : ReadTopics(options)) kafka.add_topics(topic);
  }
  kafka.set_brokers(ReadBrokers(options));
  kafka.set_group(options["properties.group.id"].Text());
  ReadKafkaProperties(use, *kafka.mutable_properties());
  kafka.set_skip_missing_offsets(options["weir.on-missing-offset"].Choice({"fail", "skip"}) == 1);
  const OptionValue discovery = options["scan.topic-partition-discovery.interval"];
  if (discovery.Duration() == 0) discovery.Ignore("Weir always reads a partition that is added");
  kafka.set_discover_interval_ms(discovery.Duration() > 0 ? discovery.Duration()
                                                          : kDiscoverEveryMs);

  const MessageLayout layout = ReadLayout(use, upserts);
  *plan.source.mutable_format() = layout.value_format;
  if (!layout.key_columns.empty()) *plan.source.mutable_key_format() = layout.key_format;
  for (const int column : wanted) *plan.source.add_origins() = layout.origins[column];
  plan.source.set_upserts(upserts);
  ReadRange(options, upserts, kafka);
}

void PlanKafkaTableSink(TableUse& use, bool upserts, TableSink& plan) {
  TableOptions& options = use.options;
  AllowKafkaOptions(options);
  proto::KafkaSink& kafka = *plan.sink.mutable_kafka();
  options["topic-pattern"].Forbid("is not supported for writing; name one 'topic'");
  const std::vector<std::string> topics = ReadTopics(options);
  if (topics.size() > 1) options["topic"].Refuse("writing to several topics is not supported");
  kafka.set_topic(topics.empty() ? "" : topics.front());
  kafka.set_brokers(ReadBrokers(options));
  ReadKafkaProperties(use, *kafka.mutable_properties());

  const MessageLayout layout = ReadLayout(use, upserts);
  *plan.sink.mutable_format() = layout.value_format;
  if (!layout.key_columns.empty()) *kafka.mutable_key_format() = layout.key_format;
  for (const int column : layout.key_columns) kafka.add_key_columns(use.WrittenIndex(column));
  for (const int column : layout.value_columns) kafka.add_value_columns(use.WrittenIndex(column));
  for (const int column : use.Columns(TableColumn::Kind::kMetadata)) {
    if (!use.column(column).is_written()) continue;
    if (layout.origins[column].metadata() == ColumnOrigin::HEADERS) {
      kafka.set_headers_column(use.WrittenIndex(column));
    } else {
      kafka.set_timestamp_column(use.WrittenIndex(column));
    }
  }
  kafka.set_upserts(upserts);
  kafka.set_presumes_limits(true);
  ReadDelivery(options, kafka);
  plan.sink.set_skip_bad_rows(options["weir.on-bad-row"].Choice({"fail", "skip"}) == 1);
  ReadPartitioner(options["sink.partitioner"], upserts, kafka);
  for (const std::string_view key : {"sink.buffer-flush.interval", "sink.buffer-flush.max-rows"}) {
    options[key].Ignore("every change is sent");
  }
}

}  // namespace weir::planner
