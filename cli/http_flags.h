#pragma once

#include <string>

#include "cli/flags.h"
#include "common/net/http_server.h"

namespace weir::cli {

// Declares --http and --http-names. `purpose` is for the help; `options` hold the defaults.
void DeclareHttp(Flags& flags, HttpOptions& options, const std::string& purpose);

}  // namespace weir::cli
