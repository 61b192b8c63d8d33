// JSON and CSV as people save them, read through the file source.
#include <random>

#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "connectors/source_harness.h"
#include "formats/decoder.h"

namespace weir::connectors {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

// For text whose characters are all below U+0800.
std::string Utf16(std::string_view text, bool big_endian) {
  std::string wide;
  for (size_t i = 0; i < text.size(); ++i) {
    int code = static_cast<uint8_t>(text[i]);
    if (code >= 0x80) code = (code & 0x1f) << 6 | (text[++i] & 0x3f);
    wide += static_cast<char>(big_endian ? code >> 8 : code);
    wide += static_cast<char>(big_endian ? code : code >> 8);
  }
  return wide;
}

std::string WithNewline(std::string_view text, std::string_view newline) {
  std::string result;
  for (const char& byte : text) result += byte == '\n' ? newline : std::string_view(&byte, 1);
  return result;
}

testing::Matcher<std::string> Bad(int line, const std::string& words) {
  return AllOf(StartsWith(fmt::format("! in line {}: ", line)), HasSubstr(words));
}

class FormatTest : public testing::Test {
 protected:
  FormatTest() {
    MutableFileOf(source_.spec).set_path(folder_ / "in");
    source_.schema = {
        {"page_id", Type::kString}, {"price", Type::kDouble}, {"ts", Type::kTimestampLtz}};
  }

  proto::Format& format() { return *source_.spec.mutable_format(); }

  // Reads a record at a time. Checks on the way that other batch sizes give the same, and so does
  // restoring after every record.
  Lines Read(std::string_view contents) {
    folder_.Write("in", contents);
    Lines singly = source_.ReadAll(1);
    if (!singly.empty() && singly[0].starts_with("!!")) return singly;
    EXPECT_EQ(ReadWithRestores(), singly);
    EXPECT_EQ(BadRowsLast(source_.ReadAll(7)), BadRowsLast(singly));
    EXPECT_EQ(BadRowsLast(source_.ReadAll(1024)), BadRowsLast(singly));
    return singly;
  }

  // The same rows come from `text` however it is stored.
  void ExpectHoweverStored(const std::string& text, const Lines& rows) {
    SCOPED_TRACE(text);
    const std::string unended = text.substr(0, text.find_last_not_of('\n') + 1);
    const std::vector<std::string> variants = {
        text,
        unended,
        "\ufeff" + WithNewline(text, "\r\n"),
        WithNewline(text, "\r"),
        "\n \n" + WithNewline(text, "\n\n"),
        "\xff\xfe" + Utf16(WithNewline(text, "\r\n"), false),
        "\xfe\xff" + Utf16(text, true),
        Gzip(text),
        Gzip(text.substr(0, 20)) + Gzip(text.substr(20)) + std::string(3, '\0'),
        Gzip("\xff\xfe" + Utf16(text, false))};
    for (size_t i = 0; i < variants.size(); ++i)
      EXPECT_EQ(Read(variants[i]), rows) << "variant " << i;
  }

  const Lines clean_rows_ = {"a|1234.5|1768384800000", "é b|1.125|1770112800000"};
  ScratchFolder folder_;
  SourceHarness source_;

 private:
  static Lines BadRowsLast(Lines lines) {
    std::ranges::stable_partition(lines, [](const std::string& line) { return line[0] != '!'; });
    return lines;
  }

  Lines ReadWithRestores() {
    Lines lines;
    EXPECT_OK(source_.Start());
    while (source_.AnyReady() && !HasFailure()) {
      const absl::StatusOr<Lines> round = source_.ReadRound(1);
      EXPECT_OK(round);
      for (const std::string& line : round.value_or(Lines())) lines.push_back(line);
      EXPECT_OK(source_.Restore(source_.Snapshot()));
    }
    return lines;
  }
};

using JsonTest = FormatTest;

TEST_F(JsonTest, EveryLayoutGivesTheSameRows) {
  const std::string first = R"({"page_id":"a","price":1234.5,"ts":1768384800000})";
  const std::string second =
      R"({"ts": "2026-02-03 10:00", "x": [{"}": "\"{"}], "price": "1.125", "page_id": "\u00e9 b"})";
  const std::string pretty =
      "{\n  \"page_id\": \"a\",\n  \"price\": 1234.5,\n  \"ts\": 1768384800000\n}";
  ExpectHoweverStored(first + "\n " + second + " \n", clean_rows_);
  ExpectHoweverStored("[" + first + "," + second + "]\n", clean_rows_);
  ExpectHoweverStored("[\n" + pretty + ",\n  " + second + "\n]\n", clean_rows_);
  ExpectHoweverStored("[" + first + "]\n[" + second + "]\n", clean_rows_);
  ExpectHoweverStored(pretty + "\n" + second + "\n", clean_rows_);
}

