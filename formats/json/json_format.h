// What a format that is built on JSON reuses, besides JsonDecoder.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/options/options.h"
#include "formats/encoder.h"
#include "formats/value_writer.h"

namespace weir::formats {

// Reads the options that all such formats have. `format` is the view through the format's own
// table.
void ReadJsonOptions(const Options& format, proto::TableFormat& spec);

// Writes each row as one object.
class JsonEncoder final : public LineEncoder<JsonEncoder> {
 public:
  JsonEncoder(const proto::Format& spec, const Schema& schema);

  void AppendMessage(const Batch& batch, size_t row, ByteBuffer& out) override;
  std::string_view file_extension() const override { return "jsonl"; }
  absl::Status status() const override;

  bool omits_nulls() const { return omits_nulls_; }

 private:
  const std::string_view format_name_;
  const Language language_;
  const bool omits_nulls_;
  ValueWriter values_;
  std::vector<std::string> names_;  // Each with its quotes and its colon.
};

}  // namespace weir::formats
