// Compares each SQL operator with a naive model, on random rows. Each runs twice: a row at a time,
// and under random batches, memory limits, checkpoints, restores and parallelism.

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "common/testing/chance.h"
#include "common/testing/rows.h"
#include "operators/testing/operator_harness.h"
#include "operators/testing/plans.h"

namespace weir::operators {
namespace {

using Lines = std::vector<std::string>;
using ::testing::ContainerEq;

const Schema kInput = {
    {"k", Type::kBigint}, {"v", Type::kInt}, {"s", Type::kString}, {"ts", Type::kTimestampLtz}};
constexpr int64_t kWindowMs = 40;

std::string Text(std::optional<int64_t> value) { return value ? std::to_string(*value) : "null"; }

struct Row {
  std::optional<int64_t> k;
  std::optional<int64_t> v;
  std::string s;
  int64_t ts = 0;

  std::string text() const { return fmt::format("{}|{}|{}|{}", Text(k), Text(v), s, ts); }
  friend bool operator==(const Row&, const Row&) = default;
};
using Rows = std::vector<Row>;

struct Step {
  Row row;
  RowKind kind = RowKind::kInsert;
  int side = 0;
  int64_t watermark = kMinTime;  // The one that the row meets.
};
using Story = std::vector<Step>;

struct Shape {
  bool retracts = false;
  bool two_sides = false;
  bool late_rows = false;
  bool windowed = false;  // Times are those of windows.
};

Story RandomStory(Chance& chance, Shape shape) {
  Story story;
  std::array<Rows, 2> living;
  const int64_t keys = chance.Between(shape.two_sides ? 3 : 0, 12);
  int64_t now = chance.Between(-200, 100);
  int side = 0;
  for (int count = 0; count < (shape.two_sides ? 140 : 220); ++count) {
    now += chance.OneIn(60) ? 200 : chance.Between(0, 2);
    if (shape.two_sides && chance.OneIn(6)) side = 1 - side;
    Step& step = story.emplace_back(Step{.side = side, .watermark = now - 21});
    Rows& rows = living[side];
    if (shape.retracts && !rows.empty() && chance.OneIn(count < 120 ? 4 : 2)) {
      const auto gone = rows.begin() + chance.Between(0, std::ssize(rows) - 1);
      step.row = *gone;
      step.kind = chance.OneIn(2) ? RowKind::kDelete : RowKind::kUpdateBefore;
      rows.erase(gone);
      continue;
    }
    Row& row = step.row;
    if (!chance.OneIn(15)) row.k = chance.OneIn(3) ? 0 : chance.Between(0, keys);
    if (!chance.OneIn(8)) row.v = chance.Between(-9, 9);
    // Some are long, so that a key's rows fill many pages.
    row.s = std::string(chance.OneIn(4) ? 700 : 1, static_cast<char>('a' + chance.Between(0, 9)));
    row.ts = now - chance.Between(0, shape.late_rows && chance.OneIn(8) ? 90 : 20);
    if (shape.windowed) row.ts += kWindowMs - 1 - FloorMod(row.ts, kWindowMs);
    if (shape.retracts && !rows.empty() && chance.OneIn(8)) row = rows.back();
    if (shape.retracts && chance.OneIn(2)) step.kind = RowKind::kUpdateAfter;
    rows.push_back(row);
  }
  return story;
}

// The rows of a side that are left at the end.
Rows Living(const Story& story, int side = 0) {
  Rows rows;
  for (const Step& step : story) {
    if (step.side != side) continue;
    if (Retracts(step.kind)) {
      rows.erase(std::ranges::find(rows, step.row));
    } else {
      rows.push_back(step.row);
    }
  }
  return rows;
}

std::map<std::optional<int64_t>, Rows> ByKey(const Rows& rows) {
  std::map<std::optional<int64_t>, Rows> groups;
  for (const Row& row : rows) groups[row.k].push_back(row);
  return groups;
}

Story OnTime(Story story) {
  std::erase_if(story, [](const Step& step) { return step.row.ts <= step.watermark; });
  return story;
}

Lines Sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

std::string Change(RowKind kind, const std::string& row) {
  constexpr std::array kSigns = {"+I ", "-U ", "+U ", "-D "};
  return kSigns[static_cast<size_t>(kind)] + row;
}

struct Outcome {
  Lines changes;  // Sorted, as is the table that they leave.
  Lines table;
  int64_t late = 0;
};

Outcome Play(const proto::JobGraph& plan, const Story& story, Chance* chance) {
  const bool cramped = chance != nullptr && !chance->OneIn(3);
  OperatorHarness harness(plan, kPlannedNode, cramped ? 120'000 : 256 << 20);
  for (size_t next = 0; next < story.size();) {
    const int side = story[next].side;
    std::vector<TestRow> rows;
    Batch parts;
    for (int64_t left = chance != nullptr ? chance->Between(1, 60) : 1;
         left > 0 && next < story.size() && story[next].side == side; --left) {
      const auto& [row, kind, unused, watermark] = story[next++];
      parts.AddWatermark(rows.size(), watermark);
      parts.kinds.push_back(kind);
      rows.push_back(
          {row.k ? TestValue(*row.k) : kNull, row.v ? TestValue(*row.v) : kNull, row.s, row.ts});
    }
    Batch batch = MakeBatch(kInput, rows);
    batch.times = batch.columns.back();
    batch.watermarks = parts.watermarks;
    batch.kinds = parts.kinds;
    batch.side = side;
    harness.Send(batch);
    if (chance == nullptr || !chance->OneIn(4)) continue;
    harness.Checkpoint();
    if (chance->OneIn(2)) harness.Restore(static_cast<int>(chance->Between(1, 3)));
  }
  harness.Finish();
  harness.Checkpoint();

  Outcome outcome;
  for (const proto::SubtaskState& state : harness.job().context().restored) {
    outcome.late += state.counts().late();
  }
  std::multiset<std::string> table;
  const RecordingOutput& output = harness.output();
  for (size_t i = 0; i < output.rows.size(); ++i) {
    outcome.changes.push_back(Change(output.kinds[i], output.rows[i]));
    if (harness.node().has_materialize() && output.kinds[i] == RowKind::kUpdateAfter) {
      const std::string key = output.rows[i].substr(0, output.rows[i].find('|') + 1);
      EXPECT_EQ(std::erase_if(table, [&](const auto& row) { return row.starts_with(key); }), 1);
    }
    if (!Retracts(output.kinds[i])) {
      table.insert(output.rows[i]);
    } else if (const auto row = table.find(output.rows[i]); row != table.end()) {
      table.erase(row);
    } else {
      ADD_FAILURE() << "it takes back a row that is not there: " << output.rows[i];
    }
  }
  std::ranges::sort(outcome.changes);
  outcome.table.assign(table.begin(), table.end());
  return outcome;
}

Outcome PlayTwice(const proto::JobGraph& plan, const Story& story, Chance& chance) {
  SCOPED_TRACE(plan.nodes(kPlannedNode).ShortDebugString().substr(0, 1000));
  const Outcome plain = Play(plan, story, nullptr);
  Outcome rough = Play(plan, story, &chance);
  EXPECT_THAT(rough.table, ContainerEq(plain.table));
  EXPECT_EQ(rough.late, plain.late);
  const proto::Node& node = plan.nodes(kPlannedNode);
  if (!node.group_aggregate().mini_batch() && !node.deduplicate().mini_batch() &&
      !node.has_materialize()) {
    EXPECT_THAT(rough.changes, ContainerEq(plain.changes));
  }
  return rough;
}

void ForSeeds(int count, const std::function<void(int, Chance&)>& test) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Chance chance(seed);
    test(seed, chance);
  }
}

// The values that a group or a frame has. Of equals, the earliest is retracted.
struct Values {
  void Add(const Row& row) {
    if (row.v) numbers.push_back(*row.v);
    strings.push_back(row.s);
  }
  void Remove(const Row& row) {
    if (row.v) numbers.erase(std::ranges::find(numbers, *row.v));
    strings.erase(std::ranges::find(strings, row.s));
  }

