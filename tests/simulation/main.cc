// Runs schedules, each in a forked process of its own. docs/proof.md says what they do.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <absl/strings/numbers.h>

#include "common/base/check.h"
#include "common/base/log.h"
#include "common/testing/scratch_folder.h"
#include "state/memory_budget.h"
#include "state/store/database.h"
#include "tests/simulation/schedule.h"
#include "tests/simulation/tally.h"

namespace weir::sim {
namespace {

constexpr const char* kUsage =
    "usage: simulation SEED              replays one schedule, with its log\n"
    "       simulation FIRST COUNT [PROCESSES]\n";

constexpr unsigned kRealSecondsEach = 300;
constexpr int kMostFailures = 20;

uint64_t own_seed = 0;
Tally* own_tally = nullptr;

// RocksDB starts its shared threads with its first database. They must not be killed with a
// TaskManager, so the observer opens one first, and keeps it.
std::shared_ptr<state::Database> AnchorRocksDb(const std::string& folder) {
  return *state::Database::Open(folder, "", state::MemoryBudget(16 << 20, 1).block_cache());
}

class Runner {
 public:
  explicit Runner(size_t processes) : processes_(processes) {
    void* const shared = mmap(nullptr, processes * sizeof(Tally), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    WEIR_CHECK(shared != MAP_FAILED);
    for (size_t i = 0; i < processes; ++i) free_tallies_.push_back(static_cast<Tally*>(shared) + i);
  }

  // Returns whether all passed.
  bool Run(uint64_t first, uint64_t count) {
    for (uint64_t seed = first; seed - first < count && failures_ < kMostFailures; ++seed) {
      if (running_.size() == processes_) AwaitOne();
      Start(seed);
    }
    while (!running_.empty()) AwaitOne();
    fmt::print(
        "{} schedules passed and {} failed: {} faults, {} mishaps to messages, {} restarts, {} "
        "checkpoints, {} rows checked, {} searches for litter; digest {:016x}\n",
        passes_, failures_, total_.faults, total_.mishaps, total_.restarts, total_.checkpoints,
        total_.rows, total_.searched, total_.digest);
    return failures_ == 0;
  }

 private:
  struct Child {
    uint64_t seed;
    Tally* tally;
  };

  std::string FolderOf(uint64_t seed) const { return scratch_ / std::to_string(seed); }

  void Start(uint64_t seed) {
    const Child child = {seed, new (free_tallies_.back()) Tally};
    free_tallies_.pop_back();
    std::fflush(stdout);
    const pid_t pid = fork();
    WEIR_CHECK(pid >= 0);
    if (pid == 0) {
      own_seed = seed;
      own_tally = child.tally;
      alarm(kRealSecondsEach);
      RunSchedule(seed, FolderOf(seed));
      _exit(EXIT_SUCCESS);
    }
    running_[pid] = child;
  }

  void AwaitOne() {
    int status = 0;
    const Child child = running_.extract(wait(&status)).mapped();
    std::filesystem::remove_all(FolderOf(child.seed));
    free_tallies_.push_back(child.tally);
    if (WIFSIGNALED(status)) fmt::print("seed {}: {}\n", child.seed, strsignal(WTERMSIG(status)));
    if (status != 0) {
      ++failures_;
      return;
    }
    ++passes_;
    for (const auto count : {&Tally::faults, &Tally::mishaps, &Tally::restarts, &Tally::checkpoints,
                             &Tally::rows, &Tally::searched}) {
      total_.*count += child.tally->*count;
    }
    total_.digest += child.tally->digest;
  }

  const size_t processes_;
  const ScratchFolder scratch_;
  const std::shared_ptr<state::Database> anchor_ = AnchorRocksDb(scratch_ / "anchor");
  std::vector<Tally*> free_tallies_;
  std::map<pid_t, Child> running_;
  Tally total_;
  int64_t passes_ = 0;
  int failures_ = 0;
};

int Main(const std::vector<std::string>& arguments) {
  std::array<uint64_t, 3> numbers = {0, 1, 1};
  bool understood = !arguments.empty() && arguments.size() <= numbers.size();
  for (size_t i = 0; understood && i < arguments.size(); ++i) {
    understood = absl::SimpleAtoi(arguments[i], &numbers[i]) && (i == 0 || numbers[i] > 0);
  }
  if (!understood) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  log::SetLevel(arguments.size() == 1 ? log::Level::kInfo : log::Level::kError);
  // A killed process never closes its files.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return Runner(numbers[2]).Run(numbers[0], numbers[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

Tally& OwnTally() { return *own_tally; }

void Convict(const std::string& finding) {
  fmt::print("seed {}: {}\n", own_seed, finding);
  std::fflush(stdout);
  _exit(EXIT_FAILURE);
}

}  // namespace weir::sim

// NOLINTNEXTLINE(bugprone-exception-escape): ending the process is the right answer to one.
int main(int count, char** arguments) {
  return weir::sim::Main({arguments + 1, arguments + count});
}
