// The envelope around each message that the JobManager stores:
//
//   8 bytes of magic | format version, 4 bytes | the message | XXH3 of all that, 8 bytes
#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/message_lite.h>

#include "common/base/status.h"

namespace weir::jobmanager {

// `magic` has eight bytes, and tells the kinds of file apart.
std::string Seal(std::string_view magic, const google::protobuf::MessageLite& message);

// Checks and parses the result of Seal. `url` names the file in an error.
absl::Status Unseal(std::string_view magic, std::string_view bytes, std::string_view url,
                    google::protobuf::MessageLite& message);

}  // namespace weir::jobmanager