  // As Aggregates, below.
  std::string text() const {
    const std::string head = fmt::format("{}|{}|{}", strings.size(), std::ranges::max(strings),
                                         std::set(strings.begin(), strings.end()).size());
    if (numbers.empty()) return head + "|null|null|null|null|null|null|null";
    const std::set distinct(numbers.begin(), numbers.end());
    const int64_t sum = std::accumulate(numbers.begin(), numbers.end(), int64_t{0});
    return fmt::format("{}|{}|{}|{}|{}|{}|{}|[{}]", head, sum, sum / std::ssize(numbers),
                       std::accumulate(distinct.begin(), distinct.end(), int64_t{0}),
                       *distinct.begin(), numbers.front(), numbers.back(), fmt::join(numbers, ","));
  }

  std::vector<int64_t> numbers;
  Lines strings;
};

struct Aggregates {
  Aggregates() {
    const auto add = [&](const std::string& function, int column, const Type& type, bool distinct) {
      text += AggregateText(function, kInput, column, type, distinct ? "distinct: true" : "");
      schema.push_back({"", type});
    };
    add("COUNT", -1, Type::kBigint, false);
    add("MAX", 2, Type::kString, false);
    add("COUNT", 2, Type::kBigint, true);
    add("SUM", 1, Type::kInt, false);
    add("AVG", 1, Type::kInt, false);
    add("SUM", 1, Type::kInt, true);
    for (const char* function : {"MIN", "FIRST_VALUE", "LAST_VALUE"})
      add(function, 1, Type::kInt, false);
    add("ARRAY_AGG", 1, Type::ArrayOf(Type::kInt), false);
  }

