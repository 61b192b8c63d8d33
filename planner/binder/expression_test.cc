// Expressions from their text to their values: the parser, the binder and the evaluator together.
#include <fstream>
#include <random>
#include <set>

#include "common/data/value_text.h"
#include "common/testing/rows.h"
#include "common/testing/status.h"
#include "common/time/zone.h"
#include "expr/evaluator.h"
#include "planner/binder/aggregates.h"
#include "planner/binder/expression_binder.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

const Schema kSchema = {{"n", Type::kInt},
                        {"d", Type::kInt},
                        {"x", Type::kDouble},
                        {"s", Type::kString},
                        {"ts", Type::kTimestampLtz},
                        {"a b", Type::kBigint},
                        {"tags", Type::ArrayOf(Type::kInt)}};

Batch Rows() {
  Batch batch =
      MakeBatch({kSchema.begin(), kSchema.end() - 1}, {{7, 2, 2.5, "straße", 1'767'261'600'000, 1},
                                                       {-7, 0, -0.4, "a🙂b", 0, 2},
                                                       {kNull, kNull, kNull, kNull, kNull, 3}});
  Column tags(kSchema.back().type);  // [NULL, 3], [] and NULL.
  tags.mutable_elements().AppendNull();
  tags.mutable_elements().AppendInt(3);
  tags.EndList();
  tags.EndList();
  tags.AppendNull();
  batch.columns.push_back(Share(std::move(tags)));
  return batch;
}

// In a script, the session is in Shanghai, and each aggregate is added to `aggregates`.
absl::StatusOr<proto::Expression> Check(const std::string& sql,
                                        Language language = Language::kJobFile,
                                        std::vector<std::string>* aggregates = nullptr) {
  Diagnostics diagnostics("sql", sql);
  TokenStream tokens(sql, [](size_t offset) { return offset; }, diagnostics, language);
  const Syntax syntax = ParseExpression(tokens);
  tokens.ExpectEnd();
  const PlanOptions options;
  PlanContext context(diagnostics, options);
  Scope rows = ScopeOf(kSchema, context);
  rows.language = language;
  if (language == Language::kScript) rows.timezone = "Asia/Shanghai";
  Scope scope = rows;
  if (aggregates != nullptr) {
    scope.bind_aggregate = [&](const Syntax& call) {
      const proto::Aggregate aggregate = BindAggregate(call, rows, diagnostics);
      aggregates->push_back(SpellAggregate(aggregate, NamesOf(kSchema)));
      return ColumnExpression(0, TypeOfAggregate(aggregate));
    };
  }
  proto::Expression expression = Bind(syntax, scope);
  WEIR_RETURN_IF_ERROR(diagnostics.status());
  return expression;
}

absl::StatusOr<std::vector<std::string>> Evaluate(const std::string& sql, const Batch& batch) {
  WEIR_ASSIGN_OR_RETURN(const proto::Expression expression, Check(sql));
  WEIR_ASSIGN_OR_RETURN(const auto evaluator, expr::Evaluator::Compile(expression));
  WEIR_ASSIGN_OR_RETURN(ColumnPtr column, evaluator->Evaluate(batch));
  return Spell(Batch{.rows = column->size(), .columns = {column}});
}

// The values for the three rows, or else the error.
std::string Values(const std::string& sql) {
  const auto values = Evaluate(sql, Rows());
  return values.ok() ? Joined(*values, "|") : MessageOf(values.status());
}

struct Case {
  std::string sql;
  std::string expected;
};

void ExpectValues(const std::vector<Case>& cases) {
  for (const auto& [sql, expected] : cases) EXPECT_EQ(Values(sql), expected) << sql;
}

void ExpectConstants(const std::vector<Case>& cases) {
  for (const auto& [sql, value] : cases) {
    EXPECT_EQ(Values(sql), fmt::format("{0}|{0}|{0}", value)) << sql;
  }
}

void ExpectErrors(const std::vector<Case>& cases) {
  for (const auto& [sql, words] : cases) {
    EXPECT_THAT(Evaluate(sql, Rows()), FailsWith(words)) << sql.substr(0, 100);
  }
}

std::string Repeated(const std::string& text, int count) {
  return Joined(std::vector<std::string>(count, text), "");
}

