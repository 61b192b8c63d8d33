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

// What the joins have in common: testing the condition on many pairs at once, and making results.
//
// A join begins a probe, which is a row that looks for partners, and adds that row's candidates
// from the other side. Some time later, and at the latest in Resolve or at the end of the batch, it
// hears of each match and then of the probe's end, all in order. Those hooks make the results.
class JoinOperator : public RowOperator {
 public:
  void Report(proto::NodeReport& report) const final;

 protected:
  static constexpr int kLeft = 0;
  static constexpr int kRight = 1;

  struct Probe {
    int side = kLeft;
    RowKind kind = RowKind::kInsert;
    state::StateKey key;  // For a row of the batch at hand.
    int64_t number = 0;   // The join's own.
    int64_t time = 0;     // The join's own.
    int64_t matches = 0;  // So far, counting copies.
    uint32_t row = 0;     // In the batch at hand, if it is from there.
  };

  struct Candidate {
    std::string_view note;  // The join's own.
    int64_t copies = 1;
    // If not zero, then throughout the batch at hand this and the probe's key mean the same row,
    // which therefore need be decoded only once.
    uint32_t ordinal = 0;
  };

  JoinOperator(const proto::Node& node, Stored stored, Options options);

  // By default, pairs go out and a probe without matches is padded, as the join's type says, with
  // the probe's kind.
  virtual void OnMatch(const Probe& probe, const Candidate& candidate);
  virtual void OnProbeEnd(const Probe& probe);

  const proto::Join& spec() const { return spec_; }
  bool has_condition() const { return condition_ != nullptr; }
  bool gives_pairs() const { return gives_pairs_; }

  // Whether rows of `side` go out when they have no match.
  bool IsPreserved(int side) const;

  // False for a row whose key has a null that equals nothing.
  bool CanMatch(const Batch& batch, uint32_t row) const;

  // The probe is a row of the batch at hand, or else `encoded`, which stays valid until EndProbe.
  void BeginProbe(const Probe& probe, const Batch& batch);
  void BeginProbe(const Probe& probe, std::string_view encoded);
  void AddCandidate(std::string_view encoded, Candidate candidate = {{}, 1, 0});
  void EndProbe();

  // Calls the hooks for all probes so far.
  void Resolve();

  // A byte and then a row, as the joins that go by time store them. It lasts until the next call.
  std::string_view Flagged(uint8_t flag, std::string_view row) {
    flagged_.Clear();
    flagged_.AppendByte(flag);
    flagged_.Append(row);
    return flagged_.view();
  }

  // For the hooks: the probe with the candidate, the probe alone, and the candidate alone.
  void PutOutPair(RowKind kind);
  void PutOutProbe(RowKind kind);
  void PutOutCandidate(RowKind kind);

  // The rows of a side are in the space of that number.
  void Prefetch(const state::StateKey& key, uint32_t row) override;
  void PassWatermark(int64_t watermark) override;
  void OnBatchEnd() override;

 private:
  // In a list of a Stage's rows, marks one that is to be taken straight from the batch at hand.
  static constexpr uint32_t kInBatch = uint32_t{1} << 31;

  // Rows of one side, for the condition and the results to take from. The first is all nulls.
  struct Stage {
    std::vector<Column> columns;
    uint32_t rows = 1;
    RowList results;  // Its row for each result.
  };

  struct QueuedProbe {
    Probe probe;
    uint32_t staged = 0;  // Zero until it is needed, unless it is kInBatch.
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
    uint64_t flushes = 0;  // It is known only until the next.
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
  void PutOut(RowKind kind, uint32_t probe_row, uint32_t candidate_row);
  void EmitResults();
  void FlushIfFull();
  void Flush();

  const proto::Join& spec_;
  const bool gives_pairs_;
  std::array<std::vector<int>, 2> null_rejecting_columns_;
  std::unique_ptr<expr::Evaluator> condition_;
  std::vector<int>
      condition_columns_;  // The columns of a pair that it sees as its first, second...

  std::optional<FailedRows> failed_pairs_;
  std::array<Stage, 2> stages_;
  size_t staged_bytes_ = 0;
  const Batch* batch_ = nullptr;  // The one that probes last came from.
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

  // What the hooks are being told of.
  QueuedProbe* probe_ = nullptr;
  uint32_t candidate_row_ = 0;
  bool candidate_failed_ = false;

  Batch results_;  // Without its columns.
  size_t most_result_rows_ = 64;
};

}  // namespace weir::operators