  std::string text;
  Schema schema;
};

TEST(RelationalModel, GroupAggregate) {
  const Aggregates aggregates;
  ForSeeds(12, [&](int seed, Chance& chance) {
    const bool retracts = seed % 2 == 1;
    const bool mini_batch = seed % 3 == 2;
    const Story story = RandomStory(chance, {.retracts = retracts});
    Lines changes;
    std::map<std::optional<int64_t>, Values> groups;
    for (const auto& [row, kind, side, watermark] : story) {
      Values& group = groups[row.k];
      const auto result = [&, key = Text(row.k)] {
        return group.strings.empty() ? "" : key + "|" + group.text();
      };
      const std::string before = result();
      Retracts(kind) ? group.Remove(row) : group.Add(row);
      const std::string after = result();
      if (!before.empty()) changes.push_back((after.empty() ? "-D " : "-U ") + before);
      if (!after.empty()) changes.push_back((before.empty() ? "+I " : "+U ") + after);
    }
    Lines table;
    for (const auto& [key, group] : groups) {
      if (!group.strings.empty()) table.push_back(Text(key) + "|" + group.text());
    }
    const Outcome outcome = PlayTwice(
        PlanOf(fmt::format("group_aggregate {{mini_batch: {} {}}}", mini_batch, aggregates.text),
               kInput, Concatenated({kInput[0]}, aggregates.schema), retracts),
        story, chance);
    EXPECT_THAT(outcome.table, ContainerEq(Sorted(table)));
    if (mini_batch) {
      EXPECT_LT(outcome.changes.size(), changes.size());
    } else {
      EXPECT_THAT(outcome.changes, ContainerEq(Sorted(changes)));
    }
  });
}

TEST(RelationalModel, Over) {
  const Aggregates aggregates;
  ForSeeds(18, [&](int seed, Chance& chance) {
    const bool by_time = seed % 3 != 2;
    const bool range = seed % 3 == 1;
    const bool bounded = seed % 2 == 1;
    const int64_t preceding = chance.Between(0, 30);
    const Story story = RandomStory(chance, {.late_rows = !bounded});
    const Story taken = by_time ? OnTime(story) : story;
    Lines table;
    for (auto [key, rows] : ByKey(Living(taken))) {
      if (by_time) std::ranges::stable_sort(rows, {}, &Row::ts);
      for (int64_t i = 0; i < std::ssize(rows); ++i) {
        Values frame;
        for (int64_t j = 0; j < std::ssize(rows); ++j) {
          const int64_t back = range ? rows[i].ts - rows[j].ts : i - j;
          if (back >= 0 && (!bounded || back <= preceding)) frame.Add(rows[j]);
        }
        table.push_back(rows[i].text() + "|" + frame.text());
      }
    }
    const Outcome outcome = PlayTwice(
        PlanOf(fmt::format("over {{by_event_time: {} range: {} {} {}}}", by_time, range,
                           bounded ? fmt::format("preceding: {}", preceding) : "", aggregates.text),
               kInput, Concatenated(kInput, aggregates.schema)),
        story, chance);
    EXPECT_THAT(outcome.table, ContainerEq(Sorted(table)));
    EXPECT_EQ(outcome.late, std::ssize(story) - std::ssize(taken));
  });
}

TEST(RelationalModel, Rank) {
  ForSeeds(36, [](int seed, Chance& chance) {
    const bool retracts = seed % 3 == 1;
    const bool windowed = seed % 3 == 2;
    const bool numbered = seed % 2 == 1;
    const bool descending = chance.OneIn(2);
    const bool later_wins = !retracts && chance.OneIn(2);
    const int64_t first = chance.OneIn(4) ? 3 : 1;
    const int64_t last = first + (chance.OneIn(3) ? 0 : chance.Between(1, 12));
    const Story story =
        RandomStory(chance, {.retracts = retracts, .late_rows = true, .windowed = windowed});
    const Story taken = windowed ? OnTime(story) : story;
    std::map<std::pair<std::optional<int64_t>, int64_t>, Rows> groups;
    for (const Row& row : Living(taken)) groups[{row.k, windowed ? row.ts : 0}].push_back(row);
    Lines table;
    for (auto& [key, rows] : groups) {
      if (later_wins) std::ranges::reverse(rows);
      std::ranges::stable_sort(rows, [&](const Row& a, const Row& b) {
        return a.v == b.v ? a.s > b.s : (a.v < b.v) != descending;
      });
      for (int64_t rank = first; rank <= std::min(last, std::ssize(rows)); ++rank) {
        table.push_back(rows[rank - 1].text() + (numbered ? fmt::format("|{}", rank) : ""));
      }
    }
    const Outcome outcome = PlayTwice(
        PlanOf(
            fmt::format("rank {{order {{column: 1 descending: {} nulls_first: {}}} order {{column: "
                        "2 descending: true}} first: {} last: {} numbered: {} windowed: {} "
                        "later_wins: {}}}",
                        descending, !descending, first, last, numbered, windowed, later_wins),
            kInput, numbered ? Concatenated(kInput, {{"n", Type::kBigint}}) : kInput, retracts,
            windowed ? std::vector{0, 3} : std::vector{0}),
        story, chance);
    EXPECT_THAT(outcome.table, ContainerEq(Sorted(table)));
    EXPECT_EQ(outcome.late, std::ssize(story) - std::ssize(taken));
  });
}

TEST(RelationalModel, Deduplicate) {
  ForSeeds(12, [](int seed, Chance& chance) {
    const bool keep_last = seed % 2 == 1;
    const bool by_time = seed % 4 >= 2;
    const Story story = RandomStory(chance, {.late_rows = keep_last});
    Lines table;
    for (auto [key, rows] : ByKey(Living(story))) {
      if (by_time) std::ranges::stable_sort(rows, {}, &Row::ts);
      table.push_back((keep_last ? rows.back() : rows.front()).text());
    }
    const Outcome outcome = PlayTwice(
        PlanOf(fmt::format("deduplicate {{keep_last: {} by_event_time: {} mini_batch: {}}}",
                           keep_last, by_time, seed >= 8),
               kInput, kInput),
        story, chance);
    EXPECT_THAT(outcome.table, ContainerEq(Sorted(table)));
    if (!keep_last) {
      EXPECT_EQ(outcome.changes.size(), table.size());
    }
  });
}

TEST(RelationalModel, NormalizeAndMaterialize) {
  ForSeeds(4, [](int /*seed*/, Chance& chance) {
    const Story story = RandomStory(chance, {.retracts = true});
    std::map<std::optional<int64_t>, Row> latest;
    std::map<std::optional<int64_t>, Rows> living;
    for (const auto& [row, kind, side, watermark] : story) {
      Rows& rows = living[row.k];
      if (!Retracts(kind)) {
        latest[row.k] = row;
        rows.push_back(row);
        continue;
      }
      latest.erase(row.k);
      rows.erase(std::ranges::find(rows, row));
    }
    Lines table;
    for (const auto& [key, row] : latest) table.push_back(row.text());
    EXPECT_THAT(PlayTwice(PlanOf("normalize {}", kInput, kInput, true), story, chance).table,
                ContainerEq(Sorted(table)));
    Lines upserted;
    for (const auto& [key, rows] : living) {
      if (!rows.empty()) upserted.push_back(rows.back().text());
    }
    EXPECT_THAT(PlayTwice(PlanOf("materialize {}", kInput, kInput, true), story, chance).table,
                ContainerEq(Sorted(upserted)));
  });
}

struct JoinCase {
  JoinCase(int seed, int types, Chance& chance)
      : type(static_cast<proto::Join::Type>(seed % types)),
        conditional(seed / types % 2 == 1),
        nulls_match(chance.OneIn(3)) {}

