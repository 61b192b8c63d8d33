#include "common/net/exposition.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <iterator>

#include <absl/strings/str_replace.h>

#include "common/time/clock.h"

namespace weir {
namespace {

const int64_t kStartedAtMs = SystemClock().NowMs();

int64_t ResidentBytes() {
  int64_t virtual_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

int64_t CountEntries(const char* folder) {
  std::error_code error;
  int64_t count = 0;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    ++count;
  }
  return count;
}

}  // namespace

Exposition::Exposition() {
  Add("weir_build_info", "Always 1; the label has the release.", {{"version", WeirVersion()}}, 1);
  Add("process_resident_memory_bytes", "Memory in use.", {}, ResidentBytes());
  Add("process_cpu_seconds_total", "CPU time, in user and kernel mode.", {},
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  Add("process_open_fds", "Open files and sockets.", {}, CountEntries("/proc/self/fd"));
  Add("process_threads", "Threads.", {}, CountEntries("/proc/self/task"));
  AddMs("process_start_time_seconds", "When the process began.", {}, kStartedAtMs);
}

void Exposition::AddSeries(const std::string& name, const char* help, const Labels& labels,
                           double value) {
  std::string& text = families_[name];
  if (text.empty()) {
    text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                       name.ends_with("_total") ? "counter" : "gauge");
  }
  text += name;
  char separator = '{';
  for (const auto& [label, raw] : labels) {
    fmt::format_to(std::back_inserter(text), "{}{}=\"{}\"", std::exchange(separator, ','), label,
                   absl::StrReplaceAll(raw, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
  }
  fmt::format_to(std::back_inserter(text), "{} {}\n", labels.empty() ? "" : "}", value);
}

HttpReply Exposition::Reply() const {
  HttpReply reply = {.content_type = "text/plain; version=0.0.4; charset=utf-8"};
  for (const auto& [name, text] : families_) reply.body += text;
  return reply;
}

std::string WeirVersion() { return WEIR_VERSION; }

}  // namespace weir
