#include "cli/etcd_flags.h"

#include <absl/strings/str_split.h>

#include "cli/security_flags.h"
#include "common/base/text.h"
#include "common/graph/redaction.h"
#include "common/net/http_client.h"

namespace weir::cli {
namespace {

absl::StatusOr<std::vector<std::string>> ParseEtcdUrls(const std::string& text) {
  std::vector<std::string> urls = absl::StrSplit(text, ',');
  for (std::string& url : urls) {
    if (url.find("://") == std::string::npos && ParseAddress(url).ok()) url.insert(0, "http://");
    if (url.ends_with('/')) url.pop_back();
    if (!(url.starts_with("http://") || url.starts_with("https://")) || url != Printable(url) ||
        url.find(' ') != std::string::npos) {
      return Invalid("'{}' is not a URL of etcd, such as http://127.0.0.1:2379",
                     Excerpt(RedactedText(url)));
    }
  }
  return urls;
}

absl::StatusOr<std::string> ReadPassword(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(std::string text, ReadSecretFile(path));
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  return text;
}

}  // namespace

void EtcdFlags::Declare(Flags& flags) {
  flags.Option("--etcd", "URL[,...]", urls_, ParseEtcdUrls,
               "Stand for election there, so that one JobManager leads and the others stand by");
  flags.Text("--etcd-user", "NAME", user_, "The user to sign in to etcd as");
  flags.Option("--etcd-password-file", "FILE", password_, ReadPassword,
               "A file with that user's password");
  flags.Text("--etcd-password", "PASSWORD", password_,
             "The password itself; other users of this machine can read a command's arguments");
}

absl::StatusOr<std::vector<std::string>> EtcdFlags::Urls() const {
  if (user_.empty() != password_.empty()) {
    return Invalid(
        "--etcd-user goes together with --etcd-password-file or --etcd-password, and only one was "
        "given");
  }
  if (user_.empty()) return urls_;
  if (urls_.empty()) return Invalid("--etcd-user needs --etcd, to say where to sign in");
  std::vector<std::string> urls = urls_;
  for (std::string& url : urls) {
    if (url.find('@') != std::string::npos) {
      return Invalid("--etcd has credentials in a URL, and --etcd-user gives others");
    }
    url.insert(url.find("://") + 3,
               fmt::format("{}:{}@", PercentEncode(user_), PercentEncode(password_)));
  }
  return urls;
}

}  // namespace weir::cli
