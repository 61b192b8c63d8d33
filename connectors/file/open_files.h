#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "connectors/file/listing.h"

namespace weir::connectors {

// Holds the few local files open that were written last. A descriptor tells what has become of its
// file, even one that has been moved far away or removed. Files are told apart by their ids.
class OpenFiles {
 public:
  struct Removal {
    int64_t at_ns = 0;
    int64_t size_bytes = 0;
  };

  // Does nothing for a file that is remote, or that is no longer as it was listed.
  void Hold(const ListedFile& file);
  void Release(const ListedFile& file) { files_.erase(file.id); }

  // These two know nothing of a file that is not held.
  std::optional<ListedFile> Locate(const ListedFile& file) const;
  std::optional<Removal> RemovalOf(const ListedFile& file) const;

 private:
  struct Held {
    PosixFile file;
    int64_t modified_s = 0;
  };

  std::map<std::string, Held> files_;
};

}  // namespace weir::connectors
