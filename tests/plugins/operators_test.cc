// Plug-ins in the real operators, and the SDK's harnesses held to those.

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "common/base/check.h"
#include "common/testing/rows.h"
#include "operators/plugin/instance.h"
#include "operators/plugin/library.h"
#include "operators/testing/operator_harness.h"
#include "planner/planner.h"
#include "tests/plugins/kit.h"
#include "weir/testing.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Lines = std::vector<std::string>;

absl::StatusOr<proto::PluginAnswer> AskHere(const proto::Plugin& plugin, std::string_view,
                                            const proto::PluginQuestion& question) {
  WEIR_RETURN_IF_ERROR(operators::AdoptLibrary(plugin, weir_plugin));
  return question.function().empty() ? operators::ListPluginFunctions(plugin.sha256())
                                     : operators::PluginInstance::Answer(plugin.sha256(), question);
}

// One operator, keyed by k. `keys` are its others, as in a job file.
class KitOperator : public operators::OperatorHarness {
 public:
  explicit KitOperator(const std::string& keys, size_t memory_bytes = 256 << 20)
      : operators::OperatorHarness(PlanWith(keys), 1, memory_bytes) {}

  void Add(const std::string& key, const std::string& op, int64_t v, int64_t time = 0) {
    Batch batch = MakeBatch({{"k", Type::kString},
                             {"op", Type::kString},
                             {"v", Type::kInt},
                             {"ts", Type::kTimestampLtz}},
                            {{key, op, v, time}});
    batch.times = batch.columns.back();
    Send(batch);
  }

  Lines TakeRows() { return std::exchange(output().rows, {}); }
  Lines TakeAside() { return std::exchange(output().aside, {}); }

 private:
  static proto::JobGraph PlanWith(const std::string& keys) {
    const ScratchFolder folder;
    std::ofstream(folder / "kit.so") << "The kit is part of this program.";
    const absl::StatusOr<planner::Plan> plan = planner::PlanJobText(R"(
plugins: [kit.so]
key_groups: 8
sinks: {out: {input: tested, connector: stdout}}
sources:
  in: {connector: file, path: in, columns: {k: string, op: string, v: int, ts: timestamp}, time: {column: ts}}
operators:
  tested: {input: in, key_by: [k], )" + keys + "}",
                                                                    folder / "job.yaml",
                                                                    {.ask_plugin = AskHere});
    EXPECT_TRUE(plan.ok()) << plan.status();
    WEIR_CHECK(plan.ok());
    return plan->graph;
  }
};

sdk::Timestamp At(int64_t ms) { return sdk::Timestamp(sdk::Duration(ms)); }

Lines SpellRecords(const std::vector<sdk::Record>& records, const Lines& columns) {
  Lines lines;
  for (const sdk::Record& record : records) {
    EXPECT_EQ(record.size(), columns.size());
    std::ostringstream line;
    for (const std::string& name : columns) line << (name == "k" ? "" : "|") << record.at(name);
    lines.push_back(line.str());
  }
  return lines;
}

// Keeps the order among the lines of one key, which is their first letter.
Lines ByKey(Lines lines) {
  std::ranges::stable_sort(lines, {}, [](const std::string& line) { return line[0]; });
  return lines;
}

// Does the same at random to both, and calls `compare` after each step.
void Drive(uint32_t seed, KitOperator& real, sdk::Harness& model, const Lines& ops,
           const std::function<void()>& compare) {
  std::mt19937 chance(seed);
  const auto below = [&](size_t bound) { return static_cast<int64_t>(chance() % bound); };
  const int64_t start_ms = real.job().clock().NowMs();
  model.AdvanceClock(sdk::Duration(start_ms));
  int64_t time = 100;
  for (int step = 0; step < 400 && !::testing::Test::HasFailure(); ++step) {
    SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
    if (const int64_t choice = below(100); choice < 80) {
      const std::string key(1, static_cast<char>('a' + below(3)));
      const std::string& op = ops[below(ops.size())];
      const int64_t near = op.ends_with("sleep") ? real.job().clock().NowMs() : time;
      const int64_t v = op.ends_with("sleep") || op.ends_with("wait")
                            ? near / 10 * 10 + 10 * (below(6) - 1)
                            : below(50);
      const int64_t at = time - 10 + below(40);
      real.Add(key, op, v, at);
      model.Send({{"k", key}, {"op", op}, {"v", v}}, At(at));
    } else if (choice < 88) {
      time += 1 + below(20);
      real.RaiseWatermark(time);
      model.AdvanceWatermark(At(time));
    } else if (choice < 96) {
      const int64_t span_ms = below(30);
      real.Pass(span_ms);
      model.AdvanceClock(sdk::Duration(span_ms));
    } else if (choice < 99) {
      real.Checkpoint();
      model.Checkpoint();
    } else {
      real.Restore(1 + static_cast<int>(below(3)));
      model.Restore();
    }
    real.Pass(0);
    compare();
  }
  real.RaiseWatermark(kMaxTime);
  model.AdvanceWatermark(sdk::Timestamp::max());
  compare();
}

