#include "connectors/source_harness.h"

#include <algorithm>
#include <utility>

#include <zlib.h>

#include "common/base/check.h"
#include "common/testing/rows.h"

namespace weir::connectors {

Lines SpellRead(const formats::SplitRead& read) {
  WEIR_CHECK(read.positions.size() == read.batch.rows);
  for (const ColumnPtr& column : read.batch.columns) WEIR_CHECK(column->size() == read.batch.rows);
  Lines lines = Spell(read.batch);
  for (const formats::BadRow& bad : read.bad_rows) {
    lines.push_back(fmt::format("! {}: {}", bad.position, bad.error));
  }
  return lines;
}

std::string Gzip(std::string_view text) {
  z_stream zlib = {};
  WEIR_CHECK(deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string input(text);
  std::string output(deflateBound(&zlib, input.size()), '\0');
  zlib.next_in = reinterpret_cast<Bytef*>(input.data());
  zlib.avail_in = input.size();
  zlib.next_out = reinterpret_cast<Bytef*>(output.data());
  zlib.avail_out = output.size();
  WEIR_CHECK(deflate(&zlib, Z_FINISH) == Z_STREAM_END);
  output.resize(zlib.total_out);
  deflateEnd(&zlib);
  return output;
}

void SourceHarness::SetEventTime(int column) {
  spec.mutable_time()->set_kind(proto::SourceTime::EVENT);
  spec.mutable_time()->set_column(column);
}

absl::Status SourceHarness::Start() {
  WEIR_ASSIGN_OR_RETURN(std::vector<proto::Split> splits, PlanSplits(spec, subtask.count, clock));
  return Restore(std::move(splits));
}

absl::Status SourceHarness::Restore(std::vector<proto::Split> splits) {
  splits_.clear();
  WEIR_ASSIGN_OR_RETURN(
      reader_, OpenSource({spec, schema, subtask, std::move(splits), &clock, buffer_bytes, [] {}}));
  return Poll();
}

std::vector<proto::Split> SourceHarness::Snapshot() const {
  std::vector<proto::Split> snapshot;
  snapshot.reserve(splits_.size());
  for (const SplitReader* split : splits_) snapshot.push_back(split->Snapshot());
  return snapshot;
}

absl::Status SourceHarness::Poll() {
  WEIR_ASSIGN_OR_RETURN(const std::vector<SplitReader*> added, reader_->Poll());
  splits_.insert(splits_.end(), added.begin(), added.end());
  return absl::OkStatus();
}

bool SourceHarness::AnyReady() const {
  return std::ranges::any_of(
      splits_, [](SplitReader* split) { return split->supply() == SplitReader::Supply::kReady; });
}

absl::StatusOr<Lines> SourceHarness::ReadRound(size_t rows) {
  WEIR_RETURN_IF_ERROR(Poll());
  Lines lines;
  for (SplitReader* split : splits_) {
    if (split->supply() != SplitReader::Supply::kReady) continue;
    WEIR_ASSIGN_OR_RETURN(const formats::SplitRead read, split->Read({rows}));
    WEIR_CHECK(read.batch.rows + read.bad_rows.size() <= rows);
    std::ranges::move(SpellRead(read), std::back_inserter(lines));
  }
  return lines;
}

absl::StatusOr<Lines> SourceHarness::Drain(size_t rows) {
  Lines lines;
  do {
    WEIR_ASSIGN_OR_RETURN(Lines round, ReadRound(rows));
    std::ranges::move(round, std::back_inserter(lines));
  } while (AnyReady());
  return lines;
}

Lines SourceHarness::ReadAll(size_t rows) {
  const absl::Status started = Start();
  const absl::StatusOr<Lines> lines = started.ok() ? Drain(rows) : started;
  return lines.ok() ? *lines : Lines{"!! " + MessageOf(lines.status())};
}

}  // namespace weir::connectors
