#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "connectors/file/file_head.h"

namespace weir::connectors {

// What is known of a file that has to be found again.
struct KnownFile {
  ListedFile last;  // As it was last seen.
  std::optional<TextMark> head;
  std::optional<TextMark> position;  // If this subtask has read some of it.
};

// Finds known files in one listing, or near it, wherever they have been renamed or copied to. A
// file that has been claimed is not found again.
class FileFinder {
 public:
  struct Found {
    ListedFile file;
    std::optional<TextMark> end;  // Of a copy that lacks the last of what was read.
  };

  // `listed` is sorted by path. `commons` outlives the finder.
  FileFinder(std::vector<ListedFile> listed, const FileCommons& commons);

  const std::vector<ListedFile>& listed() const { return listed_; }
  const ListedFile* Listed(const std::string& path) const;

  void Claim(const ListedFile& file) { claimed_.insert(file.path); }
  bool IsClaimed(const ListedFile& file) const { return claimed_.contains(file.path); }

  // Whether `file` has the text of `known`, as far as that has been read or looked at.
  absl::StatusOr<bool> Continues(const ListedFile& file, const KnownFile& known) const;

  // The very same file under another name: in the listing, or anywhere in the folder that it was
  // in.
  absl::StatusOr<std::optional<Found>> RenamedInListing(const KnownFile& known);
  absl::StatusOr<std::optional<Found>> RenamedInFolder(const KnownFile& known);

  // What has become of a file that was copied or compressed, and then removed or truncated. Since
  // two files may well hold the same rows, something besides its text has to speak for a copy.
  absl::StatusOr<std::optional<Found>> Copy(const KnownFile& known, bool truncated);

 private:
  absl::StatusOr<std::span<const ListedFile>> Beside(const std::string& path);
  absl::StatusOr<bool> IsRenamed(const ListedFile& file, const KnownFile& known) const;
  absl::StatusOr<bool> HasHead(const ListedFile& file, TextMark head);

  const std::vector<ListedFile> listed_;
  const FileCommons& commons_;
  absl::flat_hash_set<std::string> claimed_;
  // These are filled when they are first needed.
  std::multimap<std::string_view, const ListedFile*> by_id_;
  // These two leave out what was claimed by then, which is nearly all of a large folder.
  std::map<std::string, std::vector<ListedFile>> folders_;
  std::optional<std::vector<const ListedFile*>> unclaimed_;
  absl::flat_hash_map<std::string, std::optional<TextMark>> heads_;
};

// True if `path` is `original` with an ending such as ".1" or "-20260131.gz".
bool IsRotatedName(std::string_view path, std::string_view original);

// Whether its name suggests that `file` is a copy of `original`, or that file compressed.
bool SeemsMadeFrom(const ListedFile& file, const ListedFile& original);

}  // namespace weir::connectors
