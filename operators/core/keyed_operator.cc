#include "operators/core/keyed_operator.h"

#include <utility>

#include "common/base/text.h"
#include "common/graph/topology.h"
#include "common/time/timestamp.h"
#include "operators/core/failed_rows.h"

namespace weir::operators {
namespace {

bool BeganMidstream(const OperatorContext& context) {
  const std::vector<const proto::SubtaskState*> own = context.restored();
  if (!own.empty()) return own.front()->keyed().began_midstream();
  for (const int source : SourcesOf(context.job->graph, context.node_index)) {
    for (const proto::SubtaskState* state : OperatorContext{context.job, source}.restored()) {
      if (state->counts().read() > 0) return true;
    }
  }
  return false;
}

// The names of the sources upstream of a node that do not say how far their rows may be out of
// order.
std::string SourcesOfUnstatedDisorder(const OperatorContext& context) {
  std::string names;
  for (const int index : SourcesOf(context.job->graph, context.node_index)) {
    const proto::Node& node = context.job->graph.nodes(index);
    if (!node.source().time().disorder_unstated()) continue;
    names += fmt::format("{}'{}'", names.empty() ? "" : " and ", Printable(node.name()));
  }
  return names;
}

}  // namespace

absl::StatusOr<KeyedOperator::Stored> KeyedOperator::Stored::Open(const OperatorContext& context) {
  const JobContext& job = *context.job;
  const KeyGroupRange own = KeyGroupRange::Of(context.subtask, job.graph.key_groups());
  WEIR_CHECK(own.size() > 0);
  Stored stored{.context = context,
                .watermarks = std::vector(own.size(), kMinTime),
                .began_midstream = BeganMidstream(context)};
  std::vector<proto::KeyedState> restored;
  for (const proto::SubtaskState* state : context.restored()) {
    const proto::KeyedState& keyed = restored.emplace_back(state->keyed());
    for (int group = std::max(own.first, keyed.first_key_group());
         group < std::min(own.end, keyed.end_key_group()); ++group) {
      const int index = group - keyed.first_key_group();
      stored.watermarks[group - own.first] =
          index < keyed.group_watermarks_size() ? keyed.group_watermarks(index) : keyed.watermark();
    }
  }
  WEIR_ASSIGN_OR_RETURN(
      stored.store, StateStore::Open({.folder = fmt::format("{}/{}-{}-{}-{}", job.work_folder,
                                                            job.id, job.attempt, context.node_index,
                                                            context.subtask.index),
                                      .key_groups = own,
                                      .cache = job.memory->block_cache(),
                                      .recovery_cache = job.recovery_cache,
                                      .attempt = job.attempt,
                                      .stopping = &job.stopping},
                                     restored, job.restored_from));
  return stored;
}

KeyedOperator::KeyedOperator(Stored stored)
    : context_(stored.context),
      key_groups_(context_.job->graph.key_groups()),
      own_groups_(stored.store->key_groups()),
      store_(std::move(stored.store)),
      share_(*context_.job->memory),
      began_midstream_(stored.began_midstream),
      unstated_disorder_(SourcesOfUnstatedDisorder(context_)),
      counts_(context_.restored_counts()),
      restored_watermarks_(std::move(stored.watermarks)),
      watermark_(std::ranges::min(restored_watermarks_)) {
  store_->LimitMemory([this] { return store_limit_bytes(); });
}

absl::Status KeyedOperator::RefuseLateRow(const Batch& batch, uint32_t row) const {
  const proto::Node& node = context_.node();
  const Schema schema = SchemaOf(context_.job->graph, InputOf(node, batch.side));
  return Invalid(
      "a row of {} came too late, and would be lost: {}. Set `out_of_order` in the `time` of {} to "
      "how far rows may be out of order; once it is set, even to 0s, late rows are counted and "
      "dropped{}",
      FormatTimestamp(batch.times->Int(row)), Excerpt(SpellRow(schema, batch, row), 200),
      unstated_disorder_,
      node.has_window() && node.name().find('.') == std::string::npos
          ? fmt::format(". To keep them, read `{}.late`", Printable(node.name()))
          : "");
}

absl::Status KeyedOperator::EmitLateRows(const Batch& batch) {
  if (!late_rows_.empty() && !unstated_disorder_.empty() && !context_.output->has_side_output()) {
    return RefuseLateRow(batch, late_rows_.front());
  }
  counts_.set_late(counts_.late() + std::ssize(late_rows_));
  if (context_.output->has_side_output()) {
    if (batch.side != 0) late_rows_.clear();
    WEIR_RETURN_IF_ERROR(context_.output->EmitSideOutput(batch.Take(late_rows_)));
  }
  late_rows_.clear();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<PendingState>> KeyedOperator::Snapshot(Barrier barrier) {
  WEIR_CHECK(late_rows_.empty());  // No batch is half processed.
  PendingState pending;
  WEIR_ASSIGN_OR_RETURN(StateStore::Upload upload,
                        store_->Snapshot(barrier.id, barrier.base, [this] { return WriteBack(); }));
  pending.upload = [upload = std::move(upload)](proto::SubtaskState& state) {
    return upload(*state.mutable_keyed());
  };
  proto::KeyedState& keyed = *pending.state.mutable_keyed();
  keyed.set_watermark(watermark_);
  keyed.set_began_midstream(began_midstream_);
  if (std::ranges::max(restored_watermarks_) > watermark_) {
    for (int group = own_groups_.first; group < own_groups_.end; ++group) {
      keyed.add_group_watermarks(WatermarkOf(group));
    }
  }
  *pending.state.mutable_counts() = counts_;
  return pending;
}

void KeyedOperator::Report(proto::NodeReport& report) const {
  *report.mutable_counts() = counts_;
  if (watermark_ != kMinTime) report.set_watermark(watermark_);
}

}  // namespace weir::operators
