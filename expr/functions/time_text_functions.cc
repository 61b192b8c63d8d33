// Dates and times to and from text, by Java's patterns.
#include <algorithm>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/value_text.h"
#include "common/time/date_pattern.h"
#include "common/time/timestamp.h"
#include "expr/kernel.h"
#include "expr/timeline.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using enum DatePattern::Style;
using Text = std::string_view;

constexpr Text kDefaultPattern = "yyyy-MM-dd HH:mm:ss";

template <DatePattern::Style kStyle, bool kForReading>
struct Pattern : DatePattern {
  static absl::StatusOr<Pattern> Compile(Text text) {
    WEIR_ASSIGN_OR_RETURN(DatePattern pattern, DatePattern::Compile(text, kStyle));
    if (kForReading) WEIR_RETURN_IF_ERROR(pattern.CheckReadable());
    return Pattern{std::move(pattern)};
  }
};

using Writing = Pattern<kFormatter, false>;
using Reading = Pattern<kFormatter, true>;
using SimpleWriting = Pattern<kSimple, false>;
using SimpleReading = Pattern<kSimple, true>;

struct NamedZone {
  static absl::StatusOr<NamedZone> Compile(Text name) {
    if (const std::optional<absl::TimeZone> zone = FindZone(name)) return NamedZone{*zone};
    return Invalid("unknown time zone '{}'; write one such as Europe/Berlin or GMT+08:00",
                   Excerpt(name));
  }

  absl::TimeZone zone;
};

template <typename P>
struct Caches {
  CompiledCache<P> patterns;
  CompiledCache<NamedZone> zones;
};

// Calls `function` with each row's number and its pattern, which is the second operand if there is
// one. A pattern that does not compile gives NULL.
template <typename P>
absl::StatusOr<Column> WithPattern(const Call& call, auto function) {
  CompiledCache<P>& patterns = call.site.Cached<Caches<P>>().patterns;
  return ForRows(call, [&](size_t row) {
    const absl::StatusOr<P>& pattern =
        patterns.Get(call.operands.size() > 1 ? call.operands[1].String(row) : kDefaultPattern);
    return pattern.ok() ? std::optional(function(row, *pattern)) : std::nullopt;
  });
}

Checked<Text> Formatted(const DatePattern& pattern, WallTime instant, const absl::TimeZone& zone,
                        ByteBuffer& out) {
  if (!instant.is_in_calendar()) return {};
  PatternTime time{FloorDiv(instant.ms, 1000), instant.nanos_of_second(), 0, "UTC"};
  if (zone != absl::UTCTimeZone()) {
    const absl::TimeZone::CivilInfo local = zone.At(absl::FromUnixSeconds(time.seconds));
    time = {time.seconds + local.offset, time.nanos, local.offset, local.zone_abbr};
  }
  out.Clear();
  pattern.Format(time, out);
  return {out.view(), true};
}

// Unlike a cast, SimpleDateFormat takes the later of a time that the zone repeats.
int64_t LaterInstantMs(const TimestampParts& written, const absl::TimeZone& zone) {
  if (written.offset_seconds) return written.InstantMs(zone);
  const absl::TimeZone::TimeInfo instants =
      zone.At(absl::CivilSecond() + FloorDiv(written.wall_ms, 1000));
  return absl::ToUnixMillis(std::max(instants.pre, instants.post)) +
         FloorMod(written.wall_ms, 1000);
}

// Reads a date with a time as a cast does, or else the start of `text` by the default pattern.
std::optional<TimestampParts> ParseDefault(Text text) {
  static const DatePattern kPattern = *DatePattern::Compile(kDefaultPattern, kSimple);
  const std::optional<TimestampParts> written = ParseCastTimestamp(text);
  return written && written->separator != 0 ? written : kPattern.Parse(text);
}

