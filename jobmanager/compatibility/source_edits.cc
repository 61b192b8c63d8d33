#include "jobmanager/compatibility/source_edits.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "common/graph/topology.h"
#include "common/time/clock.h"
#include "connectors/split_selection.h"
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
    if (old_name && !name) {
      // A watched file may have been renamed into the new path, where its reader finds it again.
      if (entry.split().file().file_id().empty() || entry.split().file().next_byte() == 0) continue;
      entry.mutable_split()->mutable_file()->set_gone(true);
      entry.mutable_split()->set_name(entry.split().name() + " (removed)");
    }
    if (name && !entry.split().file().gone()) kept.insert(*name);
    // A file's name is relative to its source's path.
    if (name && old_name == entry.split().name()) entry.mutable_split()->set_name(*name);
    *selected.add_splits() = std::move(entry);
  }
  state = std::move(selected);
}

// Whether the reader finds `split` by itself, and reads it from its start. That is right for a
// partition that has been added to a topic which the job read before, whatever its starting point.
bool IsLeftToDiscovery(const proto::Split& split, const connectors::SplitSelection& was,
                       const proto::Source& now) {
  if (now.has_file()) return now.file().watch();
  return !now.kafka().has_end() && was.NameOf(split).has_value();
}

void CarrySourceOver(const proto::Node& was, const proto::Node& now,
                     const SubtaskStates& starting_points, SubtaskStates& states) {
  const connectors::SplitSelection before(was.source());
  const connectors::SplitSelection after(now.source());
  proto::SubtaskState* last = nullptr;
  std::set<std::string> kept;
  for (proto::SubtaskState& state : states) {
    if (state.state_name() != now.state_name()) continue;
    KeepSelected(before, after, *state.mutable_source(), kept);
    last = &state;
  }
  for (const proto::SubtaskState& point : starting_points) {
    if (last == nullptr || point.state_name() != now.state_name()) continue;
    for (const proto::SourceState::Entry& entry : point.source().splits()) {
      const proto::Split& split = entry.split();
      if (kept.contains(after.NameOf(split).value_or(split.name())) ||
          IsLeftToDiscovery(split, before, now.source())) {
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
         connectors::SplitSelection(was->source()) != connectors::SplitSelection(source.source());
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
