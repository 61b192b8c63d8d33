#include "formats/source_decoder.h"

#include <algorithm>

#include "common/time/zone.h"
#include "formats/format.h"
#include "formats/metadata.h"

namespace weir::formats {

absl::StatusOr<std::unique_ptr<SourceDecoder>> SourceDecoder::Create(const proto::Source& spec,
                                                                     const Schema& schema) {
  WEIR_ASSIGN_OR_RETURN(const Format* const format, FindFormat(spec.format()));
  WEIR_ASSIGN_OR_RETURN(EventTimeStep time, EventTimeStep::Create(spec, schema));
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(spec.format().timezone()));
  std::unique_ptr<SourceDecoder> source(new SourceDecoder(std::move(time), zone));
  source->origins_.assign(spec.origins().begin(), spec.origins().end());
  source->origins_.resize(source->schema().size());

  DecoderSpec payload{.format = spec.format(), .zone = zone};
  for (int column = 0; column < std::ssize(source->schema()); ++column) {
    const proto::ColumnOrigin& origin = source->origin(column);
    const bool in_envelope = origin.metadata() == proto::ColumnOrigin::ENVELOPE;
    if (origin.metadata() != proto::ColumnOrigin::PAYLOAD && !in_envelope) {
      source->payload_columns_.push_back(-1);
      continue;
    }
    source->payload_columns_.push_back(static_cast<int>(payload.columns.size()));
    WantedColumn wanted{.field = source->schema()[column],
                        .path = {origin.path().begin(), origin.path().end()},
                        .in_envelope = in_envelope,
                        .is_event_time = column == source->time_.column(),
                        .unit = origin.unit()};
    if (wanted.path.empty()) wanted.path = {wanted.field.name};
    if (in_envelope) wanted.field.type = MetadataType(origin);
    payload.columns.push_back(std::move(wanted));
  }
  WEIR_ASSIGN_OR_RETURN(source->payload_, format->NewDecoder(payload));
  return source;
}

absl::StatusOr<SplitRead> SourceDecoder::Complete(SplitRead read, const RecordBatch& input,
                                                  const Supplier& supply,
                                                  int64_t latest_time_ms) const {
  std::vector<ColumnPtr> columns;
  columns.reserve(schema().size() + 1);
  for (int column = 0; column < std::ssize(schema()); ++column) {
    const int in_payload = payload_column(column);
    ColumnPtr values = in_payload < 0 ? supply(column, read) : read.batch.columns[in_payload];
    WEIR_ASSIGN_OR_RETURN(values, CastMetadata(std::move(values), schema()[column], zone_));
    columns.push_back(std::move(values));
  }
  read.batch.columns = std::move(columns);

  const auto reject = [&](int64_t index, std::string error) {
    return input.Reject(index, std::move(error));
  };
  const auto advice_on_null = [this] {
    const int column = time_.column() < std::ssize(schema()) ? payload_column(time_.column()) : -1;
    return column < 0 ? "" : payload_->AdviceOnNull(column);
  };
  WEIR_RETURN_IF_ERROR(time_.Apply(read, latest_time_ms, reject, advice_on_null));
  for (int64_t& position : read.positions) position = input.records[position].position;
  std::ranges::stable_sort(read.bad_rows, {}, &BadRow::record);
  return read;
}

}  // namespace weir::formats
