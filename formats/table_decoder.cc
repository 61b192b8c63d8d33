#include "formats/table_decoder.h"

#include <utility>

#include "common/time/zone.h"
#include "formats/metadata.h"

namespace weir::formats {

absl::StatusOr<std::unique_ptr<TableDecoder>> TableDecoder::Create(const proto::Source& spec,
                                                                   const Schema& schema) {
  WEIR_ASSIGN_OR_RETURN(EventTimeStep time, EventTimeStep::Create(spec, schema));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(spec.format().timezone()));
  std::unique_ptr<TableDecoder> table(new TableDecoder(std::move(time), zone));
  table->origins_.assign(spec.origins().begin(), spec.origins().end());
  table->origins_.resize(table->schema().size());

  std::vector<WantedColumn> wanted;
  for (int column = 0; column < std::ssize(table->schema()); ++column) {
    const proto::ColumnOrigin& origin = table->origin(column);
    Field field = table->schema()[column];
    table->payload_columns_.push_back(static_cast<int>(wanted.size()));
    if (origin.metadata() == proto::ColumnOrigin::PAYLOAD) {
      if (!origin.path().empty()) field.name = origin.path(0);
      wanted.push_back({std::move(field)});
    } else if (origin.metadata() == proto::ColumnOrigin::ENVELOPE) {
      field.type = MetadataType(origin);
      if (field.type.is_timestamp()) field.type = Type::kBigint;
      wanted.push_back({std::move(field), {origin.path().begin(), origin.path().end()}});
    } else {
      table->payload_columns_.back() = -1;
    }
  }
  WEIR_ASSIGN_OR_RETURN(
      table->payload_, PayloadDecoder::Create(spec.format(), wanted, PayloadDecoder::Part::kValue));
  return table;
}

absl::StatusOr<SplitRead> TableDecoder::Complete(SplitRead read, const Supplier& supply,
                                                 std::span<const Record> records,
                                                 int64_t latest_time_ms,
                                                 const RowBuilder::Locator& locate) const {
  std::vector<ColumnPtr> columns;
  columns.reserve(schema().size() + 1);
  for (int column = 0; column < std::ssize(schema()); ++column) {
    const int in_payload = payload_column(column);
    ColumnPtr values = in_payload < 0 ? supply(column, read) : read.batch.columns[in_payload];
    if (origin(column).metadata() == proto::ColumnOrigin::ENVELOPE && values->type().is_integer()) {
      values = Share(Column(*values).As(Type::kTimestampLtz));
    }
    WEIR_ASSIGN_OR_RETURN(values, CastMetadata(std::move(values), schema()[column], zone_));
    columns.push_back(std::move(values));
  }
  read.batch.columns = std::move(columns);
  return time_.Finish(std::move(read), records, latest_time_ms, locate);
}

}  // namespace weir::formats
