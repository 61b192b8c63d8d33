#include "cli/plugin_probe.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>

#include <absl/cleanup/cleanup.h>

#include "common/graph/plugins.h"
#include "operators/plugin/instance.h"
#include "operators/plugin/library.h"

namespace weir::cli {
namespace {

constexpr unsigned kProbeTimeoutS = 20;

// The child's descriptors for the in-memory files through which the two processes communicate.
enum ProbeFile { kLibraryFile = 3, kQuestionFile, kAnswerFile, kFirstFreeFile };

absl::StatusOr<int> MakeMemoryFile(std::string_view contents) {
  const int made = memfd_create("weir-probe", MFD_CLOEXEC);
  // Move it above the descriptors in ProbeFile.
  const int file = made < 0 ? -1 : fcntl(made, F_DUPFD_CLOEXEC, kFirstFreeFile);
  const bool written =
      file >= 0 && write(file, contents.data(), contents.size()) == std::ssize(contents);
  const int error = errno;
  close(made);
  if (written) return file;
  close(file);
  return ErrnoStatus(error, "cannot look at a plug-in");
}

absl::StatusOr<std::string> ReadMemoryFile(int file) {
  struct stat facts = {};
  if (fstat(file, &facts) == 0) {
    std::string contents(facts.st_size, '\0');
    if (pread(file, contents.data(), contents.size(), 0) == facts.st_size) return contents;
  }
  return ErrnoStatus(errno, "cannot look at a plug-in");
}

// Returns how it ended, as waitpid tells it.
absl::StatusOr<int> RunProbeProcess(std::string file, const std::array<int, 3>& files) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(files); ++i) {
    posix_spawn_file_actions_adddup2(&actions, files[i], kLibraryFile + i);
  }
  // Standard output is for the command's results.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::string name = "weir";
  std::string flag(kProbeArgument);
  const std::array<char*, 4> arguments = {name.data(), flag.data(), file.data(), nullptr};
  pid_t probe = 0;
  const int error =
      posix_spawn(&probe, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrnoStatus(error, "cannot start a process to look at a plug-in");
  int ending = 0;
  while (waitpid(probe, &ending, 0) < 0 && errno == EINTR) {
  }
  return ending;
}

std::string DescribeEnding(int ending) {
  if (WIFEXITED(ending)) return fmt::format("exited with status {}", WEXITSTATUS(ending));
  if (WTERMSIG(ending) == SIGALRM) return fmt::format("took over {} s", kProbeTimeoutS);
  const char* const signal = sigabbrev_np(WTERMSIG(ending));
  return fmt::format("crashed with SIG{}", signal == nullptr ? "?" : signal);
}

proto::PluginAnswer AnswerHere(const proto::Plugin& plugin, std::string_view contents,
                               const proto::PluginQuestion& question) {
  if (const absl::Status loaded = operators::LoadLibrary(plugin, contents); !loaded.ok()) {
    proto::PluginAnswer answer;
    answer.set_refusal(MessageOf(loaded));
    return answer;
  }
  return question.function().empty() ? operators::ListPluginFunctions(plugin.sha256())
                                     : operators::PluginInstance::Answer(plugin.sha256(), question);
}

}  // namespace

absl::StatusOr<proto::PluginAnswer> AskPlugin(const proto::Plugin& plugin,
                                              std::string_view contents,
                                              const proto::PluginQuestion& question) {
  std::array<int, 3> files = {-1, -1, -1};
  const absl::Cleanup close_files = [&files] {
    for (const int file : files) close(file);
  };
  WEIR_ASSIGN_OR_RETURN(files[0], MakeMemoryFile(contents));
  WEIR_ASSIGN_OR_RETURN(files[1], MakeMemoryFile(question.SerializeAsString()));
  WEIR_ASSIGN_OR_RETURN(files[2], MakeMemoryFile(""));
  WEIR_ASSIGN_OR_RETURN(const int ending, RunProbeProcess(plugin.file(), files));
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, ReadMemoryFile(files[2]));
  // The answer starts with an extra byte, to tell an empty one from a plug-in that called exit(0).
  proto::PluginAnswer answer;
  if (ending == 0 && !bytes.empty() && answer.ParseFromString(bytes.substr(1))) return answer;
  return Invalid("the plug-in {} {} while {}", plugin.file(), DescribeEnding(ending),
                 question.function().empty() ? "it was being loaded"
                                             : "'" + question.function() + "' was being set up");
}

absl::Status RunPluginProbe(std::string_view file) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(kProbeTimeoutS);
  WEIR_ASSIGN_OR_RETURN(const std::string contents, ReadMemoryFile(kLibraryFile));
  WEIR_ASSIGN_OR_RETURN(const std::string asked, ReadMemoryFile(kQuestionFile));
  proto::PluginQuestion question;
  if (!question.ParseFromString(asked)) return Invalid("{} is for Weir's own use", kProbeArgument);
  const std::string answer =
      "\n" + AnswerHere(DescribeLibrary(file, contents), contents, question).SerializeAsString();
  if (write(kAnswerFile, answer.data(), answer.size()) != std::ssize(answer)) {
    return ErrnoStatus(errno, "cannot describe a plug-in");
  }
  std::fflush(nullptr);
  _exit(0);  // A thread that the plug-in has started may still be running.
}

}  // namespace weir::cli
