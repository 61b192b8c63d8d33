#include "planner/planner.h"

#include <random>

#include "common/graph/state_signature.h"
#include "common/graph/topology.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "connectors/generator/spec.h"
#include "planner/explain/describe.h"

namespace weir::planner {
namespace {

using proto::Input;
using proto::Trigger;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kTime = ", time: {column: ts}";

std::string Source(const std::string& name, const std::string& more = kTime) {
  return "  " + name + ": {connector: file, path: in, columns: {k: string, v: int, ts: timestamp}" +
         more + "}\n";
}

// The operators start on line 4, and the sink reads `w`.
std::string Job(const std::string& operators, const std::string& sources = Source("s")) {
  return "sources:\n" + sources + "operators:\n  " + operators +
         "\nsinks:\n  out: {input: w, connector: stdout}\n";
}

std::string WindowJob(const std::string& window,
                      const std::string& more = "aggregate: {n: count(*)}",
                      const std::string& sources = Source("s")) {
  return Job("w: {input: s, key_by: [k], window: {" + window + "}, " + more + "}", sources);
}

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

absl::StatusOr<Plan> TryPlan(const std::string& text, const PlanOptions& options = {}) {
  return PlanJobText(text, "/jobs/job.yaml", options);
}

proto::JobGraph Graph(const std::string& text, const PlanOptions& options = {}) {
  const absl::StatusOr<Plan> plan = TryPlan(text, options);
  EXPECT_OK(plan);
  return plan.value().graph;
}

proto::Node NodeNamed(const proto::JobGraph& graph, const std::string& name) {
  for (const proto::Node& node : graph.nodes()) {
    if (node.name() == name) return node;
  }
  ADD_FAILURE() << "no node " << name;
  return {};
}

proto::Window WindowOf(const std::string& window) {
  return NodeNamed(Graph(WindowJob(window)), "w").window();
}

void ExpectRefused(const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [job, words] : cases)
    EXPECT_THAT(TryPlan(job), FailsWith(words)) << job.substr(0, 400);
}

const std::string kTumbling = "type: tumbling, size: 10s";

const std::string kPageUv = R"(name: page-uv
parallelism: 2
sources:
  views:
    connector: file
    path: views.jsonl
    columns: {page_id: string, user_id: string, ts: timestamp}
    time: {column: ts, out_of_order: 5s}
operators:
  uv:
    input: views
    where: page_id <> 'héalth'
    key_by: [page_id]
    window: {type: sliding, size: 5m, slide: 1m}
    aggregate:
      uv: count(distinct user_id)
      pv: count(*)
sinks:
  uv: {input: uv, connector: file, path: out/uv}
  late: {input: uv.late, connector: stdout, format: csv}
)";

TEST(Planner, ExplainsPageUv) {
  EXPECT_EQ(ExplainPlan(Graph(kPageUv)),
            R"(Job page-uv: 2 slots, 128 key groups, a checkpoint every 10s

Task views, parallelism 2
  views
      read file /jobs/views.jsonl as json
      event time ts, out of order by up to 5s
      gives page_id string, user_id string, ts timestamp
  uv.where <- views
      where page_id <> 'héalth'

Task uv, parallelism 2
  uv <- uv.where, by page_id
      sliding window of 5m every 1m, event time, sliced
      trigger event_time
      uv = count(distinct user_id)
      pv = count(*)
      gives page_id string, window_start timestamp, window_end timestamp, uv bigint, pv bigint
  uv.sink <- uv
      write json to /jobs/out/uv
  late <- uv.late
      write csv to standard output
)");
}

TEST(Planner, PointsIntoAnExpression) {
  EXPECT_EQ(MessageOf(TryPlan(Replaced(kPageUv, "'héalth'", "'é' or pageid = ''")).status()),
            "/jobs/job.yaml:12:30: unknown column 'pageid'; did you mean 'page_id'?\n"
            "      where: page_id <> 'é' or pageid = ''\n"
            "                               ^");
  const std::string where = "page_id <> 'héalth'";
  ExpectRefused(
      {{Replaced(kPageUv, where, "'page_id <> ''a'' or nope'"), ":12:33: unknown column"},
       {Replaced(kPageUv, where, ">\n      true and\n      nope"), ":14:7: unknown column"},
       {Replaced(kPageUv, where, "${UNSET_IN_TESTS:-true} or nope"), ":12:39: unknown column"}});
}

