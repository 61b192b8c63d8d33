#include "common/base/secrets.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include <absl/base/thread_annotations.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "common/base/encoding.h"
#include "common/base/text.h"

namespace weir {
namespace {

// The credentials and files that jobs may not use. Surrounding white space is ignored. Thread-safe.
class WithheldValues {
 public:
  static WithheldValues& OfProcess() {
    static auto* const values = new WithheldValues;
    return *values;
  }

  void Add(std::string_view value) {
    const std::lock_guard lock(mutex_);
    if (std::string bare = Bare(value); !bare.empty()) values_.insert(std::move(bare));
  }

  bool Contains(std::string_view value) const {
    const std::lock_guard lock(mutex_);
    return values_.contains(Bare(value));
  }

  void AddFile(std::string path) {
    const std::lock_guard lock(mutex_);
    files_.push_back(std::move(path));
  }

  std::vector<std::string> files() const {
    const std::lock_guard lock(mutex_);
    return files_;
  }

 private:
  static std::string Bare(std::string_view value) {
    return std::string(absl::StripAsciiWhitespace({value.data(), value.size()}));
  }

  mutable std::mutex mutex_;
  std::set<std::string> values_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> files_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<std::string> LookUpSecret(const std::string& name) {
  if (const char* value = std::getenv(name.c_str())) return value;
  const char* path = std::getenv((name + "_FILE").c_str());
  if (path == nullptr) {
    return Unmet(
        "the secret {0} is not set: give the JobManager and every TaskManager the environment "
        "variable {0}, or {0}_FILE with the path of a file that holds it",
        Printable(name));
  }
  absl::StatusOr<std::string> text = ReadTextFile(path);
  WEIR_RETURN_IF_ERROR(Annotate(text.status(), Printable(name) + "_FILE"));
  std::string value = *std::move(text);
  while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  return value;
}

absl::StatusOr<std::string> LookUpSecretForJob(const std::string& name) {
  WEIR_RETURN_IF_ERROR(CheckSecretName(name));
  WEIR_ASSIGN_OR_RETURN(std::string value, LookUpSecret(name));
  if (!WithheldValues::OfProcess().Contains(value)) return value;
  return Unmet(
      "the secret {} holds one of the daemon's own credentials, which no job may use; give the job "
      "a password of its own",
      Printable(name));
}

}  // namespace

absl::Status CheckSecretName(std::string_view name) {
  // Prefixes, because NAME also reads the file in NAME_FILE. A proxy's URL may hold a password.
  constexpr auto kOwnPrefixes = std::to_array<std::string_view>(
      {"WEIR_TOKEN", "WEIR_TLS_", "WEIR_ETCD", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY",
       "AWS_SESSION_TOKEN", "AWS_SHARED_CREDENTIALS", "AWS_WEB_IDENTITY", "AWS_CONTAINER_",
       "AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"});
  const std::string upper = absl::AsciiStrToUpper({name.data(), name.size()});
  const auto own =
      std::ranges::find_if(kOwnPrefixes, [&](auto prefix) { return upper.starts_with(prefix); });
  if (own == kOwnPrefixes.end()) return absl::OkStatus();
  return Invalid(
      "a job cannot use the secret {}: names that start with {} are for the daemons' own "
      "credentials; give the job's secret another name",
      Excerpt(name), *own);
}

void WithholdFromJobs(std::string_view value) { WithheldValues::OfProcess().Add(value); }

void WithholdFileFromJobs(std::string path) {
  WithheldValues::OfProcess().AddFile(std::move(path));
}

absl::Status CheckFileIsForJobs(const std::string& path) {
  struct statfs volume = {};
  for (const std::string& withheld : WithheldValues::OfProcess().files()) {
    std::error_code absent;
    if (std::filesystem::equivalent(path, withheld, absent) ||
        (statfs(path.c_str(), &volume) == 0 && volume.f_type == PROC_SUPER_MAGIC)) {
      return absl::PermissionDeniedError(
          Printable(path) + " may hold the daemon's own credentials, so no job may read it");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Secrets::Resolve(std::string_view text) {
  std::string resolved;
  while (true) {
    const size_t open = text.find(kSecretOpening);
    const size_t close = text.find('}', open);
    if (close == std::string_view::npos) return resolved.append(text);
    const size_t name = open + kSecretOpening.size();
    WEIR_ASSIGN_OR_RETURN(const std::string value,
                          LookUpSecretForJob(std::string(text.substr(name, close - name))));
    placeholders_.emplace(value, text.substr(open, close + 1 - open));
    resolved.append(text.substr(0, open)).append(value);
    text.remove_prefix(close + 1);
  }
}

std::string Secrets::Conceal(std::string_view text) const {
  return absl::StrReplaceAll({text.data(), text.size()}, placeholders_);
}

}  // namespace weir
