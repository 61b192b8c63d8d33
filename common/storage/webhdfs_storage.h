#pragma once

#include <memory>

#include "common/storage/remote_storage.h"

namespace weir {

// Storage in HDFS, through a NameNode's REST interface or an HttpFS gateway, as HADOOP_USER_NAME or
// else as the user of this process. A file is written as a draft in one request, and then renamed.
std::shared_ptr<RemoteStorage> OpenWebHdfsStorage(RemoteUrl root, Access access);

}  // namespace weir
