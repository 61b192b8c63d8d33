#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir {

// A name, and where it stands in the job.
struct Identifier {
  std::string text;
  size_t place = 0;
};

// The text of a job, and what is wrong with it. A place is an offset into the text.
//
// Only the first mistake is kept. Whoever finds one reports it and carries on with some harmless
// value, so that a reader is a list of rules and not of early returns. Nothing that was read may be
// used for more than further checks unless ok() holds at the end.
class Diagnostics {
 public:
  Diagnostics(std::string path, std::string text);

  const std::string& text() const { return text_; }
  bool ok() const { return status_.ok(); }

  // "FILE:LINE:COLUMN: message", then the line with a caret under the place.
  const absl::Status& status() const { return status_; }
  const std::vector<std::string>& notices() const { return notices_; }

  template <typename... Args>
  void Refuse(size_t place, fmt::format_string<const Args&...> format, const Args&... args) {
    RefuseFormatted(place, format, fmt::make_format_args(args...));
  }
  void RefuseFormatted(size_t place, fmt::string_view format, fmt::format_args args);

  // For what is allowed, but probably not meant.
  void Notice(size_t place, std::string_view message);

 private:
  size_t LineStart(size_t place) const;
  std::string Locate(size_t place, std::string_view message) const;
  std::string Illustrate(size_t place) const;

  std::string path_;
  std::string text_;
  absl::Status status_;
  std::vector<std::string> notices_;
};

// A user's word, cut to a fair length and in quotes.
std::string Quoted(std::string_view word);

// "a, b, c".
std::string Joined(std::span<const std::string> words, std::string_view separator = ", ");

// The end of a message about an unknown word: "; did you mean 'x'?" or else "; choose from a, b".
std::string Suggestion(std::string_view word, std::span<const std::string> valid);

}  // namespace weir
