#include "formats/framing.h"

#include <algorithm>
#include <bitset>

#include "formats/csv/csv.h"

namespace weir::formats {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

// The closing quote of the string that opens at `open`, or else the last byte of its line.
size_t FindStringEnd(std::string_view text, size_t open, char newline) {
  bool escaped = false;
  for (size_t i = open + 1; i < text.size(); ++i) {
    if (text[i] == newline) return i - 1;
    if (text[i] == '"' && !escaped) return i;
    escaped = text[i] == '\\' && !escaped;
  }
  return text.size();
}

// Follows the brackets of a JSON value that may be broken.
class BracketTracker {
 public:
  explicit BracketTracker(char newline) : newline_(newline) {}

  // The length of the value that `text` starts with, or kNowhere if it may go on.
  size_t FindEnd(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      const char byte = text[i];
      if (depth_ == 0 && i > 0 && (byte == ',' || byte == ']' || byte == newline_)) return i;
      if (byte == newline_) first_on_line_ = true;
      if (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n') continue;
      if (byte == '"') {
        i = FindStringEnd(text, i, newline_);
      } else if (byte == '{' || byte == '[') {
        if (byte == '{' && depth_ > 0 && OpensNextRecord(text[i - 1] == newline_)) return i;
        is_array_[++depth_ % is_array_.size()] = byte == '[';
      } else if ((byte == '}' || byte == ']') && depth_ > 0) {
        --depth_;
        if (depth_ == 0) return i + 1;
      }
      previous_ = byte;
      first_on_line_ = false;
    }
    return kNowhere;
  }

 private:
  // True for a brace where no value belongs, which shows that this record was never closed.
  bool OpensNextRecord(bool in_first_column) const {
    if (is_array_[depth_ % is_array_.size()]) {
      return in_first_column && previous_ != '[' && previous_ != ',';
    }
    return in_first_column || previous_ == ',' || (first_on_line_ && previous_ != ':');
  }

  char newline_;
  size_t depth_ = 0;
  std::bitset<kMaxNesting> is_array_;
  char previous_ = 0;
  bool first_on_line_ = false;
};

// Each Take method takes one record, or some space between records. False: it needs more text.
class Framer {
 public:
  Framer(std::string_view text, bool is_last, const Dialect& dialect, FramePosition& position,
         std::vector<Record>& records)
      : rest_(text), is_last_(is_last), dialect_(dialect), position_(position), records_(records) {}

  std::string_view rest() const { return rest_; }
  bool finished() const { return is_last_ && rest_.empty() && !array_open_; }
  bool stuck_at_long_value() const { return stuck_at_long_value_; }

  bool TakeLine() {
    if (rest_.empty()) return false;
    const size_t end = std::min(rest_.find(dialect_.newline), rest_.size());
    const std::string_view line(rest_.data(), end);
    if (position_.in_long_line || end > kMaxRecordBytes) [[unlikely]] {
      if (!position_.in_long_line) records_.push_back({line, position_.line, kRecordTooLong});
      position_.in_long_line = end == rest_.size();
      PassLine(end);
      return true;
    }
    if (dialect_.shape == Dialect::Shape::kCsv) return TakeCsvRecord(line);
    const bool any_text = dialect_.shape == Dialect::Shape::kLines;
    if (end == rest_.size() && !is_last_ && (any_text || !IsWholeObject(line))) return false;
    if (line.starts_with('{') || any_text || line.find_first_not_of(kJsonSpace) != kNowhere) {
      Add(line);
    }
    PassLine(end);
    return true;
  }

  bool TakeJsonValue() {
    Pass(std::min(rest_.find_first_not_of(" \t\r\n,"), rest_.size()));
    if (rest_.empty()) {
      if (!is_last_ || !array_open_) return false;
      records_.push_back({"", position_.line, "the array has no closing ]: the file is cut short"});
      array_open_ = false;
      return true;
    }
    if (array_open_ && rest_.front() == ']') {
      // The bracket is taken only with what follows it, so that a position needs no note of it.
      const size_t next = rest_.find_first_not_of(kJsonSpace, 1);
      if (next == kNowhere && !is_last_) return false;
      if (next == kNowhere || rest_[next] == '[') {
        array_open_ = next != kNowhere;
        Pass(array_open_ ? next + 1 : rest_.size());
        return true;
      }
    }
    const std::string_view window = rest_.substr(0, kMaxRecordBytes + 1);
    const size_t end = BracketTracker(dialect_.newline).FindEnd(window);
    stuck_at_long_value_ = std::min(end, window.size()) > kMaxRecordBytes;
    if (stuck_at_long_value_ || (end == kNowhere && !is_last_)) return false;
    const std::string_view value = window.substr(0, end);
    Add(value.substr(0, value.find_last_not_of(kJsonSpace) + 1));
    Pass(value.size());
    return true;
  }

