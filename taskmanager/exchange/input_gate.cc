#include "taskmanager/exchange/input_gate.h"

#include <algorithm>
#include <utility>

#include "common/base/check.h"

namespace weir::taskmanager {

InputGate::InputGate(std::vector<GrantCredit> grants, const std::vector<const Origin*>& origins,
                     size_t budget_bytes, const Clock& clock, Wake wake)
    : clock_(clock),
      wake_(std::move(wake)),
      queues_(grants.size()),
      unopened_(grants.size()),
      watermarks_(origins),
      aligner_(grants.size()),
      window_(grants.size(), budget_bytes) {
  WEIR_CHECK(!grants.empty() && origins.size() == grants.size());
  for (GrantCredit& grant : grants) channels_.push_back({.grant = std::move(grant)});
}

void InputGate::Deliver(size_t channel, Event event) {
  {
    const std::lock_guard lock(mutex_);
    queues_[channel].push_back(std::move(event));
  }
  wake_();
}

std::optional<Event> InputGate::Next() {
  ReturnCredit();
  while (ready_.empty()) {
    std::optional<std::pair<size_t, Event>> next = Pop();
    if (!next) return std::nullopt;
    std::visit([&](auto& event) { On(next->first, std::move(event)); }, next->second);
    ReturnCredit();
  }
  const auto* batch = std::get_if<Batch>(&ready_.front());
  if (batch != nullptr && !batch->watermarks.empty()) {
    WEIR_CHECK(batch->watermarks.front().watermark > emitted_watermark_);
    emitted_watermark_ = batch->watermarks.back().watermark;
  }
  std::optional<Event> event = std::move(ready_.front());
  ready_.pop_front();
  return event;
}

void InputGate::ReturnCredit() {
  if (!in_progress_ || !ready_.empty()) return;
  const InProgress done = *std::exchange(in_progress_, std::nullopt);
  window_.Observe(done.rows, done.bytes, clock_.SteadyUs() - done.since_us);

  // Return credit a quarter of a window at a time, which saves messages and wake-ups.
  Channel& channel = channels_[done.channel];
  channel.consumed_rows += done.rows;
  const Credit due{channel.consumed_rows + window_.rows(), window_.rows()};
  if (due.limit_rows - channel.credit.limit_rows < std::max<int64_t>(1, due.window_rows / 4))
    return;
  channel.credit = due;
  channel.grant(due);
}

bool InputGate::IsReadable(size_t channel) const {
  return unopened_ > 0 ? !channels_[channel].opened : !aligner_.IsBlocked(channel);
}

std::optional<std::pair<size_t, Event>> InputGate::Pop() {
  const std::lock_guard lock(mutex_);
  for (size_t tried = 0; tried < queues_.size(); ++tried) {
    turn_ = (turn_ + 1) % queues_.size();
    if (queues_[turn_].empty() || !IsReadable(turn_)) continue;
    std::pair<size_t, Event> next(turn_, std::move(queues_[turn_].front()));
    queues_[turn_].pop_front();
    return next;
  }
  return std::nullopt;
}

void InputGate::On(size_t channel, Batch batch) {
  WEIR_CHECK(!in_progress_);  // Or the credit for that batch would be lost.
  in_progress_ = {channel, Credit::CostOf(batch), batch.memory_bytes(), clock_.SteadyUs()};
  watermarks_.Merge(channel, batch);
  if (!batch.empty()) ready_.emplace_back(std::move(batch));
}

void InputGate::On(size_t channel, operators::Barrier barrier) {
  WEIR_CHECK(channels_[channel].opened);
  const BarrierAligner::Progress progress = aligner_.OnBarrier(channel, barrier.id);
  if (progress == BarrierAligner::Progress::kBegun) aligning_since_us_ = clock_.SteadyUs();
  if (progress != BarrierAligner::Progress::kAligned) return;
  alignment_us_ = channels_.size() > 1 ? clock_.SteadyUs() - aligning_since_us_ : 0;
  ready_.emplace_back(barrier);
}

void InputGate::On(size_t channel, operators::Activity activity) {
  watermarks_.Set(channel, activity);
  if (!std::exchange(channels_[channel].opened, true)) --unopened_;
  if (unopened_ == 0) EmitActivityAndWatermark();
}

void InputGate::On(size_t channel, EndOfRows end) {
  WEIR_CHECK(channels_[channel].opened && !channels_[channel].ended);
  // Usually a final watermark has ended the channel already, but a side output of bad rows has
  // none.
  watermarks_.Set(channel, operators::Activity::kEnded);
  EmitActivityAndWatermark();
  channels_[channel].ended = true;
  if (std::ranges::all_of(channels_, &Channel::ended)) ready_.emplace_back(end);
}

// Emits ACTIVE before a watermark and IDLE after it, so that downstream tasks wait for the results
// of the windows that the watermark fires.
void InputGate::EmitActivityAndWatermark() {
  const operators::Activity activity = watermarks_.activity();
  const bool changed = std::exchange(emitted_activity_, activity) != activity;
  if (changed && activity != operators::Activity::kIdle) ready_.emplace_back(activity);
  if (const std::optional<int64_t> watermark = watermarks_.Update()) {
    ready_.emplace_back(Batch::OfWatermark(*watermark));
  }
  if (changed && activity == operators::Activity::kIdle) ready_.emplace_back(activity);
}

}  // namespace weir::taskmanager
