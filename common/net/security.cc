#include "common/net/security.h"

#include <netdb.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>

#include <absl/strings/match.h>

namespace weir {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

Digest DigestOf(std::string_view text) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

bool IsLoopback(const addrinfo& found) {
  if (found.ai_family == AF_INET) {
    const in_addr& address = reinterpret_cast<const sockaddr_in*>(found.ai_addr)->sin_addr;
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return found.ai_family == AF_INET6 &&
         IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(found.ai_addr)->sin6_addr);
}

}  // namespace

absl::Status CheckAuthorization(const Security& security, std::string_view header) {
  constexpr std::string_view kScheme = "Bearer ";
  if (security.token.empty()) return absl::OkStatus();
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme.data())) {
    return absl::UnauthenticatedError("a token is needed");
  }
  if (TokenMatches(security, header.substr(kScheme.size()))) return absl::OkStatus();
  return absl::UnauthenticatedError("the token is wrong");
}

bool TokenMatches(const Security& security, std::string_view presented) {
  if (security.token.empty()) return true;
  // Comparing digests hides the token's length too.
  const Digest wanted = DigestOf(security.token);
  return CRYPTO_memcmp(wanted.data(), DigestOf(presented).data(), wanted.size()) == 0;
}

absl::Status CheckPeerUser(std::optional<uid_t> peer) {
  if (peer == geteuid()) return absl::OkStatus();
  return absl::PermissionDeniedError(fmt::format(
      "has no token, so it serves only its own user (id {}), and {}; to let others in, start it "
      "with --token-file and give them the token",
      geteuid(), peer ? fmt::format("not user id {}", *peer) : "cannot tell who is calling"));
}

bool IsLoopbackAddress(const std::string& address) {
  std::string host = address.substr(0, address.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    if (!IsLoopback(*found)) return false;
  }
  return true;
}

absl::Status CheckExposure(const Security& security, const std::string& address) {
  if (security.insecure || IsLoopbackAddress(address)) return absl::OkStatus();
  if (security.token.empty()) {
    return Invalid(
        "{} is not a loopback address, and without a token anybody who reaches it could run jobs "
        "and read data; give one with --token-file or WEIR_TOKEN, or accept that with --insecure",
        address);
  }
  if (!security.certificate.empty() || security.allow_plaintext) return absl::OkStatus();
  return Invalid(
      "{} is not a loopback address, and without TLS anybody who sees its traffic could read the "
      "token; give --tls-cert and --tls-key or, on a network that you trust, accept that with "
      "--allow-plaintext",
      address);
}

}  // namespace weir
