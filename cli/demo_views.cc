#include "cli/demo_views.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "common/time/timestamp.h"

namespace weir::cli {
namespace {

constexpr int64_t kStartMs = 1'767'261'600'000;  // 2026-01-01T10:00:00Z.
constexpr int64_t kMinuteMs = 60'000;
constexpr int64_t kSpanMs = 30 * kMinuteMs;
constexpr int64_t kWindowMs = 5 * kMinuteMs;
constexpr int kPages = 20;
constexpr int kUsers = 2000;
constexpr int kDisorderMs = 2000;

}  // namespace

std::string_view DemoJobText() {
  return R"(name: page-uv
parallelism: 2
checkpoint: {interval: 1s}
sources:
  views:
    connector: kafka
    brokers: ${BROKERS}
    topic: ${TOPIC}
    group: ${TOPIC}
    format: json
    columns: {page_id: string, user_id: string, ts: timestamp}
    time: {column: ts, out_of_order: 5s}
operators:
  uv:
    input: views
    key_by: [page_id]
    window: {type: sliding, size: 5m, slide: 1m}
    aggregate:
      uv: count(distinct user_id)
      pv: count(*)
sinks:
  out: {input: uv, connector: file, path: out, format: json}
)";
}

std::string PageView::ToJson() const {
  return fmt::format(R"({{"page_id":"page_{:03}","user_id":"user_{:04}","ts":{}}})", page, user,
                     time_ms);
}

std::vector<PageView> MakePageViews(int count) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  std::vector<PageView> views;
  views.reserve(count);
  for (int n = 0; n < count; ++n) {
    views.push_back({.page = 1 + below(1 + below(kPages)),  // Low numbers are the popular ones.
                     .user = 1 + below(kUsers),
                     .time_ms = kStartMs + kSpanMs * n / count + below(kDisorderMs)});
  }
  return views;
}

PageView ClosingPageView() { return {.page = 1, .user = 1, .time_ms = kStartMs + 2 * kSpanMs}; }

std::vector<std::string> CountNaively(std::span<const PageView> views) {
  struct Window {
    std::set<int> users;
    int views = 0;
  };
  std::map<std::pair<int, int64_t>, Window> windows;  // By page and start.
  for (const PageView& view : views) {
    const int64_t minute = view.time_ms / kMinuteMs * kMinuteMs;
    for (int64_t start = minute; start + kWindowMs > view.time_ms; start -= kMinuteMs) {
      Window& window = windows[{view.page, start}];
      window.users.insert(view.user);
      ++window.views;
    }
  }

  std::vector<std::string> lines;
  for (const auto& [key, window] : windows) {
    const auto [page, start] = key;
    lines.push_back(fmt::format(
        R"({{"page_id":"page_{:03}","window_start":"{}","window_end":"{}","uv":{},"pv":{}}})", page,
        FormatTimestamp(start), FormatTimestamp(start + kWindowMs), window.users.size(),
        window.views));
  }
  std::ranges::sort(lines);
  return lines;
}

absl::StatusOr<std::vector<std::string>> ReadCommittedLines(const std::string& folder) {
  std::error_code unreadable;
  std::vector<std::string> lines;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name.starts_with('_')) continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  if (unreadable) return ErrnoStatus(unreadable.value(), "cannot list " + folder);
  std::ranges::sort(lines);
  return lines;
}

}  // namespace weir::cli
