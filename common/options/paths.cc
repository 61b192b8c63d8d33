#include "common/options/paths.h"

#include <filesystem>
#include <string_view>

#include "common/base/text.h"
#include "common/options/diagnostics.h"
#include "common/storage/remote_storage.h"

namespace weir {

absl::StatusOr<std::string> ResolvePath(std::string path, const std::string& folder) {
  // Flink's two clients for S3 each have a scheme.
  if (path.starts_with("s3a://") || path.starts_with("s3p://")) path.erase(2, 1);
  if (IsRemote(path)) {
    WEIR_ASSIGN_OR_RETURN(const RemoteUrl url, RemoteUrl::Parse(path));
    path = url.ToString();
  } else {
    if (path.starts_with("file:/")) {
      path.erase(0, std::string_view(path.starts_with("file://") ? "file://" : "file:").size());
    }
    if (path.starts_with("~/")) return Invalid("only a shell knows ~; write ${{HOME}}");
    if (folder.empty() && !path.starts_with('/')) {
      return Invalid("this job was sent without a folder for {} to start in; write the whole path",
                     Quoted(path));
    }
    path = (std::filesystem::path(folder) / path).lexically_normal();
  }
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (Printable(path) != path) return Invalid("the path {} is not plain UTF-8 text", Quoted(path));
  return path;
}

}  // namespace weir
