#include "taskmanager/exchange/router.h"

#include <algorithm>
#include <utility>

#include "common/base/check.h"

namespace weir::taskmanager {

Router::Router(const proto::JobGraph& graph, int node, const proto::Input& input, int sender,
               const std::vector<OutputChannel*>& channels)
    : by_key_(input.partitioning() == proto::Input::HASH),
      keeps_every_watermark_(graph.nodes(node).needs_every_watermark()),
      key_groups_(graph.key_groups()),
      turn_(sender),
      keys_(std::vector(input.key_columns().begin(), input.key_columns().end())) {
  const int count = static_cast<int>(channels.size());
  for (int subtask = 0; subtask < count; ++subtask) {
    if (channels[subtask] == nullptr) continue;
    const bool gets_rows =
        input.partitioning() != proto::Input::FORWARD || subtask == sender % count;
    (gets_rows ? receivers_ : control_only_).push_back(channels[subtask]);
  }
  if (!by_key_) return;
  WEIR_CHECK(std::ssize(receivers_) == count);
  rows_of_receiver_.resize(count);
  for (int group = 0; group < key_groups_; ++group) {
    receiver_of_group_.push_back(SubtaskOf(group, key_groups_, count));
  }
}

void Router::Send(const Batch& batch) {
  if (receivers_.size() == 1) {
    SendTo(0, batch);
  } else if (by_key_) {
    SendByKey(batch);
  } else {
    SendRoundRobin(batch);
  }
}

void Router::SendTo(size_t receiver, Batch batch) {
  if (!keeps_every_watermark_) batch.CoalesceWatermarks();
  if (!batch.empty()) receivers_[receiver]->Send(std::move(batch));
}

void Router::SendByKey(const Batch& batch) {
  keys_.Load(batch);
  for (uint32_t row = 0; row < batch.rows; ++row) {
    rows_of_receiver_[receiver_of_group_[KeyGroupOf(keys_.hash(row), key_groups_)]].push_back(row);
  }
  for (size_t i = 0; i < receivers_.size(); ++i) {
    SendTo(i, batch.Take(rows_of_receiver_[i]));
    rows_of_receiver_[i].clear();
  }
}

void Router::SendRoundRobin(const Batch& batch) {
  if (batch.rows > 0) ++turn_;
  for (size_t i = 0; i < receivers_.size(); ++i) {
    SendTo(i, i == turn_ % receivers_.size() ? batch : batch.Take({}));
  }
}

void Router::Broadcast(const Event& event) {
  for (OutputChannel* channel : receivers_) channel->Send(event);
  for (OutputChannel* channel : control_only_) {
    channel->Send(std::holds_alternative<operators::Activity>(event) ? operators::Activity::kEnded
                                                                     : event);
  }
}

bool Router::has_credit() const {
  return std::ranges::all_of(receivers_, &OutputChannel::has_credit);
}

bool Router::exhausted() const {
  return std::ranges::any_of(receivers_, &OutputChannel::exhausted);
}

size_t Router::max_batch_rows() const {
  int64_t window_rows = INT64_MAX;
  for (const OutputChannel* channel : receivers_) {
    window_rows = std::min(window_rows, channel->window_rows());
  }
  // Half a window, so that one batch can be in flight while the previous one is processed.
  return window_rows / 2 * (by_key_ ? receivers_.size() : 1);
}

}  // namespace weir::taskmanager