TEST(Expression, IntegersTruncateAndNeverWrap) {
  ExpectValues({{"n / 2", "3|-3|null"},
                {"n % 2", "1|-1|null"},
                {"-n + d * 2 - 1", "-4|6|null"},
                {"`a b` + 2147483647", "2147483648|2147483649|2147483650"},
                {"n / 2.0", "3.5|-3.5|null"},
                {"x / d", "1.25|-inf|null"}});
  ExpectConstants({{"-9223372036854775808 % -1", "0"}});
  ExpectErrors({{"n / d", "-7 is divided by zero"},
                {"mod(n, d)", "divided by zero"},
                {"n + 2147483647", "overflow: 7 + 2147483647"},
                {"-2147483648 / -1", "overflow"},
                {"abs(-2147483648)", "overflow"},
                {"9223372036854775807 + 1", "overflow"}});
}

TEST(Expression, LogicHasThreeValues) {
  ExpectValues({{"n > 0 and d > 0", "true|false|null"},
                {"n > 0 and false", "false|false|false"},
                {"n > 0 or true", "true|true|true"},
                {"null or n > 0", "true|null|null"},
                {"not n > 0", "false|true|null"},
                {"n > 0 is not true", "false|true|true"},
                {"n > 0 is false", "false|true|false"},
                {"s is not null", "true|true|false"},
                {"d is distinct from 0", "true|false|true"},
                {"n is not distinct from null", "false|false|true"},
                {"n in (1, 7)", "true|false|null"},
                {"n not in (7, null)", "false|null|null"},
                {"0 in (n, d)", "false|true|null"},
                {"n not between -7 and 6.5", "true|false|null"},
                {"s > 'b'", "true|false|null"}});
}

TEST(Expression, OnlyRowsThatReachABranchEvaluateIt) {
  ExpectValues({{"case when d <> 0 then n / d else -1 end", "3|-1|-1"},
                {"case d when 0 then 'none' when 2 then s end", "straße|none|null"},
                {"if(d = 0, 0.5, n / d)", "3|0.5|null"},
                {"d <> 0 and n / d > 1", "true|false|null"},
                {"d = 0 or n / d > 5", "false|true|null"},
                {"coalesce(n, 1 / (`a b` - 1))", "7|-7|0"},
                {"ifnull(n / nullif(d, 0), 9)", "3|9|9"},
                {"case when n < 100 or n is null then 1 else 1 / 0 end", "1|1|1"}});
}

TEST(Expression, APartThatIsRepeatedKeepsItsMeaning) {
  ExpectValues({{"case when n + 1 > 0 then n + 1 when n + 1 < 0 then -(n + 1) end", "8|6|null"},
                {"case when d <> 0 then n / d + n / d else n + d end", "6|-7|null"},
                {"(n - d) * (d - n)", "-25|-49|null"},
                {"rand() = rand()", "false|false|false"}});
}

TEST(Expression, RoundsTheDigitsThatAPersonSees) {
  ExpectValues(
      {{"round(x)", "3|0|null"}, {"floor(x)", "2|-1|null"}, {"greatest(n, x)", "7|-0.4|null"}});
  ExpectConstants({{"round(1.005, 2)", "1.01"},
                   {"round(-1234.5678, -2)", "-1200"},
                   {"round(0.05, 1)", "0.1"},
                   {"round(0.004, 1)", "0"},
                   {"round(-15, -1)", "-20"},
                   {"truncate(1234.5678, 1)", "1234.5"},
                   {"least(3, 2, 5)", "2"},
                   {"power(2, 10) + sqrt(9) + ln(1) + exp(0)", "1028"}});
}

TEST(Expression, TextCountsCodePoints) {
  ExpectValues({{"char_length(s)", "6|3|null"},
                {"upper(s)", "STRASSE|A🙂B|null"},
                {"substring(s from 2 for 2)", "tr|🙂b|null"},
                {"substr(s, -2)", "ße|🙂b|null"},
                {"position('b' in s)", "0|3|null"},
                {"s like 'a_b'", "false|true|null"},
                {"s || '!' || s", "straße!straße|a🙂b!a🙂b|null"},
                {"concat_ws('/', s, 'end')", "straße/end|a🙂b/end|end"}});
  ExpectConstants({{"lower('ПРИВЕТ É')", "привет é"},
                   {"trim('  it''s ')", "it's"},
                   {"trim(leading 'x' from 'xxaxx')", "axx"},
                   {"left('abc', 2) || right('abc', 5)", "ababc"},
                   {"replace('banana', 'an', '_')", "b__a"},
                   {"replace('ab', '', '-')", "-a-b-"},
                   {"split_index('a||c', '|', 2)", "c"},
                   {"split_index('a||c', '|', 3)", "null"},
                   {"'pineapple pie' like '%apple%p_e'", "true"},
                   {"'abc' like 'a.c'", "false"},
                   {"'50%' like '%!%' escape '!'", "true"},
                   {"'abc' like 'a!_c' escape '!'", "false"}});
}

