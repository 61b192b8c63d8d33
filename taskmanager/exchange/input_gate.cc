#include "taskmanager/exchange/input_gate.h"

#include <algorithm>
#include <utility>

namespace weir::taskmanager {

InputGate::InputGate(std::vector<Grant> grants, const std::vector<const Origin*>& origins,
                     size_t budget_bytes, const Clock& clock, Wake wake)
    : clock_(clock),
      wake_(std::move(wake)),
      queues_(grants.size()),
      unheard_(grants.size()),
      times_(origins),
      aligner_(grants.size()),
      window_(grants.size(), budget_bytes) {
  for (Grant& grant : grants) channels_.push_back({.grant = std::move(grant)});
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
  std::optional<Event> event = std::move(ready_.front());
  ready_.pop_front();
  return event;
}

void InputGate::ReturnCredit() {
  if (!lent_ || !ready_.empty()) return;
  const Lent lent = *std::exchange(lent_, std::nullopt);
  window_.Observe(lent.rows, lent.bytes, clock_.SteadyUs() - lent.since_us);

  // Credit goes back in portions, which saves messages and lets the sender sleep longer.
  Channel& channel = channels_[lent.channel];
  channel.taken_rows += lent.rows;
  const Credit due{channel.taken_rows + window_.rows(), window_.rows()};
  if (due.limit_rows - channel.credit.limit_rows < std::max<int64_t>(1, due.window_rows / 4))
    return;
  channel.credit = due;
  channel.grant(due);
}

bool InputGate::IsReadable(size_t channel) const {
  return unheard_ > 0 ? !channels_[channel].heard : !aligner_.IsBlocked(channel);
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
  lent_ = {channel, Credit::CostOf(batch), batch.memory_bytes(), clock_.SteadyUs()};
  times_.Merge(channel, batch);
  if (!batch.empty()) ready_.emplace_back(std::move(batch));
}

void InputGate::On(size_t channel, operators::Barrier barrier) {
  const BarrierAligner::Progress progress = aligner_.OnBarrier(channel, barrier.id);
  if (progress == BarrierAligner::Progress::kBegun) aligning_since_us_ = clock_.SteadyUs();
  if (progress != BarrierAligner::Progress::kAligned) return;
  alignment_us_ = channels_.size() > 1 ? clock_.SteadyUs() - aligning_since_us_ : 0;
  ready_.emplace_back(barrier);
}

void InputGate::On(size_t channel, operators::Activity activity) {
  times_.Set(channel, activity);
  if (!std::exchange(channels_[channel].heard, true)) --unheard_;
  if (unheard_ == 0) AnnounceTime();
}

void InputGate::On(size_t channel, EndOfRows end) {
  // A side output of bad rows has no watermark to say so.
  times_.Set(channel, operators::Activity::kEnded);
  AnnounceTime();
  channels_[channel].ended = true;
  if (std::ranges::all_of(channels_, &Channel::ended)) ready_.emplace_back(end);
}

// What a rise fires has to find the receivers waiting: idleness begins after it, and ends before.
void InputGate::AnnounceTime() {
  const operators::Activity activity = times_.activity();
  const bool changed = std::exchange(announced_, activity) != activity;
  if (changed && activity != operators::Activity::kIdle) ready_.emplace_back(activity);
  if (const std::optional<int64_t> watermark = times_.Update()) {
    ready_.emplace_back(Batch::OfWatermark(*watermark));
  }
  if (changed && activity == operators::Activity::kIdle) ready_.emplace_back(activity);
}

}  // namespace weir::taskmanager
