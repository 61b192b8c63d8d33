// The options of the filesystem connector.

#include <algorithm>

#include "common/base/text.h"
#include "connectors/file/byte_stream.h"
#include "planner/catalog/connector_plan.h"
#include "planner/catalog/paths.h"

namespace weir::planner {
namespace {

using proto::ColumnOrigin;

// What a source and a sink have in common.
struct Files {
  std::string path;
  proto::Format format;
  std::string default_partition;
  std::vector<ColumnOrigin> origins;
};

std::vector<int> ColumnsInFiles(const TableUse& use) {
  const std::vector<int>& keys = use.table.partition_keys;
  for (const int key : keys) {
    const TableColumn& column = use.column(key);
    if (column.kind != TableColumn::Kind::kPhysical || column.type.is_nested() ||
        column.type.kind() == Type::kBytes || column.name.text.find_first_of("._") == 0) {
      use.diagnostics.Refuse(
          column.name.place,
          "the column {} cannot name a partition's folder: that takes a physical "
          "column of a simple type, whose name starts with neither . nor _",
          Quoted(column.name.text));
    }
  }
  std::vector<int> columns = use.Columns(TableColumn::Kind::kPhysical);
  std::erase_if(columns, [&](int column) { return std::ranges::count(keys, column) > 0; });
  if (columns.empty() && !keys.empty()) {
    use.diagnostics.Refuse(use.table.name.place,
                           "a table cannot be partitioned by all its columns");
  }
  return columns;
}

Files ReadFiles(TableUse& use) {
  Files files;
  const OptionValue path = use.options.Require("path", "data/orders");
  const absl::StatusOr<std::string> resolved = ResolvePath(path.Text(), use.setting.folder);
  if (!resolved.ok()) path.Refuse("{}", MessageOf(resolved.status()));
  files.path = resolved.value_or("");

  files.format = ReadTableFormat(use, "format", "", ColumnsInFiles(use));
  const OptionValue header = use.options["weir.header"];
  if (files.format.kind() != proto::Format::CSV) header.Forbid("is an option of the csv format");
  files.format.set_header(header.Flag());
  files.default_partition = use.options["partition.default-name"].Text("__DEFAULT_PARTITION__");

  std::vector<MetadataKey> keys = FormatMetadata(files.format, "");
  keys.push_back(MakeMetadataKey("file.path", ColumnOrigin::FILE_PATH));
  keys.push_back(MakeMetadataKey("file.name", ColumnOrigin::FILE_NAME));
  keys.push_back(MakeMetadataKey("file.size", ColumnOrigin::FILE_SIZE));
  keys.push_back(MakeMetadataKey("file.modification-time", ColumnOrigin::FILE_TIME));
  files.origins = OriginsOf(use, keys);
  for (const int key : use.table.partition_keys)
    files.origins[key].set_metadata(ColumnOrigin::FOLDER);
  return files;
}

void ReadMarker(TableUse& use, TableSink& plan) {
  TableOptions& options = use.options;
  const OptionValue policy = options["sink.partition-commit.policy.kind"];
  if (!policy || use.table.partition_keys.empty()) return;
  if (!policy.Is("success-file")) {
    policy.Refuse("the policy {} is not supported; Weir has 'success-file'", Quoted(policy.Text()));
  }
  proto::FileSink::Marker& marker = *plan.sink.mutable_file()->mutable_marker();
  const OptionValue name = options["sink.partition-commit.success-file.name"];
  marker.set_name(name.Text("_SUCCESS"));
  if (marker.name().find_first_not_of('.') == std::string::npos ||
      marker.name().find('/') != std::string::npos ||
      Excerpt(marker.name(), 128) != marker.name()) {
    name.Refuse("{} is not a name for a file", Quoted(marker.name()));
  }
  marker.set_delay_ms(options["sink.partition-commit.delay"].Duration());
  if (options["sink.partition-commit.trigger"].Choice({"process-time", "partition-time"}) == 1) {
    marker.set_time_pattern(options["partition.time-extractor.timestamp-pattern"].Text(
        "$" + use.column(use.table.partition_keys.front()).name.text));
    marker.set_timezone(options["sink.partition-commit.watermark-time-zone"].Zone());
    options["partition.time-extractor.timestamp-formatter"].Forbid(
        "is not supported; let timestamp-pattern give a time such as 2026-01-31 10:00:00");
    if (const OptionValue kind = options["partition.time-extractor.kind"]; !kind.Is("default")) {
      kind.Forbid("is not supported: Weir runs no Java classes");
    }
  }
  if (plan.parallelism.value_or(1) > 1) {
    options["sink.parallelism"].Ignore("one subtask writes a table that has success files");
  }
  plan.parallelism = 1;
}

void AllowFileOptions(TableOptions& options) {
  options.Allow({"source.monitor-interval",
                 "source.path.regex-pattern",
                 "source.report-statistics",
                 "weir.encoding",
                 "weir.whole-files",
                 "auto-compaction",
                 "compaction.file-size",
                 "compaction.parallelism",
                 "partition.time-extractor.class",
                 "partition.time-extractor.kind",
                 "partition.time-extractor.timestamp-formatter",
                 "partition.time-extractor.timestamp-pattern",
                 "sink.partition-commit.delay",
                 "sink.partition-commit.policy.class",
                 "sink.partition-commit.policy.class.parameters",
                 "sink.partition-commit.policy.kind",
                 "sink.partition-commit.success-file.name",
                 "sink.partition-commit.trigger",
                 "sink.partition-commit.watermark-time-zone",
                 "sink.rolling-policy.check-interval",
                 "sink.rolling-policy.file-size",
                 "sink.rolling-policy.inactivity-interval",
                 "sink.rolling-policy.rollover-interval",
                 "sink.shuffle-by-partition.enable"});
}

}  // namespace

void PlanFilesystemSource(TableUse& use, std::span<const int> wanted, TableSource& plan) {
  TableOptions& options = use.options;
  AllowFileOptions(options);
  const Files files = ReadFiles(use);
  *plan.source.mutable_format() = files.format;
  for (const int column : wanted) *plan.source.add_origins() = files.origins[column];
  // A later file may take back what an earlier one gave, so one subtask reads them all, in order.
  if (files.format.kind() == proto::Format::DEBEZIUM_JSON) plan.parallelism = 1;

  proto::FileSource& file = *plan.source.mutable_file();
  file.set_path(files.path);
  file.set_default_partition(files.default_partition);
  file.set_path_pattern(options["source.path.regex-pattern"].Pattern());
  if (const OptionValue interval = options["source.monitor-interval"]) {
    file.set_watch(true);
    file.set_scan_interval_ms(interval.Duration());
    // An object in S3 appears whole, but any other file's writer may be in the middle of a line.
    file.set_await_line_end(!options["weir.whole-files"].Flag(files.path.starts_with("s3://")));
  }
  options["source.report-statistics"].Ignore("it only tunes Flink itself");
  const OptionValue encoding = options["weir.encoding"];
  plan.source.mutable_format()->set_encoding(encoding.Text());
  if (const absl::Status known = connectors::CheckEncoding(encoding.Text()); !known.ok()) {
    encoding.Refuse("{}", MessageOf(known));
  }
}

void PlanFilesystemSink(TableUse& use, TableSink& plan) {
  TableOptions& options = use.options;
  AllowFileOptions(options);
  const Files files = ReadFiles(use);
  *plan.sink.mutable_format() = files.format;
  proto::FileSink& file = *plan.sink.mutable_file();
  file.set_path(files.path);
  file.set_default_partition(files.default_partition);
  for (const int key : use.table.partition_keys) file.add_partition_columns(use.WrittenIndex(key));
  ReadMarker(use, plan);

  options["weir.encoding"].Forbid("is only for reading: files are written in UTF-8");
  options["sink.shuffle-by-partition.enable"].Ignore("each subtask writes the rows that it has");
  for (const std::string_view key :
       {"auto-compaction", "compaction.file-size", "compaction.parallelism",
        "sink.rolling-policy.check-interval", "sink.rolling-policy.file-size",
        "sink.rolling-policy.inactivity-interval", "sink.rolling-policy.rollover-interval"}) {
    options[key].Ignore("Weir ends a file at each checkpoint");
  }
}

}  // namespace weir::planner