TEST(Expression, ArraysCountFromOne) {
  ExpectValues({{"cardinality(tags)", "2|0|null"},
                {"tags[d]", "3|null|null"},
                {"tags[0]", "null|null|null"},
                {"if(n > 0, tags, null)", "[null,3]|null|null"},
                {"cast(tags as string)", "[NULL, 3]|[]|null"}});
}

TEST(Expression, CastsAsFlinkDoes) {
  ExpectConstants({{"cast(-2.5 as int)", "-2"},
                   {"try_cast(3e10 as integer)", "null"},
                   {"cast(' +42 ' as bigint)", "42"},
                   {"cast('-3.99' as int)", "-3"},
                   {"try_cast('1e3' as int)", "null"},
                   {"try_cast('2147483648' as int)", "null"},
                   {"cast('No' as boolean)", "false"},
                   {"cast(true as varchar)", "TRUE"},
                   {"cast(100.0 as string)", "100.0"},
                   {"cast(0.0 as string)", "0.0"},
                   {"cast(0.001 as string)", "0.001"},
                   {"cast(0.0001 as string)", "1.0E-4"},
                   {"cast(-12345678.0 as string)", "-1.2345678E7"}});
  ExpectValues({{"cast(ts as string)", "2026-01-01 10:00:00.000|1970-01-01 00:00:00.000|null"}});
  ExpectErrors({{"cast(s as int)", "cannot cast 'straße' to int"},
                {"cast(ts as bigint)", "extract(EPOCH FROM x)"}});
}

TEST(Expression, TimeFollowsTheCalendar) {
  ExpectValues({{"ts + interval '90' minute", "1767267000000|5400000|null"},
                {"ts - n * interval '1' second", "1767261593000|7000|null"},
                {"ts - interval '1 12:00:00.5' day to second", "1767131999500|-129600500|null"},
                {"ts > '2026-01-01'", "true|false|null"},
                {"hour(ts) + extract(year from ts)", "2036|1970|null"},
                {"floor(ts to day)", "1767225600000|0|null"},
                {"ceil(ts to month)", "1769904000000|0|null"},
                {"to_timestamp_ltz(n, 0)", "7000|-7000|null"}});
  ExpectConstants(
      {{"cast(timestamp '2026-01-31 08:00:00' + interval '1' month as string)",
        "2026-02-28 08:00:00.000"},
       {"timestampdiff(month, timestamp '2026-01-31', timestamp '2026-03-30')", "1"},
       {"timestampdiff(hour, timestamp '2026-03-02 10:00:00', timestamp '2026-03-01 10:00:01')",
        "-23"},
       {"week(timestamp '2027-01-01')", "53"},
       {"dayofweek(timestamp '2026-03-01')", "1"},
       {"dayofyear(timestamp '2024-12-30')", "365"}});
  ExpectErrors({{"timestampadd(year, 9000, ts)", "overflow: timestampadd('year', 9000, 2026"}});
}

TEST(Expression, MistakesHaveAPlaceAndARemedy) {
  ExpectErrors({{"n + tz", "sql:1:5: unknown column 'tz'; did you mean 'ts'?"},
                {"1 + uper(s)", "sql:1:5: unknown function 'uper'; did you mean 'upper'?"},
                {"n = s", "sql:1:3: '=' cannot take (int, string)"},
                {"sqrt(s)", "it takes (double)"},
                {"s = ‘a’", "type a plain one"},
                {"n == 1", "compares with =, not =="},
                {"s = \"a\"", "text in 'quotes'"},
                {"s = 'a", "sql:1:5: this ' is not closed"},
                {"(n + 1", "expected ')', found the end"},
                {"n +", "expected a value"},
                {"5s", "'5s' is not a number"},
                {"sum(n)", "is an aggregate"},
                {"n + interval '1' day", "or an interval with a time"},
                {"ts + interval '1' huor", "did you mean 'hour'?"},
                {"timestamp 'soon'", "cannot cast 'soon' to timestamp"},
                {"cast(x as variant)", "not supported by this release"}});
}

TEST(Expression, ALiteralThatNoRowCouldGetPastIsRefused) {
  for (const auto& [sql, words] :
       std::vector<Case>{{"to_timestamp_ltz(n, 10)", "a precision from 0 to 9"},
                         {"to_timestamp_ltz(s, 'yyyy', 'Mars/Olympus')", "unknown time zone"},
                         {"sha2(s, 100)", "224, 256, 384 or 512"},
                         {"rand_integer(0)", "above zero"},
                         {"instr(s, 'a', 1, 0)", "counts occurrences from 1"},
                         {"s like 'a' escape 'ab'", "one character"},
                         {"s like '!a' escape '!'", "must come before"},
                         {"s similar to '(a'", "parenthesis"},
                         {"str_to_map(s, ',', '(')", "parenthesis"}}) {
    EXPECT_THAT(Check(sql), FailsWith(words)) << sql;
  }
}

