#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/testing/rows.h"
#include "operators/testing/operator_harness.h"

namespace weir {

// A window node by itself: rows and watermarks in, checkpoint, restore, rows out. Its input has the
// columns k (string, the key), u (string), v (int), d (double) and ts (the event time).
// Any failure fails the test.
class WindowHarness : public operators::OperatorHarness {
 public:
  struct Options {
    bool general = false;  // Even where the sliced operator could run it.
    size_t memory_bytes = 256 << 20;
    int key_groups = 8;
  };

  // Both are YAML, as they stand in a job file.
  WindowHarness(const std::string& window, const std::string& aggregates, Options options);
  WindowHarness(const std::string& window, const std::string& aggregates)
      : WindowHarness(window, aggregates, {}) {}

  static const Schema& InputSchema();

  bool is_sliced() { return node().window().sliced(); }

  // Rows of InputSchema. With `subtask`, the others hear nothing of the batch.
  void Feed(const std::vector<TestRow>& rows, const std::vector<WatermarkAdvance>& watermarks = {},
            std::optional<int> subtask = std::nullopt);
  void Add(const std::string& key, int64_t value, int64_t time);

  // What has come out since the last call, sorted.
  std::vector<std::string> TakeResults();
  std::vector<std::string> TakeLate();
};

}  // namespace weir
