#include "tests/windows/window_harness.h"

#include <algorithm>
#include <utility>

#include "common/base/check.h"
#include "common/testing/status.h"
#include "expr/aggregates/slicing.h"
#include "planner/planner.h"

namespace weir {
namespace {

proto::JobGraph PlanWindow(const std::string& window, const std::string& aggregates,
                           const WindowHarness::Options& options) {
  absl::StatusOr<planner::Plan> plan =
      planner::PlanJobText(fmt::format(R"(
key_groups: {}
sources:
  rows:
    connector: file
    path: unused.jsonl
    columns: {{k: string, u: string, v: int, d: double, ts: timestamp}}
    time: {{column: ts}}
operators:
  win: {{input: rows, key_by: [k], window: {}, aggregate: {}}}
sinks:
  out: {{input: win, connector: stdout}}
)",
                                       options.key_groups, window, aggregates),
                           "test.yaml", {});
  EXPECT_OK(plan);
  WEIR_CHECK(plan.ok());
  proto::Window& planned = *plan->graph.mutable_nodes(1)->mutable_window();
  planned.set_sliced(!options.general && expr::CanSlice(planned));
  return plan->graph;
}

std::vector<std::string> Sorted(std::vector<std::string> rows) {
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

WindowHarness::WindowHarness(const std::string& window, const std::string& aggregates,
                             Options options)
    : operators::OperatorHarness(PlanWindow(window, aggregates, options), 1, options.memory_bytes) {
}

const Schema& WindowHarness::InputSchema() {
  static const Schema schema = {{"k", Type::kString},
                                {"u", Type::kString},
                                {"v", Type::kInt},
                                {"d", Type::kDouble},
                                {"ts", Type::kTimestampLtz}};
  return schema;
}

void WindowHarness::Feed(const std::vector<TestRow>& rows,
                         const std::vector<WatermarkAdvance>& watermarks,
                         std::optional<int> subtask) {
  Batch batch = MakeBatch(InputSchema(), rows);
  batch.times = batch.columns.back();
  batch.watermarks = watermarks;
  Send(batch, subtask);
}

void WindowHarness::Add(const std::string& key, int64_t value, int64_t time) {
  Feed({{key, std::to_string(value), value, static_cast<double>(value), time}});
}

std::vector<std::string> WindowHarness::TakeResults() {
  return Sorted(std::exchange(output().rows, {}));
}

std::vector<std::string> WindowHarness::TakeLate() {
  return Sorted(std::exchange(output().aside, {}));
}

}  // namespace weir
