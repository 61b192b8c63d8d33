#include "formats/csv/csv.h"

#include <algorithm>
#include <array>

namespace weir::formats {
namespace {

size_t FindClosingQuote(std::string_view text, size_t from, const Dialect& dialect) {
  const std::array marks = {dialect.quote, dialect.escape};
  for (size_t i = from;; i += 2) {
    i = dialect.escape == 0 ? text.find(dialect.quote, i)
                            : text.find_first_of(marks.data(), i, marks.size());
    if (i == kNowhere) return i;
    if (text[i] == dialect.quote && (i + 1 == text.size() || text[i + 1] != text[i])) return i;
  }
}

char Unescape(char escaped) {
  if (escaped == 'n') return '\n';
  if (escaped == 'r') return '\r';
  if (escaped == 't') return '\t';
  return escaped == '0' ? '\0' : escaped;
}

}  // namespace

std::string_view CsvField::Unquote(const Dialect& dialect, std::string& scratch) const {
  const bool has_escape = dialect.escape != 0 && text.find(dialect.escape) != kNowhere;
  if (!has_escape && (!quoted || text.find(dialect.quote) == kNowhere)) return text;
  scratch.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    if (has_escape && text[i] == dialect.escape && i + 1 < text.size()) {
      scratch += Unescape(text[++i]);
    } else {
      scratch += text[i];
      if (quoted && text[i] == dialect.quote) ++i;
    }
  }
  return scratch;
}

CsvScan ScanCsv(std::string_view text, const Dialect& dialect, std::vector<CsvField>& fields) {
  const char delimiter = dialect.delimiter;
  const char newline = dialect.newline;
  const auto at_field_end = [&](size_t i) {
    return i == text.size() || text[i] == delimiter || text[i] == newline;
  };
  fields.clear();
  for (size_t i = 0;; ++i) {
    if (fields.size() == dialect.most_fields) return {CsvScan::Fault::kTooManyFields};
    if (dialect.spaced) i = std::min(text.find_first_not_of(' ', i), text.size());
    if (i < text.size() && text[i] == dialect.quote && dialect.quote != 0) {
      const size_t close = FindClosingQuote(text, i + 1, dialect);
      if (close == kNowhere) return {CsvScan::Fault::kOpenQuote};
      fields.push_back({text.substr(i + 1, close - i - 1), true});
      for (i = close + 1; !at_field_end(i); ++i) {
        if (text[i] != ' ' && text[i] != '\r') return {CsvScan::Fault::kTextAfterQuote};
      }
    } else {
      const size_t begin = i;
      if (dialect.escape == 0) {
        while (!at_field_end(i)) ++i;
      } else {
        while (!at_field_end(i)) i += text[i] == dialect.escape && i + 1 < text.size() ? 2 : 1;
      }
      fields.push_back({{text.data() + begin, i - begin}});
    }
    if (i == text.size() || text[i] == newline) {
      CsvField& last = fields.back();
      while (!last.quoted && last.text.ends_with('\r')) last.text.remove_suffix(1);
      return {.end = i};
    }
  }
}

}  // namespace weir::formats
