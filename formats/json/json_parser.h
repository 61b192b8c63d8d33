#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/column.h"
#include "formats/json/json_fields.h"
#include "formats/record.h"
#include "formats/value_parser.h"

namespace weir::formats {

// `text` with the control characters in its strings escaped, which Flink does not insist on.
std::string EscapeControlsInStrings(std::string_view text);

// Reads JSON objects into columns. It checks all of a record, also the fields that nobody reads.
// A missing field is a null, and of two fields with one name the later stands. A record that has
// fields, but none that is declared, is refused.
class JsonParser {
 public:
  // `values` is parallel to `targets`, and outlives the parser.
  JsonParser(std::vector<JsonTarget> targets, std::span<ValueParser> values,
             JsonNaming naming = {});
  ~JsonParser();

  // Indexes a run of records in one pass, which is what makes parsing fast. Next then appends them
  // to `columns` one at a time, as row number `row`, and may leave part of a row if it fails.
  //
  // Any failure ends the run. Where the run had several records, a broken one may have spoilt
  // another, so only a failure in a run of one is a verdict on that record.
  bool Load(std::span<const Record> records);
  bool Next(std::span<Column> columns, size_t row);

  // Appends the array or object that is all of `text` to `out`, as a value of target number
  // `column`.
  bool AppendNested(std::string_view text, int column, Column& out);

  // Why the last call failed.
  const std::string& error() const;

  // For a column that has not been seen: a field that was, and that has a similar name.
  std::optional<std::string> NearMiss(int column) const;

  // Whether the last record had a name that was taken for one in another case.
  bool changed_case() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::formats
