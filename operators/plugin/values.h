// Converts between columns and the values of sdk/weir/abi.h.
#pragma once

#include <forward_list>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/column.h"
#include "sdk/weir/abi.h"

namespace weir::operators {

absl::StatusOr<Type> PluginType(std::string_view name);

// The option `text` as a value of the type `name`. A string points into `text`.
absl::StatusOr<WeirValue> ParsePluginOption(std::string_view text, std::string_view type);

// Fails for a value that is invalid for its type. The column must then be discarded.
absl::Status AppendPluginValue(const WeirValue& value, Column& column);

// Rows as a plug-in reads them. They point into the columns that they were filled from.
class PluginRows {
 public:
  // `times` may be null. Fill must then be called for each column.
  void Reset(size_t count, size_t width, const int64_t* times = nullptr);

  // Reads `column` from row `first` on. If `constant`, repeats that row.
  void Fill(size_t index, const Column& column, size_t first = 0, bool constant = false);

  WeirRows all() const { return {values_.data(), times_, count_, width_}; }
  WeirRows one(size_t row) const {
    return {values_.data() + row * width_, times_ == nullptr ? nullptr : times_ + row, 1, width_};
  }

 private:
  WeirValue ValueAt(const Column& column, size_t row);

  std::vector<WeirValue> values_;
  std::forward_list<std::vector<WeirValue>> elements_;
  const int64_t* times_ = nullptr;
  size_t count_ = 0;
  size_t width_ = 0;
};

inline std::string_view ViewOf(WeirBytes bytes) { return {bytes.data, bytes.size}; }
inline WeirBytes AsPluginBytes(std::string_view view) { return {view.data(), view.size()}; }

}  // namespace weir::operators
