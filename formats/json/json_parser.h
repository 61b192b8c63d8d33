#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/data/column.h"
#include "formats/json/json_fields.h"
#include "formats/value_parser.h"

namespace weir::formats {

// `text` with the control characters in its strings escaped, as Flink accepts them unescaped.
std::string EscapeControlsInStrings(std::string_view text);

// Reads JSON objects into columns. It checks all of a record, also the fields that nobody reads.
// A missing field is a null, and of two fields with one name the later wins. A record that has
// fields, but none that is declared, is refused.
class JsonParser {
 public:
  // `values` is parallel to `wanted`, and both outlive the parser.
  JsonParser(std::span<const WantedColumn> wanted, std::span<ValueParser> values,
             const ValueRules& rules, JsonNaming naming = {});
  ~JsonParser();

  // Indexes a run of records in one pass, which is what makes parsing fast. Next then appends them
  // to `columns` one at a time, as row number `row`, and may leave part of a row if it fails.
  //
  // Any failure ends the run. In a run of several records, a broken one may make another fail.
  // So a record is known to be bad only if it fails in a run of its own.
  bool Load(std::span<const Record> records);
  bool Next(std::span<Column> columns, size_t row);

  // Appends the array or object that is all of `text` to `out`, as a value of that column.
  bool AppendNested(std::string_view text, int column, Column& out);

  // Why the last call failed.
  const std::string& error() const;

  // If no record has had the column's field: a field with a similar name that one did have.
  std::optional<std::string> SimilarField(int column) const;

  // Whether the last record had a name that matched only by ignoring case.
  bool changed_case() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::formats
