// Holds the sliced operator, the general operator and a naive model equal, on random jobs and rows,
// under random batches, memory limits, checkpoints, restores and parallelism.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/testing/chance.h"
#include "tests/windows/window_harness.h"

namespace weir {
namespace {

struct Row {
  std::optional<std::string> key;
  std::optional<std::string> user;
  std::optional<int64_t> value;
  int64_t time;

  TestRow ToTestRow() const {
    return {key ? TestValue(*key) : kNull, user ? TestValue(*user) : kNull,
            value ? TestValue(*value) : kNull,
            value ? TestValue(static_cast<double>(*value) / 4) : kNull, time};
  }
};

struct Scenario {
  int64_t size;
  int64_t slide;
  int64_t offset;
  int64_t lateness;
  int64_t disorder;
  bool additive;  // Only aggregates that a sliding window can subtract.
  bool cumulative = false;
  std::vector<Row> rows;

  std::string Window() const {
    if (cumulative) {
      return fmt::format("{{type: cumulative, size: {}ms, step: {}ms, offset: {}ms}}", size, slide,
                         offset);
    }
    return fmt::format(
        "{{type: sliding, size: {}ms, slide: {}ms, offset: {}ms, allowed_lateness: {}ms}}", size,
        slide, offset, lateness);
  }