  bool gives_pairs() const { return type < proto::Join::SEMI; }

  proto::JobGraph Plan(const std::string& mode, bool updating,
                       const std::vector<int>& key = {0}) const {
    const Schema pair = Concatenated(kInput, kInput);
    const std::string condition =
        fmt::format("condition {{{} call {{function: '<' arguments {} arguments {}}}}}",
                    TypeText(Type::kBoolean), ColumnText(pair, 1), ColumnText(pair, 5));
    return PlanOf(
        fmt::format("join {{type: {} nulls_match: {} {} {}}}", proto::Join::Type_Name(type),
                    nulls_match, conditional ? condition : "", mode),
        kInput, gives_pairs() ? pair : kInput, updating, key);
  }

  Lines Table(const Story& story, const std::function<bool(const Row&, const Row&)>& meet) const {
    const auto match = [&](const Row& left, const Row& right) {
      return left.k == right.k && (left.k || nulls_match) && meet(left, right) &&
             (!conditional || (left.v && right.v && left.v < right.v));
    };
    const std::array<Rows, 2> rows = {Living(story, 0), Living(story, 1)};
    Lines table;
    for (const Row& left : rows[0]) {
      bool matched = false;
      for (const Row& right : rows[1]) {
        if (!match(left, right)) continue;
        matched = true;
        if (gives_pairs()) table.push_back(left.text() + "|" + right.text());
      }
      if (type == (matched ? proto::Join::SEMI : proto::Join::ANTI)) table.push_back(left.text());
      if (!matched && (type == proto::Join::LEFT || type == proto::Join::FULL)) {
        table.push_back(left.text() + "|null|null|null|null");
      }
    }
    for (const Row& right : rows[1]) {
      if ((type == proto::Join::RIGHT || type == proto::Join::FULL) &&
          std::ranges::none_of(rows[0], [&](const Row& left) { return match(left, right); })) {
        table.push_back("null|null|null|null|" + right.text());
      }
    }
    return Sorted(table);
  }

