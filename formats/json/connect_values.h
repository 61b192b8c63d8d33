// Kafka Connect's and Debezium's ways to write decimals and times in JSON: as Base64, and as counts
// of days or of fractions of a second. Only the message's schema says which scale or unit is meant.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/data/type.h"

namespace weir::formats {

// The plain number whose digits, without the point, are in `base64` as a big-endian integer in
// two's complement. Absent if that is not Base64, or is far longer than any column's numbers.
std::optional<std::string> SpellBase64Decimal(std::string_view base64, int64_t scale);

// The same for the JSON object {"scale": 2, "value": "BNI="}, which needs no schema.
std::optional<std::string> SpellVariableDecimal(std::string_view json);

// What an integer counts.
struct TimeCount {
  enum class Of { kDate, kTimeOfDay, kWallClock, kInstant };

  Of of = Of::kDate;
  int digits = 0;  // Of the unit, in the fraction of a second: 3, 6 or 9. A date counts days.
};

// For a schema's name, such as io.debezium.time.MicroTimestamp.
std::optional<TimeCount> TimeCountNamed(std::string_view name);

// What `count` counts in a column of dates, times or timestamps, where Debezium sent no schema.
// Fails if the value leaves the unit in doubt.
absl::StatusOr<TimeCount> InferTimeCount(int64_t count, const Type& column);

// The count as text that such a column can read. A count out of range gives text that it cannot.
std::string SpellTimeCount(int64_t count, TimeCount unit, const Type& column);

// Whether `text`, where Debezium sent no schema, is likely to be a decimal in Base64.
bool MayBeBase64Decimal(std::string_view text, const Type& column);

inline constexpr std::string_view kSendSchemas =
    "let Kafka Connect send the schema, with value.converter.schemas.enable=true";

}  // namespace weir::formats
