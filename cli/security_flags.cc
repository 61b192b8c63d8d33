#include "cli/security_flags.h"

#include <unistd.h>

#include <algorithm>

#include <absl/strings/ascii.h>

#include "common/base/encoding.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/net/tls.h"

namespace weir::cli {
namespace {

// Where deploy/compose.yaml leaves the token that it makes.
constexpr const char* kNearbyTokenFile = ".weir-token";
constexpr size_t kMaxTokenBytes = 1'024;

absl::StatusOr<std::string> ParseToken(const std::string& text) {
  std::string token(absl::StripAsciiWhitespace(text));
  if (token.empty() || token.size() > kMaxTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid(
        "a token is 1 to 1,024 ASCII letters, digits and marks, with no space; "
        "`openssl rand -hex 32` makes a good one");
  }
  return token;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(const std::string text, ReadSecretFile(path));
  return ParseToken(text);
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return Invalid("{}", MessageOf(text.status()));
  if (text->empty()) return Invalid("{} is empty", Printable(path));
  return text;
}

absl::StatusOr<std::string> ReadSecretFile(const std::string& path) {
  WithholdFileFromJobs(path);
  return ReadSmallFile(path);
}

void SecurityFlags::Declare(Flags& flags) {
  flags.Option("--token-file", "FILE", security_.token, ReadToken,
               "A file with the token that the cluster's processes and clients share");
  flags.Option("--token", "TOKEN", security_.token, ParseToken,
               "The token itself; other users of this machine can read a command's arguments");
  flags.Option(
      "--tls-ca", "FILE", security_.authorities, ReadSmallFile,
      "Use TLS, and trust the certificates that come from the authorities in this PEM file");
  flags.Option("--tls-cert", "FILE", security_.certificate, ReadSmallFile,
               "Use TLS, and present the certificate in this PEM file");
  flags.Option("--tls-key", "FILE", security_.key, ReadSecretFile, "The key of that certificate");
}

void SecurityFlags::DeclareListening(Flags& flags) {
  flags.Switch("--tls-verify-clients", security_.verify_clients,
               "Mutual TLS: whoever connects must present a certificate from --tls-ca");
  flags.Switch("--allow-plaintext", security_.allow_plaintext,
               "Listen beyond loopback with a token but without TLS, on a network that you trust");
  flags.Switch("--insecure", security_.insecure,
               "Listen beyond loopback without TLS and, if there is no token, serve anybody");
}

absl::StatusOr<Security> SecurityFlags::ForDaemon() const {
  if (security_.verify_clients && security_.authorities.empty()) {
    return Invalid("--tls-verify-clients needs --tls-ca, to say whose certificates count");
  }
  if (!security_.authorities.empty() && security_.certificate.empty()) {
    return Invalid("with --tls-ca, a daemon needs --tls-cert and --tls-key for its own port too");
  }
  WEIR_RETURN_IF_ERROR(Check());
  return security_;
}

absl::StatusOr<Security> SecurityFlags::ForClientOf(
    const std::vector<std::string>& addresses) const {
  WEIR_RETURN_IF_ERROR(Check());
  Security security = security_;
  if (security.token.empty() && access(kNearbyTokenFile, F_OK) == 0 &&
      std::ranges::all_of(addresses, IsLoopbackAddress)) {
    const absl::StatusOr<std::string> token = ReadToken(kNearbyTokenFile);
    WEIR_RETURN_IF_ERROR(Annotate(token.status(), kNearbyTokenFile));
    security.token = *token;
  }
  return security;
}

absl::Status SecurityFlags::Check() const {
  if (security_.certificate.empty() != security_.key.empty()) {
    return Invalid("--tls-cert and --tls-key go together, and only one was given");
  }
  return CheckCertificates(security_);
}

}  // namespace weir::cli
