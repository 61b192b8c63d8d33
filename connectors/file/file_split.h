#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/file/listing.h"
#include "connectors/file/text_cursor.h"
#include "connectors/format/record_decoder.h"
#include "connectors/format/table_decoder.h"
#include "connectors/source.h"

namespace weir {

// What the files of one subtask share.
struct FileCommons {
  RecordDecoder& decoder() const { return table ? table->payload().records() : *plain; }

  proto::Source spec;
  std::unique_ptr<RecordDecoder> plain;  // For a job file. For a SQL table, the next.
  std::unique_ptr<TableDecoder> table;
  size_t buffer_bytes = 0;
  size_t open_files = 0;
  std::vector<Record> records;  // Scratch space for one read, as is the next.
  std::vector<Record> numbered;
};

// Reads one file. It is open only while it has unread text and the subtask can spare a buffer for
// it. Otherwise it is little more than its position, from which it opens as it would on a restore.
class FileSplit final : public SplitReader {
 public:
  // `commons` outlives the split.
  FileSplit(proto::Split split, FileCommons& commons);

  Supply supply() override { return supply_; }
  absl::StatusOr<SplitRead> Read(const ReadLimits& limits) override;
  proto::Split Snapshot() const override { return split_; }
  std::string Describe(int64_t position) const override;
  std::string DescribeNext() const override;

  const std::string& path() const { return split_.file().path(); }

  // Tells a watched file how it looks now, or that it is gone.
  void Observe(const std::optional<FileStamp>& stamp, int64_t now_ms);

  // A sentence, if a watched file has lain still with text that cannot be read yet.
  std::optional<std::string> Warning() const;

 private:
  // These two leave `cursor_` and `dialect_` null if a watched file has too little text so far.
  absl::Status Open();
  absl::Status Detect();

  absl::StatusOr<std::unique_ptr<TextCursor>> OpenAtStart() const;
  absl::StatusOr<std::unique_ptr<TextCursor>> Resume() const;
  void Close();

  absl::StatusOr<SplitRead> Decode(const ReadLimits& limits);

  // Leaves the next records in `commons_.records`, and moves past them.
  absl::Status Advance(size_t most_records);
  size_t ChunkBytes(size_t records) const;
  absl::Status Fill(TextCursor& cursor, size_t bytes) const;
  absl::Status OnMissing(absl::Status status);
  void CatchUp(std::string waiting_for);
  void NoteUnfinishedEnd();

  bool watched() const { return commons_.spec.file().watch(); }
  bool crowded() const;

  proto::Split split_;
  FileCommons& commons_;
  Supply supply_;
  std::unique_ptr<Dialect> dialect_;
  std::unique_ptr<TextCursor> cursor_;
  std::vector<Column> own_columns_;  // See file_columns.h.

  std::optional<FileStamp> stamp_;
  std::optional<int64_t> changed_at_ms_;
  bool still_ = false;
  bool lacks_line_end_ = false;
  bool ends_here_ = false;   // A table's file has lain still so, and its last line is to be read.
  std::string waiting_for_;  // Why the text at the end of a watched file is not read yet.
};

}  // namespace weir
