#include "common/time/timestamp.h"

#include <random>

#include "common/testing/status.h"
#include "common/time/clock.h"

namespace weir {
namespace {

std::string Reread(std::string_view text, const TimestampDefaults& defaults = {}) {
  const absl::StatusOr<int64_t> time = ParseTimestamp(text, defaults);
  return time.ok() ? FormatTimestamp(*time) : MessageOf(time.status());
}

TEST(TimestampTest, AgreesWithAbseilOverTenThousandYears) {
  std::mt19937_64 random(1);
  std::vector<int64_t> times = {kEarliestTimestamp, -1, 0, kLatestTimestamp};
  std::uniform_int_distribution<int64_t> any(kEarliestTimestamp, kLatestTimestamp);
  while (times.size() < 5000) times.push_back(any(random));
  for (const int64_t time : times) {
    const std::string text = FormatTimestamp(time);
    ASSERT_EQ(text, absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time),
                                     absl::UTCTimeZone()));
    ASSERT_EQ(ParseTimestamp(text).value_or(kMinTime), time);
  }
}

TEST(TimestampTest, WritesAnyInstant) {
  EXPECT_EQ(FormatTimestamp(kLatestTimestamp + 1), "10000-01-01T00:00:00.000Z");
  EXPECT_EQ(FormatTimestamp(kMaxTime), "292278994-08-17T07:12:55.807Z");
}

TEST(TimestampTest, ReadsTheSpellingsInUse) {
  for (const char* text : {"2026-01-31T22:00:00Z",
                           "2026-01-31 22:00",
                           "2026-01-31t22:00:00.000999999z",
                           "2026-02-01T03:30:00+05:30",
                           "2026-01-31 17:00:00,0 -0500",
                           "2026-01-31 23:00:00+01",
                           "2026-01-31T23:00:00+01:00[Europe/Berlin]",
                           "2026-01-31 22:00:00 UTC",
                           "20260131T220000Z",
                           "2026/1/31 22:00",
                           "31.01.2026 22:00:00",
                           "31.1.26, 22:00",
                           "31/01/2026 22:00",
                           "1/31/2026 10:00:00 PM",
                           "31/Jan/2026:23:00:00 +0100",
                           "31-JAN-26 10:00 pm",
                           "Sat, 31 Jan 2026 22:00:00 GMT",
                           "January 31st, 2026 at 10 PM",
                           "Sat Jan 31 22:00:00 UTC 2026",
                           "Sat Jan 31 2026 23:00:00 GMT+0100 (Central European)"}) {
    EXPECT_EQ(Reread(text), "2026-01-31T22:00:00.000Z") << text;
  }
  EXPECT_EQ(Reread("2026-01-31"), "2026-01-31T00:00:00.000Z");
  EXPECT_EQ(Reread("2026-01-31 12:00:00.5 AM"), "2026-01-31T00:00:00.500Z");
  EXPECT_EQ(Reread("2026-01-31T24:00:00"), "2026-02-01T00:00:00.000Z");
}

TEST(TimestampTest, RefusesWhatIsNoInstant) {
  for (const char* text : {"", "now", "1767261600", "20260131", "2026-01", "2026-01-31T",
                           "2026-01-31 10", "2026-01-31 10:00 CET", "2026-01-31 13:00 PM",
                           "2026-01-31T10:00:00.Z", "2026-01-31T10:00+25:00", "2026-01-311"}) {
    EXPECT_THAT(ParseTimestamp(text), FailsWith("is not a timestamp")) << text;
  }
  for (const char* text : {"2026-02-29", "2026-13-01", "2026-01-01 25:00", "2026-01-01 10:60"}) {
    EXPECT_THAT(ParseTimestamp(text), FailsWith("is not on the calendar")) << text;
  }
}

TEST(TimestampTest, NeverGuessesWhetherTheDayComesFirst) {
  EXPECT_THAT(ParseTimestamp("03/04/2026"), FailsWith("set `date_order`"));
  EXPECT_THAT(ParseTimestamp("26-04-03"), FailsWith("set `date_order`"));
  EXPECT_EQ(Reread("04/04/2026"), "2026-04-04T00:00:00.000Z");
  EXPECT_EQ(Reread("03/04/2026", {.date_order = DateOrder::kDayFirst}), "2026-04-03T00:00:00.000Z");
  EXPECT_EQ(Reread("3/4/26", {.date_order = DateOrder::kMonthFirst}), "2026-03-04T00:00:00.000Z");
  EXPECT_THAT(ParseTimestamp("13/04/2026", {.date_order = DateOrder::kMonthFirst}),
              FailsWith("when `date_order` is month_first"));
}

TEST(TimestampTest, TakesTheDefaultZoneOnlyWhereNoneIsNamed) {
  TimestampDefaults berlin;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/Berlin", &berlin.zone));
  EXPECT_EQ(Reread("2026-07-01 12:00", berlin), "2026-07-01T10:00:00.000Z");
  EXPECT_EQ(Reread("2026-07-01 12:00Z", berlin), "2026-07-01T12:00:00.000Z");
  EXPECT_EQ(Reread("2026-03-29 02:30", berlin), "2026-03-29T01:30:00.000Z");  // Skipped.
  EXPECT_EQ(Reread("2026-10-25 02:30", berlin), "2026-10-25T00:30:00.000Z");  // Repeated.
}

TEST(TimestampTest, PartsKeepTheOffsetAndEveryDigit) {
  const absl::StatusOr<TimestampParts> time = ReadTimestamp("1970-01-01 01:00:00.001002003+01");
  ASSERT_TRUE(time.ok());
  EXPECT_EQ(time->wall_ms, 3'600'001);
  EXPECT_EQ(time->ns_in_ms, 2003);
  EXPECT_EQ(time->InstantMs(absl::FixedTimeZone(7200)), 1);
}

}  // namespace
}  // namespace weir