TEST(Planner, ReadsAFileHoweverItWasSaved) {
  std::string windows = "\xef\xbb\xbf";
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  const std::string job = Replaced(kPageUv, "é", "e");
  for (const char c : job) {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    little += {c, '\0'};
    big += {'\0', c};
  }
  const ScratchFolder folder;
  const auto plan_of = [&](const std::string& text) {
    return PlanJobFile(folder.Write("job.yaml", text), {}).value().graph.SerializeAsString();
  };
  for (const std::string& text : {windows, little, big, "---\n" + job + "...\n"}) {
    EXPECT_EQ(plan_of(text), plan_of(job));
  }
  EXPECT_THAT(TryPlan(Replaced(kPageUv, "é", "\xe9")), FailsWith(":12:12: this is not UTF-8"));
  EXPECT_THAT(TryPlan(big.substr(2)), FailsWith("UTF-16 without a byte-order mark"));
  EXPECT_THAT(PlanJobFile(folder / "none.yaml", {}), FailsWith("none.yaml"));
}

TEST(Planner, AVariableFillsInOneValue) {
  const std::string job = Replaced(kPageUv, "out/uv", "${OUT}/${DAY:-a, b}/$${x}/${secret:KEY}");
  ASSERT_OK_AND_ASSIGN(const Plan plan,
                       TryPlan(job, {.defines = {{"OUT", "/o}, rate: 1"}, {"DYA", ""}}}));
  const proto::Sink sink = NodeNamed(plan.graph, "uv.sink").sink();
  EXPECT_EQ(connectors::FileOf(sink).path(), "/o}, rate: 1/a, b/${x}/${secret:KEY}");
  EXPECT_EQ(sink.rows_per_second(), 0);
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("nothing uses -D DYA")));
  EXPECT_THAT(TryPlan(Replaced(kPageUv, "5s", "${UNSET_IN_TESTS}")),
              FailsWith(":8:38: UNSET_IN_TESTS is not set"));
}

TEST(Planner, RefusesYamlsTraps) {
  std::string bomb = "x-0: &a0 [lol, lol]\n";
  for (int i = 1; i < 40; ++i) bomb += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  ExpectRefused(
      {{Job("w: {input: s, select: {x: coalesce(v, 1)}}"), ":4:39: inside {...}"},
       {Job("w: {input: s, where: k = 'a,b'}"), "quote it"},
       {Job("w: {input: s, input: s}"), ":4:17: duplicate key 'input'"},
       {Job("w: {input: s, where: ! true}"), "write NOT"},
       {Job("w: {input: s, where: }"), "`where` has no value"},
       {Job("w: {input:s}"), "put a space after the colon"},
       {"sources:\n\ts: 1\n", "not tabs"},
       {kPageUv + "---\nname: other\n", "holds one job"},
       {"a: &a [*a]", "holds itself"},
       {Replaced(kPageUv, "input: views", "input:\u00a0views"), ":11:11: this is a no-break space"},
       {kPageUv + "version: '1\nkey_groups: 4\n", ":21:10: this quote is not closed"},
       {Replaced(kPageUv, "héalth", "a #b"), "YAML starts a comment here"},
       {bomb, "over 2 MiB"},
       {std::string(5000, '['), "nests at most 32 deep"},
       {std::string(2 << 20, '#'), "at most 1 MiB"},
       {",", "/jobs/job.yaml:1:"},
       {"", ":1:1: a job file has the keys"}});
}

TEST(Planner, AShortTextCannotMakeAHugePlan) {
  std::string doubling = "n0: count(*)";
  for (int i = 1; i < 35; ++i) doubling += fmt::format(", n{0}: n{1} + n{1}", i, i - 1);
  EXPECT_THAT(TryPlan(WindowJob(kTumbling, "aggregate: {" + doubling + "}")),
              FailsWith("expressions are over 2 MiB"));
}

TEST(Planner, MergesAnchors) {
  const proto::JobGraph graph = Graph(
      "x-file: &file {connector: file, path: a.CSV, rate: 5, columns: {v: 'array<integer>'}}\n" +
      Job("w: {input: s}", "  s: {<<: *file, rate: 7}\n"));
  EXPECT_EQ(graph.nodes(0).source().rows_per_second(), 7);
  EXPECT_EQ(graph.nodes(0).source().format().name(), "csv");
  EXPECT_EQ(FromProto(graph.nodes(0).schema())[0].type, Type::ArrayOf(Type::kInt));
}

