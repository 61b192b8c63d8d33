#include "formats/table_messages.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/text.h"
#include "formats/framing.h"
#include "formats/metadata.h"
#include "formats/table_decoder.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

using proto::ColumnOrigin;

constexpr uint32_t kNoRow = std::numeric_limits<uint32_t>::max();

// Of two headers with one name, the later stands.
void AppendHeaders(std::span<const Message::Header> headers, Column& out) {
  const std::span<Column> entry = out.mutable_elements().mutable_fields();
  for (size_t i = 0; i < headers.size(); ++i) {
    const auto& [name, value] = headers[i];
    if (std::ranges::count(headers.subspan(i + 1), name, &Message::Header::name) > 0) continue;
    entry[0].AppendString(IsUtf8(name) ? std::string(name) : Printable(name));
    if (value) {
      entry[1].AppendString(*value);
    } else {
      entry[1].AppendNull();
    }
  }
  out.EndList();
}

void AppendTableMetadata(const Message& message, ColumnOrigin::Metadata kind, Column& out) {
  if (kind == ColumnOrigin::TOPIC) return out.AppendString(message.topic);
  if (kind == ColumnOrigin::PARTITION) return out.AppendInt(message.partition);
  if (kind == ColumnOrigin::OFFSET) return out.AppendInt(message.offset);
  if (kind == ColumnOrigin::HEADERS) return AppendHeaders(message.headers, out);
  if (kind == ColumnOrigin::TIMESTAMP_TYPE) {
    if (!message.timestamp_ms) return out.AppendString("NoTimestampType");
    return out.AppendString(message.stamped_by_broker ? "LogAppendTime" : "CreateTime");
  }
  if (!message.timestamp_ms) return out.AppendNull();
  out.AppendInt(*message.timestamp_ms);
}

void AppendRowOrNull(const Column& from, uint32_t row, Column& out) {
  if (row == kNoRow) return out.AppendNull();
  out.AppendFrom(from, row);
}

// Keeps the messages of one read, and decodes them together.
class TableMessages final : public MessageDecoder {
 public:
  TableMessages(const proto::Source& spec, std::unique_ptr<TableDecoder> table)
      : spec_(spec), table_(std::move(table)) {}

  absl::Status Open() {
    std::vector<WantedColumn> key_fields;
    for (int column = 0; column < std::ssize(table_->schema()); ++column) {
      const ColumnOrigin& origin = table_->origin(column);
      key_columns_.push_back(origin.key_field().empty() ? -1 : static_cast<int>(key_fields.size()));
      if (!origin.key_field().empty()) {
        key_fields.push_back({{origin.key_field(), table_->schema()[column].type}});
      }
      reads_every_key_ = reads_every_key_ || origin.metadata() == ColumnOrigin::KEY_FIELD;
      reads_headers_ = reads_headers_ || origin.metadata() == ColumnOrigin::HEADERS;
      const bool is_ours = table_->payload_column(column) < 0 && origin.key_field().empty();
      metadata_schema_.push_back({"", is_ours ? MetadataType(origin) : Type::kNull});
      if (is_ours) metadata_columns_.push_back(column);
    }
    WEIR_ASSIGN_OR_RETURN(
        keys_, PayloadDecoder::Create(spec_.key_format(), key_fields, PayloadDecoder::Part::kKey));
    return absl::OkStatus();
  }

  bool reads_headers() const override { return reads_headers_; }

  void Begin(const ReadLimits& limits) override {
    limits_ = limits;
    bytes_.Clear();
    held_.clear();
    metadata_ = MakeColumns(metadata_schema_);
  }

  bool full() const override {
    return held_.size() >= limits_.rows || bytes_.size() >= kMessageReadBytes;
  }