TEST(PluginHarnessTest, AgreesWithTheProcessOperator) {
  const Lines ops = {"set",  "add",    "add",   "put",     "put",  "erase", "clear",
                     "wait", "unwait", "sleep", "unsleep", "show", "show"};
  for (const uint32_t seed : {1, 2, 3, 4}) {
    const int ttl_ms = seed % 2 == 0 ? 0 : 60;
    KitOperator real(fmt::format("process: {{type: ledger, ttl: {}ms}}", ttl_ms));
    sdk::ProcessHarness<kit::Ledger> model({"k"}, {{"ttl", sdk::Duration(ttl_ms)}});
    size_t shown = 0;
    size_t rung = 0;
    Drive(seed, real, model, ops, [&] {
      const Lines rows = ByKey(real.TakeRows());
      EXPECT_EQ(rows, ByKey(SpellRecords(model.TakeOutput(), {"k", "last", "list", "map"})));
      Lines aside;
      for (const std::string& line : real.TakeAside()) {
        // "[a,a event,10]|null".
        const Lines fields = absl::StrSplit(line.substr(1, line.find('|') - 2), ',');
        aside.push_back(absl::StrJoin(fields, "|"));
      }
      EXPECT_EQ(ByKey(aside),
                ByKey(SpellRecords(model.TakeSideOutput("rung"), {"k", "timer", "at"})));
      shown += rows.size();
      rung += aside.size();
    });
    EXPECT_GT(shown, 20);
    EXPECT_GT(rung, 10);
  }
}

TEST(PluginHarnessTest, AgreesWithTheWindowOperator) {
  const Lines ops = {"add",   "add",  "add",    "add",   "add",
                     "clear", "wait", "unwait", "sleep", "unsleep"};
  const Lines shapes = {"global", "tumbling, size: 40ms", "stairs, step: 25ms"};
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const bool after = seed % 2 == 1;
    const bool triggered = seed < 7;
    KitOperator real(fmt::format(
        "window: {{type: {}, {} evictor: {{type: multiples, of: 4, when: {}}}}}, function: top",
        shapes[seed % 3], triggered ? "trigger: {type: total_over, limit: 60}," : "",
        after ? "after" : "before"));
    sdk::WindowHarness model({"k"});
    if (seed % 3 == 1) model.UseTumblingWindows(sdk::Duration(40));
    if (seed % 3 == 2) model.UseAssigner<kit::Stairs>({{"step", sdk::Duration(25)}});
    if (triggered) model.UseTrigger<kit::TotalOver>({{"limit", 60}});
    model.UseEvictor<kit::Multiples>({{"of", 4}}, after);
    model.UseFunction<kit::Top>();
    Lines columns = {"k", "place", "v", "at"};
    if (seed % 3 != 0) columns.insert(columns.begin() + 1, {"window_start", "window_end"});
    size_t results = 0;
    Drive(seed, real, model, ops, [&] {
      Lines rows = real.TakeRows();
      Lines expected = SpellRecords(model.TakeOutput(), columns);
      std::ranges::sort(rows);
      std::ranges::sort(expected);
      EXPECT_EQ(rows, expected);
      results += rows.size();
    });
    EXPECT_GT(results, 30);
  }
}

TEST(PluginHarnessTest, ThrowsWhatWouldFailTheJob) {
  using ::testing::HasSubstr;
  using ::testing::ThrowsMessage;
  using Ledger = sdk::ProcessHarness<kit::Ledger>;
  EXPECT_THAT([] { Ledger({"k"}, {{"tll", 1}}); },
              ThrowsMessage<std::exception>(HasSubstr("'tll'")));
  EXPECT_THAT([] { Ledger({"k"}, {{"early", true}}); },
              ThrowsMessage<std::exception>(HasSubstr("used state")));
  Ledger test({"k"});
  const auto sending = [&](const char* op, const sdk::Value& v) {
    return [&test, op, v] { test.Send({{"k", "a"}, {"op", op}, {"v", v}}); };
  };
  EXPECT_THAT(sending("throw", 1), ThrowsMessage<std::exception>(HasSubstr("unbalanced")));
  EXPECT_THAT(sending("wait", 1), ThrowsMessage<std::exception>(HasSubstr("no event time")));
  EXPECT_THAT(sending("set", std::nullopt),
              ThrowsMessage<std::exception>(HasSubstr("'v' is null")));
}

TEST(ProcessOperatorTest, ResultsHaveTheTimeOfTheirCause) {
  KitOperator op("process: ledger");
  op.Add("a", "show", 0, 5);
  op.Add("a", "wait", 30, 6);
  op.Add("a", "wait", 30, 7);
  op.RaiseWatermark(100);
  op.Add("a", "show", 0, 8);  // Behind the watermark, and taken all the same.
  EXPECT_THAT(op.output().times, ElementsAre(5, 30, 8));
}

TEST(ProcessOperatorTest, ClockTimersEndWithTheInput) {
  KitOperator op("process: ledger");
  op.Add("a", "sleep", op.job().clock().NowMs() + 10);
  op.Finish();
  op.Pass(20);
  EXPECT_THAT(op.TakeAside(), IsEmpty());
}

