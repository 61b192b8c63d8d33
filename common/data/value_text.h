// Values as text, spelled as Flink reads and writes them. Each Parse takes the whole of `text`,
// with no space around it, and returns nullopt if it is something else.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/bytes.h"
#include "common/data/column.h"
#include "common/time/timestamp.h"

namespace weir {

// For an exponent from 0 to 38.
Int128 PowerOfTen(int exponent);

inline bool FitsDecimal(Int128 value, int precision) {
  const Int128 limit = PowerOfTen(precision);
  return value < limit && value > -limit;
}

// Reads "-1.5", "+.5" or "15E-1", rounds it half up to `scale` digits after the point, and drops
// the point. The caller must check FitsDecimal, which is false for anything over 38 digits.
std::optional<Int128> ParseDecimal(std::string_view text, int scale);

// As Java's parseDouble and parseFloat: "1e3", "1.5f", "NaN", "-Infinity".
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);

// true, t, yes, y, 1 and their opposites, in any case.
std::optional<bool> ParseBoolean(std::string_view text);

void AppendInteger(int64_t value, ByteBuffer& out);

// "1.50", never with an exponent.
void AppendDecimal(Int128 value, int scale, ByteBuffer& out);

// As Java's BigDecimal.toString: as above, but "1E-7", and "1E+2" for 1 at the scale -2.
void AppendBigDecimal(Int128 value, int scale, ByteBuffer& out);

// As Java's toString: "1.0", "0.001", "1.2345678E7", "NaN".
void AppendDouble(double value, ByteBuffer& out);
void AppendFloat(float value, ByteBuffer& out);

enum class TimeSpelling {
  kSql,      // 2026-01-31 10:00:00.5
  kIso,      // 2026-01-31T10:00:00.5. In input, the seconds are optional.
  kLenient,  // For reading, as CAST does: as kSql, but also 2026-1-31 9:0:0, or the date alone.
};

// "2026-01-31", as days since 1970. Leniently, also "2026-1-31", "2026-1" and "2026", and whatever
// follows a space is ignored.
std::optional<int64_t> ParseDate(std::string_view text, TimeSpelling spelling = TimeSpelling::kSql);

// "10:00:00.5", as milliseconds since midnight. The caller drops what its precision does not keep.
std::optional<int64_t> ParseTime(std::string_view text, TimeSpelling spelling = TimeSpelling::kSql);

// A date and a time without a zone or a Z, as ticks of the timestamp `type`. Digits beyond its
// precision are dropped. Nanoseconds reach only from 1677 to 2262.
std::optional<int64_t> ParseDateTime(std::string_view text, const Type& type,
                                     TimeSpelling spelling);

// As CAST reads a timestamp: "2026-01-31", then optionally a space or a T and a time, then
// optionally an offset: "Z", "+08", "+0800" or "+08:00".
std::optional<TimestampParts> ParseCastTimestamp(std::string_view text);

// The number of digits after the seconds' point in `text`, up to 9.
int FractionDigitsIn(std::string_view text);

// For `fraction_digits`: no zero at the end, and no point for a whole second.
inline constexpr int kFewestDigits = -1;

void AppendDate(int64_t days, ByteBuffer& out);
void AppendTime(int64_t ms, int fraction_digits, ByteBuffer& out);

// Ticks of the timestamp `type`, as a clock in UTC shows them, without a Z.
void AppendDateTime(int64_t ticks, const Type& type, TimeSpelling spelling, int fraction_digits,
                    ByteBuffer& out);

// As CAST(value AS STRING): TRUE, 2026-01-31 10:00:00.000, [1, NULL], (1, a), {a=1}. Instants are
// shown in `zone`.
void AppendAsString(const Column& column, size_t row, const absl::TimeZone& zone, ByteBuffer& out);

// As Flink's print sink: true, 2026-01-31T10:00, [1, null], +I[1, a], {a=1}.
void AppendAsPrinted(const Column& column, size_t row, ByteBuffer& out);

}  // namespace weir
