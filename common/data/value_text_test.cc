#include "common/data/value_text.h"

#include <string>

#include <gtest/gtest.h>

namespace weir {
namespace {

std::string Rounded(std::string_view text, int scale) {
  const std::optional<Int128> value = ParseDecimal(text, scale);
  if (!value) return "bad";
  if (!FitsDecimal(*value, Type::kMaxDecimalDigits)) return "too large";
  ByteBuffer out;
  AppendDecimal(*value, scale, out);
  return std::string(out.view());
}

std::string Printed(const Type& type, std::optional<int64_t> word) {
  if (!word) return "bad";
  ByteBuffer out;
  AppendAsPrinted(Column(type, {*word}), 0, out);
  return std::string(out.view());
}

TEST(ValueTextTest, RoundsDecimalsHalfUp) {
  EXPECT_EQ(Rounded("-1.005", 2), "-1.01");
  EXPECT_EQ(Rounded("+.5", 0), "1");
  EXPECT_EQ(Rounded("15E-3", 4), "0.0150");
  EXPECT_EQ(Rounded("0e999999999", 1), "0.0");
  EXPECT_EQ(Rounded(std::string(38, '9'), 0), std::string(38, '9'));
  EXPECT_EQ(Rounded("1e38", 0), "too large");
  EXPECT_EQ(Rounded("1.2.3", 0), "bad");
  EXPECT_EQ(Rounded("-", 0), "bad");
}

TEST(ValueTextTest, ReadsEachSpellingOfTimestampsAndPrintsAsJava) {
  const Type micros = Type::WithPrecision(Type::kTimestamp, 5);
  const auto read = [&](std::string_view text, TimeSpelling spelling) {
    return Printed(micros, ParseDateTime(text, micros, spelling));
  };
  EXPECT_EQ(read("1969-12-31 23:59:59.1234567", TimeSpelling::kSql), "1969-12-31T23:59:59.123450");
  EXPECT_EQ(read("2026-01-31T10:00", TimeSpelling::kIso), "2026-01-31T10:00");
  EXPECT_EQ(read("2026-1-3", TimeSpelling::kLenient), "2026-01-03T00:00");
  EXPECT_EQ(read("2026-01-31T10:00:00", TimeSpelling::kSql), "bad");
  EXPECT_EQ(read("2026-02-30 10:00:00", TimeSpelling::kSql), "bad");
  EXPECT_EQ(read("2026-02-30 10:00:00", TimeSpelling::kLenient), "bad");
  EXPECT_EQ(Printed(Type::kTimestampLtz, 0), "1970-01-01T00:00:00Z");
  EXPECT_EQ(Printed(Type::kInterval, 93'600'500), "PT26H0.5S");
  EXPECT_EQ(Printed(Type::Decimal(10, 8), 0), "0E-8");
}

}  // namespace
}  // namespace weir
