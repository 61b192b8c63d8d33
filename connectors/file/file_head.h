// Looks at a watched file's text, to tell which file it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/file/file_split.h"

namespace weir::connectors {

// A file's head is its text up to the end of its first record. It does not change as the file
// grows, is renamed, copied or compressed, and it is there before anything is read.
struct FileHead {
  std::optional<TextMark> end;
  std::string waiting_for;  // If there is none yet. Empty for a file with no text, or that is gone.
};

// If `ends_here`, the last line needs no end.
absl::StatusOr<FileHead> ReadHead(const ListedFile& file, const FileCommons& commons,
                                  bool ends_here);

// These three answer no for a file that is no longer as it was listed, or that is not text.

absl::StatusOr<bool> HasText(const ListedFile& file, const FileCommons& commons, TextMark mark);

// Where the text ends, if that is before `limit_bytes`.
absl::StatusOr<std::optional<TextMark>> EndBefore(const ListedFile& file,
                                                  const FileCommons& commons, int64_t limit_bytes);

// Whether `file` could be a copy of `original`, perhaps one that is still being made.
absl::StatusOr<bool> LooksLikeCopy(const ListedFile& file, const ListedFile& original,
                                   const FileCommons& commons);

}  // namespace weir::connectors
