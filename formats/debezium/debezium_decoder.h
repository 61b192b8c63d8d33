#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formats/json/json_decoder.h"

namespace weir::formats {

// Turns Debezium's events into changes, in two steps. JsonDecoder reads each event as one row,
// whose before and after images are columns of rows. The changes are then made from those.
//
//   op     gives                          in a table with a primary key
//   c      an insert
//   r      an insert                      an update, because a snapshot may be repeated
//   u      both halves of an update       only the second half, if there is no before image
//   d      a delete                       only the key has to be right
//
// The key's columns are never null. If Debezium has left a value out (unavailable_value.h), it is
// taken from the before image. If it is not there either, the event is a bad row, unless the table
// has a primary key: then the placeholder goes on to the operator that keeps the row of each key.
class DebeziumDecoder final : public JsonDecoder {
 public:
  explicit DebeziumDecoder(const DecoderSpec& spec);

  // Tombstones, heartbeats, logical messages, and events about transactions and schemas give no
  // rows. Fails for a truncation, which must not be skipped.
  absl::StatusOr<SplitRead> Decode(const RecordBatch& input) override;

 private:
  // These return the error, or nothing if they have appended to `changes_`.
  std::string AppendChanges(const Batch& events, size_t row, std::vector<RowKind>& kinds);
  std::string AppendChange(const Batch& events, size_t row, int image);

  std::string AdviceOnKey() const;

  struct Output {
    bool in_envelope = false;
    size_t index = 0;  // Among the columns of an event if in_envelope, or else an image's fields.
    bool is_key = false;
  };

  const bool keyed_;
  std::vector<Output> outputs_;
  RowBuilder changes_;
};

}  // namespace weir::formats
