// The calendar and the clock. An instant's fields are those in the session's time zone, but its
// arithmetic is in UTC, as in Flink.
#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "common/time/timestamp.h"
#include "expr/kernel.h"
#include "expr/numbers.h"
#include "expr/timeline.h"

namespace weir::expr {
namespace {

using enum Type::Kind;

constexpr std::array kTemporalKinds = {kTimestampLtz, kTimestamp, kDate, kTime};

constexpr std::array<TimeUnit, 9> kUnits = {{{"millisecond", 1},
                                             {"second", 1000},
                                             {"minute", 60'000},
                                             {"hour", 3'600'000},
                                             {"day", kDayMs},
                                             {"week", 7 * kDayMs},
                                             {"month", 0, 1},
                                             {"quarter", 0, 3},
                                             {"year", 0, 12}}};

// Clamps a time to the calendar's range. Only a plug-in can produce one outside it.
WallTime Bounded(WallTime time) {
  return {std::clamp(time.ms, -kFurthestMs, kFurthestMs), time.nanos};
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

// Keeps the day of the month, or takes the last day of a shorter month.
WallTime AddMonths(WallTime time, int64_t months) {
  CivilDate date = DateOf(time);
  date.month += months;
  date.day = std::min(date.day, date.DaysInMonth());
  return {date.Days() * kDayMs + time.ms_of_day(), time.nanos};
}

// The result has to lie in the years 0 to 9999.
Checked<int64_t> Add(const TimeUnit& unit, Int128 count, int64_t value, const Timeline& line) {
  constexpr int64_t kMostMonths = 120'000;
  const int64_t most =
      unit.ms != 0 ? (kLatestTimestamp - kEarliestTimestamp) / unit.ms : kMostMonths / unit.months;
  if (count < -most || count > most) return {};
  WallTime time = Bounded(line.Read(value));
  time.ms += static_cast<int64_t>(count) * unit.ms;
  if (unit.months != 0) time = AddMonths(time, static_cast<int64_t>(count) * unit.months);
  return time.has_four_digit_year() ? line.Make(time) : Checked<int64_t>();
}

// Whole units, toward zero.
int64_t Difference(const TimeUnit& unit, WallTime from, WallTime to) {
  if (to < from) return -Difference(unit, to, from);
  if (unit.ms != 0) return (to.ms - from.ms - (to.nanos < from.nanos ? 1 : 0)) / unit.ms;
  const int64_t months = MonthsSinceYearZero(to) - MonthsSinceYearZero(from);
  return (AddMonths(from, months) > to ? months - 1 : months) / unit.months;
}

WallTime Floor(const TimeUnit& unit, WallTime time) {
  // Flink's weeks start on Sunday here, and 1970 began on a Thursday.
  if (unit.ms != 0) return {time.ms - FloorMod(time.ms + 4 * kDayMs, unit.ms)};
  const int64_t months = FloorDiv(MonthsSinceYearZero(time), unit.months) * unit.months;
  return {CivilDate{0, months + 1}.Days() * kDayMs};
}

WallTime Ceil(const TimeUnit& unit, WallTime time) {
  const WallTime floor = Floor(unit, time);
  if (floor == time) return floor;
  return unit.ms != 0 ? WallTime{floor.ms + unit.ms} : AddMonths(floor, unit.months);
}

// Looks up the first operand in `choices` once, and passes that and the other operands to
// `function`.
template <typename... Args>
absl::StatusOr<Column> MapBy(const auto& choices, const Call& call, auto function) {
  const Operand& name = call.operands[0];
  for (const auto& choice : choices) {
    if (!name.constant() || choice.name != name.String(0)) continue;
    return MapRows<std::string_view, Args...>(
        call, [&](std::string_view, Args... arguments) { return function(choice, arguments...); });
  }
  return Invalid("'{}' is not a unit of time", Excerpt(name.String(0)));
}

// Of the last operand.
Timeline TimelineOf(const Call& call) {
  return Timeline(call.operands.back().column().type(), call.site.zone);
}

absl::StatusOr<Column> Extract(const Call& call) {
  // An instant's seconds since 1970 are the same in every zone.
  const Timeline line = call.operands[0].String(0) == "epoch"
                            ? Timeline(call.operands[1].column().type())
                            : TimelineOf(call);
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
    overload.result = overload.parameters[2] = Type::WithPrecision(kTimestamp, 6);
  }
  return true;
}

// A timestamp plus some milliseconds, which needs no calendar.
absl::StatusOr<Column> Shift(const Call& call, bool swapped, int sign) {
  const int64_t per_ms = call.result.ticks_per_ms();
  const auto furthest =
      static_cast<int64_t>(std::min<Int128>(Int128{kFurthestMs} * per_ms, INT64_MAX));
  return MapRows<int64_t, int64_t>(call, [=](int64_t ticks, int64_t ms) {
    if (swapped) std::swap(ticks, ms);
    const Int128 shifted = ticks + Int128{ms} * (sign * per_ms);
    return Checked<int64_t>{static_cast<int64_t>(shifted),
                            shifted >= -furthest && shifted <= furthest};
  });
}

// The value and the interval come in either order.
template <int kSign>
absl::StatusOr<Column> AddInterval(const Call& call) {
  const bool swapped = call.operands[0].column().type() != call.result;
  const bool months = call.operands[swapped ? 0 : 1].column().type() == kMonths;
  if (!months && call.result.is_timestamp()) return Shift(call, swapped, kSign);
  const Timeline line(call.result, call.site.zone);
  return MapRows<int64_t, int64_t>(call, [&](int64_t value, int64_t size) {
    if (swapped) std::swap(value, size);
    return Add(months ? TimeUnit{"month", 0, 1} : kUnits[0], Int128{size} * kSign, value, line);
  });
}

absl::StatusOr<Column> Differences(const Call& call) {
  return MapBy<int64_t, int64_t>(
      kUnits, call, [line = TimelineOf(call)](const TimeUnit& unit, int64_t from, int64_t to) {
        const int64_t count = Difference(unit, Bounded(line.Read(from)), Bounded(line.Read(to)));
        return Checked<int64_t>{count, std::in_range<int32_t>(count)};
      });
}

template <WallTime kRound(const TimeUnit&, WallTime)>
absl::StatusOr<Column> RoundTo(const Call& call) {
  const Timeline line = TimelineOf(call);
  const Timeline utc(call.result);
  const bool of_day = call.result.kind() == kTime;
  return MapBy<int64_t>(kUnits, call, [&](const TimeUnit& unit, int64_t value) {
    const WallTime time = Bounded(line.Read(value));
    const WallTime rounded = kRound(unit, time);
    if (of_day && rounded.ms >= kDayMs) return Checked<int64_t>();
    if (rounded != time && (unit.ms == 0 || unit.ms >= kDayMs)) return line.Make(rounded);
    // The instant keeps its offset, since the wall clock is ambiguous in an hour that is repeated.
    return utc.Make({Bounded(utc.Read(value)).ms + (rounded.ms - time.ms), rounded.nanos});
  });
}

absl::Status CheckEpochDigits(int64_t digits) {
  if (digits >= 0 && digits <= 9) return absl::OkStatus();
  return Invalid(
      "to_timestamp_ltz takes a precision from 0 to 9, such as 0 for seconds or 3 for "
      "milliseconds, not {}",
      digits);
}

// Of a number that counts seconds with `digits` of their fraction.
std::optional<Int128> EpochNanos(const Operand& numbers, size_t row, int digits) {
  const Type& type = numbers.column().type();
  if (type.kind() == kDecimal) {
    Decimal number{ValueAt<Int128>(numbers, row), type.scale()};
    // Rounding could carry into the next second.
    if (const int excess = number.scale + digits - 9; excess > 0) {
      number.digits -= number.digits % PowerOfTen(excess);
    }
    return Rescale(number, 9 - digits);
  }
  const auto number = ValueAt<double>(numbers, row);
  return std::isfinite(number) ? DoubleToDecimal(number, 9 - digits) : std::nullopt;
}

// A fast path for whole seconds or milliseconds. Returns nullopt unless it applies to every row.
std::optional<Column> FromWholeEpochs(const Call& call) {
  const Operand& numbers = call.operands[0];
  const Operand* const precision = call.operands.size() > 1 ? &call.operands[1] : nullptr;
  const int64_t digits = precision != nullptr ? precision->Word(0) : 3;
  if (!numbers.column().type().is_floating() || call.result.precision() != 3 ||
      (digits != 0 && digits != 3) ||
      (precision != nullptr && (!precision->constant() || precision->IsNull(0)))) {
    return std::nullopt;
  }
  std::vector<int64_t> times(call.rows);
  for (size_t row = 0; row < call.rows; ++row) {
    const auto number = ValueAt<double>(numbers, row);
    if (!(std::abs(number) < 0x1p50)) return std::nullopt;
    const auto whole = static_cast<int64_t>(number);
    times[row] = digits == 0 ? whole * 1000 : whole;
    if (static_cast<double>(whole) != number || !WallTime{times[row]}.has_four_digit_year()) {
      return std::nullopt;
    }
  }
  Column column(call.result, std::move(times));
  for (size_t row = 0; numbers.column().may_have_nulls() && row < call.rows; ++row) {
    if (numbers.IsNull(row)) column.SetNull(row);
  }
  return column;
}

// The result has to lie in the years 0 to 9999.
absl::StatusOr<Column> FromEpoch(const Call& call) {
  if (std::optional<Column> whole = FromWholeEpochs(call)) return *std::move(whole);
  constexpr int64_t kMsNanos = 1'000'000;
  const Operand& numbers = call.operands[0];
  const Timeline line(call.result);
  return ForRows(call, [&](size_t row) -> absl::StatusOr<Checked<int64_t>> {
    const int64_t digits = call.operands.size() > 1 ? call.operands[1].Word(row) : 3;
    WEIR_RETURN_IF_ERROR(CheckEpochDigits(digits));
    const std::optional<Int128> nanos = EpochNanos(numbers, row, static_cast<int>(digits));
    if (!nanos || !IntegerRange(kBigint).Holds(*nanos / kMsNanos - 1)) return Checked<int64_t>();
    const int64_t within = FloorMod(static_cast<int64_t>(*nanos % kMsNanos), kMsNanos);
    const WallTime time{static_cast<int64_t>((*nanos - within) / kMsNanos), within};
    return time.has_four_digit_year() ? line.Make(line.Truncate(time)) : Checked<int64_t>();
  });
}

// The result has the digits that a literal precision asks for, and at least 3. A number is taken as
// a decimal only where a double might not hold it.
bool FromEpochType(std::span<const Argument> arguments, Overload& overload) {
  const int64_t digits = arguments.size() > 1 ? arguments[1].integer.value_or(3) : 3;
  return GivesTimestamp(kTimestampLtz, digits, overload) &&
         (overload.parameters[0] == kDouble || digits > 3 || arguments[0].type.scale() > 0);
}

// The rows of a batch share one reading of the clock.
absl::StatusOr<Column> Now(const Call& call) {
  int64_t now = SystemClock().NowMs();
  if (call.result == kBigint) {
    now /= 1000;
  } else if (call.result != kTimestampLtz) {
    const Timeline line(call.result);
    now = *line.TryMake(line.Truncate({ToWallClock(now, call.site.zone)}));
  }
  return Column(call.result, std::vector<int64_t>(call.rows, now));
}

void AddClocks(FunctionTable& table) {
  for (const auto& [name, kind] : {std::pair("now", kTimestampLtz),
                                   {"proctime", kTimestampLtz},
                                   {"current_timestamp", kTimestampLtz},
                                   {"current_row_timestamp", kTimestampLtz},
                                   {"localtimestamp", kTimestamp},
                                   {"current_date", kDate},
                                   {"current_time", kTime},
                                   {"localtime", kTime},
                                   {"unix_timestamp", kBigint}}) {
    Function& clock = AddFunction(table, name, {}, kind, Now);
    clock.deterministic = false;
    if (kind != kTimestampLtz) clock.time_zone_use = Function::TimeZoneUse::kAlways;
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
  constexpr auto kZoned = Function::TimeZoneUse::kForInstants;
  for (const Type::Kind kind : kTemporalKinds) {
    AddFunction(table, "extract", {kString, kind}, kBigint, Extract).time_zone_use = kZoned;
    AddFunction(table, "floor to", {kString, kind}, kind, RoundTo<Floor>).time_zone_use = kZoned;
    AddFunction(table, "ceil to", {kString, kind}, kind, RoundTo<Ceil>).time_zone_use = kZoned;
    Function& add = AddFunction(table, "timestampadd", {kString, kBigint, kind}, kind, AddUnits);
    add.rule = kind == kDate ? AddsWholeDays : nullptr;
    add.time_zone_use = kZoned;
    for (const Type::Kind interval : {kInterval, kMonths}) {
      const auto time_zone_use = interval == kMonths ? kZoned : Function::TimeZoneUse::kNever;
      AddFunction(table, "+", {kind, interval}, kind, AddInterval<1>).time_zone_use = time_zone_use;
      AddFunction(table, "+", {interval, kind}, kind, AddInterval<1>).time_zone_use = time_zone_use;
      AddFunction(table, "-", {kind, interval}, kind, AddInterval<-1>).time_zone_use =
          time_zone_use;
    }
  }
  for (const Type::Kind interval : {kInterval, kMonths}) {
    AddFunction(table, "extract", {kString, interval}, kBigint, ExtractFromInterval);
  }
  Function& difference =
      AddFunction(table, "timestampdiff", {kString, kAnyType, kAnyType}, kInt, Differences);
  difference.time_zone_use = kZoned;
  difference.rule = [](std::span<const Argument> /*arguments*/, Overload& overload) {
    return std::ranges::count(kTemporalKinds, overload.parameters[1].kind()) > 0;
  };
  for (const Type::Kind kind : {kDecimal, kDouble}) {
    Function& from_epoch =
        AddFunction(table, "to_timestamp_ltz", {kind, kInt}, kOwnType, FromEpoch);
    from_epoch.rule = FromEpochType;
    from_epoch.check = CheckInteger<CheckEpochDigits, 1>;
  }
  AddShorter(table);
  AddClocks(table);
}

}  // namespace weir::expr
