#include "connectors/kafka/records.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "common/base/text.h"
#include "common/time/timestamp.h"
#include "connectors/format/metadata.h"

namespace weir::kafka {
namespace {

constexpr int32_t kAbsent = -1;
constexpr int32_t kHasExtras = -2;

// Covers the header of a batch and the framing of the one record in it.
constexpr size_t kFramingBytes = 128;

std::vector<int> ValueColumns(const SinkContext& context) {
  const auto& chosen = context.spec.kafka().value_columns();
  if (context.spec.format().has_table()) return {chosen.begin(), chosen.end()};
  std::vector<int> all(context.schema.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::optional<std::string_view> ReadField(int32_t size, ByteReader& records) {
  return size == kAbsent ? std::nullopt : std::optional(records.Read(size));
}

template <typename Fill>
void AppendField(ByteBuffer& out, const Fill& fill) {
  const size_t start = out.size();
  out.Extend(sizeof(int32_t));
  fill();
  const auto size = static_cast<int32_t>(out.size() - start - sizeof(int32_t));
  std::memcpy(out.data() + start, &size, sizeof size);
}

void AppendHeaders(const Column& maps, size_t row, ByteBuffer& out) {
  for (size_t i = maps.ListBegin(row); i < maps.ListEnd(row); ++i) {
    if (maps.elements().fields()[0].IsNull(i)) continue;
    for (const Column& part : maps.elements().fields()) {
      if (part.IsNull(i)) {
        out.AppendFixed(kAbsent);
      } else {
        AppendField(out, [&] { out.Append(part.String(i)); });
      }
    }
  }
}

}  // namespace

std::optional<Record> ReadRecord(ByteReader& records) {
  Record record;
  auto key_size = records.ReadFixed<int32_t>();
  if (key_size == kHasExtras) {
    record.slot = records.ReadFixed<int32_t>();
    record.timestamp_ms = records.ReadFixed<int64_t>();
    record.headers = records.Read(records.ReadFixed<int32_t>());
    key_size = records.ReadFixed<int32_t>();
  }
  record.key = ReadField(key_size, records);
  record.value = ReadField(records.ReadFixed<int32_t>(), records);
  return records.ok() ? std::optional(record) : std::nullopt;
}

RecordEncoder::RecordEncoder(const SinkContext& context, absl::TimeZone zone)
    : spec_(context.spec.kafka()),
      topic_(Printable(spec_.topic())),
      key_columns_(spec_.key_columns().begin(), spec_.key_columns().end()),
      value_columns_(ValueColumns(context)),
      raw_values_(context.spec.format().kind() == proto::Format::RAW),
      zone_(zone),
      keys_(spec_.key_format(), ChooseFields(context.schema, key_columns_)),
      values_(context.spec.format(), ChooseFields(context.schema, value_columns_)),
      slot_(context.subtask.index) {}

int64_t RecordEncoder::CountRecords(const Batch& batch) const {
  const auto rows = static_cast<int64_t>(batch.rows);
  return spec_.upserts() ? rows - std::ranges::count(batch.kinds, RowKind::kUpdateBefore) : rows;
}

absl::Status RecordEncoder::Append(const Batch& batch, const RecordLimits& limits,
                                   ByteBuffer& out) {
  const Batch keys = ChooseColumns(batch, key_columns_);
  const Batch values = ChooseColumns(batch, value_columns_);
  const bool has_extras = spec_.partitioner() != proto::KafkaSink::BY_KEY ||
                          spec_.has_timestamp_column() || spec_.has_headers_column();
  for (size_t row = 0; row < batch.rows; ++row) {
    if (spec_.upserts() && batch.kind(row) == RowKind::kUpdateBefore) continue;
    const size_t start = out.size();
    if (has_extras) WEIR_RETURN_IF_ERROR(AppendExtras(batch, row, out));
    const bool has_key = AppendKey(keys, row, out);
    AppendValue(values, row, out);
    if (out.size() - start + kFramingBytes > limits.max_batch_bytes ||
        (!has_key && limits.needs_key)) [[unlikely]] {
      return Refuse(out.view().substr(start), limits);
    }
  }
  WEIR_RETURN_IF_ERROR(keys_.status());
  return values_.status();
}

absl::Status RecordEncoder::AppendExtras(const Batch& batch, size_t row, ByteBuffer& out) {
  out.AppendFixed(kHasExtras);
  if (spec_.partitioner() == proto::KafkaSink::ROUND_ROBIN) slot_ = (slot_ + 1) & INT32_MAX;
  const bool by_key = spec_.partitioner() == proto::KafkaSink::BY_KEY;
  out.AppendFixed(by_key ? kAbsent : static_cast<int32_t>(slot_));

  int64_t timestamp_ms = 0;
  if (spec_.has_timestamp_column() && !batch.columns[spec_.timestamp_column()]->IsNull(row)) {
    timestamp_ms = InstantOf(*batch.columns[spec_.timestamp_column()], row, zone_);
    // Kafka has no time before 1970, and librdkafka takes zero for none.
    if (timestamp_ms <= 0) {
      return Invalid(
          "a message of topic {} cannot have the timestamp {}; write a time after the start of "
          "1970, or NULL for the present",
          topic_, FormatTimestamp(timestamp_ms));
    }
  }
  out.AppendFixed(timestamp_ms);
  AppendField(out, [&] {
    if (spec_.has_headers_column()) AppendHeaders(*batch.columns[spec_.headers_column()], row, out);
  });
  return absl::OkStatus();
}

bool RecordEncoder::AppendKey(const Batch& keys, size_t row, ByteBuffer& out) {
  const bool plain = !spec_.has_key_format() && keys.columns.size() == 1;
  const bool is_one_value = plain || spec_.key_format().kind() == proto::Format::RAW;
  if (keys.columns.empty() || (is_one_value && keys.columns.front()->IsNull(row))) {
    out.AppendFixed(kAbsent);
    return false;
  }
  if (plain) {
    AppendField(out, [&] { plain_.AppendPlain(*keys.columns.front(), row, out); });
  } else {
    AppendField(out, [&] { keys_.AppendRow(keys, row, out); });
  }
  return true;
}

void RecordEncoder::AppendValue(const Batch& values, size_t row, ByteBuffer& out) {
  if ((spec_.upserts() && Retracts(values.kind(row))) ||
      (raw_values_ && values.columns.front()->IsNull(row))) {
    return out.AppendFixed(kAbsent);
  }
  AppendField(out, [&] { values_.AppendRow(values, row, out); });
}

absl::Status RecordEncoder::Refuse(std::string_view record, const RecordLimits& limits) const {
  ByteReader reader(record);
  const std::string row = Excerpt(ReadRecord(reader).value_or(Record()).value.value_or(""));
  if (record.size() + kFramingBytes <= limits.max_batch_bytes) {
    return Invalid("topic {} is compacted and takes no row without a key, such as {}", topic_, row);
  }
  return Invalid(
      "a row needs {} bytes, and topic {} takes at most {}; filter it out, or raise the topic's "
      "max.message.bytes and any `message.max.bytes` of the sink. The row is {}",
      record.size() + kFramingBytes, topic_, limits.max_batch_bytes, row);
}

}  // namespace weir::kafka
