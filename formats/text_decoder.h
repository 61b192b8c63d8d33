// What the formats share that write values as text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/options/options.h"
#include "formats/framing.h"
#include "formats/row_builder.h"
#include "formats/value_parser.h"

namespace weir::formats {

// Reads `decimal` and `date_order`. Does nothing for a format under Flink's rules.
void ReadLenientOptions(const Options& given, proto::Format& spec);

class TextLayout : public LineLayout {
 public:
  Conventions conventions;
};

// The base of such a format's decoder. It has a ValueParser for each column.
class TextDecoder : public Decoder {
 public:
  // Removes a byte-order mark and trailing line ends. Under Flink's rules, a message that is then
  // empty is a tombstone.
  void PrepareMessages(std::span<Record> messages) const override;

  std::vector<std::string> Warnings() const override;

 protected:
  TextDecoder(DecoderSpec spec, const ValueRules& rules);

  // Starts a read, with the conventions of the records' file if they are from one.
  void Begin(const RecordBatch& input);

  // Under the lenient rules, decodes the first records of the file to complete its conventions.
  void DetectConventions(Chunk start, TextLayout& layout);

  // As RowBuilder::Reject, with advice if the error is about the encoding.
  void Reject(const Record& record, std::string error);

  const DecoderSpec spec_;
  const ValueRules rules_;
  Conventions declared_conventions_;  // Those that the job sets. Messages have no others.
  bool reads_empty_messages_;
  RowBuilder builder_;
  std::vector<ValueParser> values_;

 private:
  ConventionClues* clues_ = nullptr;  // Set during DetectConventions.
};

}  // namespace weir::formats
