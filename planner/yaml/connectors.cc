#include "planner/yaml/connectors.h"

#include <algorithm>
#include <limits>
#include <set>

#include <absl/strings/str_split.h>

#include "common/base/text.h"
#include "connectors/file/byte_stream.h"
#include "connectors/generator/datagen.h"
#include "connectors/kafka/properties.h"
#include "connectors/kafka/settings.h"
#include "planner/catalog/paths.h"
#include "planner/physical/failed_rows.h"

namespace weir::planner {
namespace {

using proto::ColumnOrigin;
using KafkaPosition = proto::KafkaSource::Position;

enum class Connector { kFile, kKafka, kGenerator };

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int64_t kDefaultDiscoverMs = 5000;

const Words kSourceKeys = {"connector", "columns",     "time",      "on_bad_row",
                           "rate",      "parallelism", "state_name"};
const Words kFormatKeys = {"format", "delimiter", "decimal", "date_order", "timezone"};
const Words kFileKeys = {"path", "watch", "header", "encoding"};
const Words kKafkaKeys = {"brokers", "topic",      "topic_pattern",     "end",
                          "group",   "properties", "on_missing_offset", "discover_every"};
const Words kKafkaSinkKeys = {"brokers", "topic", "key", "delivery", "properties", "on_bad_row"};
const Words kExactlyOnceKeys = {"transactional_id_prefix", "progress_topic"};
const Words kGeneratorKeys = {"rows", "seed", "step"};
const Words kGeneratedColumnKeys = {"min", "max", "sequence", "values", "prefix"};

std::string ReadPath(const Setting& setting, const JobFacts& job) {
  const absl::StatusOr<std::string> path = ResolvePath(setting.Text(), job.folder);
  if (!path.ok()) setting.Refuse("{}", MessageOf(path.status()));
  return path.value_or("");
}

bool NamesCsv(std::string_view path) {
  const std::string name = Lowercase(path);
  return std::ranges::any_of(Words{".csv", ".tsv", ".csv.gz", ".tsv.gz"},
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string ReadDelimiter(const Setting& setting) {
  if (setting.Is("tab") || setting.Is("\\t")) return "\t";
  std::string delimiter = setting.Text();
  if (setting && (delimiter.size() != 1 || delimiter.find_first_of("\"\r\n") == 0)) {
    setting.Refuse("`delimiter` is one ASCII character, such as ';', or `tab`");
  }
  return delimiter;
}

proto::Format ReadFormat(const Setting& connector, bool csv_by_default) {
  proto::Format format;
  const Setting kind = connector["format"];
  if (kind ? kind.Choice({"json", "csv"}) == 1 : csv_by_default) {
    format.set_kind(proto::Format::CSV);
  } else {
    connector.Forbid({"delimiter", "header"}, "is a key of `format: csv`");
  }
  format.set_delimiter(ReadDelimiter(connector["delimiter"]));
  if (const Setting header = connector["header"]) format.set_header(header.Flag());
  if (const Setting decimal = connector["decimal"]) {
    format.set_decimal(decimal.Text());
    if (!decimal.Is(".") && !decimal.Is(",")) decimal.Refuse("`decimal` is '.' or ','");
  }
  if (const Setting order = connector["date_order"]) {
    format.set_date_order(order.Choice({"day_first", "month_first"}) == 0
                              ? proto::Format::DAY_FIRST
                              : proto::Format::MONTH_FIRST);
  }
  format.set_encoding(connector["encoding"].Text());
  if (const absl::Status known = connectors::CheckEncoding(format.encoding()); !known.ok()) {
    connector["encoding"].Refuse("{}", MessageOf(known));
  }
  format.set_timezone(connector["timezone"].TimeZone());
  return format;
}

void ReadMetadata(const Setting& column, const Type& type, ColumnOrigin& origin) {
  const Setting metadata = column["metadata"];
  origin.set_metadata(static_cast<ColumnOrigin::Metadata>(
      1 + metadata.Choice({"key", "topic", "partition", "offset", "timestamp"})));
  column.Forbid({"from", "unit"}, "does not go with `metadata`");
  Type wanted = Type::kString;
  if (origin.metadata() == ColumnOrigin::PARTITION) wanted = type.is_integer() ? type : Type::kInt;
  if (origin.metadata() == ColumnOrigin::OFFSET) wanted = Type::kBigint;
  if (origin.metadata() == ColumnOrigin::TIMESTAMP) wanted = Type::kTimestampLtz;
  if (type != wanted) {
    column["type"].Refuse("a message's {} is of type {}", metadata.Text(), wanted.ToString());
  }
}

bool HoldsTimestamp(const Type& type) {
  return type.is_nested() ? std::ranges::any_of(type.fields(), HoldsTimestamp, &Field::type)
                          : type.is_timestamp();
}

ColumnOrigin ReadOrigin(const Setting& column, const Type& type, const proto::Source& source) {
  ColumnOrigin origin;
  if (!source.has_kafka()) column.Forbid({"metadata"}, "is a key of Kafka's columns");
  if (column["metadata"]) ReadMetadata(column, type, origin);
  const Setting from = column["from"];
  for (const Setting& part : from.Items()) {
    const std::string text = part.Text();
    if (from.is_list() || source.format().kind() == proto::Format::CSV) {
      origin.add_path(text);
      continue;
    }
    for (const absl::string_view field : absl::StrSplit(text, '.')) {
      if (field.empty()) part.Refuse("`from` is a field, or a path such as user.id");
      origin.add_path(std::string(field));
    }
  }
  if (const Setting unit = column["unit"]) {
    if (!HoldsTimestamp(type)) unit.RefuseKey("only a timestamp has a `unit`");
    origin.set_unit(static_cast<ColumnOrigin::EpochUnit>(1 + unit.Choice({"s", "ms", "us", "ns"})));
  }
  return origin;
}

proto::GeneratorSource::Column ReadGeneratedColumn(const Setting& column, const Type& type) {
  if (type.kind() == Type::kArray) return ReadGeneratedColumn(column, type.element());
  column.Forbid({"from", "unit", "metadata"}, "means nothing to a generator");
  if (type != Type::kString) column.Forbid({"values", "prefix"}, "is a key of string columns");
  if (!type.is_numeric() && type != Type::kString) {
    column.Forbid({"min", "max", "sequence"}, "is a key of number and string columns");
  }
  if (column["values"]) column.Forbid({"min", "max", "prefix"}, "does not go with `values`");

  proto::GeneratorSource::Column generated;
  const int64_t most = connectors::GreatestOf(type.kind());
  if (const Setting min = column["min"]) generated.set_min(min.Integer(-most - 1, most));
  if (const Setting max = column["max"]) {
    generated.set_max(max.Integer(generated.has_min() ? generated.min() : -most - 1, most));
  }
  generated.set_sequence(column["sequence"].Flag());
  for (const Setting& value : column["values"].Items()) generated.add_values(value.TextOrEmpty());
  if (const Setting prefix = column["prefix"]) generated.set_prefix(prefix.TextOrEmpty());
  return generated;
}

Type ReadColumn(const Setting& column, proto::Source& source) {
  ColumnOrigin& origin = *source.add_origins();
  if (column.is_map())
    column.AllowOnly({{"type", "from", "unit", "metadata"}, kGeneratedColumnKeys});
  Type type =
      (column.is_map() ? column.Require("type", "a column", "string") : column).ColumnType();
  if (source.has_generator()) {
    auto& generated = *source.mutable_generator()->add_columns();
    if (column.is_map()) generated = ReadGeneratedColumn(column, type);
    return type;
  }
  if (column.is_map()) {
    column.Forbid(kGeneratedColumnKeys, "is a key of a generator's columns");
    origin = ReadOrigin(column, type, source);
  }
  if (HoldsTimestamp(type) && origin.metadata() == ColumnOrigin::PAYLOAD &&
      origin.unit() == ColumnOrigin::UNDECLARED) {
    origin.set_unit(ColumnOrigin::PRESUMED_MILLISECONDS);
  }
  return type;
}

proto::SourceTime ReadTime(const Setting& setting, const Schema& schema) {
  proto::SourceTime time;
  if (!setting || setting.Is("none")) return time;
  if (setting.Is("ingestion")) {
    time.set_kind(proto::SourceTime::INGESTION);
    return time;
  }
  if (!setting.is_map()) {
    const std::vector<std::string> words = {"ingestion", "none"};
    const std::optional<std::string> nearest = Nearest(setting.Text(), words);
    setting.Refuse("a source's `time` is {{column: NAME, out_of_order: 5s}} or ingestion, not {}{}",
                   Quoted(setting.Text()), nearest ? Suggestion(*nearest, words) : "");
  }
  setting.AllowOnly({{"column", "out_of_order", "idle_after", "max_ahead", "advance_after"}});
  const Setting column = setting.Require("column", "event time", "ts");
  time.set_kind(proto::SourceTime::EVENT);
  time.set_column(ColumnNamed(column, schema));
  if (setting.diagnostics().ok() && schema[time.column()].type != Type::kTimestampLtz) {
    column.Refuse(
        "event time is a timestamp, and {} is {}; a timestamp column reads epoch numbers too",
        Quoted(column.Text()), schema[time.column()].type.ToString());
  }
  time.set_out_of_order_ms(setting["out_of_order"].Duration());
  time.set_disorder_unstated(!setting["out_of_order"]);
  if (const Setting idle = setting["idle_after"]) time.set_idle_after_ms(idle.PositiveDuration());
  if (const Setting ahead = setting["max_ahead"]) time.set_max_ahead_ms(ahead.Duration());
  if (const Setting advance = setting["advance_after"]) {
    time.set_advance_after_ms(advance.PositiveDuration());
  }
  return time;
}

KafkaPosition ReadPosition(const Setting& setting) {
  KafkaPosition position;
  if (setting.Text().find_first_of("0123456789") != std::string::npos) {
    position.set_kind(KafkaPosition::TIMESTAMP);
    position.set_timestamp_ms(setting.Timestamp());
  } else {
    position.set_kind(
        static_cast<KafkaPosition::Kind>(setting.Choice({"earliest", "latest", "committed"})));
  }
  return position;
}

void ReadTopics(const Setting& source, proto::KafkaSource& kafka) {
  if (const Setting pattern = source["topic_pattern"]) {
    source.Forbid({"topic"}, "does not go with `topic_pattern`; give one of them");
    kafka.set_topic_pattern(pattern.Text());
    const absl::Status fit = connectors::kafka::CheckTopicPattern(kafka.topic_pattern());
    if (!fit.ok()) pattern.Refuse("{}", MessageOf(fit));
    return;
  }
  std::set<std::string> topics;
  for (const Setting& topic : source.Require("topic", "a Kafka source", "page-views").Items()) {
    if (!topics.insert(topic.Text()).second) {
      topic.Refuse("the topic {} is listed twice", Quoted(topic.Text()));
    }
    kafka.add_topics(topic.Text());
  }
}

std::string ReadBrokers(const Setting& connector, std::string_view owner) {
  std::vector<std::string> brokers;
  for (const Setting& each : connector.Require("brokers", owner, "localhost:9092").Items()) {
    brokers.push_back(each.Text());
    if (brokers.back().find('@') != std::string::npos) {
      each.Refuse(
          "a broker is HOST:PORT; give `sasl.username` and `sasl.password` in `properties`");
    }
  }
  return Joined(brokers, ",");
}

void ReadProperties(const Setting& connector, decltype(&connectors::kafka::CheckProperty) check,
                    google::protobuf::Map<std::string, std::string>& properties) {
  for (const Setting& property : connector["properties"].Entries()) {
    if (!connector.diagnostics().ok()) break;
    properties[property.key()] = property.TextOrEmpty();
    const absl::Status fit = check(property.key(), property.TextOrEmpty());
    if (!fit.ok()) property.RefuseKey("{}", MessageOf(fit));
  }
  if (const auto idle =
          connectors::kafka::FindIdleProperty({properties.begin(), properties.end()})) {
    connector["properties"][idle->key].RefuseKey(
        "`{}` would have no effect; it needs a `{}` such as {}", idle->key, idle->needs,
        idle->value);
  }
}

proto::KafkaSink ReadKafkaSink(const Setting& sink, const Schema& schema) {
  proto::KafkaSink kafka;
  sink.Forbid({"header"}, "does not go with Kafka, where each message is one row");
  kafka.set_brokers(ReadBrokers(sink, "a Kafka sink"));
  kafka.set_topic(sink.Require("topic", "a Kafka sink", "results").Text());
  std::set<int> key;
  for (const Setting& name : sink["key"].Items()) {
    const int column = ColumnNamed(name, schema);
    if (!key.insert(column).second) name.Refuse("{} is listed twice", Quoted(name.Text()));
    kafka.add_key_columns(column);
  }
  ReadProperties(sink, connectors::kafka::CheckSinkProperty, *kafka.mutable_properties());
  if (sink["delivery"].Choice({"exactly_once", "at_least_once"}) == 1) {
    sink.Forbid(kExactlyOnceKeys, "is a key of `delivery: exactly_once`");
    kafka.set_delivery(proto::KafkaSink::AT_LEAST_ONCE);
    return kafka;
  }
  kafka.set_transactional_id_prefix(sink["transactional_id_prefix"].Text());
  kafka.set_progress_topic(sink["progress_topic"].Text(connectors::kafka::kDefaultProgressTopic));
  if (kafka.progress_topic() == kafka.topic()) {
    sink["topic"].Refuse("the sink keeps its progress in this topic, so rows need another");
  }
  return kafka;
}

proto::KafkaSource ReadKafka(const Setting& source) {
  proto::KafkaSource kafka;
  kafka.set_brokers(ReadBrokers(source, "a Kafka source"));
  ReadTopics(source, kafka);
  *kafka.mutable_start() = ReadPosition(source["start"]);
  if (const Setting end = source["end"]) {
    *kafka.mutable_end() = ReadPosition(end);
    if (kafka.end().kind() == KafkaPosition::EARLIEST) end.Refuse("`end: earliest` reads nothing");
    if (kafka.start().kind() == KafkaPosition::TIMESTAMP &&
        kafka.end().kind() == KafkaPosition::TIMESTAMP &&
        kafka.end().timestamp_ms() < kafka.start().timestamp_ms()) {
      end.Refuse("`end` is before `start`");
    }
  }
  kafka.set_group(source["group"].Text());
  for (const char* bound : {"start", "end"}) {
    if (!source[bound].Is("committed") || source["group"]) continue;
    source[bound].Refuse(
        "`{}: committed` needs the `group` whose offsets are meant; there is no default", bound);
  }
  ReadProperties(source, connectors::kafka::CheckProperty, *kafka.mutable_properties());
  kafka.set_skip_missing_offsets(source["on_missing_offset"].Choice({"fail", "skip"}) == 1);
  kafka.set_discover_interval_ms(source["discover_every"].PositiveDuration(kDefaultDiscoverMs));
  return kafka;
}

proto::GeneratorSource ReadGenerator(const Setting& source) {
  proto::GeneratorSource generator;
  source.Forbid(kFormatKeys, "means nothing to a generator");
  if (const Setting rows = source["rows"]) generator.set_rows(rows.Integer(0, kMost));
  generator.set_seed(source["seed"].Integer(0, kMost));
  if (const Setting start = source["start"]) generator.set_start_ms(start.Timestamp());
  if (const Setting step = source["step"]) generator.set_step_us(step.Duration() * 1000);
  return generator;
}

void ReadConnector(const Setting& setting, const JobFacts& job, proto::Source& source) {
  const auto connector = static_cast<Connector>(
      setting.Require("connector", "a source", "file").Choice({"file", "kafka", "generator"}));
  if (connector != Connector::kFile) setting.Forbid(kFileKeys, "is a key of `connector: file`");
  if (connector != Connector::kKafka) setting.Forbid(kKafkaKeys, "is a key of `connector: kafka`");
  if (connector != Connector::kGenerator) {
    setting.Forbid(kGeneratorKeys, "is a key of `connector: generator`");
  }
  if (connector == Connector::kFile) {
    setting.Forbid({"start"}, "is a key of Kafka sources and generators");
    proto::FileSource& file = *source.mutable_file();
    file.set_path(ReadPath(setting.Require("path", "a file source", "views.jsonl"), job));
    file.set_watch(setting["watch"].Flag());
  } else if (connector == Connector::kKafka) {
    *source.mutable_kafka() = ReadKafka(setting);
  } else {
    *source.mutable_generator() = ReadGenerator(setting);
  }
}

}  // namespace

void ReadSource(const Setting& source, const JobFacts& job, proto::Node& node) {
  source.AllowOnly({kSourceKeys, kFormatKeys, kFileKeys, kKafkaKeys, {"start"}, kGeneratorKeys});
  proto::Source& spec = *node.mutable_source();
  ReadConnector(source, job, spec);
  *spec.mutable_format() = ReadFormat(source, NamesCsv(spec.file().path()));

  const Setting columns = source.Require("columns", "a source", "{user_id: string, ts: timestamp}");
  Schema schema;
  for (const Setting& column : columns.Entries()) {
    schema.push_back({column.key(), ReadColumn(column, spec)});
  }
  if (schema.empty() || schema.size() > kMaxColumns) {
    columns.RefuseKey("a source has from 1 to {} columns", kMaxColumns);
  }
  *node.mutable_schema() = ToProto(schema);
  *spec.mutable_time() = ReadTime(source["time"], schema);
  if (source["on_bad_row"].Choice({"fail", "skip"}) == 1) SkipBadRows(spec);
  spec.set_rows_per_second(source["rate"].PositiveNumber());
}

proto::Sink ReadSink(const Setting& sink, const JobFacts& job, const Schema& schema) {
  sink.AllowOnly({{"input", "connector", "path", "format", "delimiter", "header", "rate",
                   "parallelism", "state_name"},
                  kKafkaSinkKeys,
                  kExactlyOnceKeys});
  const Setting connector = sink.Require("connector", "a sink", "stdout");
  connector.Choice({"file", "kafka", "stdout"});
  sink.Require("input", "a sink", "NAME");
  if (!connector.Is("file")) sink.Forbid({"path"}, "is a key of `connector: file`");
  if (!connector.Is("kafka")) {
    sink.Forbid(kKafkaSinkKeys, "is a key of `connector: kafka`");
    sink.Forbid(kExactlyOnceKeys, "is a key of `connector: kafka`");
  }
  proto::Sink spec;
  if (connector.Is("file")) {
    spec.mutable_file()->set_path(ReadPath(sink.Require("path", "a file sink", "out/result"), job));
  } else if (connector.Is("kafka")) {
    *spec.mutable_kafka() = ReadKafkaSink(sink, schema);
    spec.set_skip_bad_rows(sink["on_bad_row"].Choice({"fail", "skip"}) == 1);
  } else {
    spec.mutable_standard_output();
  }
  *spec.mutable_format() = ReadFormat(sink, false);
  spec.set_rows_per_second(sink["rate"].PositiveNumber());
  return spec;
}

int ColumnNamed(const Setting& name, const Schema& schema) {
  const std::string text = name.Text();
  std::vector<std::string> names;
  for (const Field& field : schema) {
    if (field.name == text) return static_cast<int>(names.size());
    names.push_back(field.name);
  }
  const bool computed = text.find_first_of("(+*/%|") != std::string::npos;
  name.Refuse(
      "unknown column {}{}", Quoted(text),
      computed ? "; compute it in an earlier operator's `select`" : Suggestion(text, names));
  return 0;
}

}  // namespace weir::planner
