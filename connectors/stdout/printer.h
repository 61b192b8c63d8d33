#pragma once

#include <string>
#include <vector>

#include <absl/time/time.h>

#include "common/base/bytes.h"
#include "connectors/sink.h"

namespace weir::connectors {

// Rows as Flink shows them to people, in the style of its print connector or of its SQL client.
// A value that is wider than its column is shown whole.
class RowPrinter {
 public:
  // With `escape_controls`, no value can steer a terminal or break its line. A tableau always has
  // it.
  RowPrinter(const SinkContext& context, absl::TimeZone zone, bool escape_controls);

  // What goes above the rows, and below them. Empty if nothing does.
  std::string Header() const;
  std::string Footer(int64_t rows) const;

  void Append(const Batch& batch, ByteBuffer& out);

 private:
  void AppendPrinted(const Batch& batch, size_t row, ByteBuffer& out);
  void AppendCell(std::string_view text, size_t column, ByteBuffer& out) const;
  std::string Border() const;

  const Schema schema_;
  const absl::TimeZone zone_;
  const bool tableau_;
  const bool escape_controls_;
  std::string prefix_;
  std::vector<size_t> widths_;
  ByteBuffer scratch_;
};

}  // namespace weir::connectors
