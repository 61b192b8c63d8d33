#include "jobmanager/job/recovery_log.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/state_match.h"

namespace weir::jobmanager {
namespace {

// The record is written for every checkpoint, so it has to stay small.
constexpr int kStoriesKept = 10;
constexpr int kMostNamed = 16;
constexpr size_t kMaxNameBytes = 200;

void NotePositions(const proto::ToTaskManager::Deploy& deploy, proto::Restart& story) {
  std::vector<std::pair<const proto::SubtaskState*, const proto::Split*>> splits;
  for (const proto::SubtaskState& state : deploy.states()) {
    for (const auto& entry : state.source().splits()) splits.emplace_back(&state, &entry.split());
  }
  std::ranges::sort(splits, {}, [](const auto& one) {
    return std::tuple<bool, const std::string&, uint32_t>(
        one.second->finished(), one.first->state_name(), one.second->ordinal());
  });
  story.set_position_count(static_cast<int>(splits.size()));
  story.clear_positions();
  for (const auto& [state, split] : splits) {
    if (story.positions_size() == kMostNamed) break;
    const proto::Node* source = FindByStateName(deploy.graph(), state->state_name());
    proto::Restart::Position& position = *story.add_positions();
    position.set_source(source == nullptr ? state->state_name() : source->name());
    position.set_partition(Excerpt(split->name(), kMaxNameBytes));
    position.set_position(PositionOf(*split));
  }
}

}  // namespace

void RecoveryLog::OnRestart(const std::string& cause) {
  record_.set_restarts(record_.restarts() + 1);
  Begin(record_.mutable_recent_restarts(), cause);
}

void RecoveryLog::OnTakeover(const std::string& cause) {
  Begin(record_.mutable_recent_takeovers(), cause);
}

void RecoveryLog::Begin(Stories* stories, const std::string& cause) {
  if (stories->size() == kStoriesKept) stories->DeleteSubrange(0, 1);
  stories->Add();
  open_ = stories;
  began_ms_ = clock_.SteadyMs();
  story().set_at_ms(clock_.NowMs());
  story().set_cause(cause);
}

void RecoveryLog::Blame(const TaskManagerLoss& loss) {
  story().set_cause(loss.cause);
  story().set_lost_taskmanager(loss.taskmanager);
  story().set_silent_ms(std::max<int64_t>(began_ms_ - loss.heard_ms, 0));
}

void RecoveryLog::Retract() {
  record_.set_restarts(record_.restarts() - 1);
  std::exchange(open_, nullptr)->RemoveLast();
}

void RecoveryLog::OnDeployed(const proto::ToTaskManager::Deploy& deploy) {
  if (open_ == nullptr) return;
  story().set_deploy_ms(clock_.SteadyMs() - began_ms_);
  if (const int64_t id = deploy.restored_checkpoint(); id != 0) story().set_restored_checkpoint(id);
  std::set<std::string> hosts;
  for (const auto& slot : deploy.slots()) {
    if (hosts.size() < kMostNamed) hosts.insert(slot.taskmanager());
  }
  story().mutable_taskmanagers()->Assign(hosts.begin(), hosts.end());
  NotePositions(deploy, story());
}

std::optional<int64_t> RecoveryLog::OnRunning() {
  if (open_ == nullptr) return std::nullopt;
  const int64_t recovery_ms = clock_.SteadyMs() - began_ms_;
  story().set_recovery_ms(recovery_ms);
  const bool restarted = std::exchange(open_, nullptr) == &record_.recent_restarts();
  return restarted ? std::optional(recovery_ms) : std::nullopt;
}

}  // namespace weir::jobmanager
