#include "connectors/file/skipped_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include "common/base/text.h"

namespace weir::connectors {
namespace {

// False for what is empty, and for what Weir, Flink, Hadoop and desktops keep beside data.
bool MayHoldRows(const ListedFile& file) {
  constexpr auto kUsual = std::to_array<std::string_view>(
      {".pending-", ".probe-", ".part-", "_SUCCESS", "_temporary", "_metadata", "._", ".DS_Store"});
  const bool is_folder = file.path.ends_with('/');
  const std::string_view path(file.path.data(), file.path.size() - (is_folder ? 1 : 0));
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return (is_folder || file.stamp.size_bytes > 0) && !name.ends_with(".crc") &&
         std::ranges::none_of(kUsual,
                              [&](std::string_view usual) { return name.starts_with(usual); });
}

std::string Describe(const Listing& listing, const ListedFile& example) {
  if (listing.skipped.size() == 1) {
    return Printable(example.name) + " is skipped, because its name starts with . or _";
  }
  return fmt::format("{} are skipped because their names start with . or _, such as {}",
                     Counted(std::ssize(listing.skipped), "file"), Printable(example.name));
}

}  // namespace

std::string DescribeSkipped(const Listing& listing) {
  const auto telling = std::ranges::find_if(listing.skipped, MayHoldRows);
  return Describe(listing, telling == listing.skipped.end() ? listing.skipped.front() : *telling);
}

void SkippedFiles::Note(const Listing& listing, int64_t now_ms) {
  std::map<std::string, Seen> present;
  std::vector<const ListedFile*> suspects;
  for (const ListedFile& file : listing.skipped) {
    const auto known = present_.find(file.path);
    if (known == present_.end()) ++count_;
    const bool unchanged = known != present_.end() && known->second.stamp == file.stamp;
    const Seen seen = unchanged ? known->second : Seen{file.stamp, now_ms};
    present.emplace(file.path, seen);
    if (now_ms - seen.since_ms >= patience_ms_ && MayHoldRows(file)) suspects.push_back(&file);
  }
  present_ = std::move(present);

  warning_.reset();
  if (suspects.empty()) return;
  // Beside files that are read, only one of their kind is a surprise, or a partition's folder.
  std::set<std::string> kinds;
  for (const ListedFile& file : listing.files) {
    kinds.insert(std::filesystem::path(file.path).extension());
  }
  const auto surprise = std::ranges::find_if(suspects, [&](const ListedFile* file) {
    if (kinds.empty()) return true;
    if (file->path.ends_with('/')) return file->name.find('=') != std::string::npos;
    const std::string kind = std::filesystem::path(file->path).extension();
    return !kind.empty() && kinds.contains(kind);
  });
  if (surprise == suspects.end()) return;
  warning_ = Describe(listing, **surprise) +
             ". To read such files, rename them, or start a name in the path with that character.";
}

}  // namespace weir::connectors
