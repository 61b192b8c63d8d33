// Who may connect, and how connections are encrypted. One Security covers all that a process
// serves and dials, over gRPC and HTTP alike. This header is free of gRPC's.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

struct Security {
  // Whether outgoing connections use TLS. Incoming ones do if there is a certificate.
  bool dials_tls() const { return !certificate.empty() || !authorities.empty(); }

  // Whether callers are authenticated by their Unix user, as there is no token. See CheckPeerUser.
  bool serves_own_user_only() const { return token.empty() && !insecure; }

  std::string token;  // Sent with each request, and demanded of each. Empty: neither.

  // The contents of PEM files.
  std::string certificate;  // This process's own, followed by any intermediates.
  std::string key;
  std::string authorities;  // The CAs to trust. Empty: the system's.

  bool verify_clients = false;   // Whoever connects must present a certificate.
  bool allow_plaintext = false;  // The user accepts a token without TLS beyond loopback.
  bool insecure = false;         // As allow_plaintext, and without a token anybody may call.
};

// Checks a request's `authorization` header: "Bearer TOKEN", or empty if there was none. Fails with
// Unauthenticated. Takes constant time.
absl::Status CheckAuthorization(const Security& security, std::string_view header);

// The same for a bare token. Anything matches where no token is set.
bool TokenMatches(const Security& security, std::string_view presented);

// Succeeds if `peer` (see peer_user.h) is this process's user. Otherwise returns PermissionDenied,
// with a message that is meant to follow the daemon's name: "serves only its own user".
absl::Status CheckPeerUser(std::optional<uid_t> peer);

// Whether HOST:PORT resolves only to loopback addresses. It may block on DNS.
bool IsLoopbackAddress(const std::string& address);

// Refuses to listen on HOST:PORT beyond loopback, unless there are both a token and TLS, or the
// user has accepted their lack.
absl::Status CheckExposure(const Security& security, const std::string& address);

}  // namespace weir
