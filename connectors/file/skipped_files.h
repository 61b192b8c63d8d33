#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "connectors/file/listing.h"

namespace weir::connectors {

// Counts what a source passes over for the . or _ of its name, and notices if that may be a
// mistake. A folder counts as one.
class SkippedFiles {
 public:
  // A file has to lie for `patience_ms` before it is remarked on, since writers hide unfinished
  // files.
  explicit SkippedFiles(int64_t patience_ms) : patience_ms_(patience_ms) {}

  void Note(const Listing& listing, int64_t now_ms);

  int64_t count() const { return count_; }
  const std::optional<std::string>& warning() const { return warning_; }

 private:
  struct Seen {
    FileStamp stamp;
    int64_t since_ms = 0;
  };

  const int64_t patience_ms_;
  std::map<std::string, Seen> present_;  // By path.
  int64_t count_ = 0;
  std::optional<std::string> warning_;
};

// "2 names that start with . or _ are skipped, such as _a.json". `listing` has skipped something.
std::string DescribeSkipped(const Listing& listing);

}  // namespace weir::connectors
