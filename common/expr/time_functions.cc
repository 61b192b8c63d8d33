// The calendar and the clock. An instant's fields are those in the session's time zone, but its
// arithmetic is in UTC, as in Flink.
#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/expr/kernel.h"
#include "common/expr/timeline.h"
#include "common/time/timestamp.h"

namespace weir {
namespace {

using enum Type::Kind;

constexpr std::array kTemporalKinds = {kTimestamp, kLocalTimestamp, kDate, kTime};

constexpr std::array<TimeUnit, 9> kUnits = {{{"millisecond", 1},
                                             {"second", 1000},
                                             {"minute", 60'000},
                                             {"hour", 3'600'000},
                                             {"day", kDayMs},
                                             {"week", 7 * kDayMs},
                                             {"month", 0, 1},
                                             {"quarter", 0, 3},
                                             {"year", 0, 12}}};

// Held within a million years, so that nothing here overflows.
WallTime Bounded(WallTime time) {
  return {std::clamp(time.ms, 100 * -kLatestTimestamp, 100 * kLatestTimestamp), time.nanos};
}

CivilDate DateOf(WallTime time) { return CivilDate::Of(time.days()); }

int64_t MonthsSinceYearZero(WallTime time) {
  const CivilDate date = DateOf(time);
  return date.year * 12 + date.month - 1;
}

int64_t DayOfYear(WallTime time) { return time.days() - CivilDate{DateOf(time).year}.Days() + 1; }
int64_t IsoDayOfWeek(WallTime time) { return FloorMod(time.days() + 3, 7) + 1; }

// A week belongs to the year of its Thursday.
WallTime Thursday(WallTime time) { return {time.ms + (4 - IsoDayOfWeek(time)) * kDayMs}; }

struct TimeField {
  std::string_view name;
  int64_t (*of)(WallTime time);
};

constexpr std::array<TimeField, 19> kFields = {{
    {"epoch", [](WallTime t) { return FloorDiv(t.ms, 1000); }},
    {"nanosecond", [](WallTime t) { return t.nanos_of_second(); }},
    {"microsecond", [](WallTime t) { return t.nanos_of_second() / 1000; }},
    {"millisecond", [](WallTime t) { return FloorMod(t.ms, 1000); }},
    {"second", [](WallTime t) { return FloorMod(t.ms, 60'000) / 1000; }},
    {"minute", [](WallTime t) { return FloorMod(t.ms, 3'600'000) / 60'000; }},
    {"hour", [](WallTime t) { return t.ms_of_day() / 3'600'000; }},
    {"day", [](WallTime t) { return DateOf(t).day; }},
    {"dow", [](WallTime t) { return IsoDayOfWeek(t) % 7 + 1; }},
    {"isodow", IsoDayOfWeek},
    {"doy", DayOfYear},
    {"week", [](WallTime t) { return (DayOfYear(Thursday(t)) + 6) / 7; }},
    {"month", [](WallTime t) { return DateOf(t).month; }},
    {"quarter", [](WallTime t) { return (DateOf(t).month + 2) / 3; }},
    {"year", [](WallTime t) { return DateOf(t).year; }},
    {"isoyear", [](WallTime t) { return DateOf(Thursday(t)).year; }},
    {"decade", [](WallTime t) { return DateOf(t).year / 10; }},
    {"century", [](WallTime t) { return (DateOf(t).year + 99) / 100; }},
    {"millennium", [](WallTime t) { return (DateOf(t).year + 999) / 1000; }},
}};

// Keeps the day of the month if there is one such, and else takes the last.
WallTime AddMonths(WallTime time, int64_t months) {
  CivilDate date = DateOf(time);
  date.month += months;
  date.day = std::min(date.day, date.DaysInMonth());
  return {date.Days() * kDayMs + time.ms_of_day(), time.nanos};
}

absl::StatusOr<int64_t> Add(const TimeUnit& unit, int64_t count, int64_t value,
                            const Timeline& line) {
  constexpr int64_t kMostMonths = 120'000;
  const int64_t most =
      unit.ms != 0 ? (kLatestTimestamp - kEarliestTimestamp) / unit.ms : kMostMonths / unit.months;
  if (count >= -most && count <= most) {
    WallTime time = Bounded(line.Read(value));
    time.ms += count * unit.ms;
    if (unit.months != 0) time = AddMonths(time, count * unit.months);
    if (time.ms >= kEarliestTimestamp && time.ms <= kLatestTimestamp) return line.Make(time);
  }
  return Invalid("adding {} to a timestamp leaves the years 0 to 9999", Counted(count, unit.name));
}

// Whole units, toward zero.
int64_t Difference(const TimeUnit& unit, WallTime from, WallTime to) {
  if (unit.ms != 0) return (to.ms - from.ms) / unit.ms;
  if (to.ms < from.ms) return -Difference(unit, to, from);
  const int64_t months = MonthsSinceYearZero(to) - MonthsSinceYearZero(from);
  return (AddMonths(from, months).ms > to.ms ? months - 1 : months) / unit.months;
}

WallTime Floor(const TimeUnit& unit, WallTime time) {
  // Flink's weeks start on Sunday here, and 1970 began on a Thursday.
  if (unit.ms != 0) return {time.ms - FloorMod(time.ms + 4 * kDayMs, unit.ms)};
  const int64_t months = FloorDiv(MonthsSinceYearZero(time), unit.months) * unit.months;
  return {CivilDate{0, months + 1}.Days() * kDayMs};
}

WallTime Ceil(const TimeUnit& unit, WallTime time) {
  const WallTime floor = Floor(unit, time);
  if (floor.ms == time.ms) return floor;
  return unit.ms != 0 ? WallTime{floor.ms + unit.ms} : AddMonths(floor, unit.months);
}

// Looks up the first operand in `choices` once, and passes that and the other operands to
// `function`.
template <typename... Args>
absl::StatusOr<Column> MapBy(const auto& choices, const Call& call, auto function) {
  const Operand& name = call.operands[0];
  for (const auto& choice : choices) {
    if (!name.constant() || choice.name != name.String(0)) continue;
    return MapRows<Args...>(call.Without(1),
                            [&](Args... arguments) { return function(choice, arguments...); });
  }
  return Invalid("'{}' is not a unit of time", Excerpt(name.String(0)));
}

// Of the last operand.
Timeline TimelineOf(const Call& call) {
  return Timeline(call.operands.back().column().type(), call.site.zone);
}

absl::StatusOr<Column> Extract(const Call& call) {
  const Timeline line = TimelineOf(call);
  return MapBy<int64_t>(kFields, call, [&](const TimeField& field, int64_t value) {
    return field.of(Bounded(line.Read(value)));
  });
}

absl::StatusOr<Column> ExtractFromInterval(const Call& call) {
  const bool months = call.operands[1].column().type() == kMonths;
  return MapBy<int64_t>(kUnits, call, [&](const TimeUnit& unit, int64_t size) -> int64_t {
    if (months != (unit.months != 0)) return 0;
    if (months) return unit.months == 12 ? size / 12 : size % 12 / unit.months;
    return unit.ms >= kDayMs ? size / unit.ms : size % (&unit + 1)->ms / unit.ms;
  });
}

absl::StatusOr<Column> AddUnits(const Call& call) {
  return MapBy<int64_t, int64_t>(
      kUnits, call, [line = TimelineOf(call)](const TimeUnit& unit, int64_t count, int64_t value) {
        return Add(unit, count, value, line);
      });
}

// A date with hours added to it is a timestamp.
bool AddsWholeDays(std::span<const Argument> arguments, Overload& overload) {
  const std::optional<TimeUnit> unit = FindTimeUnit(arguments[0].text.value_or(""));
  if (unit && unit->ms % kDayMs != 0) {
    overload.result = overload.parameters[2] = Type::WithPrecision(kLocalTimestamp, 6);
  }
  return true;
}

// A timestamp plus `sign` times some milliseconds, which needs no calendar.
absl::StatusOr<Column> Shift(const Call& call, int64_t sign) {
  bool overflow = false;
  absl::StatusOr<Column> shifted = MapRows<int64_t, int64_t>(
      call, [&, factor = sign * call.result.ticks_per_ms()](int64_t ticks, int64_t ms) {
        int64_t span = 0;
        overflow |= __builtin_mul_overflow(ms, factor, &span);
        overflow |= __builtin_add_overflow(ticks, span, &ticks);
        return ticks;
      });
  if (overflow) return Invalid("an interval takes a {} beyond its range", call.result.ToSql());
  return shifted;
}

// The value and the interval come in either order.
template <int kSign>
absl::StatusOr<Column> AddInterval(const Call& call) {
  const bool swapped = call.operands[0].column().type() != call.result;
  const std::array operands = {call.operands[swapped ? 1 : 0], call.operands[swapped ? 0 : 1]};
  const bool months = operands[1].column().type() == kMonths;
  const Call ordered{operands, call.rows, call.result, call.site};
  if (!months && call.result.is_timestamp()) return Shift(ordered, kSign);
  const bool whole_days = !months && call.result == kDate;
  const Timeline line(call.result);
  return MapRows<int64_t, uint64_t>(ordered, [&](int64_t value, uint64_t size) {
    auto count = static_cast<int64_t>(size * kSign);
    if (whole_days) count -= count % kDayMs;
    return months ? Add({"month", 0, 1}, count, value, line) : Add(kUnits[0], count, value, line);
  });
}

absl::StatusOr<Column> Differences(const Call& call) {
  return MapBy<int64_t, int64_t>(
      kUnits, call, [line = TimelineOf(call)](const TimeUnit& unit, int64_t from, int64_t to) {
        return static_cast<int32_t>(
            Difference(unit, Bounded(line.Read(from)), Bounded(line.Read(to))));
      });
}

template <WallTime kRound(const TimeUnit&, WallTime)>
absl::StatusOr<Column> RoundTo(const Call& call) {
  return MapBy<int64_t>(kUnits, call,
                        [line = TimelineOf(call)](const TimeUnit& unit, int64_t value) {
                          return line.Make(kRound(unit, Bounded(line.Read(value))));
                        });
}

// As in Flink, NULL beyond the years 0 to 9999. A double holds every millisecond of those exactly.
std::optional<int64_t> FromEpochMs(double ms) {
  const bool valid = ms >= kEarliestTimestamp && ms <= kLatestTimestamp;
  return valid ? std::optional(static_cast<int64_t>(ms)) : std::nullopt;
}

absl::StatusOr<Column> FromEpoch(const Call& call) {
  std::optional<int32_t> refused;
  absl::StatusOr<Column> times =
      call.operands.size() == 1
          ? MapRows<double>(call, [](double ms) { return FromEpochMs(ms); })
          : MapRows<double, int32_t>(call, [&](double number, int32_t precision) {
              if (precision != 0 && precision != 3) refused = precision;
              return FromEpochMs(precision == 0 ? number * 1000 : number);
            });
  if (!refused) return times;
  return Invalid("to_timestamp_ltz takes 0 for seconds or 3 for milliseconds, not {}", *refused);
}

// The rows of a batch share one reading of the clock.
absl::StatusOr<Column> Now(const Call& call) {
  int64_t now = SystemClock().NowMs();
  if (call.result == kBigint) {
    now /= 1000;
  } else if (call.result != kTimestamp) {
    const Timeline line(call.result);
    now = *line.TryMake(line.Truncate({ToWallClock(now, call.site.zone)}));
  }
  return Column(call.result, std::vector<int64_t>(call.rows, now));
}

void AddClocks(FunctionTable& table) {
  for (const auto& [name, kind] : {std::pair("now", kTimestamp),
                                   {"proctime", kTimestamp},
                                   {"current_timestamp", kTimestamp},
                                   {"current_row_timestamp", kTimestamp},
                                   {"localtimestamp", kLocalTimestamp},
                                   {"current_date", kDate},
                                   {"current_time", kTime},
                                   {"localtime", kTime},
                                   {"unix_timestamp", kBigint}}) {
    Function& clock = AddFunction(table, name, {}, kind, Now);
    clock.deterministic = false;
    if (kind != kTimestamp) clock.zoning = Function::Zoning::kAlways;
  }
}

std::vector<std::string> NamesOf(const auto& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.emplace_back(choice.name);
  return names;
}

}  // namespace

std::vector<std::string> TimeFieldNames() { return NamesOf(kFields); }
std::vector<std::string> TimeUnitNames() { return NamesOf(kUnits); }

std::optional<TimeUnit> FindTimeUnit(std::string_view name) {
  const auto* unit = std::ranges::find(kUnits, name, &TimeUnit::name);
  return unit != kUnits.end() ? std::optional(*unit) : std::nullopt;
}

void AddTimeFunctions(FunctionTable& table) {
  constexpr auto kZoned = Function::Zoning::kForInstants;
  for (const Type::Kind kind : kTemporalKinds) {
    AddFunction(table, "extract", {kString, kind}, kBigint, Extract).zoning = kZoned;
    AddFunction(table, "floor to", {kString, kind}, kind, RoundTo<Floor>).zoning = kZoned;
    AddFunction(table, "ceil to", {kString, kind}, kind, RoundTo<Ceil>).zoning = kZoned;
    AddFunction(table, "timestampadd", {kString, kBigint, kind}, kind, AddUnits).rule =
        kind == kDate ? AddsWholeDays : nullptr;
    for (const Type::Kind interval : {kInterval, kMonths}) {
      AddFunction(table, "+", {kind, interval}, kind, AddInterval<1>);
      AddFunction(table, "+", {interval, kind}, kind, AddInterval<1>);
      AddFunction(table, "-", {kind, interval}, kind, AddInterval<-1>);
    }
  }
  for (const Type::Kind interval : {kInterval, kMonths}) {
    AddFunction(table, "extract", {kString, interval}, kBigint, ExtractFromInterval);
  }
  AddFunction(table, "timestampdiff", {kString, kAnyType, kAnyType}, kInt, Differences).rule =
      [](std::span<const Argument> /*arguments*/, Overload& overload) {
        return std::ranges::count(kTemporalKinds, overload.parameters[1].kind()) > 0;
      };
  AddFunction(table, "to_timestamp_ltz", {kDouble, kInt}, kTimestamp, FromEpoch);
  AddShorter(table);
  AddClocks(table);
}

}  // namespace weir