  void Add(const Message& message) override {
    if (held_.empty()) {
      partition_ = fmt::format("{} partition {}", Printable(message.topic), message.partition);
    }
    Held& held = held_.emplace_back(Held{message.offset});
    held.value = Keep(message.value, spec_.format());
    if (reads_every_key_ || (spec_.upserts() && !held.value)) {
      held.key = Keep(message.key, spec_.key_format());
    }
    for (const int column : metadata_columns_) {
      AppendTableMetadata(message, table_->origin(column).metadata(), metadata_[column]);
    }
  }

  absl::StatusOr<SplitRead> Finish() override {
    const RowBuilder::Locator locate = [this](int64_t index) {
      return fmt::format("{} offset {}", partition_, held_[index].offset);
    };
    WEIR_ASSIGN_OR_RETURN(SplitRead keys, DecodeKeys(locate));
    std::vector<Record> all;
    std::vector<Record> values;
    RowList deletions;
    int64_t tombstones = 0;
    for (uint32_t index = 0; index < held_.size(); ++index) {
      const Held& held = held_[index];
      all.push_back(RecordOf(held.value, held.offset));
      if (held.key && held.key_row == kNoRow) continue;  // It is a bad row already.
      if (held.value || (!spec_.upserts() && spec_.format().kind() == proto::Format::RAW)) {
        values.push_back(RecordOf(held.value, index));
      } else if (!spec_.upserts()) {
        ++tombstones;
      } else if (held.key) {
        deletions.push_back(index);
      } else {
        keys.bad_rows.push_back({locate(index), "the message has neither a key nor a value"});
      }
    }
    PayloadDecoder& payload = table_->payload();
    WEIR_ASSIGN_OR_RETURN(SplitRead read,
                          payload.Decode(payload.records().declared_dialect(), values, locate));
    read.bad_rows.insert(read.bad_rows.begin(), keys.bad_rows.begin(), keys.bad_rows.end());
    read.tombstones += tombstones;
    if (read.nulled == 0) read.first_nulled = keys.first_nulled;
    read.nulled += keys.nulled;
    if (spec_.upserts()) MakeUpserts(deletions, keys.batch, read);
    const auto supply = [&](int column, const SplitRead& rows) {
      return Supply(column, keys.batch, rows.positions);
    };
    return table_->Complete(std::move(read), supply, all, limits_.latest_time_ms, locate);
  }

  std::vector<std::string> Warnings() const override { return table_->Warnings(); }

 private:
  struct Extent {
    size_t start = 0;
    size_t size = 0;
  };

  struct Held {
    int64_t offset = 0;
    std::optional<Extent> key;  // Absent also where it is not needed.
    std::optional<Extent> value;
    uint32_t key_row = kNoRow;
  };

  // Outside the raw format, an empty text says no more than none. Nor does an empty envelope.
  std::optional<Extent> Keep(std::optional<std::string_view> text, const proto::Format& format) {
    if (text && format.kind() != proto::Format::RAW) {
      text = TrimMessage(*text);
      const bool is_empty_field =
          format.kind() == proto::Format::CSV && format.table().fields_size() == 1;
      const bool is_null = format.kind() == proto::Format::JSON &&
                           ConnectEnvelope::HoldsNull(*text) &&
                           std::ranges::count(format.table().fields(), "payload") == 0;
      if (is_null || (text->empty() && !is_empty_field)) text.reset();
    }
    if (!text) return std::nullopt;
    const Extent extent{bytes_.size(), text->size()};
    bytes_.Append(*text);
    bytes_.AppendByte('\n');  // Records that lie like lines are parsed with less copying.
    return extent;
  }

  Record RecordOf(const std::optional<Extent>& extent, int64_t position) const {
    if (!extent) return {.position = position};
    return {bytes_.view().substr(extent->start, extent->size), position,
            extent->size > kMaxRecordBytes ? kRecordTooLong : nullptr};
  }