TEST_F(JsonTest, AFileMayHaveNoRows) {
  for (const char* text : {"", "\n\n", "\ufeff", "[]", "[\n]\n"})
    EXPECT_THAT(Read(text), IsEmpty());
}

TEST_F(JsonTest, ABrokenLineIsOneBadRowWhereverItStands) {
  source_.schema = {{"n", Type::kInt}};
  for (const std::string broken : {R"({"n": 12x)",
                                   R"({"n":)",
                                   R"({"x":[)",
                                   R"({"n":1,)",
                                   "{",
                                   R"({"x":"open)",
                                   R"({"n":1}})",
                                   R"({"n":1} x)",
                                   R"({"n":1}{"n":2})",
                                   R"({"n":1},{"n":2})",
                                   R"({"n":1}])",
                                   R"({"n":1,})",
                                   R"({"x":tru})",
                                   R"({"x":01})",
                                   R"({"x":1.})",
                                   R"({"x":NaN})",
                                   R"({"x":"a":1})",
                                   R"({"x":[1 2]})",
                                   R"({"x":[1,]})",
                                   R"({"x":{"y"}})",
                                   R"({"x":[1}})",
                                   R"({"x":"\q"})",
                                   R"({"\q":1})",
                                   R"({"x":"\ud800"})",
                                   "{\"x\":\"\xff\"}",
                                   "{\"x\":\"\t\"}",
                                   "{'n':1}",
                                   "[1]",
                                   "[INFO] up",
                                   "7",
                                   "null",
                                   "]",
                                   R"({"x":"a"b})",
                                   R"({"x":1"a"})"}) {
    SCOPED_TRACE(broken);
    EXPECT_THAT(Read(fmt::format("{0}\n{{\"n\":1}}\n\n{0}\n{{\"n\":2}}\n{0}", broken)),
                ElementsAre(Bad(1, ""), "1", Bad(4, ""), "2", Bad(6, "")));
  }
}

TEST_F(JsonTest, TwoHalvesOfARecordAreTwoBadRows) {
  source_.schema = {{"n", Type::kInt}};
  EXPECT_THAT(Read("{}\n{\"n\":1\n\"x\":2}\n{\"x\":\"a\nb\"}\n{\"n\":3}"),
              ElementsAre("null", Bad(2, "closing brace"), Bad(3, "not a JSON object"),
                          Bad(4, "closing quote"), Bad(5, ""), "3"));
}

TEST_F(JsonTest, DamageAtRandomSpoilsOnlyItsOwnLine) {
  source_.schema = {{"n", Type::kInt}, {"tags", Type::ArrayOf(Type::kString)}};
  std::mt19937 random(7);
  const std::string_view bytes = "{}[]\",:\\ 1x\xc3";
  std::string text;
  for (int n = 0; n < 300; ++n) {
    std::string damaged = R"({"tags":["a","b\n"],"x":{"y":[1,{"z":null}]},"n":-1})";
    for (int i = 0; i < 2; ++i) damaged[random() % damaged.size()] = bytes[random() % bytes.size()];
    text += fmt::format("{{\"n\":{}}}\n{}\n", n, damaged);
  }
  const Lines lines = Read(text);
  ASSERT_EQ(lines.size(), 600);
  for (int n = 0; n < 300; ++n) EXPECT_EQ(lines[2 * n], fmt::format("{}|null", n));
}

TEST_F(JsonTest, ABrokenObjectOfSeveralLinesEndsWhereTheNextBegins) {
  source_.schema = {{"n", Type::kInt}};
  EXPECT_THAT(Read("{\n \"n\": 1\n}\n{\n \"n\": \"2\n{\n \"n\": 3\n}\n"),
              ElementsAre("1", Bad(4, "closing quote"), "3"));
  EXPECT_THAT(Read("[{\"n\":1,{\"n\":2},7,[{}],\n{\"n\":3}\n"),
              ElementsAre(Bad(1, "not valid JSON"), "2", Bad(1, "not a JSON object"),
                          Bad(1, "not a JSON object"), "3", Bad(3, "cut short")));
}

