// Appends numbers, booleans and times to their columns, under either set of rules. A value that
// does not fit is never cut, wrapped or made null: nothing is appended, and the error quotes the
// value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "common/data/column.h"
#include "common/options/setting.h"
#include "common/time/timestamp.h"

namespace weir::formats {
inline std::string SpellType(const Type& type, Language language) {
  return language == Language::kScript ? type.ToSql() : type.ToString();
}

inline bool IsDateOrTime(const Type& type) {
  return type.is_timestamp() || type.kind() == Type::kDate || type.kind() == Type::kTime;
}

// Whether `value` is in the range of the integer type `kind`.
bool FitsInteger(int64_t value, Type::Kind kind);

// A plain number (see numbers.h), to a column of numbers or intervals. A decimal is rounded half
// up to its scale.
absl::Status FitNumber(std::string_view plain, Language language, Column& out);

// true, t, yes, y, 1 and their opposites, in any case.
absl::Status FitBoolean(std::string_view text, Column& out);

// "10:00" or "10:00:00.5", cut to the column's precision. With an offset, it is that time in UTC.
absl::Status FitTimeOfDay(std::string_view text, Column& out);

// To a column of timestamps or dates, with `digits` of the fraction of a second. A time without
// an offset is in `zone`, and a column without a zone gets the local time in `zone`.
absl::Status FitTimestamp(const TimestampParts& time, const absl::TimeZone& zone, int digits,
                          Column& out);

// Appends the bytes that `text` spells in Base64. False if it does not.
bool TryAppendBase64(std::string_view text, Column& out);

}  // namespace weir::formats
