// Drives a source as its task would, for tests.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/source.h"

namespace weir::connectors {

using Lines = std::vector<std::string>;

// A row as Spell gives it, "a|1", or a bad row as "! POSITION: ERROR". Bad rows come last.
Lines SpellRead(const formats::SplitRead& read);

// One gzip member.
std::string Gzip(std::string_view text);

class SourceHarness {
 public:
  proto::Source spec;
  Schema schema;
  Subtask subtask;
  size_t buffer_bytes = 8 << 20;
  ManualClock clock;

  // Makes column `column` the event time.
  void SetEventTime(int column);

  // Opens a new reader: on newly planned splits, or on those of a checkpoint.
  absl::Status Start();
  absl::Status Restore(std::vector<proto::Split> splits);
  std::vector<proto::Split> Snapshot() const;

  // Polls, and reads once from each split that is ready.
  absl::StatusOr<Lines> ReadRound(size_t rows);

  // Reads until no split is ready.
  absl::StatusOr<Lines> Drain(size_t rows = 1024);

  // Starts and drains. A failure is one more line, "!! MESSAGE".
  Lines ReadAll(size_t rows = 1024);

  bool AnyReady() const;
  const std::vector<SplitReader*>& splits() const { return splits_; }
  Lines Warnings() const { return reader_->Warnings(); }
  int64_t skipped_files() const { return reader_->skipped_files(); }

 private:
  absl::Status Poll();

  std::unique_ptr<SourceReader> reader_;
  std::vector<SplitReader*> splits_;
};

}  // namespace weir::connectors