  std::string Aggregates() const {
    return fmt::format(
        "{{n: count(*), users: count(distinct u), big: count(distinct v) filter (where v > 0), "
        "total: sum(v), mean: avg(v){}}}",
        additive ? "" : ", lo: min(v), hi: max(d), quarters: sum(d)");
  }
};

struct Outcome {
  std::vector<std::string> results;
  std::vector<std::string> late;
};

Scenario RandomScenario(Chance& chance, bool with_lateness) {
  Scenario scenario;
  scenario.slide = chance.Between(1, 30);
  scenario.size = chance.OneIn(4) ? scenario.slide : chance.Between(1, scenario.slide * 8);
  scenario.offset = chance.Between(1 - scenario.slide, scenario.slide - 1) % scenario.size;
  scenario.lateness = with_lateness ? chance.Between(1, 60) : 0;
  scenario.disorder = chance.Between(0, 30);
  scenario.additive = chance.OneIn(2);
  const int64_t keys = chance.Between(1, 12);
  const int64_t users = chance.Between(1, 40);
  int64_t now = chance.Between(-500, 100);
  for (int count = 0; count < 400; ++count) {
    now += chance.OneIn(100) ? 300 : chance.Between(0, 3);
    Row& row = scenario.rows.emplace_back();
    row.time = now - chance.Between(0, chance.OneIn(8) ? 150 : 20);
    // Keys come and go.
    if (!chance.OneIn(20)) row.key = fmt::format("k{}", chance.Between(0, keys) + count / 50);
    if (!chance.OneIn(10)) row.user = fmt::format("u{}", chance.Between(0, users));
    if (!chance.OneIn(10)) row.value = chance.Between(-9, 9);
  }
  return scenario;
}

std::string Result(const Scenario& scenario, int64_t start, const std::vector<Row>& rows) {
  std::set<std::string> users;
  std::set<int64_t> big;
  std::vector<int64_t> values;
  for (const Row& row : rows) {
    if (row.user) users.insert(*row.user);
    if (row.value) values.push_back(*row.value);
    if (row.value > 0) big.insert(*row.value);
  }
  std::string text = fmt::format("{}|{}|{}|{}|{}|{}", rows[0].key.value_or("null"), start,
                                 start + scenario.size, rows.size(), users.size(), big.size());
  if (values.empty())
    return text + (scenario.additive ? "|null|null" : "|null|null|null|null|null");
  const int64_t total = std::accumulate(values.begin(), values.end(), int64_t{0});
  text += fmt::format("|{}|{}", total, total / std::ssize(values));
  if (scenario.additive) return text;
  return text + fmt::format("|{}|{}|{}", std::ranges::min(values),
                            static_cast<double>(std::ranges::max(values)) / 4,
                            static_cast<double>(total) / 4);
}

// Every window keeps all its rows.
Outcome RunModel(const Scenario& scenario) {
  Outcome outcome;
  std::map<std::pair<int64_t, std::optional<std::string>>, std::vector<Row>> windows;
  int64_t watermark = kMinTime;
  const auto raise = [&](int64_t to) {
    for (const auto& [window, rows] : windows) {
      const int64_t last = window.first + scenario.size - 1;
      if (watermark < last && last <= to)
        outcome.results.push_back(Result(scenario, window.first, rows));
    }
    watermark = std::max(watermark, to);
  };
  for (const Row& row : scenario.rows) {
    bool taken = false;
    for (int64_t start = row.time - scenario.size + 1; start <= row.time; ++start) {
      const int64_t last = start + scenario.size - 1;
      if ((start - scenario.offset) % scenario.slide != 0 ||
          last + scenario.lateness <= watermark) {
        continue;
      }
      taken = true;
      std::vector<Row>& rows = windows[{start, row.key}];
      rows.push_back(row);
      if (last <= watermark) outcome.results.push_back(Result(scenario, start, rows));
    }
    if (!taken && row.time + scenario.lateness <= watermark) {
      outcome.late.push_back(Spell(MakeBatch(WindowHarness::InputSchema(), {row.ToTestRow()}))[0]);
    }
    if (row.time - scenario.disorder - 1 > watermark) raise(row.time - scenario.disorder - 1);
  }
  raise(kMaxTime);
  std::ranges::sort(outcome.results);
  std::ranges::sort(outcome.late);
  return outcome;
}

Outcome RunOperator(const Scenario& scenario, bool general, Chance& chance) {
  const size_t memory_bytes = chance.OneIn(2) ? 256 << 20 : chance.Between(60'000, 200'000);
  WindowHarness harness(scenario.Window(), scenario.Aggregates(),
                        {.general = general, .memory_bytes = memory_bytes});
  EXPECT_EQ(harness.is_sliced(), !general);
  const int64_t most_rows = chance.OneIn(2) ? 8 : 120;
  int64_t watermark = kMinTime;
  for (size_t next = 0; next < scenario.rows.size();) {
    std::vector<TestRow> rows;
    std::vector<WatermarkAdvance> watermarks;
    for (int64_t left = chance.Between(1, most_rows); left > 0 && next < scenario.rows.size();
         --left) {
      const Row& row = scenario.rows[next++];
      rows.push_back(row.ToTestRow());
      if (row.time - scenario.disorder - 1 <= watermark) continue;
      watermark = row.time - scenario.disorder - 1;
      watermarks.push_back({static_cast<uint32_t>(rows.size()), watermark});
    }
    harness.Feed(rows, watermarks);
    if (!chance.OneIn(4)) continue;
    harness.Checkpoint();
    if (chance.OneIn(3)) harness.Restore(static_cast<int>(chance.Between(1, 3)));
  }
  harness.Finish();
  return {harness.TakeResults(), harness.TakeLate()};
}

void ExpectEqual(const Outcome& actual, const Outcome& expected) {
  EXPECT_THAT(actual.results, ::testing::ContainerEq(expected.results));
  EXPECT_THAT(actual.late, ::testing::ContainerEq(expected.late));
}

TEST(WindowModel, BothOperatorsAgreeWithIt) {
  for (int seed = 1; seed <= 80 && !HasFailure(); ++seed) {
    Chance chance(seed);
    const Scenario scenario = RandomScenario(chance, /*with_lateness=*/false);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.Window()));
    const Outcome expected = RunModel(scenario);
    ASSERT_FALSE(expected.results.empty());
    ExpectEqual(RunOperator(scenario, /*general=*/false, chance), expected);
    ExpectEqual(RunOperator(scenario, /*general=*/true, chance), expected);
  }
}

TEST(WindowModel, BothOperatorsAgreeOnCumulativeWindows) {
  for (int seed = 1; seed <= 20 && !HasFailure(); ++seed) {
    Chance chance(seed);
    Scenario scenario = RandomScenario(chance, /*with_lateness=*/false);
    scenario.cumulative = true;
    scenario.size = scenario.slide * chance.Between(1, 6);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.Window()));
    const Outcome expected = RunOperator(scenario, /*general=*/true, chance);
    ASSERT_FALSE(expected.results.empty());
    ExpectEqual(RunOperator(scenario, /*general=*/false, chance), expected);
  }
}

TEST(WindowModel, TheGeneralOperatorAgreesWithItOnAllowedLateness) {
  for (int seed = 1; seed <= 30 && !HasFailure(); ++seed) {
    Chance chance(seed);
    const Scenario scenario = RandomScenario(chance, /*with_lateness=*/true);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.Window()));
    ExpectEqual(RunOperator(scenario, /*general=*/true, chance), RunModel(scenario));
  }
}

}  // namespace
}  // namespace weir