TEST(Planner, RefusesBrokenGraphs) {
  ExpectRefused(
      {{Job("w: {input: [s, x]}\n  x: {input: w}"), "cycle, and here w reads x reads w"},
       {Job("w: {input: s.bda}"), "did you mean 's.bad'?"},
       {Job("w: {input: s.late}"), "only a window has late rows"},
       {Job("w: {input: [s, s.bad]}"), "column 1 is 'k' string in the first and 'position' string"},
       {Job("w: {input: s, wher: true}"), "did you mean 'where'?"},
       {Job("w: {input: s, where: v}"), "`where` must be boolean"},
       {Job("w: {input: s, state_name: s}"), "its own `state_name`"},
       {Job("w: {input: s, aggregate: {n: count(*)}}"), "needs a `window`"},
       {Job("w: {input: s, parallelism: 200}"),
        "parallelism 200 is above the job's key_groups, 128"},
       {Job("s: {input: s}"), "a source is named 's' too"},
       {Job("w: {sql: SELECT k FROM w}"), "cannot form a cycle"},
       {Job("w: {sql: SELECT k FROM ss}"), "did you mean 's'"},
       {"plugins: [a.so]\n" + kPageUv, "a job with plug-ins cannot be sent as text"},
       {Replaced(kPageUv, "stdout", "kafka"), "a sink needs `brokers`"},
       {Replaced(kPageUv, "out/uv", "gs://b/uv"), "gs:// is not supported"},
       {Replaced(kPageUv, "column: ts", "column: user_id"), "event time is a timestamp"},
       {Replaced(kPageUv, "path: views", "topic: views"), "is a key of `connector: kafka`"}});
  EXPECT_THAT(TryPlan(kPageUv, {.parallelism = 129}), FailsWith("-p is 129"));
}

TEST(Planner, RefusesWindowsWithoutMeaning) {
  const std::string count = "aggregate: {n: count(*)}";
  const std::string timeless = Source("s", "");
  ExpectRefused(
      {{WindowJob("type: global, trigger: {type: event_time}"), "fires at a window's end"},
       {WindowJob("type: count, size: 2, allowed_lateness: 1s"), "does not end at any time"},
       {WindowJob("type: count, size: 2", "aggregate: {f: firing()}"), "have none"},
       {WindowJob("type: cumulative, size: 10s, step: 3s"), "multiple of the step"},
       {WindowJob("type: sliding, size: 30d, slide: 1ms"), "2,592,000,000 windows"},
       {WindowJob("type: session, gap_ms: v * 1.5"), "must be bigint"},
       {WindowJob(kTumbling + ", slide: 1s"), "not a key of a tumbling window"},
       {WindowJob(kTumbling + ", timezone: localtime"), "unknown time zone"},
       {WindowJob(kTumbling + ", time: ingestion"), "only one kind of time"},
       {WindowJob(kTumbling + ", time: processing, allowed_lateness: 1s"), "no row is ever late"},
       {WindowJob(kTumbling + ", time: processing, trigger: {type: event_time}"), "watermark"},
       {WindowJob(kTumbling + ", evictor: {type: count, keep: 0}"), "when: after"},
       {WindowJob(kTumbling + ", evictor: {type: delta, threshold: 1, delta: v}"),
        "old.v or new.v"},
       {WindowJob(kTumbling, count, timeless), "give it `time: {column: NAME}`"},
       {WindowJob("type: count, size: 2, evictor: {type: time, keep: 1s}", count, timeless),
        "has no time"},
       {WindowJob(kTumbling, "aggregate: {k: count(*)}"), "a column named 'k' already"},
       {WindowJob(kTumbling, "aggregate: {n: v + 1}"), "no one value in a window"},
       {WindowJob(kTumbling, "aggregate: {n: sum(k)}"), "sum takes a number"},
       {WindowJob(kTumbling, "aggregate: {n: sum(max(v))}"), "not inside another"},
       {Job("c: {input: s, window: {type: count, size: 2}, " + count +
            "}\n  w: {input: c, window: {" + kTumbling + "}, " + count + "}"),
        "those of 'c' have none"}});
}

TEST(Planner, CountWindowsAreGlobalOnes) {
  const proto::Window tumbling = WindowOf("type: count, size: 3");
  EXPECT_EQ(tumbling.shape(), proto::Window::GLOBAL);
  EXPECT_EQ(tumbling.triggers(0).ShortDebugString(), "kind: COUNT purge: true count: 3");
  const proto::Window sliding = WindowOf("type: count, size: 3, slide: 2");
  EXPECT_EQ(sliding.triggers(0).ShortDebugString(), "kind: COUNT count: 2");
  EXPECT_EQ(sliding.evictor().ShortDebugString(), "keep_rows: 3");
}

