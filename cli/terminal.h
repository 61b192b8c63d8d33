// Text for people. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir::cli {

// Writes a result. It fails if standard output is closed or full.
absl::Status Print(std::string_view text);

// These write to standard error.
void Tell(std::string_view text);
void TellError(const absl::Status& failure);

bool IsTerminal(int descriptor);

// A line on standard error that is drawn over and over, and wiped at the end. It does nothing
// unless `wanted`, and standard error is a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted);
  ~ProgressLine() { Show(""); }

  void Show(std::string_view text) const;

 private:
  const bool enabled_;
};

// Rows of cells in aligned columns. Cells are made printable.
class TextTable {
 public:
  TextTable() = default;
  explicit TextTable(const std::vector<std::string>& headings) { Add(headings); }

  void Add(const std::vector<std::string>& cells);
  size_t rows() const { return rows_.size(); }
  std::string ToString(std::string_view indent = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// "12,000".
std::string Grouped(int64_t number);

}  // namespace weir::cli
