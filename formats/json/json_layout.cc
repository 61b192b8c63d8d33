#include "formats/json/json_layout.h"

#include <algorithm>
#include <bitset>
#include <utility>

namespace weir::formats {
namespace {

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

// Matches the brackets of a JSON value that may be broken.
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

bool IsWholeObject(std::string_view line, char newline) {
  return line.starts_with('{') && line.ends_with('}') &&
         BracketTracker(newline).FindEnd(line) == line.size();
}

// For records that may span lines.
absl::StatusOr<Frames> FrameValues(Framer& framer, char newline, bool array_open,
                                   size_t most_records, const std::vector<Record>& records) {
  while (records.size() < most_records) {
    framer.Skip(framer.rest().find_first_not_of(" \t\r\n,"));
    const std::string_view rest = framer.rest();
    if (rest.empty()) {
      if (framer.is_final() && std::exchange(array_open, false)) {
        framer.AddBroken("", "the array has no closing ]: the file is cut short");
      }
      break;
    }
    if (array_open && rest.front() == ']') {
      // The bracket is skipped only together with what follows it: the end of the file, or another
      // array. So a checkpoint's position is always inside an array, and need not say so.
      const size_t next = rest.find_first_not_of(kWhitespace, 1);
      if (next == kNowhere && !framer.is_final()) break;
      if (next == kNowhere || rest[next] == '[') {
        array_open = next != kNowhere;
        framer.Skip(array_open ? next + 1 : rest.size());
        continue;
      }
    }
    const std::string_view window = rest.substr(0, kMaxRecordBytes + 1);
    const size_t end = BracketTracker(newline).FindEnd(window);
    const bool too_long = std::min(end, window.size()) > kMaxRecordBytes;
    if (too_long && records.empty()) {
      return Invalid("{}, and can be skipped only in a file with one record a line",
                     kRecordTooLong);
    }
    if (too_long || (end == kNowhere && !framer.is_final())) break;
    framer.Add(TrimEnd(window.substr(0, end)));
    framer.Skip(std::min(end, window.size()));
  }
  return Frames{framer.result().bytes, framer.result().finished && !array_open};
}

}  // namespace

// Two lines decide, so that a broken first record does not change how the others are read.
absl::Status JsonLayout::Detect(Chunk start, bool lines_may_be_arrays) {
  DetectLines(start.bytes);
  padding = " \t\r\n]";
  const std::string_view text = TrimStart(start.bytes.substr(start_byte));
  const std::string_view first = TrimEnd(FirstLine(text));
  const std::string_view second = TrimStart(text.substr(first.size()));
  const bool may_grow = start.end == Chunk::End::kForNow;
  if (text.starts_with('[')) {
    const std::string_view inside = TrimStart(text.substr(1));
    if (inside.empty() && may_grow) return Unavailable("it has no whole record");
    const bool stray_line =
        first.ends_with(']') &&
        (second.starts_with('{') || (lines_may_be_arrays && second.starts_with('[')));
    if ((inside.starts_with('{') || inside.starts_with(']')) && !stray_line) {
      style_ = Style::kArray;
      StartAt(start.bytes, text.substr(1));
    }
    return absl::OkStatus();
  }
  const bool is_other_line =
      !first.empty() && !first.starts_with('{') && text.find(newline) != kNowhere;
  if (second.empty() && may_grow && !first.ends_with('}') && !is_other_line) {
    return Unavailable("it has no whole record");
  }
  const bool indented = !second.empty() && second.data()[-1] != newline;
  const bool goes_on = second.starts_with(',') || (first.ends_with('[') && indented) ||
                       ((first.ends_with('{') || first.ends_with(',')) && second.starts_with('"'));
  if (first.starts_with('{') && goes_on) style_ = Style::kObjects;
  return absl::OkStatus();
}

absl::StatusOr<Frames> JsonLayout::Frame(Chunk chunk, size_t most_records, FramePosition& position,
                                         std::vector<Record>& records) const {
  Framer framer(chunk, newline, position, records);
  if (style_ != Style::kLines) {
    return FrameValues(framer, newline, style_ == Style::kArray, most_records, records);
  }
  return framer.ForEachLine(most_records, [&](std::string_view line) {
    // A file that may still grow often ends in a whole object, with no line end after it.
    if (framer.MayContinue(line) &&
        (chunk.end == Chunk::End::kMore || !IsWholeObject(line, newline))) {
      return false;
    }
    if (line.starts_with('{') || !TrimStart(line).empty()) framer.Add(line);
    framer.SkipLine(line);
    return true;
  });
}

}  // namespace weir::formats
