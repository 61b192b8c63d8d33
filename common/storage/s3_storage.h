#pragma once

#include <memory>

#include "common/storage/remote_storage.h"

namespace weir {

// Storage in a bucket, whose server must honour If-None-Match on writes. A folder is the keys that
// start with its name and a slash.
//
// S3 cannot rename, and a copy that is repeated after a crash would bring back a file that a reader
// has taken. But a multipart upload can be completed only once. So a move goes:
//
//   1. Copy the file into the parts of a new upload, which nobody sees.
//   2. Create the receipt, which names that upload. Of two processes, the first one's stands.
//   3. Complete the upload in the receipt. If it is gone, that has been done before.
//   4. In ForgetMove, delete the file, and then the receipt.
absl::StatusOr<std::shared_ptr<RemoteStorage>> OpenS3Storage(RemoteUrl root);

}  // namespace weir
