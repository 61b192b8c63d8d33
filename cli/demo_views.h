// The demo's job and input, and the right answer, worked out with none of the engine's code.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace weir::cli {

// It takes the variables BROKERS and TOPIC, and writes to the folder `out` beside it.
std::string_view DemoJobText();

struct PageView {
  std::string ToJson() const;

  int page = 0;
  int user = 0;
  int64_t time_ms = 0;
};

// Half an hour of views, a little out of order. They are the same every time.
std::vector<PageView> MakePageViews(int count);

// A view so late that it closes the windows of all those above.
PageView ClosingPageView();

// The lines that the job has to write for `views`, sorted.
std::vector<std::string> CountNaively(std::span<const PageView> views);

// The lines that a file sink has committed in `folder`, sorted.
absl::StatusOr<std::vector<std::string>> ReadCommittedLines(const std::string& folder);

}  // namespace weir::cli
