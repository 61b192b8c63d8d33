// Finds the records of a text file, without decoding them. A broken record ends as early as it can,
// so that it does not swallow the good record after it.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "formats/decoder.h"

namespace weir::formats {

inline constexpr std::string_view kWhitespace = " \t\r\n";

inline std::string_view TrimStart(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kWhitespace), text.size()));
}

inline std::string_view TrimEnd(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

// The layout of a file that has lines.
class LineLayout : public FileLayout {
 public:
  // Detects how lines end, and steps over a byte-order mark.
  void DetectLines(std::string_view start);

  // The first record is at `rest`, a part of the file's `start`.
  void StartAt(std::string_view start, std::string_view rest);

  std::string_view FirstLine(std::string_view text) const {
    return text.substr(0, text.find(newline));
  }

  char newline = '\n';
};

// Moves through a chunk for LineLayout::Frame, counting lines and collecting records.
class Framer {
 public:
  Framer(Chunk chunk, char newline, FramePosition& position, std::vector<Record>& records)
      : chunk_(chunk),
        rest_(chunk.bytes),
        newline_(newline),
        position_(position),
        records_(records) {}

  std::string_view rest() const { return rest_; }
  bool is_final() const { return chunk_.end == Chunk::End::kFinal; }
  Frames result() const {
    return {chunk_.bytes.size() - rest_.size(), is_final() && rest_.empty()};
  }

  // Whether `line`, which rest() starts with, may go on beyond the chunk.
  bool MayContinue(std::string_view line) const {
    return line.size() == rest_.size() && !is_final();
  }

  // Calls `take(line)` with the line that rest() starts with, again and again. It has to skip at
  // least that line, or return false to wait for more text. A line that is too long is a bad row.
  template <typename Take>
  Frames ForEachLine(size_t most_records, const Take& take) {
    while (records_.size() < most_records && !rest_.empty()) {
      const std::string_view line(rest_.data(), std::min(rest_.find(newline_), rest_.size()));
      if (position_.in_long_line || line.size() > kMaxRecordBytes) [[unlikely]] {
        if (!position_.in_long_line) AddBroken(line, kRecordTooLong);
        position_.in_long_line = line.size() == rest_.size();
        SkipLine(line);
      } else if (!take(line)) {
        break;
      }
    }
    return result();
  }

  // These add a record that starts on the current line.
  [[gnu::always_inline]] void Add(std::string_view text) {
    if (text.ends_with('\r')) text.remove_suffix(1);
    Record& record = records_.emplace_back();
    record.text = text;
    record.position = position_.line;
  }
  void AddBroken(std::string_view text, const char* fault) {
    records_.push_back({text, position_.line, fault});
  }

  // Skips `line`, and its line end if it has one.
  void SkipLine(std::string_view line) {
    const int newlines = line.size() < rest_.size() ? 1 : 0;
    position_.line += newlines;
    rest_.remove_prefix(line.size() + newlines);
  }

  void Skip(size_t bytes) {
    position_.line += std::ranges::count(rest_.substr(0, bytes), newline_);
    rest_.remove_prefix(std::min(bytes, rest_.size()));
  }

 private:
  const Chunk chunk_;
  std::string_view rest_;
  const char newline_;
  FramePosition& position_;
  std::vector<Record>& records_;
};

}  // namespace weir::formats
