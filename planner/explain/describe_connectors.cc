#include "planner/explain/describe_connectors.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/base/text.h"
#include "common/options/diagnostics.h"
#include "common/time/duration.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

std::string_view NameOf(const proto::Format& format) {
  constexpr std::array<std::string_view, proto::Format::Kind_ARRAYSIZE> kNames = {
      "json", "csv", "raw", "debezium-json"};
  return kNames[format.kind()];
}

std::string ListColumns(const proto::Node& node,
                        const google::protobuf::RepeatedField<int32_t>& columns) {
  const ColumnNames all = NamesOf(FromProto(node.schema()));
  ColumnNames chosen;
  for (const int column : columns) chosen.push_back(all[column]);
  return Joined(chosen);
}

std::string DescribeConnector(const proto::Source& source) {
  if (source.has_file()) return "file " + source.file().path();
  if (source.has_generator()) return source.generator().datagen() ? "datagen" : "generator";
  const proto::KafkaSource& kafka = source.kafka();
  if (kafka.topics().empty()) return "kafka topics matching " + kafka.topic_pattern();
  std::vector<std::string> topics(kafka.topics().begin(), kafka.topics().end());
  std::ranges::sort(topics);
  return "kafka " + Joined(topics);
}

// Without the brokers, whose address may change while the state stays good.
std::string DescribeKafkaSink(const proto::KafkaSink& sink) {
  std::string text = "Kafka topic " + Printable(sink.topic());
  if (sink.delivery() == proto::KafkaSink::AT_LEAST_ONCE) return text + ", at least once";
  text += ", exactly once, progress in " + Printable(sink.progress_topic());
  const std::string& prefix = sink.transactional_id_prefix();
  return prefix.empty() ? text : text + ", transactional id prefix " + Printable(prefix);
}

}  // namespace

std::string ConnectorSignature(const proto::Node& node) {
  if (node.has_source()) return DescribeConnector(node.source());
  const proto::Sink& sink = node.sink();
  if (sink.has_kafka()) return "sink to " + DescribeKafkaSink(sink.kafka());
  if (sink.has_blackhole()) return "blackhole sink";
  return sink.has_file() ? "file sink" : "stdout sink";
}

std::vector<std::string> ExplainSource(const proto::Node& node) {
  const proto::Source& source = node.source();
  std::vector<std::string> lines = {"read " + DescribeConnector(source)};
  if (source.has_kafka()) lines[0] += " at " + source.kafka().brokers();
  if (!source.has_generator()) lines[0] += fmt::format(" as {}", NameOf(source.format()));
  if (source.upserts()) lines[0] += " upserts";

  const proto::SourceTime& time = source.time();
  if (time.kind() == proto::SourceTime::INGESTION) lines.emplace_back("ingestion time");
  if (time.kind() == proto::SourceTime::EVENT) {
    std::string column = node.schema().fields(time.column()).name();
    if (time.has_expression()) {
      column += " = " + SpellExpression(time.expression(), NamesOf(FromProto(node.schema())));
    }
    lines.push_back(time.disorder_unstated()
                        ? fmt::format("event time {}, expected in order", column)
                        : fmt::format("event time {}, out of order by up to {}", column,
                                      FormatDuration(time.out_of_order_ms())));
  }
  if (source.skip_bad_rows()) lines.emplace_back("bad rows are set aside");
  return lines;
}

std::vector<std::string> ExplainSink(const proto::Node& node) {
  const proto::Sink& sink = node.sink();
  if (sink.has_blackhole()) return {"discard the rows"};
  std::vector<std::string> lines = {fmt::format("write {}", NameOf(sink.format()))};
  if (sink.has_kafka()) {
    const proto::KafkaSink& kafka = sink.kafka();
    lines[0] += (kafka.upserts() ? " upserts to " : " to ") + DescribeKafkaSink(kafka);
    if (!kafka.key_columns().empty()) {
      lines.push_back("with the key " + ListColumns(node, kafka.key_columns()));
    }
  } else if (sink.has_file()) {
    lines[0] += " to " + sink.file().path();
    if (!sink.file().partition_columns().empty()) {
      lines.push_back("partitioned by " + ListColumns(node, sink.file().partition_columns()));
    }
  } else {
    if (sink.standard_output().style() != proto::StdoutSink::FORMAT) lines[0] = "print";
    lines[0] +=
        sink.standard_output().standard_error() ? " to standard error" : " to standard output";
  }
  return lines;
}

}  // namespace weir::planner