absl::StatusOr<Column> FormatTimestamps(const Call& call) {
  const Timeline line(call.operands[0].column().type());
  ByteBuffer text;
  const Operand& patterns = call.operands[1];
  if (!patterns.constant() || patterns.IsNull(0) ||
      patterns.String(0).find_first_of("Sn") != Text::npos) {
    return WithPattern<Writing>(call, [&](size_t row, const DatePattern& pattern) {
      return Formatted(pattern, line.Read(call.operands[0].Word(row)), call.site.zone, text);
    });
  }
  // The pattern has no fraction, and consecutive rows are often in the same second, so reuse the
  // text.
  const absl::StatusOr<Writing>& pattern =
      call.site.Cached<Caches<Writing>>().patterns.Get(patterns.String(0));
  std::optional<int64_t> second;
  std::optional<Checked<Text>> shown;
  return MapRows<int64_t>(call, [&](int64_t value) {
    const WallTime time = line.Read(value);
    if (pattern.ok() && second != FloorDiv(time.ms, 1000)) {
      second = FloorDiv(time.ms, 1000);
      shown = Formatted(*pattern, time, call.site.zone, text);
    }
    return shown;
  });
}

absl::StatusOr<Column> Reformat(const Call& call) {
  ByteBuffer text;
  return WithPattern<SimpleWriting>(call, [&](size_t row, const DatePattern& pattern) {
    const std::optional<TimestampParts> written = ParseDefault(call.operands[0].String(row));
    if (!written) return std::optional<Checked<Text>>();
    return std::optional(
        Formatted(pattern, written->LocalTimeIn(call.site.zone), absl::UTCTimeZone(), text));
  });
}

absl::StatusOr<Column> FromUnixTime(const Call& call) {
  ByteBuffer text;
  return WithPattern<SimpleWriting>(call, [&](size_t row, const DatePattern& pattern) {
    int64_t ms = 0;
    if (__builtin_mul_overflow(call.operands[0].Word(row), 1000, &ms)) return Checked<Text>();
    return Formatted(pattern, {ms}, call.site.zone, text);
  });
}

absl::StatusOr<Column> ToUnixTime(const Call& call) {
  return WithPattern<SimpleReading>(call, [&](size_t row, const DatePattern& pattern) {
    const Text text = call.operands[0].String(row);
    const std::optional<TimestampParts> written =
        call.operands.size() == 1 ? ParseDefault(text) : pattern.Parse(text);
    return written ? std::optional(FloorDiv(LaterInstantMs(*written, call.site.zone), 1000))
                   : std::nullopt;
  });
}

absl::StatusOr<Column> ToDate(const Call& call) {
  const auto day_of = [&](const std::optional<TimestampParts>& written) {
    return written ? std::optional(written->LocalTimeIn(call.site.zone).days()) : std::nullopt;
  };
  if (call.operands.size() == 1) {
    return MapRows<Text>(call, [&](Text text) {
      const std::optional<int64_t> day = day_of(ParseCastTimestamp(text));
      return day ? day : ParseDate(text, TimeSpelling::kLenient);
    });
  }
  return WithPattern<SimpleReading>(call, [&](size_t row, const DatePattern& pattern) {
    return day_of(pattern.Parse(call.operands[0].String(row)));
  });
}

// As in yyyy-dd-MM, whose text a cast would read as another day.
bool PutsDayBeforeMonth(Text pattern) {
  return pattern.find('y') < pattern.find('d') && pattern.find('d') < pattern.find('M');
}

// Text that does not follow the pattern is read as TRY_CAST reads it. For an instant, text without
// an offset is in the zone that a third operand names, or else in UTC.
absl::StatusOr<Column> ToTimestamp(const Call& call) {
  using Result = std::optional<Checked<int64_t>>;
  CompiledCache<NamedZone>& zones = call.site.Cached<Caches<Reading>>().zones;
  const Timeline line(call.result);
  const bool instant = call.result.kind() == kTimestampLtz;
  const auto read = [&](size_t row, const DatePattern& pattern) -> absl::StatusOr<Result> {
    const Text text = call.operands[0].String(row);
    std::optional<TimestampParts> written;
    if (call.operands.size() > 1) written = pattern.Parse(text);
    if (!written &&
        (call.operands.size() == 1 || !PutsDayBeforeMonth(call.operands[1].String(row)))) {
      written = ParseCastTimestamp(utf8::Trimmed(text));
    }
    if (!written || (!instant && written->is_local_iso())) return Result();
    NamedZone named{call.site.zone};
    if (call.operands.size() > 2) {
      WEIR_ASSIGN_OR_RETURN(named, zones.Get(call.operands[2].String(row)));
    }
    return Result(line.Make(line.Truncate(instant ? written->InstantIn(named.zone)
                                                  : written->LocalTimeIn(named.zone))));
  };
  return WithPattern<Reading>(call, read);
}