TEST_F(JsonTest, ReadsNestedFieldsAndArrays) {
  source_.schema = {{"id", Type::kBigint},
                    {"user", Type::kString},
                    {"grid", Type::ArrayOf(Type::ArrayOf(Type::kInt))}};
  proto::ColumnOrigin& origin = *source_.spec.add_origins();
  origin.add_path("user");
  origin.add_path("id");
  EXPECT_THAT(
      Read(R"({"user": {"id": 9007199254740993} , "grid": [[1, null], [], null]}
                      {"user": null, "id": 5}
                      {"user.id": 1, "grid": [[1]], "gri\u0064": [[2]]}
                      {"grid": [[1], ["x"]]}
                      {"grid": {}, "user": 1.50})"),
      ElementsAre(R"(9007199254740993|{"id": 9007199254740993}|[[1,null],[],null])",
                  "null|null|null", "1|null|[[2]]", Bad(4, "column grid[2][1]: 'x' is not a"),
                  Bad(5, "column grid: {} is not of type array")));
}

TEST_F(JsonTest, ANumberFitsItsColumnExactlyOrNotAtAll) {
  source_.schema = {{"i", Type::kInt}, {"b", Type::kBigint}, {"d", Type::kDouble}};
  EXPECT_THAT(Read(R"({"i": -2147483648, "b": -9223372036854775808, "d": 1e-999, "x": 1e999}
                      {"i": 12.0, "b": 9.007199254740993e15, "d": 123456789012345678901234567890}
                      {"i": " 7", "b": "", "d": "NaN"}
                      {"i": 2147483648}
                      {"b": 9223372036854775808}
                      {"i": 1.5}
                      {"d": 1e999}
                      {"d": true})"),
              ElementsAre("-2147483648|-9223372036854775808|0",
                          "12|9007199254740993|1.2345678901234568e+29", "7|null|nan",
                          Bad(4, "column i: 2147483648 is too large for int; declare"),
                          Bad(5, "too large for bigint"), Bad(6, "not a whole number"),
                          Bad(7, "too large for double"), Bad(8, "not a number")));
}

TEST_F(JsonTest, AnEpochIsInTheDeclaredUnitWhateverItsSize) {
  source_.schema = {{"ts", Type::kTimestampLtz}};
  source_.SetEventTime(0);
  const std::string text = R"({"ts": 1767261600}
                              {"ts": "-1.5"}
                              {"ts": 253402300799000})";
  EXPECT_THAT(Read(text), ElementsAre("1767261600", "-2", "253402300799000"));
  EXPECT_THAT(source_.Warnings(), ElementsAre(AllOf(HasSubstr("1970"), HasSubstr("`unit: s`"))));

  source_.spec.add_origins()->set_unit(proto::ColumnOrigin::SECONDS);
  EXPECT_THAT(Read(text), ElementsAre("1767261600000", "-1500", Bad(3, "`unit`")));
  source_.spec.mutable_origins(0)->set_unit(proto::ColumnOrigin::NANOSECONDS);
  EXPECT_THAT(Read(text), ElementsAre("1767", "-1", "253402300"));
  EXPECT_THAT(source_.Warnings(), IsEmpty());
}

TEST_F(JsonTest, PointsOutAFieldThatIsNearlyAColumn) {
  source_.SetEventTime(2);
  EXPECT_THAT(Read(R"({"pageId": "a", "TS": 1768384800000})"),
              ElementsAre(Bad(1, "none of the declared fields, but others such as \"TS\"")));
  EXPECT_THAT(Read(R"({"price": 1, "TS": 1768384800000})"),
              ElementsAre(Bad(1, "column ts: the event time is null or missing; if the field TS")));
  EXPECT_THAT(Read(R"({"pageId": "a", "ts": 1768384800000})"),
              ElementsAre("null|null|1768384800000"));
  EXPECT_THAT(source_.Warnings(), ElementsAre(AllOf(HasSubstr("page_id"), HasSubstr("pageId"))));
}

TEST_F(JsonTest, PointsOutThatTheFileIsCsv) {
  EXPECT_THAT(Read("page_id,price,ts\n"), ElementsAre(Bad(1, "set `format: csv`")));
}

