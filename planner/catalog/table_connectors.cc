#include "planner/catalog/table_connectors.h"

#include <algorithm>
#include <array>

#include "planner/catalog/connector_plan.h"
#include "planner/physical/failed_rows.h"

namespace weir::planner {
namespace {

enum class Connector { kFilesystem, kKafka, kUpsertKafka, kDatagen, kPrint, kBlackhole };

constexpr int kMostSubtasks = 32'768;

constexpr auto kOtherConnectors = std::to_array<std::string_view>(
    {"cassandra",  "doris",  "dynamic-kafka", "dynamodb", "elasticsearch", "faker",    "firehose",
     "hbase",      "hive",   "hudi",          "iceberg",  "jdbc",          "kinesis",  "mongodb",
     "opensearch", "paimon", "pulsar",        "redis",    "socket",        "starrocks"});

Connector ReadConnector(TableUse& use) {
  use.options["connector.type"].Forbid("is of a kind that Flink has dropped; write 'connector'");
  const OptionValue name = use.options.Require("connector", "filesystem");
  const std::string text = name.Text();
  if (text.ends_with("-cdc") ||
      std::ranges::any_of(kOtherConnectors, [&](auto other) { return text.starts_with(other); })) {
    name.Refuse(
        "the connector {} is not supported; Weir has filesystem, kafka, upsert-kafka, datagen, "
        "print "
        "and blackhole",
        Quoted(text));
  }
  const auto connector = static_cast<Connector>(
      name.Choice({"filesystem", "kafka", "upsert-kafka", "datagen", "print", "blackhole"}));
  if (use.is_sink ? connector == Connector::kDatagen : connector >= Connector::kPrint) {
    name.Refuse("the table {} cannot be {}, because its connector is {}",
                Quoted(use.table.name.text), use.is_sink ? "written" : "read", Quoted(text));
  }
  if (!use.table.partition_keys.empty() && connector != Connector::kFilesystem &&
      connector < Connector::kPrint) {
    name.Refuse("the connector {} does not take PARTITIONED BY", Quoted(text));
  }
  for (const Option& option : use.table.options) {
    if (option.value.text.find("${secret:") == std::string::npos) continue;
    if (option.key.text.starts_with("properties.")) continue;
    use.diagnostics.Refuse(option.value.place, "a secret can stand only in Kafka's 'properties.*'");
  }
  return connector;
}

std::optional<int> ReadParallelism(const OptionValue& value) {
  if (!value) return std::nullopt;
  return static_cast<int>(value.Integer(1, kMostSubtasks));
}

double ReadRate(TableOptions& options) { return options["weir.rate"].Number(1e-6, 1e12); }

// The options that any source has. They are read for a sink too, since a table may be both.
TableSource ReadSourceOptions(TableUse& use) {
  TableOptions& options = use.options;
  TableSource plan{.parallelism = ReadParallelism(options["scan.parallelism"])};
  proto::SourceTime& time = *plan.source.mutable_time();
  const OptionValue idle = options["scan.watermark.idle-timeout"];
  const int64_t idle_ms = idle ? idle.Duration() : use.setting.settings.idle_after_ms.value_or(0);
  if (idle_ms > 0) time.set_idle_after_ms(idle_ms);
  if (const OptionValue ahead = options["weir.max-ahead"]) time.set_max_ahead_ms(ahead.Duration());
  if (const int64_t advance_ms = options["weir.advance-after"].Duration()) {
    time.set_advance_after_ms(advance_ms);
  }
  options["scan.watermark.emit.strategy"].Ignore("Weir moves the watermark after every row");
  for (const OptionValue& alignment : options.WithPrefix("scan.watermark.alignment.")) {
    alignment.Ignore("sources that feed one window always keep pace");
  }
  if (options["weir.on-bad-row"].Choice({"fail", "skip"}) == 1) SkipBadRows(plan.source);
  plan.source.set_rows_per_second(ReadRate(options));
  return plan;
}

void PlanPrint(TableUse& use, TableSink& plan) {
  proto::StdoutSink& print = *plan.sink.mutable_standard_output();
  print.set_style(proto::StdoutSink::PRINT);
  print.set_identifier(use.options["print-identifier"].Text());
  print.set_standard_error(use.options["standard-error"].Flag());
}

}  // namespace

std::vector<int> TableUse::Columns(TableColumn::Kind kind) const {
  std::vector<int> indexes;
  for (int i = 0; i < std::ssize(table.columns); ++i) {
    if (column(i).kind == kind) indexes.push_back(i);
  }
  return indexes;
}

int TableUse::WrittenIndex(int column) const {
  return static_cast<int>(
      std::ranges::count_if(std::span(table.columns).first(column), &TableColumn::is_written));
}

TableSource PlanTableSource(const Table& table, std::span<const int> wanted,
                            const TableSetting& setting, Diagnostics& diagnostics) {
  TableUse use{table, setting, diagnostics};
  const Connector connector = ReadConnector(use);
  TableSource plan = ReadSourceOptions(use);
  if (connector == Connector::kDatagen) {
    PlanDatagenSource(use, wanted, plan);
  } else if (connector == Connector::kFilesystem) {
    PlanFilesystemSource(use, wanted, plan);
  } else {
    PlanKafkaTableSource(use, connector == Connector::kUpsertKafka, wanted, plan);
  }
  use.options.Allow({"sink.parallelism"});
  use.options.RefuseUnknown();

  proto::Source& source = plan.source;
  if (source.format().kind() == proto::Format::DEBEZIUM_JSON) plan.changes = Changes::kRetractions;
  if (source.upserts()) plan.changes = Changes::kUpserts;
  if (source.format().table().ignore_parse_errors() ||
      source.key_format().table().ignore_parse_errors()) {
    source.set_skip_bad_rows(true);
  }
  return plan;
}

TableSink PlanTableSink(const Table& table, const TableSetting& setting, Diagnostics& diagnostics) {
  TableUse use{table, setting, diagnostics, /*is_sink=*/true};
  const Connector connector = ReadConnector(use);
  TableSink plan{.parallelism = ReadParallelism(use.options["sink.parallelism"])};
  plan.sink.set_rows_per_second(ReadRate(use.options));
  if (connector == Connector::kPrint) {
    PlanPrint(use, plan);
  } else if (connector == Connector::kBlackhole) {
    plan.sink.mutable_blackhole();
  } else if (connector == Connector::kFilesystem) {
    PlanFilesystemSink(use, plan);
  } else {
    PlanKafkaTableSink(use, connector == Connector::kUpsertKafka, plan);
  }
  if (connector >= Connector::kPrint) {
    OriginsOf(use, {});
  } else {
    ReadSourceOptions(use);
  }
  use.options.RefuseUnknown();

  if (connector >= Connector::kPrint || plan.sink.format().kind() == proto::Format::DEBEZIUM_JSON) {
    plan.accepts = Changes::kRetractions;
  }
  if (plan.sink.kafka().upserts()) plan.accepts = Changes::kUpserts;
  return plan;
}

proto::Sink PlanResultSink(const TableSetting& setting) {
  proto::Sink sink;
  sink.mutable_standard_output()->set_style(proto::StdoutSink::TABLEAU);
  sink.mutable_format()->set_timezone(setting.settings.timezone);
  return sink;
}

}  // namespace weir::planner