  proto::Join::Type type;
  bool conditional;
  bool nulls_match;
};

TEST(RelationalModel, RegularJoin) {
  ForSeeds(24, [](int seed, Chance& chance) {
    const JoinCase join(seed, 6, chance);
    const bool retracts = seed >= 12;
    const Story story = RandomStory(chance, {.retracts = retracts, .two_sides = true});
    EXPECT_THAT(PlayTwice(join.Plan("regular {}", retracts), story, chance).table,
                ContainerEq(join.Table(story, [](const Row&, const Row&) { return true; })));
  });
}

TEST(RelationalModel, IntervalJoin) {
  ForSeeds(16, [](int seed, Chance& chance) {
    const JoinCase join(seed, 4, chance);
    const int64_t lower = chance.Between(-30, 10);
    const int64_t upper = lower + chance.Between(0, 30);
    const Story story = RandomStory(chance, {.two_sides = true});
    const Outcome outcome = PlayTwice(
        join.Plan(fmt::format("interval {{lower_ms: {} upper_ms: {}}}", lower, upper), false),
        story, chance);
    EXPECT_THAT(outcome.table,
                ContainerEq(join.Table(story, [&](const Row& left, const Row& right) {
                  return left.ts - right.ts >= lower && left.ts - right.ts <= upper;
                })));
    EXPECT_EQ(outcome.changes.size(), outcome.table.size());
  });
}

TEST(RelationalModel, WindowJoin) {
  ForSeeds(12, [](int seed, Chance& chance) {
    const JoinCase join(seed, 6, chance);
    const Story story =
        RandomStory(chance, {.two_sides = true, .late_rows = true, .windowed = true});
    const Outcome outcome = PlayTwice(join.Plan("windowed {}", false, {0, 3}), story, chance);
    EXPECT_THAT(outcome.table,
                ContainerEq(join.Table(OnTime(story), [](const Row& left, const Row& right) {
                  return left.ts == right.ts;
                })));
    EXPECT_EQ(outcome.late, std::ssize(story) - std::ssize(OnTime(story)));
  });
}

TEST(RelationalModel, TemporalJoin) {
  ForSeeds(8, [](int seed, Chance& chance) {
    const JoinCase join(seed, 2, chance);
    Story story = RandomStory(chance, {.two_sides = true});
    // A version without a value stands for a deletion here. Each is made unique.
    int number = 0;
    for (Step& step : story) step.row.s += std::to_string(number++);
    const Rows versions = Living(story, 1);
    const Lines table = join.Table(story, [&](const Row& left, const Row& right) {
      const Row* holding = nullptr;
      for (const Row& version : versions) {
        if (version.k != left.k || version.ts > left.ts) continue;
        if (holding == nullptr || version.ts >= holding->ts) holding = &version;
      }
      return holding != nullptr && *holding == right && right.v;
    });
    for (Step& step : story) {
      if (step.side == 1) step.kind = step.row.v ? RowKind::kUpdateAfter : RowKind::kDelete;
    }
    EXPECT_THAT(PlayTwice(join.Plan("temporal {}", false), story, chance).table,
                ContainerEq(table));
  });
}

}  // namespace
}  // namespace weir::operators
