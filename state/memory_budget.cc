#include "state/memory_budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <rocksdb/cache.h>

namespace weir::state {
namespace {

constexpr int64_t kNoMemoryLimit = std::numeric_limits<int64_t>::max();

struct CgroupMount {
  bool unified = false;  // Version 2. Otherwise it is version 1's hierarchy for memory.
  std::string root;      // The cgroup that `folder` shows. In a container, often not the top one.
  std::string folder;
};

bool ListsMemory(const std::string& controllers) {
  return absl::StrContains("," + controllers + ",", ",memory,");
}

// The default mount points, and any others. A line of mountinfo is "ID PARENT DEVICE ROOT FOLDER
// OPTIONS [TAG...] - TYPE SOURCE OPTIONS".
std::vector<CgroupMount> CgroupMounts() {
  std::vector<CgroupMount> mounts = {{true, "/", "/sys/fs/cgroup"},
                                     {false, "/", "/sys/fs/cgroup/memory"}};
  std::ifstream table("/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() < 10) continue;
    const std::string& type = words[words.size() - 3];
    CgroupMount mount = {.unified = type == "cgroup2"};
    if ((mount.unified || (type == "cgroup" && ListsMemory(words.back()))) &&
        absl::CUnescape(words[3], &mount.root) && absl::CUnescape(words[4], &mount.folder)) {
      mounts.push_back(std::move(mount));
    }
  }
  return mounts;
}

// A line is "ID:CONTROLLERS:PATH", and version 2 lists no controllers.
std::string OwnCgroup(bool unified) {
  std::ifstream table("/proc/self/cgroup");
  for (std::string line; std::getline(table, line);) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() == 3 && (unified ? parts[1].empty() : ListsMemory(parts[1]))) return parts[2];
  }
  return "/";
}

int64_t LimitOfCgroup(const std::filesystem::path& folder) {
  int64_t least = kNoMemoryLimit;
  // Beyond memory.high a process is not killed, but it crawls. "max" reads as no number.
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(folder / name) >> limit) least = std::min(least, limit);
  }
  // Version 1 also reports the limit of parent cgroups that a container cannot see.
  std::ifstream statistics(folder / "memory.stat");
  std::string name;
  for (int64_t value = 0; statistics >> name >> value;) {
    if (name == "hierarchical_memory_limit") least = std::min(least, value);
  }
  return least;
}

// Of the cgroups from the mount's root down to this process's own.
int64_t LimitWithin(const CgroupMount& mount) {
  const std::filesystem::path own = OwnCgroup(mount.unified);
  std::filesystem::path folder = mount.folder;
  int64_t least = LimitOfCgroup(folder);
  for (const std::filesystem::path& step : own.lexically_relative(mount.root)) {
    if (step == "..") return kNoMemoryLimit;  // The process lies outside what this mount shows.
    folder /= step;
    least = std::min(least, LimitOfCgroup(folder));
  }
  return least;
}

}  // namespace

// The limit is the least of physical memory, the cgroup limits (v1 or v2) and the resource limits.
int64_t DefaultMemoryBytes() {
  int64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const CgroupMount& mount : CgroupMounts()) least = std::min(least, LimitWithin(mount));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0) {
      least = static_cast<int64_t>(std::min<rlim_t>(least, limit.rlim_cur));
    }
  }
  return std::min(least / 2, int64_t{4} << 30);
}

MemoryBudget::MemoryBudget(size_t total_bytes, int slots)
    : total_bytes_(total_bytes),
      slots_(slots),
      block_cache_(rocksdb::NewLRUCache(total_bytes / 8, /*num_shard_bits=*/2)) {}

}  // namespace weir::state
