// What the readers of connectors' options share. See table_connectors.h.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "planner/catalog/options.h"
#include "planner/catalog/table_connectors.h"

namespace weir::planner {

// One use of a table, as a source or as a sink.
struct TableUse {
  const Table& table;
  const TableSetting& setting;
  Diagnostics& diagnostics;
  bool is_sink = false;
  TableOptions options{table, diagnostics};

  const TableColumn& column(int index) const { return table.columns[index]; }

  // The indexes of the columns of one kind.
  std::vector<int> Columns(TableColumn::Kind kind) const;

  // Where a column is among those that a sink is given.
  int WrittenIndex(int column) const;
};

// Reads the format that the option `key` names, for records of the columns `fields`. Its options
// start with `prefix` and its name. `name_prefix` is cut off the fields' names.
proto::Format ReadTableFormat(TableUse& use, const std::string& key, const std::string& prefix,
                              std::span<const int> fields, const std::string& name_prefix = "");

// A key that may follow METADATA FROM.
struct MetadataKey {
  std::string name;
  proto::ColumnOrigin origin;
  bool writable = false;
};

MetadataKey MakeMetadataKey(std::string name, proto::ColumnOrigin::Metadata kind,
                            bool writable = false);

// Those that `format` offers, each after `prefix`.
std::vector<MetadataKey> FormatMetadata(const proto::Format& format, const std::string& prefix);

// Checks the table's metadata columns against `keys`. The result is parallel to all of its columns,
// and those that are not metadata are in the payload under their own names.
std::vector<proto::ColumnOrigin> OriginsOf(const TableUse& use, std::span<const MetadataKey> keys);

void PlanFilesystemSource(TableUse& use, std::span<const int> wanted, TableSource& plan);
void PlanFilesystemSink(TableUse& use, TableSink& plan);

void PlanKafkaTableSource(TableUse& use, bool upserts, std::span<const int> wanted,
                          TableSource& plan);
void PlanKafkaTableSink(TableUse& use, bool upserts, TableSink& plan);

// Reads `properties.*`, from the names of Kafka's Java client into librdkafka's. It passes over
// those that are not for the client: bootstrap.servers, group.id and auto.offset.reset.
void ReadKafkaProperties(TableUse& use,
                         google::protobuf::Map<std::string, std::string>& properties);

void PlanDatagenSource(TableUse& use, std::span<const int> wanted, TableSource& plan);

}  // namespace weir::planner
