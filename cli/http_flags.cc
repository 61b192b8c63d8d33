#include "cli/http_flags.h"

#include <absl/strings/str_split.h>

#include "common/base/text.h"

namespace weir::cli {
namespace {

absl::StatusOr<std::vector<std::string>> ParseHostNames(const std::string& text) {
  const std::vector<std::string> names = absl::StrSplit(text, ',');
  for (const std::string& name : names) {
    if (name.empty() || name.find_first_of(":/ ") != std::string::npos) {
      return Invalid("'{}' is not a host's name, such as weir.example.com", Excerpt(name));
    }
  }
  return names;
}

}  // namespace

void DeclareHttp(Flags& flags, HttpOptions& options, const std::string& purpose) {
  const auto set = [&options](const std::string& text) -> absl::Status {
    options.any_port = false;
    options.listen.clear();
    if (text == "off") return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(options.listen, ParseAddress(text));
    return absl::OkStatus();
  };
  flags
      .Add({.names = "--http",
            .value_name = "HOST:PORT",
            .help = fmt::format("For {}; port 0 picks a free one, and `off` none; default {}",
                                purpose, options.listen.empty() ? "off" : options.listen),
            .set = set})
      .from_environment();
  flags
      .Option("--http-names", "NAME[,...]", options.host_names, ParseHostNames,
              "Further names by which HTTP clients may call this host, where there is no token")
      .from_environment();
}

}  // namespace weir::cli
