#include "connectors/file/file_head.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "common/storage/remote_storage.h"
#include "formats/detect.h"
#include "formats/framing.h"

namespace weir::connectors {
namespace {

constexpr size_t kFirstLookBytes = 4 << 10;
constexpr size_t kComparedBytes = 64 << 10;

absl::StatusOr<TextCursor> OpenCursor(const ListedFile& file, const FileCommons& commons) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<ByteStream> stream,
                        OpenText(file.path, file.id, commons.spec.format().encoding()));
  return TextCursor(std::move(stream));
}

// A precondition fails for a local file that has shrunk, but for a remote one that is refused.
bool IsNotAsListed(const ListedFile& file, const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsAborted(status) ||
         (absl::IsFailedPrecondition(status) && !IsRemote(file.path));
}

// An empty `Answer` in place of a failure that says no more than that this is some other file.
template <typename Answer>
absl::StatusOr<Answer> OrNo(const ListedFile& file, const absl::StatusOr<Answer>& answer) {
  const absl::Status& status = answer.status();
  const bool other =
      IsNotAsListed(file, status) || absl::IsInvalidArgument(status) || absl::IsDataLoss(status);
  return other ? Answer() : answer;
}

// Looks for the head in what `cursor` has fetched, and moves the cursor there if it is found.
absl::StatusOr<FileHead> FindHead(TextCursor& cursor, const FileCommons& commons, bool ends_here) {
  const std::string_view text = cursor.unread();
  const formats::Sample sample = {text.substr(0, formats::kSampleBytes),
                                  text.size() > formats::kSampleBytes
                                      ? formats::Sample::Extent::kStart
                                      : formats::Sample::Extent::kSoFar};
  const absl::StatusOr<formats::Dialect> dialect =
      formats::DetectDialect(sample, commons.spec.format(), commons.decoder());
  if (absl::IsUnavailable(dialect.status())) return FileHead{{}, MessageOf(dialect.status())};
  WEIR_RETURN_IF_ERROR(dialect.status());

  const std::string_view preamble = text.substr(0, dialect->start_byte);
  const std::string_view body = text.substr(preamble.size());
  formats::FramePosition position = {1 + std::ranges::count(preamble, dialect->newline)};
  std::vector<formats::Record> records;
  const bool is_last = ends_here && cursor.at_end() && cursor.stream().unfinished().empty() &&
                       (dialect->shape == formats::Dialect::Shape::kCsv ||
                        dialect->shape == formats::Dialect::Shape::kLines);
  const absl::StatusOr<formats::Frames> frames =
      formats::FrameRecords(body, is_last, *dialect, 1, position, records);
  WEIR_RETURN_IF_ERROR(Annotate(frames.status(), fmt::format("line {}", position.line)));
  if (records.empty()) {
    if (body.find_first_not_of(" \t\r\n]", frames->bytes) == formats::kNowhere) return FileHead();
    return FileHead{{}, fmt::format("the record on line {} has no end yet", position.line)};
  }
  // How much there is of a record that is too long depends on how much has been fetched.
  const std::string_view record = records.front().text.substr(0, kComparedBytes);
  cursor.Consume(record.data() + record.size() - text.data());
  return FileHead{cursor.mark()};
}

absl::StatusOr<FileHead> ReadHeadAsListed(const ListedFile& file, const FileCommons& commons,
                                          bool ends_here) {
  WEIR_ASSIGN_OR_RETURN(TextCursor cursor, OpenCursor(file, commons));
  for (size_t bytes = kFirstLookBytes;; bytes *= 4) {
    WEIR_RETURN_IF_ERROR(cursor.Fill(bytes));
    absl::StatusOr<FileHead> head = FindHead(cursor, commons, ends_here);
    if (head.ok() && head->end) return head;
    const size_t fetched = cursor.unread().size();
    // Only a whole sample shows that a file is at fault.
    if (!head.ok() && (cursor.at_end() || fetched > formats::kSampleBytes)) {
      return Annotate(head.status(), Printable(file.name));
    }
    if (!cursor.at_end()) continue;
    if (const std::string_view rest = cursor.stream().unfinished(); !rest.empty()) {
      head->waiting_for = fmt::format("it ends in the middle of {}", rest);
    }
    return head;
  }
}

// The mark at `bytes`, or short of that if the text is.
absl::StatusOr<std::optional<TextMark>> MarkAt(const ListedFile& file, const FileCommons& commons,
                                               int64_t bytes, bool within_listed_size) {
  WEIR_ASSIGN_OR_RETURN(TextCursor cursor, OpenCursor(file, commons));
  if (within_listed_size && cursor.stream().seekable()) {
    bytes = std::min(bytes, file.stamp.size_bytes);
  }
  WEIR_RETURN_IF_ERROR(cursor.SkipTo(bytes));
  return cursor.mark();
}

absl::StatusOr<std::optional<std::string>> StartOf(const ListedFile& file,
                                                   const FileCommons& commons) {
  WEIR_ASSIGN_OR_RETURN(TextCursor cursor, OpenCursor(file, commons));
  WEIR_RETURN_IF_ERROR(cursor.Fill(kComparedBytes));
  return std::string(cursor.unread().substr(0, kComparedBytes));
}

}  // namespace

absl::StatusOr<FileHead> ReadHead(const ListedFile& file, const FileCommons& commons,
                                  bool ends_here) {
  // An empty file could turn out to be gzip between being opened and being sampled.
  if (file.stamp.size_bytes == 0) return FileHead();
  absl::StatusOr<FileHead> head = ReadHeadAsListed(file, commons, ends_here);
  return IsNotAsListed(file, head.status()) ? FileHead() : head;
}

absl::StatusOr<bool> HasText(const ListedFile& file, const FileCommons& commons, TextMark mark) {
  WEIR_ASSIGN_OR_RETURN(
      const std::optional<TextMark> found,
      OrNo(file, MarkAt(file, commons, mark.bytes, /*within_listed_size=*/false)));
  return found == mark;
}

absl::StatusOr<std::optional<TextMark>> EndBefore(const ListedFile& file,
                                                  const FileCommons& commons, int64_t limit_bytes) {
  WEIR_ASSIGN_OR_RETURN(
      const std::optional<TextMark> end,
      OrNo(file, MarkAt(file, commons, limit_bytes, /*within_listed_size=*/true)));
  return end && end->bytes < limit_bytes ? end : std::nullopt;
}

absl::StatusOr<bool> LooksLikeCopy(const ListedFile& file, const ListedFile& original,
                                   const FileCommons& commons) {
  WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> part, OrNo(file, StartOf(file, commons)));
  WEIR_ASSIGN_OR_RETURN(const std::optional<std::string> whole,
                        OrNo(original, StartOf(original, commons)));
  return part && whole && whole->starts_with(*part);
}

}  // namespace weir::connectors
