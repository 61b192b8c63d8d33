#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "expr/evaluator.h"
#include "operators/core/failed_rows.h"
#include "operators/core/row_operator.h"

namespace weir::operators {

// The base of all joins. It tests the condition on many pairs at once, and builds the results.
//
// A "probe" is a row that looks for matches. A subclass calls BeginProbe, AddCandidate for each row
// of the other side, and EndProbe. These are queued. Later, at the latest in Resolve or at the end
// of the batch, OnMatch and OnProbeEnd are called in the same order, and emit the results.
class JoinOperator : public RowOperator {
 public:
  void Report(proto::NodeReport& report) const final;

 protected:
  static constexpr int kLeft = 0;
  static constexpr int kRight = 1;

  struct Probe {
    int side = kLeft;
    RowKind kind = RowKind::kInsert;
    StateKey key;         // For a row of the current batch.
    int64_t number = 0;   // For the subclass.
    int64_t time = 0;     // For the subclass.
    int64_t matches = 0;  // So far, counting copies.
    uint32_t row = 0;     // In the current batch, if it is from there.
  };

  struct Candidate {
    std::string_view note;  // For the subclass.
    int64_t copies = 1;
    // If not zero, this and the probe's key identify the row within the current batch, so that it
    // is decoded only once.
    uint32_t ordinal = 0;
  };

  JoinOperator(const proto::Node& node, Stored stored, Options options);

  // By default, these emit pairs and pad an unmatched probe with nulls, as the join type requires,
  // with the probe's row kind.
  virtual void OnMatch(const Probe& probe, const Candidate& candidate);
  virtual void OnProbeEnd(const Probe& probe);

  const proto::Join& spec() const { return spec_; }
  bool has_condition() const { return condition_ != nullptr; }
  bool gives_pairs() const { return gives_pairs_; }

  // Whether rows of `side` are emitted when they have no match.
  bool IsPreserved(int side) const;

  // False if the key has a NULL that matches nothing.
  bool CanMatch(const Batch& batch, uint32_t row) const;

  // The probe is a row of the current batch, or else `encoded`, which stays valid until EndProbe.
  void BeginProbe(const Probe& probe, const Batch& batch);
  void BeginProbe(const Probe& probe, std::string_view encoded);
  void AddCandidate(std::string_view encoded, Candidate candidate = {{}, 1, 0});
  void EndProbe();

  // Calls the hooks for all probes so far.
  void Resolve();

  // A flag byte and a row, as the time-based joins store them. Valid until the next call.
  std::string_view Flagged(uint8_t flag, std::string_view row) {
    flagged_.Clear();
    flagged_.AppendByte(flag);
    flagged_.Append(row);
    return flagged_.view();
  }

  // For the hooks: the probe with the candidate, the probe alone, and the candidate alone.
  void EmitPair(RowKind kind);
  void EmitProbe(RowKind kind);
  void EmitCandidate(RowKind kind);

  // A side's rows are stored in the space with the side's number.
  void Prefetch(const StateKey& key, uint32_t row) override;
  void ForwardWatermark(int64_t watermark) override;
  void OnBatchEnd() override;

 private:
  // Marks a row number that refers to the current batch, and not to a Stage.
  static constexpr uint32_t kInBatch = uint32_t{1} << 31;

  // Decoded rows of one side, for the condition and the results. Row zero is all nulls.
  struct Stage {
    std::vector<Column> columns;
    uint32_t rows = 1;
    RowList results;  // This side's row for each result.
  };

  struct QueuedProbe {
    Probe probe;
    uint32_t staged = 0;  // Its row in the Stage (zero until needed), or in the batch.
    size_t candidates_end = 0;
    bool ended = false;
  };

  struct QueuedCandidate {
    uint32_t staged;
    size_t note_end;
    int64_t copies;
    bool failed = false;
  };

  struct KnownCandidate {
    std::string_view key;
    uint32_t ordinal = 0;
    uint32_t staged = 0;
    uint64_t flushes = 0;  // The entry is valid only until the next Flush.
  };

  struct QueuedRise {
    size_t probes_before;
    int64_t watermark;
  };

  absl::Status Open() final;
  uint32_t StageEncoded(int side, std::string_view encoded);
  uint32_t StageProbe(QueuedProbe& queued);
  size_t BytesOfProbeCopy(const QueuedProbe& queued);
  uint32_t StageCandidate(const Probe& probe, std::string_view encoded, uint32_t ordinal);
  std::vector<const Column*> ColumnsFor(int side, RowList& rows);
  RowList TestCandidates();
  void EmitRow(RowKind kind, uint32_t probe_row, uint32_t candidate_row);
  void EmitResults();
  void FlushIfFull();
  void Flush();

  const proto::Join& spec_;
  const bool gives_pairs_;
  std::array<std::vector<int>, 2> null_rejecting_columns_;
  std::unique_ptr<expr::Evaluator> condition_;
  std::vector<int> condition_columns_;  // The columns that the condition reads.

  std::optional<FailedRows> failed_pairs_;
  std::array<Stage, 2> stages_;
  size_t staged_bytes_ = 0;
  const Batch* batch_ = nullptr;  // The batch of the latest probes.
  std::array<KnownCandidate, 1024> known_;
  uint64_t flushes_ = 0;
  std::vector<QueuedProbe> probes_;  // Only the last may not have ended.
  std::string_view encoded_probe_;
  size_t probe_pairs_ = 0;
  ByteBuffer measured_probe_;
  std::vector<QueuedCandidate> candidates_;
  ByteBuffer notes_;
  ByteBuffer flagged_;
  std::vector<QueuedRise> rises_;

  // The arguments of the current hook.
  QueuedProbe* probe_ = nullptr;
  uint32_t candidate_row_ = 0;
  bool candidate_failed_ = false;

  Batch results_;  // Without its columns.
  size_t max_result_rows_ = 64;
};

}  // namespace weir::operators
