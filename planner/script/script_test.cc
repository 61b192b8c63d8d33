#include <map>
#include <random>
#include <string>
#include <vector>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "common/graph/state_signature.h"
#include "common/graph/topology.h"
#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "planner/explain/describe.h"
#include "planner/planner.h"

namespace weir::planner {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

// All on one line, so that the statements of a test are on line 2.
const std::string kTables =
    "CREATE TABLE a (k STRING, v INT, extra STRING, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK "
    "FOR "
    "ts AS ts - INTERVAL '5' SECOND) WITH ('connector'='filesystem', 'path'='a', 'format'='json'); "
    "CREATE TABLE b WITH ('path'='b') LIKE a; "
    "CREATE TABLE plain (k STRING, n BIGINT) WITH ('connector'='filesystem', 'path'='p', "
    "'format'='json'); "
    "CREATE TABLE keyed (k STRING PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector'="
    "'upsert-kafka', 'topic'='t', 'properties.bootstrap.servers'='localhost:1', "
    "'key.format'='json', "
    "'value.format'='json');\n";

const std::string kMinutes = "TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' MINUTE))";
const std::string kPerMinute =
    "SELECT k, COUNT(*) AS n FROM " + kMinutes + " GROUP BY k, window_start, window_end";

absl::StatusOr<Plan> TryScript(const std::string& text, const PlanOptions& options = {}) {
  return PlanJobText(kTables + text, "/jobs/job.sql", options);
}

proto::JobGraph GraphOf(const std::string& text, const PlanOptions& options = {}) {
  const absl::StatusOr<Plan> plan = TryScript(text, options);
  EXPECT_OK(plan) << text;
  return plan.ok() ? plan->graph : proto::JobGraph();
}

proto::Node FirstOf(const proto::JobGraph& graph, const std::string& kind) {
  for (const proto::Node& node : graph.nodes()) {
    if (KindOf(node) == kind) return node;
  }
  ADD_FAILURE() << "no " << kind;
  return {};
}

std::vector<std::string> KeyedKinds(const std::string& text) {
  const proto::JobGraph graph = GraphOf(text);
  std::vector<std::string> kinds;
  for (const proto::Node& node : graph.nodes()) {
    if (IsKeyed(node)) kinds.push_back(KindOf(node));
  }
  return kinds;
}

std::vector<std::string> ColumnNamesOf(const proto::Node& node) {
  std::vector<std::string> names;
  for (const proto::Field& field : node.schema().fields()) names.push_back(field.name());
  return names;
}

std::map<std::string, std::string> StateOf(const proto::JobGraph& graph) {
  std::map<std::string, std::string> state;
  for (const auto& [name, signature] : StateSignatures(graph)) {
    if (!signature.kind().empty()) state[name] = signature.ShortDebugString();
  }
  return state;
}

std::string Times(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(Script, ReadsAndKeepsOnlyTheColumnsThatAreNeeded) {
  const proto::JobGraph graph =
      GraphOf("SELECT x.v FROM (SELECT * FROM a) x JOIN (SELECT * FROM b) y ON x.k = y.k");
  EXPECT_THAT(ColumnNamesOf(FirstOf(graph, "source")), ElementsAre("k", "v", "ts"));
  EXPECT_THAT(ColumnNamesOf(FirstOf(graph, "join")), ElementsAre("v", "k", "k"));
}

TEST(Script, FiltersBeforeJoinsAndAggregations) {
  for (const std::string text :
       {"SELECT * FROM a, b WHERE a.k = b.k AND a.v > 1 AND b.extra = 'x'",
        "SELECT * FROM a LEFT JOIN b ON a.k = b.k WHERE a.v > 1",
        "SELECT * FROM (SELECT k, SUM(v) FROM a GROUP BY k) WHERE k <> 'x'"}) {
    const proto::JobGraph graph = GraphOf(text);
    int filters = 0;
    for (const proto::Node& node : graph.nodes()) {
      EXPECT_FALSE(node.join().has_condition()) << text;
      if (!node.calc().has_where()) continue;
      ++filters;
      EXPECT_TRUE(graph.nodes(node.inputs(0).node()).has_source()) << text;
    }
    EXPECT_GT(filters, 0) << text;
  }
}

TEST(Script, AFilterThatDropsPaddingMakesAJoinInner) {
  const std::string join = "SELECT a.k FROM a LEFT JOIN b ON a.k = b.k WHERE ";
  EXPECT_EQ(FirstOf(GraphOf(join + "b.v + 1 > 0"), "join").join().type(), proto::Join::INNER);
  EXPECT_EQ(FirstOf(GraphOf(join + "b.v IS NULL"), "join").join().type(), proto::Join::LEFT);
}

TEST(Script, AWindowAggregationIsSliced) {
  EXPECT_TRUE(FirstOf(GraphOf(kPerMinute), "window").window().sliced());
  EXPECT_TRUE(
      FirstOf(GraphOf("SET 'table.local-time-zone' = 'Asia/Kolkata'; CREATE TABLE c (ts "
                      "TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts) WITH ('connector'='datagen'); "
                      "SELECT COUNT(*) FROM c GROUP BY TUMBLE(ts, INTERVAL '1' DAY)"),
              "window")
          .window()
          .sliced());
}

TEST(Script, PreAggregatesBetweenSubtasksWithoutChangingTheState) {
  const proto::JobGraph wide = GraphOf(kPerMinute, {.parallelism = 2});
  EXPECT_EQ(FirstOf(wide, "pre_aggregate").pre_aggregate().slice_ms(), 60'000);
  EXPECT_TRUE(FirstOf(wide, "window").window().aggregates(0).merges());
  EXPECT_EQ(StateOf(wide), StateOf(GraphOf(kPerMinute)));
}

TEST(Script, SignaturesDependNeitherOnWordingNorOnNamesOfResults) {
  const auto query = [](const std::string& total, const std::string& alias) {
    return fmt::format("SELECT {1}.k, SUM({1}.v + 1) AS {0} FROM a {1} GROUP BY {1}.k", total,
                       alias);
  };
  const proto::JobGraph graph = GraphOf(query("total", "x"));
  EXPECT_EQ(StateOf(GraphOf(query("amount", "y"))), StateOf(graph));

  proto::JobGraph reworded = graph;
  for (proto::Node& node : *reworded.mutable_nodes()) {
    node.set_name("renamed " + node.name());
    if (!node.has_group_aggregate()) continue;
    node.set_state_signature("the text of an earlier release");
    node.mutable_group_aggregate()->mutable_aggregates(0)->set_signature("other words");
  }
  EXPECT_EQ(StateOf(reworded), StateOf(graph));
  EXPECT_NE(StateOf(GraphOf("SELECT k, SUM(v + 2) FROM a GROUP BY k")), StateOf(graph));
}

TEST(Script, SkippingBadRowsKeepsTheSignatureOfAWindowInLocalTime) {
  const auto state = [](const std::string& options) {
    return StateOf(GraphOf(
        "SET 'table.local-time-zone' = 'Europe/Berlin'; CREATE TABLE c (v INT, ts "
        "TIMESTAMP_LTZ(3), "
        "WATERMARK FOR ts AS ts) WITH ('connector'='filesystem', 'path'='c', 'format'='json'" +
        options + "); SELECT SUM(v * v) FROM c GROUP BY TUMBLE(ts, INTERVAL '1' DAY)"));
  };
  EXPECT_THAT(testing::PrintToString(state("")), HasSubstr("Europe/Berlin"));
  EXPECT_EQ(state(", 'weir.on-bad-row'='skip'"), state(""));
}

TEST(Script, StateKeepsItsNameWhenOtherStatementsChange) {
  const std::string kept =
      "CREATE VIEW totals AS SELECT k, SUM(v) AS n FROM a GROUP BY k; "
      "INSERT INTO keyed SELECT k, n FROM totals; INSERT INTO plain " +
      kPerMinute + ";";
  const auto before = StateOf(GraphOf(kept));
  EXPECT_TRUE(before.contains("totals.group_aggregate") && before.contains("plain.window"));
  const auto after = StateOf(GraphOf("SELECT extra, COUNT(*) FROM a GROUP BY extra; " + kept +
                                     "SELECT * FROM totals JOIN b USING (k) WHERE totals.k = 'x'"));
  EXPECT_THAT(after, IsSupersetOf(before));
}

TEST(Script, StatementsWithOneTargetKeepTheirOwnStateInAnyOrder) {
  const std::string first = "INSERT INTO keyed SELECT k, SUM(v) FROM a GROUP BY k;";
  const std::string second = "INSERT INTO keyed SELECT k, MAX(v) FROM a GROUP BY k;";
  EXPECT_EQ(StateOf(GraphOf(first + second)), StateOf(GraphOf(second + first)));
  EXPECT_THAT(StateOf(GraphOf(first + "SELECT * FROM keyed")),
              IsSupersetOf(StateOf(GraphOf(first))));
}

TEST(Script, AllReadersOfAViewGetTheSameRandomValues) {
  const absl::StatusOr<Plan> plan = TryScript(
      "CREATE VIEW i AS SELECT k, UUID() AS id FROM a; SELECT id FROM i; SELECT id FROM i WHERE k "
      "= 'x'");
  ASSERT_TRUE(plan.ok()) << plan.status();
  const std::string text = ExplainPlan(plan->graph);
  EXPECT_THAT(text, HasSubstr("uuid("));
  EXPECT_EQ(text.find("uuid("), text.rfind("uuid("));
}

TEST(Script, TheEarliestRowOfALimitIsNeverLate) {
  EXPECT_THAT(KeyedKinds("SELECT * FROM a ORDER BY ts LIMIT 1; QUIT; nonsense"),
              ElementsAre("rank"));
}

TEST(Script, MaterializesUpsertsOnlyWhereTheKeysDiffer) {
  const std::string insert = "INSERT INTO keyed SELECT k, COUNT(*) FROM a GROUP BY k";
  EXPECT_THAT(KeyedKinds(insert), ElementsAre("group_aggregate"));
  EXPECT_THAT(KeyedKinds(insert + ", v"), ElementsAre("group_aggregate", "materialize"));
  EXPECT_THAT(KeyedKinds(insert + " HAVING COUNT(*) < 3"),
              ElementsAre("group_aggregate", "materialize"));
}

TEST(Script, StateExpiresAsTheSettingsOrAHintSay) {
  const proto::Join::Regular join =
      FirstOf(
          GraphOf("CREATE VIEW v AS SELECT /*+ STATE_TTL('b' = '2h') */ a.k FROM a JOIN b ON a.k "
                  "= b.k; SET 'table.exec.state.ttl' = '1 min'; SELECT * FROM v"),
          "join")
          .join()
          .regular();
  EXPECT_EQ(join.left_ttl_ms(), 60'000);
  EXPECT_EQ(join.right_ttl_ms(), 7'200'000);
}

TEST(Script, ThePlanSaysHowOperatorsRun) {
  const std::string counts = "SELECT k, COUNT(*) FROM a GROUP BY k";
  EXPECT_TRUE(
      FirstOf(GraphOf("INSERT INTO keyed " + counts), "group_aggregate").feeds_only_upserts());
  EXPECT_FALSE(FirstOf(GraphOf(counts), "group_aggregate").feeds_only_upserts());

  EXPECT_FALSE(FirstOf(GraphOf(kPerMinute), "window").needs_every_watermark());
  const std::string twice =
      "SELECT MAX(n), window_end FROM (SELECT COUNT(*) AS n, window_start, window_end FROM " +
      kMinutes + " GROUP BY k, window_start, window_end) GROUP BY window_start, window_end";
  EXPECT_TRUE(FirstOf(GraphOf(twice), "window").needs_every_watermark());

  EXPECT_FALSE(FirstOf(GraphOf(kPerMinute), "source").aligns_watermarks());
  EXPECT_TRUE(FirstOf(GraphOf(kPerMinute, {.parallelism = 2}), "source").aligns_watermarks());

  const auto skips = [](const std::string& query) {
    const proto::JobGraph graph = GraphOf(
        "SET 'table.exec.mini-batch.enabled' = 'true'; CREATE VIEW latest AS SELECT * FROM b "
        "QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1; " +
        query);
    return FirstOf(graph, "deduplicate").deduplicate().skips_superseded_rows();
  };
  EXPECT_TRUE(skips("SELECT v FROM latest"));
  EXPECT_FALSE(skips("SELECT l.v FROM a JOIN latest FOR SYSTEM_TIME AS OF a.ts l ON a.k = l.k"));
}

TEST(Script, ALongChainOfProjectionsBecomesOneStep) {
  std::string text = "WITH w0 AS (SELECT v FROM a)";
  constexpr int kLength = 5000;
  for (int i = 0; i < kLength; ++i) text += fmt::format(", w{} AS (SELECT v FROM w{})", i + 1, i);
  EXPECT_EQ(GraphOf(text + fmt::format(" SELECT v FROM w{} WHERE v > 0", kLength)).nodes_size(), 3);
}

TEST(Script, ExplainRunsNothing) {
  const absl::StatusOr<Plan> plan = TryScript("EXPLAIN " + kPerMinute);
  ASSERT_TRUE(plan.ok()) << plan.status();
  EXPECT_TRUE(plan->graph.nodes().empty());
  EXPECT_THAT(plan->explanations, HasSubstr("tumbling window of 1m"));
}

TEST(Script, AVariableStaysWithinItsOption) {
  const proto::JobGraph graph =
      GraphOf("CREATE TABLE c WITH ('path' = '/in/${DAY}') LIKE a; SELECT k FROM c",
              {.defines = {{"DAY", "x'); --"}}});
  EXPECT_EQ(connectors::FileOf(FirstOf(graph, "source").source()).path(), "/in/x'); --");
}

TEST(Script, AMistakeShowsItsLineWithACaret) {
  EXPECT_THAT(TryScript("SELECT k, exrta FROM a"),
              FailsWith("/jobs/job.sql:2:11: unknown column 'exrta'; did you mean 'extra'?"));
  EXPECT_THAT(TryScript("SELECT k, exrta FROM a"), FailsWith("          ^"));
}

TEST(Script, AMistakeShowsNoPassword) {
  for (const std::string options : {"'properties.sasl.password' 'sesame'",
                                    "'properties.sasl.password' =\n'sesame', 'bogus' = '1'",
                                    "'properties.ssl.key.pem' = 'open\nsesame', 'bogus' = '1'",
                                    "'properties.bootstrap.servers' = 'bob:sesame@localhost:1'"}) {
    const absl::StatusOr<Plan> plan =
        TryScript("CREATE TABLE c WITH (\n" + options + ") LIKE keyed; SELECT * FROM c");
    EXPECT_FALSE(plan.ok()) << options;
    EXPECT_THAT(MessageOf(plan.status()), ::testing::Not(HasSubstr("sesame")));
  }
}

TEST(Script, RefusesByName) {
  const std::string latest =
      "CREATE VIEW x AS SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS rn FROM "
      "a;";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no INSERT or SELECT"},
      {"SELCT 1", "did you mean 'SELECT'"},
      {"SELECT * FROM plian", "did you mean 'plain'"},
      {"SELECT k FROM a, b", "could be a.k or b.k"},
      {"SELECT * FROM a, a", "in FROM twice"},
      {"SELECT * FROM other.a", "no catalog or database 'other'"},
      {"SELECT v FROM a GROUP BY k", "'v' has no one value in a group"},
      {"SELECT k FROM a UNION SELECT k, v FROM a", "2 columns"},
      {"SELECT * FROM a ORDER BY v", "ORDER BY without LIMIT"},
      {"SELECT ROW_NUMBER() OVER (ORDER BY v) FROM a", "needs a bound"},
      {"SELECT RANK() OVER (ORDER BY ts) FROM a", "rank is not supported"},
      {"SELECT SUM(v) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM a",
       "CURRENT ROW"},
      {"SELECT * FROM a MATCH_RECOGNIZE (x)", "MATCH_RECOGNIZE is not supported"},
      {"SELECT * FROM a JOIN b FOR SYSTEM_TIME AS OF a.pt ON a.k = b.k", "lookup joins"},
      {"SELECT * FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k", "PRIMARY KEY"},
      {"SELECT k FROM a EXCEPT ALL SELECT k FROM b", "EXCEPT ALL are not supported"},
      {"SELECT * FROM a WHERE v > 1 OR (k, k) IN (SELECT k, k FROM b)", "only in WHERE, alone"},
      {"SELECT TUMBLE_END(ts, INTERVAL '2' DAY) FROM a GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
       "same arguments"},
      {"SELECT * FROM a.late", "no window aggregation"},
      {"INSERT OVERWRITE plain SELECT k, v FROM a", "INSERT OVERWRITE"},
      {"INSERT INTO plain SELECT k FROM a", "gives 1 column, and table 'plain' takes 2"},
      {"INSERT INTO plain SELECT k, v FROM a; SELECT * FROM plain",
       "reading the files that it writes"},
      {"INSERT INTO plain SELECT a.k, b.v FROM a LEFT JOIN b ON a.k = b.k",
       "updated by an outer join"},
      {latest + "INSERT INTO plain SELECT x.k, b.v FROM x JOIN b ON x.k = b.k WHERE rn = 1",
       "updated by keeping the last row"},
      {latest + "SELECT COUNT(*) FROM x WHERE rn = 1 GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
       "updated by keeping the last row"},
      {latest + "CREATE VIEW f AS SELECT * FROM x WHERE rn = 1 AND v > 0; SELECT * FROM b JOIN f "
                "FOR SYSTEM_TIME AS OF b.ts ON b.k = f.k",
       "hide the end of a version"},
      {"SELECT * FROM (SELECT k, COUNT(*) AS n FROM a GROUP BY k) JOIN b ON n > RAND()",
       "when a row is retracted"},
      {"SELECT * FROM a OUTER JOIN b USING (k)", "found 'OUTER'"},
      {"CREATE CATALOG c WITH ('type' = 'hive')", "CREATE CATALOG is not supported"},
      {"ALTER TABLE a RENAME TO c", "ALTER statements are not supported"},
      {"CREATE TABLE a (x INT)", "named 'a' already"},
      {"CREATE TABLE c (x INT, WATERMARK FOR x AS x)", "an event time is a TIMESTAMP"},
      {"DROP TABLE a; SELECT * FROM a", "unknown table 'a'"},
      {Times("SELECT * FROM (", 10'000), "nest at most 40 deep"},
      {"SELECT 1 FROM a" + Times(" CROSS JOIN (SELECT 1)", 100), "nest at most 40 deep"},
      {"SELECT 1 FROM a GROUP BY CUBE(k, v, extra, ts, pt, k, v)", "64 grouping sets"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(TryScript(text), FailsWith(message)) << text.substr(0, 100);
  }
}

TEST(Script, ViewsThatDoubleAtEachStepAreRefused) {
  std::string text = "CREATE VIEW v0 AS SELECT k FROM a;";
  for (int i = 1; i < 60; ++i) {
    text += fmt::format("CREATE VIEW v{0} AS SELECT * FROM v{1} UNION ALL SELECT * FROM v{1};", i,
                        i - 1);
  }
  EXPECT_FALSE(TryScript(text + "SELECT * FROM v59").ok());
  EXPECT_FALSE(TryScript(text + "SELECT * FROM v59 WHERE k = 'x'").ok());
}

// Whatever is left out of a script or swapped within it, the answer is a plan or a located message.
TEST(Script, SurvivesGarbledStatements) {
  const std::string all = R"(
    INSERT INTO plain SELECT k , COUNT ( DISTINCT v ) FROM TABLE ( HOP ( TABLE a , DESCRIPTOR (
    ts ) , INTERVAL '1' MINUTE , INTERVAL '2' MINUTE ) ) WHERE v > 0 GROUP BY k , window_start ,
    window_end

    SELECT * FROM ( SELECT * , ROW_NUMBER ( ) OVER ( PARTITION BY k ORDER BY v DESC ) AS rn FROM
    a ) WHERE rn <= 2 ORDER BY v LIMIT 3

    SELECT a.k , ( SELECT MAX ( v ) FROM b WHERE b.k = a.k ) FROM a WHERE a.v NOT IN ( SELECT v
    FROM b )

    WITH w AS ( SELECT k , ARRAY [ v ] AS vs FROM a ) SELECT k , GROUPING ( k ) , SUM ( x ) FROM
    w CROSS JOIN UNNEST ( vs ) AS t ( x ) GROUP BY ROLLUP ( k ) HAVING SUM ( x ) > 1

    SELECT k , SESSION_END ( ts , INTERVAL '1' DAY ) FROM a GROUP BY k , SESSION ( ts , INTERVAL
    '1' DAY ) UNION VALUES ( 'x' , NULL ) , ( 'y' , NULL )

    CREATE TABLE c ( x INT , t AS TO_TIMESTAMP_LTZ ( x , 0 ) , WATERMARK FOR t AS t , PRIMARY
    KEY ( x ) NOT ENFORCED ) WITH ( 'connector' = 'datagen' ) ; SELECT SUM ( x ) OVER ( ORDER BY
    t ) FROM c FULL JOIN b ON x = v AND t BETWEEN b.ts AND b.ts)";
  const std::vector<std::string> scripts = absl::StrSplit(all, "\n\n");
  std::mt19937 random(20'260'101);
  for (int round = 0; round < 1200; ++round) {
    std::vector<std::string> words =
        absl::StrSplit(scripts[round % scripts.size()], absl::ByAnyChar(" \n"), absl::SkipEmpty());
    std::string& word = words[random() % words.size()];
    word = random() % 3 == 0 ? "" : words[random() % words.size()];
    const std::string text = absl::StrJoin(words, " ");
    const absl::StatusOr<Plan> plan = TryScript(text);
    if (!plan.ok()) {
      EXPECT_THAT(plan, FailsWith("/jobs/job.sql:")) << text;
    }
  }
}

}  // namespace
}  // namespace weir::planner
