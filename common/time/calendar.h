// The proleptic Gregorian calendar, over days since 1970-01-01.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "common/time/clock.h"

namespace weir {

inline constexpr int64_t kDaySeconds = 86'400;
inline constexpr int64_t kDayMs = kDaySeconds * 1000;

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kDayNames = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
inline constexpr std::array<std::string_view, 2> kHalvesOfDay = {"AM", "PM"};

// The quotient rounded down, also for times before 1970.
inline int64_t FloorDiv(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

struct CivilDate {
  // The calendar repeats every 400 years, which lets it go on where std::chrono's years end.
  static constexpr int64_t kEraDays = 146'097;

  static CivilDate Of(int64_t days) {
    const std::chrono::year_month_day date{
        std::chrono::sys_days(std::chrono::days(FloorMod(days, kEraDays)))};
    return {static_cast<int>(date.year()) + FloorDiv(days, kEraDays) * 400,
            static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day())};
  }

  // A month or a day out of range runs on into the years or months around it.
  int64_t Days() const {
    const int64_t whole_year = year + FloorDiv(month - 1, 12);
    const std::chrono::sys_days first =
        std::chrono::year(static_cast<int>(FloorMod(whole_year, 400))) /
        static_cast<int>(FloorMod(month - 1, 12) + 1) / 1;
    return first.time_since_epoch().count() + FloorDiv(whole_year, 400) * kEraDays + day - 1;
  }

  int64_t DaysInMonth() const {
    return CivilDate{year, month + 1, 1}.Days() - CivilDate{year, month, 1}.Days();
  }

  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;
};

}  // namespace weir
