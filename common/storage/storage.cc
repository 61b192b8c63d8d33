#include "common/storage/storage.h"

#include <array>

#include "common/storage/local_storage.h"
#include "common/storage/remote_storage.h"

namespace weir {

absl::StatusOr<std::string> Storage::ReadFile(std::string_view path) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<FileReader> reader, Open(path));
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const size_t count, reader->Read(buffer));
    if (count == 0) return contents;
    contents.append(buffer.data(), count);
  }
}

absl::Status Storage::WriteFile(std::string_view path, std::string_view contents) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<FileWriter> writer, Create(path));
  WEIR_RETURN_IF_ERROR(writer->Append(contents));
  return writer->Publish();
}

absl::StatusOr<std::shared_ptr<Storage>> OpenStorage(std::string_view url, Access access) {
  if (IsRemote(url)) return OpenRemoteStorage(url, access);
  constexpr std::string_view kFileScheme = "file://";
  if (url.starts_with(kFileScheme)) url.remove_prefix(kFileScheme.size());
  if (url.empty()) return Invalid("cannot use '' as storage: give a folder or a URL");
  return OpenLocalStorage(url, access);
}

}  // namespace weir
