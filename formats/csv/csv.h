// The syntax of CSV: RFC 4180, with any delimiter and quote, and perhaps an escape character. A
// quote inside an unquoted field is text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/record.h"

namespace weir::formats {

struct CsvField {
  std::string_view text;  // Without its enclosing quotes; those inside are still escaped.
  bool quoted = false;

  // The field's value, which may be kept in `scratch`.
  std::string_view Unquote(const Dialect& dialect, std::string& scratch) const;
};

struct CsvScan {
  enum class Fault { kNone, kOpenQuote, kTextAfterQuote, kTooManyFields };

  Fault fault = Fault::kNone;
  size_t end = 0;  // Without a fault: where the record's newline is, or the size of the text.
};

// Puts the fields of the record that `text` starts with in `fields`, up to `dialect.most_fields`.
CsvScan ScanCsv(std::string_view text, const Dialect& dialect, std::vector<CsvField>& fields);

}  // namespace weir::formats
