// Java's patterns for dates and times, such as "yyyy-MM-dd HH:mm", in English.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/time/timestamp.h"

namespace weir {

// A time to be formatted.
struct PatternTime {
  int64_t seconds = 0;  // On the wall clock, since 1970.
  int64_t nanos = 0;
  std::optional<int> offset_seconds;
  std::string_view zone_name;
};

class DatePattern {
 public:
  // Java has two classes for these, and each of Flink's functions uses one.
  enum class Style {
    kFormatter,  // DateTimeFormatter: [...] is optional, and text has to be exactly as it says.
    kSimple,     // SimpleDateFormat: a number may have any length, and text may follow.
  };

  // Returns InvalidArgument for a letter that is unknown or not supported.
  static absl::StatusOr<DatePattern> Compile(std::string_view pattern, Style style);

  // Returns InvalidArgument if the pattern has a letter that can only be formatted, such as a
  // week's.
  absl::Status CheckReadable() const;

  void Format(const PatternTime& time, ByteBuffer& out) const;

  // What the text leaves out is as in 1970-01-01 00:00:00. Returns nullopt for a day or a
  // time that does not exist, such as 30 February.
  std::optional<TimestampParts> Parse(std::string_view text) const;

 private:
  class Reader;

  // A run of one letter, a bracket, or with no letter some fixed text.
  struct Item {
    char letter = 0;
    int count = 0;
    std::string text;
  };

  static bool IsNumber(const Item& item);

  Style style_ = Style::kFormatter;
  std::vector<Item> items_;
};

}  // namespace weir