// The result has 3 digits, as in Flink. A literal argument is folded before an enclosing cast could
// ask for more digits, so its result keeps all the digits that it has.
template <Type::Kind kKind>
bool KeepsLiteralDigits(std::span<const Argument> arguments, Overload& overload) {
  return GivesTimestamp(kKind, FractionDigitsIn(arguments[0].text.value_or("")), overload);
}

absl::StatusOr<Column> ConvertZone(const Call& call) {
  auto& zones = call.site.Cached<CompiledCache<NamedZone>>();
  ByteBuffer out;
  return MapRows<Text, Text, Text>(
      call, [&](Text text, Text from_name, Text to_name) -> absl::StatusOr<std::optional<Text>> {
        const std::optional<TimestampParts> written = ParseDefault(text);
        if (!written) return std::optional<Text>();
        WEIR_ASSIGN_OR_RETURN(const NamedZone from, zones.Get(from_name));
        WEIR_ASSIGN_OR_RETURN(const NamedZone to, zones.Get(to_name));
        const WallTime time{ToWallClock(LaterInstantMs(*written, from.zone), to.zone),
                            written->ns_in_ms};
        out.Clear();
        AppendDateTime(time.ms, kTimestamp, TimeSpelling::kSql, 0, out);
        if (time.nanos_of_second() != 0) {
          out.Append(
              fmt::format(".{:09}", time.nanos_of_second()).substr(0, 1 + FractionDigitsIn(text)));
        }
        return std::optional(out.view());
      });
}

}  // namespace

void AddTimeTextFunctions(FunctionTable& table) {
  using TimeZoneUse = Function::TimeZoneUse;
  const auto add = [&](Text name, Type::Kind first, Type::Kind result, Kernel kernel,
                       decltype(Function::check) check,
                       TimeZoneUse time_zone_use = TimeZoneUse::kAlways) -> Function& {
    Function& function = AddFunction(table, name, {first, kString}, result, kernel);
    function.check = check;
    function.time_zone_use = time_zone_use;
    return function;
  };
  for (const Type::Kind kind : {kTimestampLtz, kTimestamp, kDate}) {
    add("date_format", kind, kString, FormatTimestamps, CheckCompiles<Writing, 1>,
        TimeZoneUse::kForInstants);
  }
  add("date_format", kString, kString, Reformat, CheckCompiles<SimpleWriting, 1>);
  add("from_unixtime", kBigint, kString, FromUnixTime, CheckCompiles<SimpleWriting, 1>);
  AddShorter(table);
  add("unix_timestamp", kString, kBigint, ToUnixTime, CheckCompiles<SimpleReading, 1>);
  AddShorter(table);
  add("to_date", kString, kDate, ToDate, CheckCompiles<SimpleReading, 1>);
  AddShorter(table);
  add("to_timestamp", kString, kOwnType, ToTimestamp, CheckCompiles<Reading, 1>).rule =
      KeepsLiteralDigits<kTimestamp>;
  AddShorter(table);
  Function& to_instant =
      AddFunction(table, "to_timestamp_ltz", {kString, kString, kString}, kOwnType, ToTimestamp);
  to_instant.rule = KeepsLiteralDigits<kTimestampLtz>;
  to_instant.check = [](std::span<const Argument> arguments) {
    WEIR_RETURN_IF_ERROR((CheckCompiles<Reading, 1>(arguments)));
    return CheckCompiles<NamedZone, 2>(arguments);
  };
  AddShorter(table, 2);
  AddFunction(table, "convert_tz", {kString, kString, kString}, kString, ConvertZone).check =
      [](std::span<const Argument> arguments) {
        WEIR_RETURN_IF_ERROR((CheckCompiles<NamedZone, 1>(arguments)));
        return CheckCompiles<NamedZone, 2>(arguments);
      };
}

}  // namespace weir::expr
