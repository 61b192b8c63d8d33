// Timestamps, durations and the other scalars that are read from text. The first line of an input
// is the text, and the second a date pattern.
#include <bit>
#include <cmath>

#include "common/data/value_text.h"
#include "common/time/date_pattern.h"
#include "common/time/duration.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"
#include "tests/fuzz/promises.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

// If `parse` takes `text`, it must make the same of what `append` writes for that.
void RequireRoundTrip(std::string_view text, const auto& parse, const auto& append,
                      std::string_view promise) {
  const auto value = parse(text);
  if (!value) return;
  ByteBuffer written;
  append(*value, written);
  Require(parse(written.view()) == value, promise, written.view());
}

void ReadAsTimestamp(std::string_view text) {
  static const absl::TimeZone kZone = FindZone("America/Sao_Paulo").value();
  for (const TimestampDefaults& defaults :
       {TimestampDefaults(), {kZone, DateOrder::kDayFirst}, {kZone, DateOrder::kMonthFirst}}) {
    const absl::StatusOr<int64_t> ms = ParseTimestamp(text, defaults);
    if (!ms.ok()) {
      RequirePrintable(ms.status());
    } else if (*ms >= kEarliestTimestamp && *ms <= kLatestTimestamp) {
      Require(ParseTimestamp(FormatTimestamp(*ms), defaults) == ms, "a timestamp reads back");
    }
  }
}

void ReadAsDuration(std::string_view text) {
  const absl::StatusOr<int64_t> ms = ParseDuration(text);
  if (!ms.ok()) return RequirePrintable(ms.status());
  Require(ParseDuration(FormatDuration(*ms)) == ms, "a duration reads back");
}

void ReadAsSqlTime(std::string_view text, TimeSpelling spelling) {
  using Text = std::string_view;
  RequireRoundTrip(
      text, [&](Text date) { return ParseDate(date, spelling); }, AppendDate, "a date reads back");
  RequireRoundTrip(
      text, [&](Text time) { return ParseTime(time, spelling); },
      [](int64_t ms, ByteBuffer& out) { AppendTime(ms, kFewestDigits, out); }, "a time reads back");
  for (const int precision : {0, 3, 6, 9}) {
    const Type type = Type::WithPrecision(Type::kTimestamp, precision);
    RequireRoundTrip(
        text, [&](Text time) { return ParseDateTime(time, type, spelling); },
        [&](int64_t ticks, ByteBuffer& out) {
          AppendDateTime(ticks, type, spelling, precision, out);
        },
        "a date with a time reads back");
  }
}

void ReadAsNumber(std::string_view text) {
  const auto parse_double = [](std::string_view digits) {
    const std::optional<double> value = ParseDouble(digits);
    return value && !std::isnan(*value) ? value : std::nullopt;
  };
  RequireRoundTrip(text, parse_double, AppendDouble, "a double reads back");
  for (const int scale : {0, 7, Type::kMaxDecimalDigits}) {
    const auto parse = [&](std::string_view digits) {
      const std::optional<Int128> value = ParseDecimal(digits, scale);
      return value && FitsDecimal(*value, Type::kMaxDecimalDigits) ? value : std::nullopt;
    };
    RequireRoundTrip(
        text, parse, [&](Int128 value, ByteBuffer& out) { AppendBigDecimal(value, scale, out); },
        "a decimal reads back");
  }
}

void ReadByPattern(std::string_view text, std::string_view spelled, DatePattern::Style style) {
  const absl::StatusOr<DatePattern> pattern = DatePattern::Compile(spelled, style);
  if (!pattern.ok()) return RequirePrintable(pattern.status());
  const bool readable = pattern->CheckReadable().ok();
  std::vector<PatternTime> times = {{kEarliestTimestamp / 1000 - 1, 0, -18 * 3600, "UTC"},
                                    {kLatestTimestamp / 1000, 999'999'999, 20'700, "+0545"}};
  if (const auto time = readable ? pattern->Parse(text) : std::nullopt) {
    times.push_back({FloorDiv(time->wall_ms, 1000),
                     FloorMod(time->wall_ms, 1000) * 1'000'000 + time->ns_in_ms,
                     time->offset_seconds});
  }
  for (const PatternTime& time : times) {
    Require(time.nanos >= 0 && time.nanos < 1'000'000'000, "a fraction is less than a second");
    ByteBuffer shown;
    pattern->Format(time, shown);
    if (readable) pattern->Parse(shown.view());
  }
}

void RunTime(std::string_view input) {
  // On the heap and no longer than it is, so that a sanitizer sees a read past its end.
  const std::string_view line = input.substr(0, input.find('\n'));
  const std::vector<char> exact(line.begin(), line.end());
  const std::string_view text(exact.data(), exact.size());
  ReadAsTimestamp(text);
  ReadAsDuration(text);
  ReadAsNumber(text);
  for (const auto spelling : {TimeSpelling::kSql, TimeSpelling::kIso, TimeSpelling::kLenient}) {
    ReadAsSqlTime(text, spelling);
  }
  if (line.size() == input.size()) return;
  for (const auto style : {DatePattern::Style::kFormatter, DatePattern::Style::kSimple}) {
    ReadByPattern(text, input.substr(line.size() + 1), style);
  }
}

Inputs TimeSeeds() {
  return {"2026-01-31T10:00:00.5+08:00\nyyyy-MM-dd'T'HH:mm:ss[.S]XXX",
          "2026-01-31 10:00:00.123456789\nyyyy-MM-dd HH:mm:ss.n",
          "20260131T100000Z\nyyyyMMdd'T'HHmmssX",
          "1/31/26 10:00 PM\nM/d/yy h:mm a",
          "31/Jan/2026:10:00:00 +0100\ndd/MMM/yyyy:kk:mm:ss Z",
          "Sat, 31 Jan 2026 10:00:00 GMT\nEEE, d MMM uuuu HH:mm:ss z",
          "January 31st, 2026\nMMMM D Y w W Q e",
          "Sat Jan 31 10:00:00 UTC 2026",
          "31.01.2026 10:00",
          "2262-04-11 23:47:16.854775807",
          "23:59:59.999",
          "-1h 30m 1.5s 250ms",
          "-12345678901234567890.123456789E-3",
          "Infinity"};
}

}  // namespace

Target TimeTarget() { return {"time", RunTime, TimeSeeds}; }

}  // namespace weir::fuzz
