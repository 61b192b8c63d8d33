#include "operators/join/join_operator.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/data/value_codec.h"
#include "common/graph/topology.h"
#include "formats/encoder.h"

namespace weir::operators {
namespace {

using Join = proto::Join;

// Renumbers the columns of `expression` from zero, and lists their old numbers in `columns`.
void Renumber(proto::Expression& expression, std::vector<int>& columns) {
  if (expression.kind_case() == proto::Expression::kColumn) {
    const auto index = std::ranges::find(columns, expression.column()) - columns.begin();
    if (index == std::ssize(columns)) columns.push_back(expression.column());
    expression.set_column(static_cast<int>(index));
  } else if (expression.has_call()) {
    for (proto::Expression& argument : *expression.mutable_call()->mutable_arguments()) {
      Renumber(argument, columns);
    }
  }
}

}  // namespace

JoinOperator::JoinOperator(const proto::Node& node, Stored stored, Options options)
    : RowOperator(std::move(stored), options),
      spec_(node.join()),
      gives_pairs_(spec_.type() != Join::SEMI && spec_.type() != Join::ANTI) {
  for (const int side : {kLeft, kRight}) {
    const proto::Input& input = InputOf(node, side);
    stages_[side].columns = MakeColumns(SchemaOf(context().job->graph, input));
    for (Column& column : stages_[side].columns) column.AppendNull();
    for (int i = 0; i < input.key_columns_size(); ++i) {
      if (i < spec_.nulls_match_size() && spec_.nulls_match(i)) continue;
      null_rejecting_columns_[side].push_back(input.key_columns(i));
    }
  }
}

absl::Status JoinOperator::Open() {
  if (!spec_.has_condition()) return absl::OkStatus();
  proto::Expression condition = spec_.condition();
  Renumber(condition, condition_columns_);
  WEIR_ASSIGN_OR_RETURN(condition_, expr::Evaluator::Compile(condition));

  Schema pair;
  for (const int side : {kLeft, kRight}) {
    for (const Field& field : SchemaOf(context().job->graph, InputOf(context().node(), side))) {
      pair.push_back({(side == kLeft ? "left." : "right.") + field.name, field.type});
    }
  }
  failed_pairs_.emplace(context(), formats::ChooseFields(pair, condition_columns_), counts());
  return absl::OkStatus();
}

void JoinOperator::Report(proto::NodeReport& report) const {
  RowOperator::Report(report);
  if (failed_pairs_) failed_pairs_->Report(report);
}

bool JoinOperator::IsPreserved(int side) const {
  const Join::Type type = spec_.type();
  return type == Join::FULL ||
         (side == kLeft ? type == Join::LEFT || type == Join::ANTI : type == Join::RIGHT);
}

bool JoinOperator::CanMatch(const Batch& batch, uint32_t row) const {
  return std::ranges::none_of(null_rejecting_columns_[batch.side],
                              [&](int column) { return batch.columns[column]->IsNull(row); });
}

void JoinOperator::OnMatch(const Probe& probe, const Candidate& /*candidate*/) {
  if (gives_pairs_) EmitPair(probe.kind);
}

void JoinOperator::OnProbeEnd(const Probe& probe) {
  const bool semi = spec_.type() == Join::SEMI && probe.side == kLeft;
  if (probe.matches == 0 ? IsPreserved(probe.side) : semi) EmitProbe(probe.kind);
}

void JoinOperator::BeginProbe(const Probe& probe, const Batch& batch) {
  batch_ = &batch;
  probe_pairs_ = 0;
  probes_.push_back(
      {.probe = probe, .staged = probe.row | kInBatch, .candidates_end = candidates_.size()});
}

void JoinOperator::BeginProbe(const Probe& probe, std::string_view encoded) {
  encoded_probe_ = encoded;
  probe_pairs_ = 0;
  probes_.push_back({.probe = probe, .candidates_end = candidates_.size()});
}

void JoinOperator::AddCandidate(std::string_view encoded, Candidate candidate) {
  QueuedProbe& queued = probes_.back();
  notes_.Append(candidate.note);
  candidates_.push_back(
      {StageCandidate(queued.probe, encoded, candidate.ordinal), notes_.size(), candidate.copies});
  queued.candidates_end = candidates_.size();
  staged_bytes_ += BytesOfProbeCopy(queued);
  FlushIfFull();
}

// Each pair gets a copy of the probe. Few probes have many pairs, so only those are measured.
size_t JoinOperator::BytesOfProbeCopy(const QueuedProbe& queued) {
  constexpr size_t kFreePairs = 8;
  if (++probe_pairs_ < kFreePairs) return 0;
  if (queued.staged < kInBatch) return encoded_probe_.size();
  if (probe_pairs_ == kFreePairs) {
    measured_probe_.Clear();
    EncodeRow(batch_->columns, queued.probe.row, measured_probe_);
  }
  return measured_probe_.size();
}

void JoinOperator::EndProbe() {
  QueuedProbe& queued = probes_.back();
  StageProbe(queued);
  queued.ended = true;
  FlushIfFull();
}

uint32_t JoinOperator::StageEncoded(int side, std::string_view encoded) {
  DecodeRow(encoded, stages_[side].columns);
  staged_bytes_ += encoded.size();
  return stages_[side].rows++;
}

uint32_t JoinOperator::StageProbe(QueuedProbe& queued) {
  if (queued.staged == 0) queued.staged = StageEncoded(queued.probe.side, encoded_probe_);
  return queued.staged;
}

uint32_t JoinOperator::StageCandidate(const Probe& probe, std::string_view encoded,
                                      uint32_t ordinal) {
  if (ordinal == 0) return StageEncoded(1 - probe.side, encoded);
  KnownCandidate& known = known_[(probe.key.hash + ordinal) % known_.size()];
  if (known.flushes != flushes_ || known.ordinal != ordinal ||
      !SameBytes(known.key, probe.key.bytes)) {
    known = {probe.key.bytes, ordinal, StageEncoded(1 - probe.side, encoded), flushes_};
  } else {
    staged_bytes_ += encoded.size();  // Each pair copies the candidate.
  }
  return known.staged;
}

// Returns the columns that `rows` refer to, and adjusts `rows` to them. If all rows are in the
// current batch, as is usual for its side, its columns are used without copying.
std::vector<const Column*> JoinOperator::ColumnsFor(int side, RowList& rows) {
  std::vector<const Column*> columns;
  if (!rows.empty() && std::ranges::min(rows) >= kInBatch) {
    for (uint32_t& row : rows) row -= kInBatch;
    for (const ColumnPtr& column : batch_->columns) columns.push_back(column.get());
    return columns;
  }
  Stage& stage = stages_[side];
  uint32_t last_copied = 0;
  for (uint32_t& row : rows) {
    if (row < kInBatch) continue;
    if (std::exchange(last_copied, row) != row) {
      for (size_t i = 0; i < stage.columns.size(); ++i) {
        stage.columns[i].AppendFrom(*batch_->columns[i], row - kInBatch);
      }
      ++stage.rows;
    }
    row = stage.rows - 1;
  }
  for (const Column& column : stage.columns) columns.push_back(&column);
  return columns;
}

void JoinOperator::Prefetch(const StateKey& key, uint32_t /*row*/) {
  table().Prefetch(key, {.space = kLeft});
  table().Prefetch(key, {.space = kRight});
}

void JoinOperator::ForwardWatermark(int64_t watermark) {
  rises_.push_back({probes_.size(), watermark});
}

// Returns the candidates that meet the condition. If evaluating it fails, the candidate gives no
// pair, but counts as a match so that no null-padded or anti-join row is emitted.
RowList JoinOperator::TestCandidates() {
  if (!condition_ || candidates_.empty()) {
    RowList all(candidates_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::array<RowList, 2> rows;
  size_t next = 0;
  for (QueuedProbe& queued : probes_) {
    for (; next < queued.candidates_end; ++next) {
      rows[queued.probe.side].push_back(StageProbe(queued));
      rows[1 - queued.probe.side].push_back(candidates_[next].staged);
    }
  }
  Batch pairs{.rows = candidates_.size()};
  const std::array sources = {ColumnsFor(kLeft, rows[kLeft]), ColumnsFor(kRight, rows[kRight])};
  const size_t left_columns = stages_[kLeft].columns.size();
  for (const size_t column : condition_columns_) {
    const int side = column < left_columns ? kLeft : kRight;
    pairs.columns.push_back(Share(sources[side][column - side * left_columns]->Take(rows[side])));
  }
  expr::RowErrors errors;
  const absl::StatusOr<ColumnPtr> met = expr::EvaluateOrNull(
      *condition_, Type::kBoolean, pairs, context().node().skips_failed_rows(), errors);
  table().Fail(met.status());
  if (!errors.empty()) {
    for (const QueuedProbe& queued : probes_) {
      pairs.kinds.resize(queued.candidates_end, queued.probe.kind);
    }
    table().Fail(failed_pairs_->Reject(pairs, errors));
  }
  RowList matches = met.ok() ? expr::TrueRows(**met) : RowList();
  if (errors.empty() || spec_.type() == Join::SEMI) return matches;
  for (const auto& [row, error] : errors) {
    candidates_[row].failed = true;
    matches.push_back(row);
  }
  std::ranges::sort(matches);
  return matches;
}

void JoinOperator::Resolve() {
  const RowList met = TestCandidates();
  auto match = met.begin();
  auto advance = rises_.begin();
  for (size_t index = 0; index <= probes_.size(); ++index) {
    for (; advance != rises_.end() && advance->probes_before <= index; ++advance) {
      results_.AddWatermark(results_.rows, advance->watermark);
    }
    if (index == probes_.size()) break;
    probe_ = &probes_[index];
    for (; match != met.end() && *match < probe_->candidates_end; ++match) {
      const QueuedCandidate& candidate = candidates_[*match];
      const size_t note_start = *match == 0 ? 0 : candidates_[*match - 1].note_end;
      candidate_row_ = candidate.staged;
      candidate_failed_ = candidate.failed;
      OnMatch(probe_->probe, {notes_.view().substr(note_start, candidate.note_end - note_start),
                              candidate.copies});
      probe_->probe.matches += candidate.copies;
    }
    if (probe_->ended) OnProbeEnd(probe_->probe);
  }
  std::erase_if(probes_, [](const QueuedProbe& queued) { return queued.ended; });
  if (!probes_.empty()) probes_.back().candidates_end = 0;
  candidates_.clear();
  notes_.Clear();
  rises_.clear();
}

void JoinOperator::EmitPair(RowKind kind) {
  if (!candidate_failed_) EmitRow(kind, StageProbe(*probe_), candidate_row_);
}
void JoinOperator::EmitProbe(RowKind kind) { EmitRow(kind, StageProbe(*probe_), 0); }
void JoinOperator::EmitCandidate(RowKind kind) { EmitRow(kind, 0, candidate_row_); }

void JoinOperator::EmitRow(RowKind kind, uint32_t probe_row, uint32_t candidate_row) {
  stages_[probe_->probe.side].results.push_back(probe_row);
  stages_[1 - probe_->probe.side].results.push_back(candidate_row);
  results_.kinds.push_back(kind);
  // A staged row may be in many results, so the row limit is estimated from earlier batches.
  if (++results_.rows >= max_result_rows_) EmitResults();
}

void JoinOperator::EmitResults() {
  Batch batch = std::exchange(results_, {});
  if (std::ranges::count(batch.kinds, RowKind::kInsert) == std::ssize(batch.kinds))
    batch.kinds.clear();
  for (const int side : {kLeft, kRight}) {
    RowList& rows = stages_[side].results;
    if (batch.rows > 0 && (side == kLeft || gives_pairs_)) {
      for (const Column* column : ColumnsFor(side, rows)) {
        batch.columns.push_back(Share(column->Take(rows)));
      }
    }
    rows.clear();
  }
  if (batch.rows > 0) {
    const size_t fitting_rows = kResultBatchBytes * batch.rows / (batch.memory_bytes() + 1) + 1;
    max_result_rows_ = std::min({fitting_rows, 2 * max_result_rows_, kResultBatchRows});
  }
  Emit(batch);
}

void JoinOperator::FlushIfFull() {
  if (stages_[kLeft].rows + stages_[kRight].rows + candidates_.size() + probes_.size() >=
          3 * kResultBatchRows ||
      staged_bytes_ >= kResultBatchBytes) {
    Flush();
  }
}

void JoinOperator::Flush() {
  Resolve();
  EmitResults();
  for (Stage& stage : stages_) {
    for (Column& column : stage.columns) column.Truncate(1);
    stage.rows = 1;
  }
  staged_bytes_ = 0;
  ++flushes_;
  if (!probes_.empty() && probes_.back().staged < kInBatch) probes_.back().staged = 0;
}

void JoinOperator::OnBatchEnd() { Flush(); }

}  // namespace weir::operators