TEST(Expression, HostileTextMeetsALimit) {
  ExpectErrors(
      {{Repeated("(", 5000), "nest at most 40 deep"},
       {Repeated("not ", 5000) + "true", "nest at most 40 deep"},
       {Repeated("- ", 5000) + "n", "nest at most 40 deep"},
       {Repeated("position(", 5000), "nest at most 40 deep"},
       {"n" + Repeated(" + n", 5000), "nest at most 40 deep"},
       {"cast(n as " + Repeated("array<", 5000), "nest at most 8 deep"},
       {Repeated("1,", 100'001), "more than 200,000"},
       {Repeated("(", 18) + "true" + Repeated(" between true and true)", 18), "over 1 MiB"}});
  EXPECT_EQ(Values("n = 7" + Repeated(" or n = 1", 2000)), "true|false|null");
}

std::string RandomInteger(std::mt19937& random, int depth) {
  const auto pick = [&](const std::vector<std::string>& words) {
    return words[random() % words.size()];
  };
  if (depth == 0) return pick({"n", "d", "0", "3", "cast(null as int)"});
  const std::string form = pick(
      {"({0} + {1})", "({0} / nullif({1}, 0))", "coalesce({0}, {1}, {2})",
       "if({0} = 0, {1}, {2} % {0})",
       "case when {0} > {1} or {2} < 0 then {1} when {0} in (0, {2}) and d <> 0 then n / d end"});
  const std::string first = RandomInteger(random, depth - 1);
  const std::string second = RandomInteger(random, depth - 1);
  return fmt::format(fmt::runtime(form), first, second,
                     RandomInteger(random, static_cast<int>(random() % depth)));
}

TEST(Expression, ARowsValueDoesNotDependOnItsBatch) {
  std::vector<TestRow> rows;
  for (const TestValue& n : TestRow{kNull, 0, 5, -9}) {
    for (const TestValue& d : TestRow{2, kNull, 0}) rows.push_back({n, d});
  }
  const Schema schema(kSchema.begin(), kSchema.begin() + 2);
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const std::string sql = RandomInteger(random, 3);
    SCOPED_TRACE(sql);
    ASSERT_OK_AND_ASSIGN(const proto::Expression expression, Check(sql));
    ASSERT_OK_AND_ASSIGN(const auto evaluator, expr::Evaluator::Compile(expression));
    ASSERT_OK_AND_ASSIGN(const ColumnPtr together, evaluator->Evaluate(MakeBatch(schema, rows)));
    for (size_t row = 0; row < rows.size(); ++row) {
      ASSERT_OK_AND_ASSIGN(const ColumnPtr alone,
                           evaluator->Evaluate(MakeBatch(schema, {rows[row]})));
      EXPECT_EQ(Spell(*alone, 0), Spell(*together, row)) << "row " << row;
    }
  }
}

// "INT '7' '-7' NULL" for the three rows, or one value if it is the same for all.
absl::StatusOr<std::string> ScriptResult(const std::string& sql) {
  WEIR_ASSIGN_OR_RETURN(const proto::Expression expression, Check(sql, Language::kScript));
  WEIR_ASSIGN_OR_RETURN(const auto evaluator, expr::Evaluator::Compile(expression));
  WEIR_ASSIGN_OR_RETURN(const ColumnPtr column, evaluator->Evaluate(Rows()));
  std::vector<std::string> values;
  for (size_t row = 0; row < column->size(); ++row) {
    ByteBuffer text;
    AppendAsString(*column, row, *FindZone("Asia/Shanghai"), text);
    values.push_back(column->IsNull(row) ? "NULL" : fmt::format("'{}'", text.view()));
  }
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  return column->type().ToSql() + " " + Joined(values, " ");
}

TEST(Expression, GivesTheResultsInTheTable) {
  constexpr std::string_view kArrow = "  =>  ";
  constexpr std::string_view kError = "error: ";
  std::ifstream table(WEIR_SOURCE_DIR "/planner/binder/expression_cases.txt");
  int count = 0;
  for (std::string line; std::getline(table, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    ++count;
    const std::string sql = line.substr(0, line.find(kArrow));
    const std::string expected = line.substr(sql.size() + kArrow.size());
    const absl::StatusOr<std::string> result = ScriptResult(sql);
    const std::string given = result.ok() ? *result : MessageOf(result.status());
    EXPECT_TRUE(expected.starts_with(kError)
                    ? !result.ok() &&
                          given.find(expected.substr(kError.size())) != std::string::npos
                    : given == expected)
        << line << "\n  gives " << given;
  }
  EXPECT_GT(count, 200);
}

TEST(Expression, AJobFileKeepsItsDoublesAndInstants) {
  const auto type = [](const std::string& sql) { return TypeOf(*Check(sql)).ToString(); };
  EXPECT_EQ(type("n * 1.5"), "double");
  EXPECT_EQ(type("cast(n as decimal(4, 1)) * 1.5"), "decimal(7, 2)");
  EXPECT_EQ(type("`a b` % 10"), "bigint");
  EXPECT_EQ(type("cast(s as timestamp)"), "timestamp");
  EXPECT_EQ(type("cast(s as timestamp without time zone)"), "timestamp_ntz");
  EXPECT_EQ(type("current_date"), "date");
}

TEST(Expression, IsSpelledWithAllThatItDependsOn) {
  for (const auto& [sql, spelled] : std::vector<Case>{
           {"ts - interval '90' second", "ts - interval '+0 00:01:30.000' day to second"},
           {"cast(ts as date) > date '2026-01-31'",
            "cast(ts as date at time zone 'Asia/Shanghai') > date '2026-01-31'"},
           {"array[row(n, 1.50, x'ff')][d].`EXPR$0`",
            "(array[row(n, 1.50, x'ff')][cast(d as bigint)]).`EXPR$0`"},
           {"cast(s as timestamp_ltz(3))",
            "cast(cast(s as timestamp_ntz) as timestamp at time zone 'Asia/Shanghai')"},
           {"to_timestamp(s)", "to_timestamp(s)"},
           {"hour(ts)", "extract('hour', ts at time zone 'Asia/Shanghai')"},
           {"rand() < pi()", "rand() < 3.141592653589793"}}) {
    ASSERT_OK_AND_ASSIGN(const proto::Expression expression, Check(sql, Language::kScript));
    EXPECT_EQ(SpellExpression(expression, NamesOf(kSchema)), spelled);
    EXPECT_EQ(expr::IsDeterministic(expression), !sql.starts_with("rand"));
  }
}

TEST(Expression, AggregatesBindToWhatOperatorsKeep) {
  for (const auto& [sql, expected] : std::vector<Case>{
           {"count(1)", "BIGINT of count(*)"},
           {"sum(n * 0.5)", "DECIMAL(38, 1) of sum(cast(n as decimal(10, 0)) * 0.5)"},
           {"avg(1.5)", "DECIMAL(38, 6) of avg(1.5)"},
           {"count(distinct n, s)",
            "BIGINT of count(distinct case((n is null) or (s is null), null, row(n, s)))"},
           {"listagg(s)", "STRING of listagg(s, ',')"},
           {"collect(s)", "MAP<STRING, INT> of collect(s)"},
           {"array_agg(n)", "ARRAY<INT> of array_agg(row(n))"},
           {"array_agg(n ignore nulls)", "ARRAY<INT> of array_agg(n)"},
           {"lag(x) over (order by ts)", "DOUBLE of lag(x, 1, null)"},
           {"stddev_pop(distinct x)",
            "DOUBLE of sum(distinct x), sum(distinct x * x), count(distinct x)"}}) {
    std::vector<std::string> kept;
    ASSERT_OK_AND_ASSIGN(const proto::Expression expression, Check(sql, Language::kScript, &kept));
    EXPECT_EQ(TypeOf(expression).ToSql() + " of " + Joined(kept), expected);
  }
}

// The names that come as `name(` in the first column of the manual's tables of functions.
std::set<std::string> DocumentedFunctions() {
  std::ifstream manual(WEIR_SOURCE_DIR "/docs/expressions.md");
  std::set<std::string> names;
  std::string line;
  while (std::getline(manual, line) && line != "## Functions") continue;
  while (std::getline(manual, line)) {
    if (!line.starts_with("| `")) continue;
    const std::string cell = line.substr(0, line.find('|', 1));
    for (size_t at = cell.find(" `"); at != std::string::npos; at = cell.find(" `", at + 1)) {
      names.insert(cell.substr(at + 2, cell.find('(', at) - at - 2));
    }
  }
  return names;
}

TEST(Expression, TheManualListsEveryFunctionAndNoOther) {
  std::vector<std::string> names = ScalarFunctionNames();
  for (const std::string& name : AggregateFunctionNames()) names.push_back(name);
  EXPECT_EQ(DocumentedFunctions(), std::set(names.begin(), names.end()));
}

}  // namespace
}  // namespace weir::planner