TEST(Planner, AnyBecomesAListOfTriggers) {
  const proto::Window window = WindowOf(
      kTumbling +
      ", trigger: {type: any, purge: true, of: [{type: count, count: 2}, {type: event_time}]}");
  ASSERT_EQ(window.triggers_size(), 2);
  EXPECT_EQ(window.triggers(1).kind(), Trigger::EVENT_TIME);
  EXPECT_TRUE(window.triggers(0).purge() && window.triggers(1).purge());
  EXPECT_FALSE(window.sliced());
}

TEST(Planner, AnIngestionWindowStampsASourceThatHasNoTime) {
  const proto::JobGraph graph = Graph(
      WindowJob(kTumbling + ", time: ingestion", "aggregate: {n: count(*)}", Source("s", "")));
  EXPECT_EQ(graph.nodes(0).source().time().kind(), proto::SourceTime::INGESTION);
  EXPECT_EQ(graph.nodes(1).window().time(), proto::Window::EVENT);
}

TEST(Planner, ArithmeticOverAggregatesFollowsTheWindow) {
  const proto::JobGraph graph =
      Graph(WindowJob(kTumbling,
                      "aggregate: {n: count(*), mean: sum(v) / count(*)}, having: mean > min(v)") +
            "  late: {input: w.late, connector: stdout}\n");
  EXPECT_EQ(NodeNamed(graph, "w").window().aggregates_size(), 3);
  EXPECT_THAT(ExplainPlan(graph), HasSubstr(R"(  w.output <- w
      where (cast(`sum(v)` as bigint) / n) > cast(`min(v)` as bigint)
      mean = cast(`sum(v)` as bigint) / n
      gives k string, window_start timestamp, window_end timestamp, n bigint, mean bigint
  out <- w.output
      write json to standard output
  late <- w.late
)"));
}

TEST(Planner, UsesRoundRobinOnlyWhereOrderCannotMatter) {
  const std::string wide = "c: {input: s, parallelism: 4}\n  ";
  const proto::JobGraph stateless = Graph(Job(wide + "w: {input: c}"), {.parallelism = 2});
  EXPECT_EQ(NodeNamed(stateless, "c").inputs(0).partitioning(), Input::ROUND_ROBIN);
  EXPECT_EQ(NodeNamed(stateless, "out").parallelism(), 4);
  EXPECT_EQ(Chains(stateless).size(), 2);

  const proto::JobGraph keyed = Graph(Job(wide + "w: {input: c, key_by: k}"), {.parallelism = 2});
  EXPECT_EQ(NodeNamed(keyed, "c").inputs(0).partitioning(), Input::FORWARD);
  EXPECT_EQ(NodeNamed(keyed, "w").inputs(0).partitioning(), Input::HASH);
  EXPECT_EQ(NodeNamed(keyed, "w").parallelism(), 2);

  const std::string unkeyed = Replaced(kPageUv, "    key_by: [page_id]\n", "");
  EXPECT_EQ(NodeNamed(Graph(unkeyed), "uv").parallelism(), 1);
}

TEST(Planner, SourcesThatShareAWindowAlignTheirWatermarks) {
  const std::string window = ", window: {" + kTumbling + "}, aggregate: {n: count(*)}}\n  ";
  ASSERT_OK_AND_ASSIGN(
      const Plan plan,
      TryPlan(Job("w: {input: [a, b]" + window + "x: {input: [c, b]" + window + "y: {input: d" +
                      window + "z: {input: e.bad}",
                  Source("a") + Source("b") + Source("c") + Source("d") + Source("e"))));
  const auto group = [&](int node) { return plan.graph.nodes(node).source().pace_group(); };
  EXPECT_TRUE(group(0) > 0 && group(0) == group(1) && group(0) == group(2));
  EXPECT_TRUE(group(3) > 0 && group(3) != group(0));
  EXPECT_EQ(group(4), 0);
  EXPECT_TRUE(plan.graph.nodes(4).source().skip_bad_rows());
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr(":9:3: nothing reads 'x'"), HasSubstr("'y'"),
                                        HasSubstr("'z'")));
}

