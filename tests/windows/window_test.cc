// What the conformance cases do not reach.

#include <absl/time/time.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/testing/status.h"
#include "operators/inspect.h"
#include "tests/windows/window_harness.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kMinuteMs = 60'000;

int64_t At(const std::string& text) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime("%Y-%m-%dT%H:%MZ", text, &time, nullptr)) << text;
  return absl::ToUnixMillis(time);
}

std::string Counted(const std::string& start, const std::string& end, int count) {
  return fmt::format("a|{}|{}|{}", At(start), At(end), count);
}

TEST(ProcessingTime, AWindowFiresWhenTheClockReachesItsEnd) {
  WindowHarness harness("{type: tumbling, size: 10s, time: processing}", "{total: sum(v)}");
  harness.Add("a", 1, 999'999);
  harness.Pass(9'999);
  harness.Add("a", 2, 0);
  EXPECT_THAT(harness.TakeResults(), IsEmpty());
  EXPECT_TRUE(harness.Report().next_window().by_clock());
  harness.Pass(1);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|10000|3"));
}

TEST(ProcessingTime, TimersThatCameDueDuringAnOutageFireOnRestore) {
  WindowHarness harness("{type: session, gap: 5s, time: processing}", "{total: sum(v)}");
  harness.Add("a", 1, 0);
  harness.Pass(3'000);
  harness.Add("a", 2, 0);
  harness.Checkpoint();
  harness.job().clock().Advance(kMinuteMs);
  harness.Restore(2);
  harness.Pass(0);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|8000|3"));
}

TEST(ProcessingTime, AContinuousTriggerDoesNotMakeUpForAnOutage) {
  WindowHarness harness(
      "{type: tumbling, size: 1m, time: processing, trigger: {type: continuous_processing_time, "
      "interval: 10s}}",
      "{n: count(*), at: firing()}");
  harness.Add("a", 1, 0);
  harness.Pass(35'000);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|60000|1|early"));
  harness.Pass(5'001);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|60000|1|early"));
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|60000|1|on_time"));
}

TEST(Triggers, AnyFiresEarlyOnTimeAndLate) {
  WindowHarness harness(
      "{type: tumbling, size: 10s, allowed_lateness: 5s, trigger: {type: any, of: [{type: count, "
      "count: 2}, {type: event_time}, {type: continuous_processing_time, interval: 1m}]}}",
      "{n: count(*), at: firing()}");
  harness.Add("a", 1, 1'000);
  harness.Add("a", 1, 2'000);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|10000|2|early"));
  harness.Add("a", 1, 3'000);
  harness.Pass(kMinuteMs + 1);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|10000|3|early"));
  harness.RaiseWatermark(9'999);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|10000|3|on_time"));
  harness.Add("a", 1, 4'000);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|10000|4|late"));
}

TEST(Triggers, AContinuousOneOnAGlobalWindowFiresOnceAtTheEndOfInput) {
  WindowHarness harness("{type: global, trigger: {type: continuous_event_time, interval: 1s}}",
                        "{n: count(*)}");
  harness.Add("a", 1, 500);
  harness.RaiseWatermark(2'000);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|1", "a|1"));
  harness.Add("a", 1, 2'500);
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|2"));
}

TEST(Cumulative, WindowsShareAStartAndGrowByTheStep) {
  WindowHarness harness("{type: cumulative, size: 30s, step: 10s}", "{total: sum(v)}");
  harness.Add("a", 1, 9'999);
  harness.Add("a", 2, 10'000);
  harness.Add("a", 4, 55'000);
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(),
              ElementsAre("a|0|10000|1", "a|0|20000|3", "a|0|30000|3", "a|30000|60000|4"));
}

TEST(FieldFailure, LocalDay) {
  WindowHarness harness("{type: tumbling, size: 1d, timezone: Europe/Berlin}", "{n: count(*)}");
  for (const char* time : {"2026-03-28T22:59Z", "2026-03-28T23:00Z", "2026-03-29T21:59Z",
                           "2026-10-25T00:30Z", "2026-10-25T01:30Z"}) {
    harness.Add("a", 1, At(time));
  }
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(),
              ElementsAre(Counted("2026-03-27T23:00Z", "2026-03-28T23:00Z", 1),
                          Counted("2026-03-28T23:00Z", "2026-03-29T22:00Z", 2),
                          Counted("2026-10-24T22:00Z", "2026-10-25T23:00Z", 2)));
}

TEST(TimeZones, NoRowIsLostOrCountedTwiceAsTheClocksChange) {
  for (const char* size : {"10m", "1h", "90m", "2h", "1d"}) {
    for (const char* day : {"2026-03-28T20:00Z", "2026-10-24T20:00Z"}) {
      WindowHarness harness(
          fmt::format("{{type: tumbling, size: {}, timezone: Europe/Berlin}}", size),
          "{n: count(*)}");
      for (int64_t time = At(day); time < At(day) + 600 * kMinuteMs; time += kMinuteMs) {
        harness.Add("a", 1, time);
        harness.RaiseWatermark(time - 1);
      }
      harness.Finish();
      int total = 0;
      for (const std::string& row : harness.TakeResults()) {
        total += std::stoi(row.substr(row.rfind('|') + 1));
      }
      EXPECT_EQ(total, 600) << size << " " << day;
    }
  }
}

TEST(Aggregates, KeepArrivalOrderAndDistinctValuesAcrossMergingSessions) {
  WindowHarness harness("{type: session, gap: 10ms}",
                        "{first: first_value(v), all: array_agg(v), once: array_agg(distinct v), "
                        "total: sum(distinct v), at: 'min_by(ts, v)', top: 'max_by(ts, v)', "
                        "word: max(u), kinds: approx_count_distinct(v)}");
  harness.Add("a", 9, 20);
  harness.Add("a", 10, 0);
  harness.Add("a", 9, 1);
  harness.Add("a", 10, 21);
  harness.Checkpoint();
  harness.Restore();
  harness.Add("a", 10, 10);
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|31|9|[9,10,9,10,10]|[9,10]|19|20|0|9|2"));
}

TEST(Aggregates, AnApproximateCountIsClose) {
  WindowHarness harness("{type: tumbling, size: 1s}", "{n: approx_count_distinct(v)}");
  std::vector<TestRow> rows;
  rows.reserve(100'000);
  for (int value = 0; value < 100'000; ++value) rows.push_back({"a", kNull, value / 2, kNull, 0});
  harness.Feed(rows);
  harness.Finish();
  const std::string row = harness.TakeResults().at(0);
  EXPECT_NEAR(std::stod(row.substr(row.rfind('|') + 1)), 50'000, 2'500);
}

TEST(Aggregates, ASumOfDoublesDoesNotDependOnWhereCheckpointsFall) {
  std::vector<std::vector<std::string>> results;
  for (const int every : {3, 7, 1000}) {
    WindowHarness harness("{type: tumbling, size: 1s}", "{total: sum(d)}");
    for (int row = 1; row <= 100; ++row) {
      harness.Feed({{"a", kNull, kNull, 1.0 / row, 0}});
      if (row % every == 0) harness.Checkpoint();
    }
    harness.Finish();
    results.push_back(harness.TakeResults());
  }
  EXPECT_THAT(results, ::testing::Each(ElementsAre("a|0|1000|5.187377517639621")));
}

TEST(Aggregates, AFilterGuardsItsArgument) {
  WindowHarness harness("{type: tumbling, size: 1s}", "{n: sum(10 / v) filter (where v <> 0)}");
  harness.Add("a", 0, 0);
  harness.Feed({{"a", kNull, 0, kNull, 0}, {"a", kNull, 5, kNull, 0}});
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|1000|2"));
}

TEST(Triggers, AnEmptyWindowDoesNotFireThroughEveryIntervalOfALeap) {
  WindowHarness harness(
      "{type: global, trigger: {type: continuous_event_time, interval: 1s, purge: true}}",
      "{n: count(*)}");
  constexpr int64_t kFar = 4'000'000'000'000;
  harness.Add("a", 1, 500);
  harness.RaiseWatermark(kFar + 500);
  harness.Add("a", 1, kFar + 600);
  harness.RaiseWatermark(kFar + 999);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|1"));
  harness.RaiseWatermark(kFar + 1'000);
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|1"));
}

TEST(GeneralState, AKeyBeyondMemoryStaysThereAndIsNamed) {
  WindowHarness harness("{type: session, gap: 1d}", "{n: count(distinct v)}",
                        {.memory_bytes = 64 << 10});
  for (int value = 0; value < 20'000; ++value) harness.Add("a", value, 0);
  EXPECT_THAT(harness.Report().warnings(), ElementsAre(::testing::HasSubstr("a single key")));
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("a|0|86400000|20000"));
}

class EitherOperator : public ::testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(SlicedThenGeneral, EitherOperator, ::testing::Bool());

TEST_P(EitherOperator, ARescaleFiresEachWindowOnceThoughWatermarksDiffered) {
  WindowHarness harness("{type: sliding, size: 20ms, slide: 10ms}", "{n: count(*)}",
                        {.general = GetParam()});
  harness.Restore(2);
  std::vector<std::string> expected;
  for (int key = 0; key < 10; ++key) {
    harness.Add(std::to_string(key), 1, 15);
    expected.push_back(fmt::format("{}|0|20|1", key));
    expected.push_back(fmt::format("{}|10|30|1", key));
  }
  harness.Feed({}, {{0, 19}}, /*subtask=*/0);
  for (int round = 0; round < 2; ++round) {
    harness.Checkpoint();
    harness.Restore(1);
  }
  harness.Finish();
  EXPECT_EQ(harness.TakeResults(), expected);
}

TEST_P(EitherOperator, StateFarBeyondMemoryGivesTheSameResults) {
  constexpr size_t kMemoryBytes = 1 << 20;
  constexpr int kKeys = 30'000;
  WindowHarness harness("{type: sliding, size: 2s, slide: 1s}", "{users: count(distinct u)}",
                        {.general = GetParam(), .memory_bytes = kMemoryBytes});
  for (const char* user : {"ann", "bob", "ann"}) {
    for (int first = 0; first < kKeys; first += 500) {
      std::vector<TestRow> rows;
      for (int key = first; key < first + 500; ++key) {
        rows.push_back({fmt::format("key-{}", key), user, kNull, kNull, 0});
      }
      harness.Feed(rows);
      ASSERT_LT(harness.Report().state_memory_bytes(), kMemoryBytes / 2);
    }
  }
  harness.Checkpoint();
  harness.Restore();
  harness.Finish();
  const std::vector<std::string> results = harness.TakeResults();
  EXPECT_EQ(results.size(), 2 * kKeys);
  EXPECT_THAT(results, ::testing::Each(::testing::EndsWith("000|2")));
}

TEST_P(EitherOperator, InspectShowsTheDistinctValues) {
  WindowHarness harness("{type: tumbling, size: 1m}", "{users: count(distinct u), n: count(*)}",
                        {.general = GetParam()});
  for (const int user : {2, 1, 2}) harness.Add("page", user, 10);
  harness.Checkpoint();
  const operators::JobContext& job = harness.job().context();
  proto::Checkpoint checkpoint;
  *checkpoint.mutable_graph() = job.graph;
  checkpoint.mutable_states()->Add(job.restored.begin(), job.restored.end());
  ASSERT_OK_AND_ASSIGN(const operators::WindowContents contents,
                       operators::InspectWindow(checkpoint, 1, job.job_folder, 10));
  EXPECT_THAT(Spell(contents.rows), ElementsAre("page|0|60000|[1,2]|3"));
}

TEST(FieldFailure, FineSlide) {
  const auto state_bytes = [](const std::string& window) {
    WindowHarness harness(window, "{users: count(distinct u)}", {.key_groups = 128});
    for (int minute = 0; minute < 1439; ++minute) {
      std::vector<TestRow> rows;
      rows.reserve(100);
      for (int view = 0; view < 100; ++view) {
        rows.push_back({fmt::format("page_{}", view % 5),
                        fmt::format("user_{}", (minute * 100 + view) * 7919LL % 1'000'003), kNull,
                        kNull, minute * kMinuteMs});
      }
      harness.Feed(rows, {{100, minute * kMinuteMs - 1}});
    }
    return harness.Checkpoint();
  };
  EXPECT_LT(state_bytes("{type: sliding, size: 24h, slide: 1m}"),
            3 * state_bytes("{type: tumbling, size: 24h}"));
}

TEST(SlicedState, GrowsWithKeysAndNotWithCheckpoints) {
  WindowHarness harness("{type: tumbling, size: 1d}", "{users: count(distinct u)}");
  std::vector<TestRow> rows;
  rows.reserve(2'000);
  for (int user = 0; user < 2'000; ++user) {
    rows.push_back({"page", std::to_string(user), kNull, kNull, 0});
  }
  int64_t after_one = 0;
  for (int round = 0; round < 60; ++round) {
    harness.Feed(rows);
    harness.Checkpoint();
    if (round == 0) after_one = harness.Report().state_memory_bytes();
  }
  EXPECT_LT(harness.Report().state_memory_bytes(), 10 * after_one);
  harness.Restore();
  harness.Finish();
  EXPECT_THAT(harness.TakeResults(), ElementsAre("page|0|86400000|2000"));
}

}  // namespace
}  // namespace weir
