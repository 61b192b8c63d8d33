#include "formats/payload_decoder.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "formats/framing.h"
#include "formats/raw/raw.h"

namespace weir::formats {
namespace {

// Where the record's opening bracket is, if it is an array.
size_t FindArray(const Record& record) {
  if (record.text.starts_with('{') || record.fault != nullptr) return std::string_view::npos;
  const size_t start = record.text.find_first_not_of(" \t\r\n");
  return start < record.text.size() && record.text[start] == '[' ? start : std::string_view::npos;
}

bool IsArray(const Record& record) { return FindArray(record) < record.text.size(); }

}  // namespace

absl::StatusOr<std::unique_ptr<PayloadDecoder>> PayloadDecoder::Create(
    const proto::Format& format, std::span<const WantedColumn> wanted, Part part) {
  std::unique_ptr<PayloadDecoder> payload(new PayloadDecoder(format));
  proto::Source spec;
  *spec.mutable_format() = format;
  const proto::TableFormat& table = format.table();
  // Oracle and Db2 name columns in upper case, and Debezium passes that on, in keys too.
  JsonNaming naming{{table.fields().begin(), table.fields().end()}, part == Part::kKey};
  Schema schema;
  if (format.kind() == proto::Format::DEBEZIUM_JSON) {
    schema = payload->events_.emplace(table, wanted).Describe(spec);
    naming.any_case = true;
    naming.images = DebeziumEvents::kImages;
  } else {
    for (const WantedColumn& column : wanted) schema.push_back(column.field);
  }
  WEIR_ASSIGN_OR_RETURN(payload->decoder_, RecordDecoder::Create(spec, schema, naming));
  return payload;
}

absl::StatusOr<SplitRead> PayloadDecoder::Decode(const Dialect& dialect,
                                                 std::span<const Record> records,
                                                 const RowBuilder::Locator& locate) {
  if (format_.kind() == proto::Format::RAW) return DecodeRaw(records, locate);
  const auto decode = [&](std::span<const Record> objects) {
    decoder_->Begin(dialect, kMaxTime, objects.size(), locate);
    decoder_->Decode(objects);
    return decoder_->Finish();
  };
  // Looking for arrays costs time, so it begins only once one has come out as a bad row.
  SplitRead read = decode(has_arrays_ ? SplitArrays(records) : records);
  if (!has_arrays_ && !read.bad_rows.empty() && format_.kind() != proto::Format::CSV &&
      std::ranges::any_of(records, IsArray)) {
    has_arrays_ = true;
    read = decode(SplitArrays(records));
  }
  if (!events_) return read;
  return events_->Unwrap(std::move(read), records, locate);
}

std::span<const Record> PayloadDecoder::SplitArrays(std::span<const Record> records) {
  const Dialect array{.shape = Dialect::Shape::kJsonArray};
  std::vector<Record> found;
  elements_.clear();
  for (const Record& record : records) {
    FramePosition position;
    if (!IsArray(record) || !FrameRecords(record.text.substr(FindArray(record) + 1), true, array,
                                          SIZE_MAX, position, found)
                                 .ok()) {
      elements_.push_back(record);
      continue;
    }
    for (const Record& element : found) {
      elements_.push_back({element.text, record.position, element.fault});
    }
  }
  return elements_;
}

SplitRead PayloadDecoder::DecodeRaw(std::span<const Record> records,
                                    const RowBuilder::Locator& locate) const {
  RowBuilder builder(decoder_->schema(), proto::SourceTime());
  builder.Begin(kMaxTime, records.size(), locate);
  for (const Record& record : records) {
    absl::Status status = record.fault != nullptr ? Invalid("{}", record.fault) : absl::OkStatus();
    for (Column& column : builder.columns()) {
      if (record.text.data() == nullptr) {
        column.AppendNull();
      } else {
        const absl::Status read = ReadRaw(record.text, format_.table().little_endian(), column);
        if (!read.ok())
          status.Update(Annotate(read, "column " + Printable(decoder_->schema().front().name)));
      }
    }
    if (status.ok()) {
      builder.TryKeep(record.position);
    } else {
      builder.Refuse(record, MessageOf(status));
    }
  }
  return builder.Finish();
}

}  // namespace weir::formats
