#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "formats/debezium/debezium.h"
#include "formats/record_decoder.h"

namespace weir::formats {

// Reads the records of a SQL table in one of its formats. A record gives any number of rows: a JSON
// array one for each element, and an update from Debezium two. Not thread-safe.
class PayloadDecoder {
 public:
  enum class Part { kValue, kKey };

  static absl::StatusOr<std::unique_ptr<PayloadDecoder>> Create(
      const proto::Format& format, std::span<const WantedColumn> wanted, Part part);

  // What detection has to try a file's text on.
  RecordDecoder& records() { return *decoder_; }
  const RecordDecoder& records() const { return *decoder_; }

  // Positions ascend strictly. They are passed on, and `locate` words them. In the raw format, a
  // record whose text has no address is a null. Fails for a record that no setting may skip.
  absl::StatusOr<SplitRead> Decode(const Dialect& dialect, std::span<const Record> records,
                                   const RowBuilder::Locator& locate);

 private:
  explicit PayloadDecoder(proto::Format format) : format_(std::move(format)) {}

  std::span<const Record> SplitArrays(std::span<const Record> records);
  SplitRead DecodeRaw(std::span<const Record> records, const RowBuilder::Locator& locate) const;

  const proto::Format format_;
  std::optional<DebeziumEvents> events_;
  std::unique_ptr<RecordDecoder> decoder_;
  bool has_arrays_ = false;
  std::vector<Record> elements_;
};

}  // namespace weir::formats
