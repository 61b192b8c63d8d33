#include "cli/demo_cluster.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string_view>

#include "common/storage/posix_file.h"

namespace weir::cli {
namespace {

// Without the WEIR_* variables, which would point a daemon at the user's own cluster.
std::vector<char*> DaemonEnvironment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("WEIR_")) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DemoCluster>> DemoCluster::Create() {
  WEIR_ASSIGN_OR_RETURN(std::string folder, MakeTemporaryFolder("weir-demo"));
  return std::unique_ptr<DemoCluster>(new DemoCluster(std::move(folder)));
}

DemoCluster::~DemoCluster() {
  while (!running_.empty()) Kill(std::string(running_.begin()->first));
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

absl::StatusOr<pid_t> DemoCluster::Start(const std::string& name,
                                         std::vector<std::string> arguments) {
  std::error_code unreadable;
  std::string self = std::filesystem::read_symlink("/proc/self/exe", unreadable);
  if (unreadable) return ErrnoStatus(unreadable.value(), "cannot find the weir binary");
  std::vector<char*> argv = {self.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, LogPath(name).c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, self.c_str(), &actions, nullptr, argv.data(), DaemonEnvironment().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrnoStatus(error, "cannot start " + name);
  started_.push_back(name);
  return running_[name] = pid;
}

pid_t DemoCluster::Kill(const std::string& name) {
  const pid_t pid = running_.at(name);
  running_.erase(name);
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return pid;
}

absl::Status DemoCluster::CheckAlive() {
  for (const auto& [name, pid] : running_) {
    if (waitpid(pid, nullptr, WNOHANG) != pid) continue;
    absl::Status failure = Unavailable("{} has ended by itself", name);
    running_.erase(std::string(name));
    return failure;
  }
  return absl::OkStatus();
}

std::string DemoCluster::Logs() const {
  std::string logs;
  for (const std::string& name : started_) {
    std::ifstream log(LogPath(name));
    logs += fmt::format("The log of {}:\n", name);
    logs.append(std::istreambuf_iterator<char>(log), {});
  }
  return logs;
}

absl::StatusOr<std::string> FreeLoopbackAddress() {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return ErrnoStatus(errno, "cannot open a socket");
  const bool found = bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
  const int error = errno;
  close(probe);
  if (!found) return ErrnoStatus(error, "cannot find a free port on 127.0.0.1");
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

}  // namespace weir::cli
