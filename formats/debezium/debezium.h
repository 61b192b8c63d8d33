#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "formats/row_builder.h"
#include "formats/split_read.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// A column of a table to read: the field with its name or, if it has a path, a part of Debezium's
// event.
struct WantedColumn {
  Field field;
  std::vector<std::string> envelope_path;
};

// Turns Debezium's events into changes, in two steps. A RecordDecoder reads each event as one row,
// with its images in columns of rows, and Unwrap makes the changes from those.
//
//   op     gives                          in a table with a primary key
//   c      an insertion
//   r      an insertion                   an update, since a snapshot may be repeated
//   u      both halves of an update       only the second, if there is no before image
//   d      a deletion                     of which only the key need be right
//
// The key's columns are never null. Where Debezium has left a value out (unavailable_value.h), it
// is taken from the before image. Failing that, it is a bad row, but a table with a primary key
// keeps the placeholder for the operator that holds the key's row.
class DebeziumEvents {
 public:
  // The before and after images are the first columns of an event.
  static constexpr int kImages = 2;

  DebeziumEvents(const proto::TableFormat& format, std::span<const WantedColumn> wanted);

  // What the RecordDecoder is to read. Adds the columns' origins to `spec`.
  Schema Describe(proto::Source& spec) const;

  // `events` were read from `records`. Tombstones, heartbeats, logical messages, and records about
  // transactions and schemas give nothing. Fails for a truncation, which must not be skipped.
  absl::StatusOr<SplitRead> Unwrap(SplitRead events, std::span<const Record> records,
                                   const RowBuilder::Locator& locate) const;

 private:
  // Empty if the changes were appended to `columns`, and their kinds to `kinds`.
  std::string AppendChanges(const Batch& events, size_t row, std::span<Column> columns,
                            std::vector<RowKind>& kinds) const;
  std::string AppendChange(const Batch& events, size_t row, int image,
                           std::span<Column> columns) const;

  struct Output {
    WantedColumn wanted;
    size_t index = 0;  // Among the fields of an image, or else the columns of an event.
    bool is_key = false;
  };

  std::vector<Output> outputs_;
  bool keyed_;
};

}  // namespace weir::formats
