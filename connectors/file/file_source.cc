#include "connectors/file/file_source.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <unordered_set>
#include <utility>

#include <re2/re2.h>
#include <xxhash.h>

#include "common/base/text.h"
#include "common/storage/remote_storage.h"
#include "connectors/file/file_split.h"

namespace weir {
namespace {

constexpr int64_t kLeastScanIntervalMs = 200;
constexpr int64_t kLeastRemoteScanIntervalMs = 1000;  // S3 charges for each listing.
constexpr int64_t kPausePerScanTime = 20;  // Keeps looking at a huge folder to 5% of the time.
constexpr size_t kMostFileWarnings = 5;

proto::Split NewSplit(const ListedFile& file, uint32_t ordinal) {
  proto::Split split;
  split.set_name(Printable(file.name));
  split.set_ordinal(ordinal);
  split.mutable_file()->set_path(file.path);
  split.mutable_file()->set_next_line(1);
  return split;
}

absl::StatusOr<std::vector<ListedFile>> ListWanted(const proto::FileSource& spec) {
  WEIR_ASSIGN_OR_RETURN(std::vector<ListedFile> files, ListFiles(spec.path()));
  if (spec.path_pattern().empty()) return files;
  const RE2 pattern(spec.path_pattern(), RE2::Quiet);
  std::erase_if(files, [&](const ListedFile& file) {
    return !RE2::FullMatch(std::string(PathPart(file.path)), pattern);
  });
  return files;
}

class FileSource final : public SourceReader {
 public:
  FileSource(const SourceContext& context, FileCommons commons)
      : subtask_(context.subtask), clock_(*context.clock), commons_(std::move(commons)) {
    for (const proto::Split& split : context.splits) {
      if (watching()) known_paths_.insert(split.file().path());
      if (IsOurs(split.ordinal())) files_.emplace_back(split, commons_);
    }
  }

  absl::StatusOr<std::vector<SplitReader*>> Poll() override {
    if (watching() && clock_.SteadyMs() >= next_scan_ms_) WEIR_RETURN_IF_ERROR(Scan());
    std::vector<SplitReader*> added;
    for (; announced_ < files_.size(); ++announced_) added.push_back(&files_[announced_]);
    return added;
  }

  bool bounded() const override { return !watching(); }
  bool awaits_splits() const override { return one_reads_all() && subtask_.index == 0; }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings = commons_.decoder().Warnings();
    if (!watching()) return warnings;
    if (nothing_matches_ && known_paths_.empty()) {
      warnings.push_back(fmt::format("There is no file at {} yet.", Printable(pattern())));
    }
    const size_t most = warnings.size() + kMostFileWarnings;
    for (auto file = files_.begin(); file != files_.end() && warnings.size() < most; ++file) {
      if (auto warning = file->Warning()) warnings.push_back(*std::move(warning));
    }
    return warnings;
  }

 private:
  const std::string& pattern() const { return commons_.spec.file().path(); }
  bool watching() const { return commons_.spec.file().watch(); }
  // Subtasks would find new files at different moments, and the first could move the watermark past
  // the rows of the others. So where that matters, one reads them all.
  bool one_reads_all() const { return watching() && commons_.spec.pace_group() != 0; }
  bool IsOurs(uint32_t ordinal) const {
    if (one_reads_all()) return subtask_.index == 0;
    return static_cast<int>(ordinal % subtask_.count) == subtask_.index;
  }

  absl::Status Scan() {
    const int64_t now_ms = clock_.SteadyMs();
    WEIR_ASSIGN_OR_RETURN(const std::vector<ListedFile> listed, ListWanted(commons_.spec.file()));
    nothing_matches_ = listed.empty();
    for (const ListedFile& file : listed) {
      if (!known_paths_.insert(file.path).second) continue;
      // Every subtask sees the file, and agrees on whose it is without a word.
      const auto ordinal = static_cast<uint32_t>(XXH3_64bits(file.path.data(), file.path.size()));
      if (IsOurs(ordinal)) files_.emplace_back(NewSplit(file, ordinal), commons_);
    }
    for (FileSplit& file : files_) {
      const auto found = std::ranges::lower_bound(listed, file.path(), {}, &ListedFile::path);
      const bool present = found != listed.end() && found->path == file.path();
      file.Observe(present ? std::optional(found->stamp) : std::nullopt, now_ms);
    }
    const int64_t took_ms = clock_.SteadyMs() - now_ms;
    const int64_t least_ms =
        std::max(IsRemote(pattern()) ? kLeastRemoteScanIntervalMs : kLeastScanIntervalMs,
                 commons_.spec.file().scan_interval_ms());
    next_scan_ms_ = now_ms + std::max(least_ms, kPausePerScanTime * took_ms);
    return absl::OkStatus();
  }

  const Subtask subtask_;
  const Clock& clock_;
  FileCommons commons_;
  std::deque<FileSplit> files_;
  size_t announced_ = 0;
  std::unordered_set<std::string> known_paths_;  // Other subtasks' too.
  int64_t next_scan_ms_ = kMinTime;
  bool nothing_matches_ = false;
};

}  // namespace

absl::StatusOr<std::vector<proto::Split>> PlanFileSplits(const proto::Source& spec) {
  WEIR_RETURN_IF_ERROR(CheckEncoding(spec.format().encoding()));
  const std::string& pattern = spec.file().path();
  WEIR_ASSIGN_OR_RETURN(const std::vector<ListedFile> files, ListWanted(spec.file()));
  if (files.empty() && !spec.file().watch()) {
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(pattern, ignored);
    const bool is_table = spec.format().has_table();
    if (is_table && is_folder) return std::vector<proto::Split>();
    return NotFound("there is no file {} {}; to wait for files, set {}",
                    is_folder ? "to read in" : "at", Printable(pattern),
                    is_table ? "'source.monitor-interval'" : "`watch: true`");
  }
  std::vector<proto::Split> splits;
  splits.reserve(files.size());
  for (const ListedFile& file : files) {
    splits.push_back(NewSplit(file, static_cast<uint32_t>(splits.size())));
  }
  return splits;
}

absl::StatusOr<std::unique_ptr<SourceReader>> OpenFileSource(const SourceContext& context) {
  FileCommons commons{.spec = context.spec, .buffer_bytes = context.buffer_bytes};
  if (context.spec.format().has_table()) {
    WEIR_ASSIGN_OR_RETURN(commons.table, TableDecoder::Create(context.spec, context.schema));
  } else {
    WEIR_ASSIGN_OR_RETURN(commons.plain, RecordDecoder::Create(context.spec, context.schema));
  }
  return std::make_unique<FileSource>(context, std::move(commons));
}

}  // namespace weir