 private:
  bool TakeCsvRecord(std::string_view line) {
    if (line.size() == rest_.size() && !is_last_) return false;
    if (dialect_.comments && line.starts_with('#')) {
      PassLine(line.size());
      return true;
    }
    const auto has = [&](char mark) { return mark != 0 && line.find(mark) != kNowhere; };
    if (has(dialect_.quote) || has(dialect_.escape)) {
      const std::string_view window = rest_.substr(0, kMaxRecordBytes + 1);
      const CsvScan scan = ScanCsv(window, dialect_, fields_);
      const bool sound = scan.fault == CsvScan::Fault::kNone;
      const bool at_edge = scan.fault == CsvScan::Fault::kOpenQuote || scan.end == window.size();
      if (at_edge && !is_last_ && window.size() <= kMaxRecordBytes) return false;
      // A quote that does not lead to a sound record was a slip, and spoils only its own line.
      if (sound && scan.end <= kMaxRecordBytes && fields_.size() >= dialect_.least_fields) {
        Add(window.substr(0, scan.end));
        Pass(std::min(scan.end + 1, rest_.size()));
        return true;
      }
    }
    if (dialect_.keep_blank_lines || !IsBlankCsvLine(line)) Add(line);
    PassLine(line.size());
    return true;
  }

  bool IsBlankCsvLine(std::string_view line) const {
    return std::ranges::all_of(line, [&](char byte) {
      if (byte == dialect_.delimiter) return dialect_.skip_empty_rows;
      return byte == ' ' || byte == '\t' || byte == '\r';
    });
  }

  // A file that may still grow often ends in a whole object with no newline after it.
  bool IsWholeObject(std::string_view line) const {
    return line.starts_with('{') && line.ends_with('}') &&
           BracketTracker(dialect_.newline).FindEnd(line) == line.size();
  }

  [[gnu::always_inline]] void Add(std::string_view text) {
    if (text.ends_with('\r')) text.remove_suffix(1);
    Record& record = records_.emplace_back();
    record.text = text;
    record.position = position_.line;
  }

  // Passes `length` bytes that hold no newline, and the newline after them if there is one.
  void PassLine(size_t length) {
    const int newlines = length < rest_.size() ? 1 : 0;
    position_.line += newlines;
    rest_.remove_prefix(length + newlines);
  }

  void Pass(size_t length) {
    position_.line += std::ranges::count(rest_.substr(0, length), dialect_.newline);
    rest_.remove_prefix(length);
  }

  std::string_view rest_;
  const bool is_last_;
  const Dialect& dialect_;
  FramePosition& position_;
  std::vector<Record>& records_;
  std::vector<CsvField> fields_;
  bool array_open_ = dialect_.shape == Dialect::Shape::kJsonArray;
  bool stuck_at_long_value_ = false;
};

}  // namespace

absl::StatusOr<Frames> FrameRecords(std::string_view text, bool is_last, const Dialect& dialect,
                                    size_t most_records, FramePosition& position,
                                    std::vector<Record>& records) {
  records.clear();
  Framer framer(text, is_last, dialect, position, records);
  const bool by_line =
      dialect.shape != Dialect::Shape::kJsonObjects && dialect.shape != Dialect::Shape::kJsonArray;
  while (records.size() < most_records && (by_line ? framer.TakeLine() : framer.TakeJsonValue())) {
  }
  if (framer.stuck_at_long_value() && records.empty()) {
    return Invalid("{}, and can be skipped only in a file with one record a line", kRecordTooLong);
  }
  return Frames{text.size() - framer.rest().size(), framer.finished()};
}

}  // namespace weir::formats
