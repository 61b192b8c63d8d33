#include "jobmanager/compatibility/source_edits.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "common/graph/topology.h"
#include "common/time/clock.h"
#include "connectors/connector.h"
#include "jobmanager/compatibility/state_match.h"

namespace weir::jobmanager {
namespace {

// Removes from `state` the splits that the edit has taken away. Adds to `kept` the names that `now`
// has for the others.
void KeepSelected(const connectors::SplitSelection& was, const connectors::SplitSelection& now,
                  proto::SourceState& state, std::set<std::string>& kept) {
  proto::SourceState selected;
  for (proto::SourceState::Entry& entry : *state.mutable_splits()) {
    const std::optional<std::string> old_name = was.NameOf(entry.split());
    const std::optional<std::string> name = now.NameOf(entry.split());
    if (old_name && !name && !was.Retire(*entry.mutable_split())) continue;
    if (name && !now.IsRetired(entry.split())) kept.insert(*name);
    // A file's name is relative to its source's path.
    if (name && old_name == entry.split().name()) entry.mutable_split()->set_name(*name);
    *selected.add_splits() = std::move(entry);
  }
  state = std::move(selected);
}

void CarrySourceOver(const proto::Node& was, const proto::Node& now,
                     const SubtaskStates& starting_points, SubtaskStates& states) {
  const auto before = connectors::SelectionOf(was);
  const auto after = connectors::SelectionOf(now);
  proto::SubtaskState* last = nullptr;
  std::set<std::string> kept;
  for (proto::SubtaskState& state : states) {
    if (state.state_name() != now.state_name()) continue;
    KeepSelected(*before, *after, *state.mutable_source(), kept);
    last = &state;
  }
  for (const proto::SubtaskState& point : starting_points) {
    if (last == nullptr || point.state_name() != now.state_name()) continue;
    for (const proto::SourceState::Entry& entry : point.source().splits()) {
      const proto::Split& split = entry.split();
      if (kept.contains(after->NameOf(split).value_or(split.name())) ||
          after->Discovers(before->NameOf(split).has_value())) {
        continue;
      }
      // Splits go to subtasks by their ordinals, so it does not matter whose state holds them.
      *last->mutable_source()->add_splits() = entry;
    }
  }
}

}  // namespace

bool SelectsOtherSplits(const proto::JobGraph& stored, const proto::Node& source) {
  const proto::Node* was = FindByStateName(stored, source.state_name());
  return was != nullptr && was->has_source() && source.has_source() &&
         connectors::SelectionOf(*was)->Key() != connectors::SelectionOf(source)->Key();
}

absl::Status CheckTimeRemains(const proto::Checkpoint& stored, const proto::JobGraph& next) {
  const std::set<std::string> taken = TakenState(stored.graph(), next);
  for (const proto::SubtaskState& state : stored.states()) {
    if (state.keyed().watermark() != kMaxTime || !taken.contains(state.state_name())) continue;
    const auto node = std::ranges::find(next.nodes(), state.state_name(), &proto::Node::state_name);
    if (!GoesByEventTime(*node)) continue;
    for (const int index : SourcesOf(next, static_cast<int>(node - next.nodes().begin()))) {
      const proto::Node& source = next.nodes(index);
      if (taken.contains(source.state_name()) && !SelectsOtherSplits(stored.graph(), source))
        continue;
      return Unmet(
          "the input of '{}' had ended in that state, so every row that '{}' now adds would be "
          "late; start the job afresh",
          node->name(), source.name());
    }
  }
  return absl::OkStatus();
}

void CarrySplitsOver(const proto::JobGraph& stored, const proto::JobGraph& next,
                     const SubtaskStates& starting_points, SubtaskStates& states) {
  for (const proto::Node& now : next.nodes()) {
    if (!SelectsOtherSplits(stored, now)) continue;
    CarrySourceOver(*FindByStateName(stored, now.state_name()), now, starting_points, states);
  }
}

}  // namespace weir::jobmanager
