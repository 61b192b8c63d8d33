#include "formats/message_decoder.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "formats/framing.h"
#include "formats/record_decoder.h"
#include "formats/table_messages.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

constexpr size_t kMostReservedRows = 256;

struct MetadataColumn {
  int column;
  proto::ColumnOrigin::Metadata kind;
};

// Returns what is wrong with the message, if it has no value for the column.
const char* AppendMetadata(const Message& message, proto::ColumnOrigin::Metadata kind,
                           Column& out) {
  if (kind == proto::ColumnOrigin::TOPIC) {
    out.AppendString(message.topic);
  } else if (kind == proto::ColumnOrigin::PARTITION) {
    out.AppendInt(message.partition);
  } else if (kind == proto::ColumnOrigin::OFFSET) {
    out.AppendInt(message.offset);
  } else if (kind == proto::ColumnOrigin::KEY && message.key) {
    if (!IsUtf8(*message.key)) return "the message's key is not UTF-8";
    out.AppendString(*message.key);
  } else if (kind == proto::ColumnOrigin::TIMESTAMP && message.timestamp_ms) {
    if (*message.timestamp_ms < kEarliestTimestamp || *message.timestamp_ms > kLatestTimestamp) {
      return "the message's timestamp is outside the years 0000 to 9999";
    }
    out.AppendInt(*message.timestamp_ms);
  } else {
    out.AppendNull();
  }
  return nullptr;
}

class Decoder final : public MessageDecoder {
 public:
  Decoder(const proto::Source& spec, std::unique_ptr<RecordDecoder> records)
      : records_(std::move(records)) {
    for (int column = 0; column < spec.origins_size(); ++column) {
      const proto::ColumnOrigin::Metadata kind = spec.origins(column).metadata();
      if (kind != proto::ColumnOrigin::PAYLOAD) metadata_.push_back({column, kind});
    }
    has_payload_ = metadata_.size() < records_->schema().size();
  }

  void Begin(const ReadLimits& limits) override {
    messages_left_ = limits.rows;
    bytes_ = 0;
    tombstones_ = 0;
    records_->Begin(has_payload_ ? records_->declared_dialect() : no_payload_,
                    limits.latest_time_ms, std::min(limits.rows, kMostReservedRows),
                    [this](int64_t offset) {
                      return fmt::format("{} partition {} offset {}", Printable(message_->topic),
                                         message_->partition, offset);
                    });
  }

  bool full() const override { return messages_left_ == 0 || bytes_ >= kMessageReadBytes; }

  void Add(const Message& message) override {
    if (messages_left_ > 0) --messages_left_;
    if (!message.value) {
      ++tombstones_;
      return;
    }
    bytes_ += message.value->size();
    // A source that declares only metadata has no use for the value, whatever it holds.
    Record record{has_payload_ ? TrimMessage(*message.value) : "{}", message.offset};
    if (record.text.size() > kMaxRecordBytes) record.fault = kRecordTooLong;
    for (const auto& [column, kind] : metadata_) {
      if (const char* fault = AppendMetadata(message, kind, records_->columns()[column])) {
        record.fault = fault;
      }
    }
    message_ = &message;
    records_->Decode({&record, 1});
  }

  absl::StatusOr<SplitRead> Finish() override {
    SplitRead read = records_->Finish();
    read.tombstones = tombstones_;
    return read;
  }

  std::vector<std::string> Warnings() const override { return records_->Warnings(); }

 private:
  std::unique_ptr<RecordDecoder> records_;
  std::vector<MetadataColumn> metadata_;
  bool has_payload_;
  const Dialect no_payload_;
  const Message* message_ = nullptr;  // Valid only inside Add.
  size_t messages_left_ = 0;
  size_t bytes_ = 0;
  int64_t tombstones_ = 0;
};

}  // namespace

std::string_view TrimMessage(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

absl::StatusOr<std::unique_ptr<MessageDecoder>> MessageDecoder::Create(const proto::Source& spec,
                                                                       const Schema& schema) {
  if (spec.format().has_table()) return MakeTableMessageDecoder(spec, schema);
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<RecordDecoder> records,
                        RecordDecoder::Create(spec, schema));
  return std::make_unique<Decoder>(spec, std::move(records));
}

}  // namespace weir::formats
