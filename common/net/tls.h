// Says what is wrong with certificates and handshakes. gRPC reports little more than that a
// handshake failed.
#pragma once

#include <optional>
#include <string>

#include "common/base/status.h"
#include "common/net/security.h"

namespace weir {

// Refuses text that is not PEM, a key that is not the certificate's, and a certificate that is not
// valid today.
absl::Status CheckCertificates(const Security& security);

// Refuses a certificate that peers would turn down after dialling `host`. Passes if there is none.
absl::Status CheckCertificateNames(const Security& security, const std::string& host);

// Repeats the handshake with HOST:PORT, which takes up to a second. If TLS is the problem, returns
// a message that is meant to follow the peer's name, such as "does not use TLS".
std::optional<std::string> DiagnoseTls(const Security& security, const std::string& address);

}  // namespace weir