  absl::StatusOr<SplitRead> DecodeKeys(const RowBuilder::Locator& locate) {
    const bool is_json = spec_.key_format().kind() == proto::Format::JSON;
    std::vector<Record> records;
    for (uint32_t index = 0; index < held_.size(); ++index) {
      if (!held_[index].key) continue;
      Record& key = records.emplace_back(RecordOf(held_[index].key, index));
      // An array would give its message several keys, or none.
      if (is_json && key.text.find_first_of("[{") < key.text.find('{'))
        key.fault = "the JSON is not an object";
    }
    WEIR_ASSIGN_OR_RETURN(SplitRead keys,
                          keys_->Decode(keys_->records().declared_dialect(), records, locate));
    for (uint32_t row = 0; row < keys.batch.rows; ++row) held_[keys.positions[row]].key_row = row;
    for (BadRow& bad : keys.bad_rows) bad.error = "in the key, " + bad.error;
    return keys;
  }

  // Puts a row with only the key's columns among those of `read`, for each of `deletions`.
  void MakeUpserts(const RowList& deletions, const Batch& keys, SplitRead& read) const {
    if (deletions.empty()) return read.batch.kinds.assign(read.batch.rows, RowKind::kUpdateAfter);
    std::vector<int64_t> messages;
    RowList value_rows;
    auto deletion = deletions.begin();
    for (uint32_t row = 0; row < read.batch.rows || deletion != deletions.end();) {
      const bool deletes = deletion != deletions.end() &&
                           (row == read.batch.rows || *deletion < read.positions[row]);
      messages.push_back(deletes ? *deletion++ : read.positions[row]);
      value_rows.push_back(deletes ? kNoRow : row++);
      read.batch.kinds.push_back(deletes ? RowKind::kDelete : RowKind::kUpdateAfter);
    }
    for (int column = 0; column < std::ssize(key_columns_); ++column) {
      if (table_->payload_column(column) < 0) continue;
      ColumnPtr& values = read.batch.columns[table_->payload_column(column)];
      Column merged(values->type());
      for (size_t i = 0; i < messages.size(); ++i) {
        if (value_rows[i] == kNoRow && key_columns_[column] >= 0) {
          merged.AppendFrom(*keys.columns[key_columns_[column]], held_[messages[i]].key_row);
        } else {
          AppendRowOrNull(*values, value_rows[i], merged);
        }
      }
      values = Share(std::move(merged));
    }
    read.batch.rows = messages.size();
    read.positions = std::move(messages);
  }

  ColumnPtr Supply(int column, const Batch& keys, std::span<const int64_t> messages) const {
    if (key_columns_[column] < 0) {
      return Share(metadata_[column].Take(RowList(messages.begin(), messages.end())));
    }
    const Column& fields = *keys.columns[key_columns_[column]];
    Column values(fields.type());
    for (const int64_t message : messages) AppendRowOrNull(fields, held_[message].key_row, values);
    return Share(std::move(values));
  }

  const proto::Source spec_;
  const std::unique_ptr<TableDecoder> table_;
  std::unique_ptr<PayloadDecoder> keys_;
  std::vector<int> key_columns_;  // Where each column is in a key's row. Negative if nowhere.
  std::vector<int> metadata_columns_;
  Schema metadata_schema_;  // Parallel to the table's.
  bool reads_every_key_ = false;
  bool reads_headers_ = false;

  // Of the read in hand, whose messages are all from one partition.
  ReadLimits limits_;
  std::string partition_;
  ByteBuffer bytes_;
  std::vector<Held> held_;
  std::vector<Column> metadata_;  // A value for each message.
};

}  // namespace

absl::StatusOr<std::unique_ptr<MessageDecoder>> MakeTableMessageDecoder(const proto::Source& spec,
                                                                        const Schema& schema) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<TableDecoder> table, TableDecoder::Create(spec, schema));
  auto messages = std::make_unique<TableMessages>(spec, std::move(table));
  WEIR_RETURN_IF_ERROR(messages->Open());
  return messages;
}

}  // namespace weir::formats
