#pragma once

#include <string>
#include <vector>

#include "cli/flags.h"

namespace weir::cli {

// --etcd, and the user and the password to sign in with.
class EtcdFlags {
 public:
  void Declare(Flags& flags);

  // As OpenEtcd takes them, with the credentials in them. Refuses flags that do not go together.
  absl::StatusOr<std::vector<std::string>> Urls() const;

 private:
  std::vector<std::string> urls_;
  std::string user_;
  std::string password_;
};

}  // namespace weir::cli