TEST(ProcessOperatorTest, ATimerThatSetsItselfForNowWaitsForTheClock) {
  KitOperator op("process: {type: ledger, restless: true}");
  op.Add("a", "sleep", op.job().clock().NowMs() + 10);
  op.Pass(10);
  EXPECT_EQ(op.TakeAside().size(), 1);
  op.Pass(1);
  EXPECT_EQ(op.TakeAside().size(), 1);
}

TEST(ProcessOperatorTest, ATimerThatKeepsBeingPutOffTakesNoMoreRoom) {
  KitOperator op("process: ledger");
  const auto put_off = [&](int64_t from, int64_t to) {
    for (int64_t time = from; time < to; ++time) {
      op.Add("a", "unwait", time);
      op.Add("a", "wait", time + 1);
    }
    return op.Report().state_memory_bytes();
  };
  const int64_t bytes = put_off(0, 10);
  EXPECT_EQ(put_off(10, 2'000), bytes);
  op.RaiseWatermark(5'000);
  EXPECT_THAT(op.TakeAside(), ElementsAre(::testing::HasSubstr("2000")));
}

TEST(ProcessOperatorTest, StateThatExpiresIsRemovedWithoutBeingRead) {
  KitOperator op("process: {type: ledger, ttl: 1s}");
  const int64_t blank_bytes = op.Report().state_memory_bytes();
  op.Add("a", "hoard", 5'000);
  op.Pass(600);
  op.Add("a", "add", 7);
  const int64_t full_bytes = op.Report().state_memory_bytes() - blank_bytes;
  op.Pass(400);
  EXPECT_LT(op.Report().state_memory_bytes() - blank_bytes, full_bytes / 4);
  op.Checkpoint();
  op.Restore(2);
  op.Add("a", "show", 0);
  op.Pass(600);
  op.Add("a", "show", 0);
  EXPECT_THAT(op.TakeRows(), ElementsAre("a|null|[7]|", "a|null|[]|"));
}

TEST(ProcessOperatorTest, OneKeysListAndMapOutgrowMemory) {
  constexpr int64_t kCount = 120'000;  // Some 17 MB.
  constexpr size_t kMemoryBytes = 8 << 20;
  KitOperator op("process: ledger", kMemoryBytes);
  op.Add("a", "hoard", kCount);
  EXPECT_LT(op.Report().state_memory_bytes(), kMemoryBytes);
  op.Checkpoint();
  op.Restore(2);
  op.Add("a", "weigh", 0);
  EXPECT_THAT(op.TakeAside(), ElementsAre(fmt::format("null|[a,{},{}]", kCount,
                                                      kCount * (kCount - 1) / 2 + 100 * kCount)));
}

TEST(PluginWindowTest, SessionsMergeTheirAggregatesAndTheirTriggers) {
  KitOperator op(
      "window: {type: session, gap: 10ms, trigger: {type: total_over, limit: 10}}, aggregate: "
      "{all: sorted(v), few: sorted(distinct v), mean: 'weighted_mean(v, 2)'}");
  op.Add("a", "add", 4, 0);
  op.Add("a", "add", 4, 20);
  op.Checkpoint();
  op.Restore(3);
  op.Add("a", "add", 1, 10);
  op.RaiseWatermark(28);
  EXPECT_THAT(op.TakeRows(), IsEmpty());
  op.Add("a", "add", 1, 15);
  EXPECT_THAT(op.TakeRows(), ElementsAre("a|0|30|[1,1,4,4]|[1,4]|2.5"));
  op.RaiseWatermark(29);
  EXPECT_THAT(op.TakeRows(), ElementsAre("a|0|30|[1,1,4,4]|[1,4]|2.5"));
}

// Rows wait behind a large state, and must not be lost to a merge, a checkpoint or a firing.
TEST(PluginWindowTest, AGrowingAggregateSeesEveryRowOnce) {
  KitOperator op("window: {type: session, gap: 10ms}, aggregate: {all: sorted(v)}");
  std::vector<int> values(301);
  std::iota(values.begin(), values.end(), 0);
  for (int v = 0; v < 300; ++v) {
    op.Add("a", "add", v, v % 2 * 20);
    if (v % 97 != 0) continue;
    op.Checkpoint();
    op.Restore();
  }
  op.Add("a", "add", 300, 10);
  op.Finish();
  EXPECT_THAT(op.TakeRows(), ElementsAre("a|0|30|[" + absl::StrJoin(values, ",") + "]"));
}

TEST(PluginWindowTest, AClockTimerThatRepeatsEndsWithTheInput) {
  KitOperator op(
      "window: {type: global, trigger: {type: total_over, limit: 1000000000}}, "
      "aggregate: {n: count(*)}");
  op.Add("a", "sleep", op.job().clock().NowMs() + 10);
  op.Finish();
  // Once for the watermark, and once for the clock.
  EXPECT_THAT(op.TakeRows(), ElementsAre("a|1", "a|1"));
}

}  // namespace
}  // namespace weir
