#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "formats/split_read.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// One record of a log such as Kafka. Its bytes need no padding, and are not kept.
struct Message {
  struct Header {
    std::string_view name;
    std::optional<std::string_view> value;
  };

  std::string_view topic;
  int32_t partition = 0;
  int64_t offset = 0;
  std::optional<int64_t> timestamp_ms;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  // Absent in a tombstone.
  bool stamped_by_broker = false;
  std::span<const Header> headers;  // Only for a decoder that reads them.
};

// About how much one read takes.
inline constexpr size_t kMessageReadBytes = 1 << 20;

// Without a byte-order mark, and without line ends at its end.
std::string_view TrimMessage(std::string_view text);

// Turns messages into rows. A value is one JSON object, or one CSV record whose fields are the
// payload columns in order. Metadata columns are filled from the message. For a SQL table, see
// table_messages.h.
//
//   decoder->Begin(limits);
//   while (!decoder->full() && ...) decoder->Add(message);
//   return decoder->Finish();
//
// One decoder can serve all the splits of a subtask in turn. Not thread-safe.
class MessageDecoder {
 public:
  static absl::StatusOr<std::unique_ptr<MessageDecoder>> Create(const proto::Source& spec,
                                                                const Schema& schema);
  virtual ~MessageDecoder() = default;

  virtual bool reads_headers() const { return false; }

  // The messages of one read are from one partition.
  virtual void Begin(const ReadLimits& limits) = 0;

  // True once `limits.rows` messages, or about a mebibyte, have been added.
  virtual bool full() const = 0;

  // Makes a row at position `message.offset`, a tombstone, or a bad row whose position reads
  // "views partition 0 offset 3".
  virtual void Add(const Message& message) = 0;

  virtual absl::StatusOr<SplitRead> Finish() = 0;

  // For SourceReader::Warnings: times that land in 1970, and columns that seem misspelt.
  virtual std::vector<std::string> Warnings() const = 0;
};

}  // namespace weir::formats