TEST(Planner, SignaturesChangeOnlyWithTheMeaningOfState) {
  const auto signatures = [](const std::string& from, const std::string& to) {
    const auto all = StateSignatures(Graph(Replaced(kPageUv, from, to)));
    return all.at("views").ShortDebugString() + "\n" + all.at("uv").ShortDebugString();
  };
  const std::string original = signatures("", "");
  EXPECT_EQ(
      original,
      R"(kind: "source" parameters { name: "connector" text: "file /jobs/views.jsonl" })"
      "\n"
      R"(kind: "window" parameters { name: "shape" text: "sliding" } )"
      R"(parameters { name: "size" duration_ms: 300000 } )"
      R"(parameters { name: "slide" duration_ms: 60000 } parameters { name: "event_time" } )"
      R"(parameters { name: "trigger" text: "event_time" } parameters { name: "sliced" } )"
      R"(parameters { name: "key_groups" number: 128 } )"
      R"(inputs { keys { name: "page_id" type { kind: STRING } } } )"
      R"(aggregates { call { function: "count" arguments { column: "user_id" } } distinct: true )"
      R"(argument_types { kind: STRING } } aggregates { call { function: "count" } })");
  EXPECT_EQ(signatures("parallelism: 2", "parallelism: 3"), original);
  EXPECT_EQ(signatures("    where: page_id <> 'héalth'\n", ""), original);
  EXPECT_EQ(
      signatures("    columns: {", "    on_bad_row: skip\n    rate: 9\n    columns: {z: int, "),
      original);
  EXPECT_NE(signatures("size: 5m", "size: 6m"), original);
  EXPECT_NE(signatures("user_id: string", "user_id: bigint"), original);
  EXPECT_NE(signatures("parallelism: 2", "key_groups: 64"), original);
}

TEST(Planner, ReadsKafkasAndTheGeneratorsKeys) {
  const proto::JobGraph graph = Graph(Job("w: {input: s}", R"(  s:
    connector: kafka
    brokers: [a:1, b:2]
    topic: views
    start: 1970-01-01T00:00:01Z
    end: latest
    on_missing_offset: skip
    columns:
      user: {type: varchar, from: user.id}
      offset: {type: bigint, metadata: offset}
      ts: {type: timestamp_ltz(3), unit: s}
  g: {connector: generator, rows: 1_000, step: 2ms, columns: {u: {type: string, prefix: u, max: 9}}}
)"));
  EXPECT_EQ(
      graph.nodes(0).source().ShortDebugString(),
      R"([weir.proto.KafkaSource.kafka] { brokers: "a:1,b:2" topics: "views" start { kind: TIMESTAMP timestamp_ms: 1000 } )"
      R"(end { kind: LATEST } group: "" skip_missing_offsets: true discover_interval_ms: 5000 } )"
      R"(format { name: "json" } origins { path: "user" path: "id" } origins { metadata: OFFSET } )"
      R"(origins { unit: SECONDS } time { } rows_per_second: 0 upserts: false)");
  EXPECT_EQ(
      connectors::GeneratorOf(graph.nodes(1).source()).ShortDebugString(),
      R"(rows: 1000 seed: 0 columns { max: 9 sequence: false prefix: "u" salt: 0 } step_us: 2000)");
}

// Readers carry on after a mistake, so none may trust what came before.
TEST(Planner, ADamagedFileIsPlannedOrRefusedWithAPlace) {
  const std::vector<std::string> jobs = {
      kPageUv,
      WindowJob(
          "type: session, gap_ms: v * 2, trigger: {type: any, of: [{type: count, count: 2}]}, "
          "evictor: {type: delta, threshold: 1, delta: abs(new.v - old.v)}",
          "aggregate: {a: array_agg(v), m: \"round(avg(v), 2)\"}, having: \"a[1] > sum(v)\"")};
  const std::string bytes = "{}[](),:'\"$&*!|>-#\n\t a0.\xff";
  for (int seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    std::string job = jobs[seed % jobs.size()];
    const size_t at = random() % job.size();
    const size_t removed = random() % 8;
    const size_t added = random() % 2;
    job.replace(at, removed, added, bytes[random() % bytes.size()]);
    const absl::StatusOr<Plan> plan = TryPlan(job);
    const std::string told = plan.ok() ? ExplainPlan(plan->graph) : MessageOf(plan.status());
    EXPECT_TRUE(told.starts_with(plan.ok() ? "Job " : "/jobs/job.yaml:"))
        << "seed " << seed << ": " << told;
  }
}

}  // namespace
}  // namespace weir::planner
