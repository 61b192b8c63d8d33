#include "jobmanager/job/recovery_log.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "connectors/connector.h"
#include "jobmanager/compatibility/state_match.h"

namespace weir::jobmanager {
namespace {

// The record is written for every checkpoint, so it has to stay small.
constexpr int kMaxListed = 16;
constexpr size_t kMaxNameBytes = 200;

void AddPositions(const proto::ToTaskManager::Deploy& deploy, proto::Restart& recovery) {
  std::vector<std::pair<const proto::SubtaskState*, const proto::Split*>> splits;
  for (const proto::SubtaskState& state : deploy.states()) {
    for (const auto& entry : state.source().splits()) splits.emplace_back(&state, &entry.split());
  }
  std::ranges::sort(splits, {}, [](const auto& one) {
    return std::tuple<bool, const std::string&, uint32_t>(
        one.second->finished(), one.first->state_name(), one.second->ordinal());
  });
  recovery.set_position_count(static_cast<int>(splits.size()));
  recovery.clear_positions();
  for (const auto& [state, split] : splits) {
    if (recovery.positions_size() == kMaxListed) break;
    const proto::Node* source = FindByStateName(deploy.graph(), state->state_name());
    proto::Restart::Position& position = *recovery.add_positions();
    position.set_source(source == nullptr ? state->state_name() : source->name());
    position.set_partition(Excerpt(split->name(), kMaxNameBytes));
    position.set_position(connectors::PositionOf(*split).text);
  }
}

}  // namespace

void RecoveryLog::Begin(RecoveryKind kind, const std::string& cause) {
  open_ = &journal_.AddRecovery(kind);
  kind_ = kind;
  began_ms_ = clock_.SteadyMs();
  open_->set_at_ms(clock_.NowMs());
  open_->set_cause(cause);
}

void RecoveryLog::AttributeTo(const TaskManagerLoss& loss) {
  open_->set_cause(loss.cause);
  open_->set_lost_taskmanager(loss.taskmanager);
  open_->set_silent_ms(std::max<int64_t>(began_ms_ - loss.heard_ms, 0));
}

void RecoveryLog::DiscardRestart() {
  journal_.RemoveLatestRestart();
  open_ = nullptr;
}

void RecoveryLog::OnDeployed(const proto::ToTaskManager::Deploy& deploy) {
  if (open_ == nullptr) return;
  open_->set_deploy_ms(clock_.SteadyMs() - began_ms_);
  if (const int64_t id = deploy.restored_checkpoint(); id != 0) open_->set_restored_checkpoint(id);
  std::set<std::string> hosts;
  for (const auto& slot : deploy.slots()) {
    if (hosts.size() < kMaxListed) hosts.insert(slot.taskmanager());
  }
  open_->mutable_taskmanagers()->Assign(hosts.begin(), hosts.end());
  AddPositions(deploy, *open_);
}

std::optional<int64_t> RecoveryLog::OnRunning() {
  if (open_ == nullptr) return std::nullopt;
  const int64_t recovery_ms = clock_.SteadyMs() - began_ms_;
  std::exchange(open_, nullptr)->set_recovery_ms(recovery_ms);
  return kind_ == RecoveryKind::kRestart ? std::optional(recovery_ms) : std::nullopt;
}

}  // namespace weir::jobmanager
