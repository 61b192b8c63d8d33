#include "common/base/json.h"

#include <gtest/gtest.h>

#include "proto/control.pb.h"

namespace weir {
namespace {

TEST(JsonTest, NumbersAreNumbersAndAbsenceIsNull) {
  proto::ToJobManager::Pace pace;
  EXPECT_EQ(JsonValue(pace).text(), R"({"group": 0, "watermark": null})");
  pace.set_watermark(1'767'261'600'000);
  EXPECT_EQ(JsonValue(pace).text(), R"({"group": 0, "watermark": 1767261600000})");
}

TEST(JsonTest, ValuesNest) {
  const std::vector<std::string> words = {"a", "\""};
  EXPECT_EQ(JsonValue::Object({{"words", JsonValue::Array(words)},
                               {"none", JsonValue::Array()},
                               {"absent", JsonValue::If(false, 1)},
                               {"flag", true},
                               {"share", 0.5}})
                .text(),
            R"({"words": ["a", "\""], "none": [], "absent": null, "flag": true, "share": 0.5})");
}

TEST(JsonTest, AnyBytesMakeAValidString) {
  EXPECT_EQ(JsonValue("a\"b\\c,\n\x1b\x7f é \xff").text(), R"("a\"b\\c,\n\u001b\u007f é \\xff")");
  EXPECT_EQ(JsonValue("\u00801\u0081").text(), R"("\\xc2\\x801\\xc2\\x81")");
}

TEST(JsonTest, NumbersKeepEveryDigit) {
  EXPECT_EQ(JsonValue::Array({INT64_MIN, UINT64_MAX, 5.0, JsonValue::Number("0.10")}).text(),
            "[-9223372036854775808, 18446744073709551615, 5, 0.10]");
}

TEST(JsonTest, WhatIsMissingOrOfAnotherTypeReadsAsEmpty) {
  const JsonValue json = JsonValue::Parse(R"({"kvs": [{"id": "9007199254740993", "n": 7}]})");
  EXPECT_EQ(json.Integer("/kvs/0/id"), 9'007'199'254'740'993);
  EXPECT_EQ(json.Elements("/kvs").at(0).Integer("/n"), 7);
  EXPECT_EQ(json.String("/kvs/0/n"), "");
  EXPECT_FALSE(json.Has("/kvs/1"));
  EXPECT_FALSE(json.Has("/kvs/name"));
  EXPECT_FALSE(JsonValue::Parse(R"({"kvs": [)").Has("/kvs"));
}

}  // namespace
}  // namespace weir
