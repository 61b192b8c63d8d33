#pragma once

#include <string>
#include <vector>

#include "cli/flags.h"
#include "common/net/security.h"

namespace weir::cli {

// The contents of a file that holds a credential. Refuses one that is empty or over 1 MiB.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// Like ReadSmallFile, and also forbids jobs to read the file.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path);

// --token, --token-file and --tls-*. Files are read once, when the flags are.
class SecurityFlags {
 public:
  void Declare(Flags& flags);
  // --tls-verify-clients, --allow-plaintext and --insecure.
  void DeclareListening(Flags& flags);

  // Each refuses flags that do not go together, and a certificate that cannot be used.
  absl::StatusOr<Security> ForDaemon() const;
  // With no token given, a cluster on loopback is sent the one in ./.weir-token, if that exists.
  absl::StatusOr<Security> ForClientOf(const std::vector<std::string>& addresses) const;

 private:
  absl::Status Check() const;

  Security security_;
};

}  // namespace weir::cli