TEST_F(JsonTest, RefusesWhatIsBeyondTheLimits) {
  source_.schema = {{"n", Type::kInt}};
  const auto nested = [](size_t depth) {
    return "{\"n\":null,\"x\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}\n";
  };
  EXPECT_THAT(
      Read(nested(formats::kMaxNesting) + nested(formats::kMaxNesting + 1) + nested(100'000)),
      ElementsAre("null", Bad(2, "limit of 128"), Bad(3, "limit of 128")));

  const auto sized = [](size_t bytes) {
    return "{\"n\":null,\"x\":\"" + std::string(bytes - 17, 'x') + "\"}\n";
  };
  EXPECT_THAT(Read(sized(formats::kMaxRecordBytes) + sized(formats::kMaxRecordBytes + (1 << 20)) +
                   "{\"n\":1}\n!"),
              ElementsAre("null", Bad(2, "limit of 8 MiB"), "1", Bad(4, "")));
  EXPECT_THAT(Read("[\n" + sized(formats::kMaxRecordBytes + 1) + "]"),
              ElementsAre(StartsWith("!! in line 2: the record is longer than the limit")));
}

class CsvTest : public FormatTest {
 protected:
  CsvTest() { format().set_name("csv"); }
};

TEST_F(CsvTest, EveryLayoutGivesTheSameRows) {
  for (const char* text :
       {"page_id,price,ts\na,1234.5,2026-01-14T10:00:00Z\né b,1.125,1770112800000\n",
        "\"TS\",\"Price\",\"Page ID\",\"\"\n\"14/01/2026 10:00\",\"1,234.5\",\"a\",\"\"\n"
        ",,,\n\"03/02/2026 10:00\",\"1.125\",\"é b\"\n",
        "sep=;\nPrice list, \"final\n;;\npage_id;note;price;ts\na;x,y;1.234,5;14.01.2026 10:00\n"
        "é b;\"1;\"\"2\"\"\";1,125;03.02.2026 10:00\n",
        "page_id\tprice\tts\na\t1 234,5\t1/14/2026 10:00 AM\né b\t1,125\t2/3/2026 10:00 AM\n",
        "page_id, price, ts\na, 1234.5, 14 Jan 2026 10:00\n\"é b\", \"1.125\", 3 Feb 2026 10:00\n",
        "a|1234.5|1768384800000\né b|1.125|1770112800000\n"}) {
    ExpectHoweverStored(text, clean_rows_);
  }
}

TEST_F(CsvTest, KeepsQuotedTextAndCountsItsLines) {
  source_.schema = {{"s", Type::kString}, {"n", Type::kInt}};
  EXPECT_THAT(Read("title\ns,n\n\"a\r\n\"\"b\"\",\n\",1\n\"\",\n,\"\"\n 5\" ,NULL\nnull,x\n"),
              ElementsAre("a\r\n\"b\",\n|1", "|null", "null|null", " 5\" |null",
                          Bad(9, "column n: 'x' is not a number")));
}

TEST_F(CsvTest, AStrayQuoteSpoilsOnlyItsOwnLine) {
  source_.schema = {{"s", Type::kString}, {"n", Type::kInt}};
  EXPECT_THAT(Read("s,n\n\"a,1\nb,2\n\"c\",3\n\"d\"x,4\ne\nf,6,7\n\"g,8\nh,9\n"),
              ElementsAre(Bad(2, "quote is not closed"), "b|2", "c|3", Bad(5, "closing quote"),
                          Bad(6, "1 field instead of 2"), Bad(7, "more than 2 fields"),
                          Bad(8, "quote is not closed"), "h|9"));
}

TEST_F(CsvTest, RecordsAreTheSameAcrossTheEdgesOfBuffers) {
  source_.schema = {{"s", Type::kString}, {"n", Type::kInt}};
  std::string text = "s,n\n";
  Lines rows;
  for (int n = 0; n < 40; ++n) {
    const std::string filler(7001 + 331 * n, 'x');
    text += fmt::format("\"{0}\né{0}\",{1}\n", filler, n);
    rows.push_back(fmt::format("{0}\né{0}|{1}", filler, n));
  }
  EXPECT_TRUE(Read(text) == rows);
  EXPECT_TRUE(Read(Gzip("\xff\xfe" + Utf16(text, false))) == rows);
}

TEST_F(CsvTest, AnAmbiguousValueNamesTheKeyThatSettlesIt) {
  const std::string text = "page_id;price;ts\na;1,234;\nb;1.234;\nc;;03/04/2026\n";
  EXPECT_THAT(Read(text), ElementsAre(Bad(2, "1234 with a decimal point and 1.234 with"),
                                      Bad(3, "set `decimal`"), Bad(4, "set `date_order`")));
  format().set_decimal(",");
  format().set_date_order(proto::Format::MONTH_FIRST);
  format().set_timezone("Asia/Tokyo");
  EXPECT_THAT(Read(text), ElementsAre("a|1.234|null", "b|1234|null", "c|null|1772550000000"));
}

TEST_F(CsvTest, UnambiguousNumbersThatAgreeSetTheDecimalMark) {
  source_.schema = {{"d", Type::kDouble}, {"n", Type::kInt}};
  EXPECT_THAT(Read("d;n\n1,125;1.001\n1.250;2.002\n1,375;3\n2,5;4.004\n"),
              ElementsAre("1.125|1001", "1250|2002", "1.375|3", "2.5|4004"));
  EXPECT_THAT(Read("d,n\n2.5,\"1,001\"\n"), ElementsAre("2.5|1001"));
  EXPECT_THAT(Read("d\tn\n1.234,5\t1\n1.250\t2\n"), ElementsAre("1234.5|1", "1250|2"));
}

TEST_F(CsvTest, OneOddNumberDoesNotChangeHowTheOthersAreRead) {
  source_.schema = {{"d", Type::kDouble}};
  EXPECT_THAT(Read("d\n\"1,5\"\n2.5\n1.125\n3.5\n"),
              ElementsAre(Bad(2, "when `decimal` is \".\""), "2.5", "1.125", "3.5"));
  EXPECT_THAT(Read("d\n1.125\n1.250\n1.375\n1.500\n1.625\n\"1,75\"\n"),
              AllOf(Contains(Bad(2, "set `decimal`")), Not(Contains("1125"))));
}

TEST_F(CsvTest, AHeaderThatDoesNotFitFailsTheFile) {
  EXPECT_THAT(Read("page_id,prize,ts\n"),
              ElementsAre(HasSubstr("line 1 has no column price (the nearest is prize)")));
  EXPECT_THAT(Read("page_id,price,ts,price\n"),
              ElementsAre(HasSubstr("more than one column price")));
  EXPECT_THAT(Read("page_id:price:ts\n"),
              ElementsAre(HasSubstr("or `delimiter` if it is unusual")));
  EXPECT_THAT(Read(std::string(300'000, 'x')), ElementsAre(HasSubstr("no line ends within")));
  format().set_delimiter(":");
  EXPECT_THAT(Read("page_id:price:ts\n"), IsEmpty());
}

TEST_F(CsvTest, StringsAloneCannotShowThatThereIsNoHeader) {
  source_.schema = {{"s", Type::kString}, {"t", Type::kString}};
  EXPECT_THAT(Read("a;b\n"), ElementsAre(HasSubstr("set `header: false`")));
  format().set_header(false);
  EXPECT_THAT(Read("a;b\ns;t\n;\n"), ElementsAre("a|b", "s|t", "null|null"));
}

TEST_F(CsvTest, Utf16WithoutAByteOrderMarkIsRefusedUntilItIsNamed) {
  source_.schema = {{"я", Type::kString}};
  const std::string little = Utf16("я\né\n", false);
  const std::string big = Utf16("я\né\n", true);
  EXPECT_THAT(Read(little), ElementsAre(AllOf(HasSubstr("`encoding`"), HasSubstr("utf-16le"))));
  EXPECT_THAT(Read(Gzip(big)), ElementsAre(HasSubstr("utf-16be")));
  for (const std::string& padded : {std::string("я\0\na\n", 6), std::string("1\0\0\0\0\n", 6)}) {
    EXPECT_THAT(Read(padded), Not(Contains(HasSubstr("UTF-16"))));
  }
  format().set_encoding("utf-16");
  EXPECT_THAT(Read(little), ElementsAre("é"));
  EXPECT_THAT(Read(big), ElementsAre(HasSubstr("utf-16be")));
  format().set_encoding("utf-16be");
  EXPECT_THAT(Read(big), ElementsAre("é"));
}

TEST_F(CsvTest, AnotherEncodingIsRefusedUntilItIsNamed) {
  source_.schema = {{"s", Type::kString}};
  EXPECT_THAT(Read("s\ncaf\xe9\nb\n"), ElementsAre(Bad(2, "set `encoding`"), "b"));
  EXPECT_THAT(Read("\xff\xfe" + Utf16("s\na", false) + "\x01\xdc" + Utf16("\nb", false)),
              ElementsAre(Bad(2, "not UTF-8"), "b"));
  format().set_encoding("latin-1");
  EXPECT_THAT(Read("s\ncaf\xe9\n"), ElementsAre("café"));
  format().set_encoding("klingon");
  EXPECT_THAT(Read("s\n"), ElementsAre(HasSubstr("encoding klingon is unknown")));
}

}  // namespace
}  // namespace weir::connectors
