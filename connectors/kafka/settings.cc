#include "connectors/kafka/settings.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <librdkafka/rdkafka.h>
#include <re2/re2.h>

#include "common/base/text.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kSecretOpening = "${secret:";

absl::StatusOr<std::string> LookUpSecret(const std::string& name) {
  if (const char* value = std::getenv(name.c_str())) return value;
  const char* path = std::getenv((name + "_FILE").c_str());
  if (path == nullptr) {
    return Unmet(
        "the secret {0} is not set: give the JobManager and every TaskManager the environment "
        "variable {0}, or {0}_FILE with the path of a file that holds it",
        Printable(name));
  }
  std::ifstream file(path, std::ios::binary);
  if (file.peek(); file.fail()) {
    return ErrnoStatus(errno, Printable(fmt::format("cannot read {}_FILE, {}", name, path)));
  }
  std::string value(std::istreambuf_iterator<char>(file), {});
  while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  return value;
}

}  // namespace

absl::Status CheckTopicPattern(const std::string& pattern) {
  const RE2 expression(pattern, RE2::Quiet);
  if (expression.ok()) return absl::OkStatus();
  return Invalid("`topic_pattern` is not a regular expression: {}", Printable(expression.error()));
}

absl::StatusOr<std::string> Secrets::Resolve(std::string_view text) {
  std::string resolved;
  while (true) {
    const size_t open = text.find(kSecretOpening);
    const size_t close = text.find('}', open);
    if (close == std::string_view::npos) return resolved.append(text);
    const size_t name = open + kSecretOpening.size();
    WEIR_ASSIGN_OR_RETURN(const std::string value,
                          LookUpSecret(std::string(text.substr(name, close - name))));
    placeholders_.emplace(value, text.substr(open, close + 1 - open));
    resolved.append(text.substr(0, open)).append(value);
    text.remove_prefix(close + 1);
  }
}

std::string Secrets::Conceal(std::string_view text) const {
  return absl::StrReplaceAll({text.data(), text.size()}, placeholders_);
}

}  // namespace weir::kafka
