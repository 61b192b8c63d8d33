// ${secret:NAME}, by which a job uses a password that only the daemons' environment holds.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

inline constexpr std::string_view kSecretOpening = "${secret:";

// Refuses the names of variables that hold Weir's own credentials, or their paths. Otherwise a job
// could send those credentials to any broker.
absl::Status CheckSecretName(std::string_view name);

// From now on, no job gets `value` as a secret under any name. Thread-safe.
void WithholdFromJobs(std::string_view value);

// After WithholdFileFromJobs, CheckFileIsForJobs refuses that file under any name, and all of
// /proc, which exposes the environment. Both are thread-safe.
void WithholdFileFromJobs(std::string path);
absl::Status CheckFileIsForJobs(const std::string& path);

// Fills in ${secret:NAME}, and remembers what it filled in so as to keep that out of messages.
class Secrets {
 public:
  // A secret is the environment variable NAME, or else the contents of the file that the variable
  // NAME_FILE names, less its final line break. The process's own credentials are refused.
  absl::StatusOr<std::string> Resolve(std::string_view text);

  // `text` with every resolved secret put back as ${secret:NAME}.
  std::string Conceal(std::string_view text) const;

 private:
  std::map<std::string, std::string> placeholders_;  // By the secret's value.
};

}  // namespace weir
