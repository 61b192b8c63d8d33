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

  // Whether callers are told apart by their user, for want of a token. See CheckPeerUser.
  bool serves_own_user_only() const { return token.empty() && !insecure; }

  std::string token;  // Sent with each request, and demanded of each. Empty: neither.

  // The contents of PEM files.
  std::string certificate;  // This process's own, followed by any intermediates.
  std::string key;
  std::string authorities;  // Those that peers' certificates come from. Empty: the system's.

  bool verify_clients = false;   // Whoever connects must present a certificate.
  bool allow_plaintext = false;  // The user accepts a token without TLS beyond loopback.
  bool insecure = false;  // The user accepts that too, and that anybody may call if there is none.
};

// Judges the value of a request's `authorization` header, "Bearer TOKEN", which is empty if there
// was none. Fails with Unauthenticated. The time taken says nothing about the token.
absl::Status CheckAuthorization(const Security& security, std::string_view header);

// The same for a bare token. Anything matches where no token is set.
bool TokenMatches(const Security& security, std::string_view presented);

// Passes if `peer`, from common/net/peer_user.h, is this process's user. Otherwise it fails with
// PermissionDenied, in words that follow the daemon's name: "serves only its own user".
absl::Status CheckPeerUser(std::optional<uid_t> peer);

// Whether HOST:PORT stands for loopback addresses alone. It looks a name up.
bool IsLoopbackAddress(const std::string& address);

// Refuses to listen on HOST:PORT beyond loopback, unless there are both a token and TLS, or the
// user has accepted their lack.
absl::Status CheckExposure(const Security& security, const std::string& address);

}  // namespace weir
