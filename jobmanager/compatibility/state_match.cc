#include "jobmanager/compatibility/state_match.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/moments.h"
#include "common/graph/topology.h"
#include "connectors/split_selection.h"
#include "jobmanager/compatibility/changelog_edits.h"
#include "jobmanager/compatibility/renumbering.h"
#include "jobmanager/compatibility/source_edits.h"
#include "jobmanager/compatibility/validation.h"

namespace weir::jobmanager {
namespace {

using Match = proto::StateMatch;

struct AggregateColumn {
  std::string name;
  std::string signature;
};

std::vector<AggregateColumn> AggregateColumnsOf(const proto::Node& node) {
  std::vector<AggregateColumn> columns;
  int field = node.schema().fields_size() - AggregatesOf(node).size();
  if (field < 0) return columns;
  for (const proto::Aggregate& aggregate : AggregatesOf(node)) {
    columns.push_back({node.schema().fields(field++).name(), aggregate.signature()});
  }
  return columns;
}

void AddColumn(const std::string& name, Match::Fate fate, const std::string& why,
               Match::Operator& entry) {
  Match::Column& column = *entry.add_columns();
  column.set_name(name);
  column.set_fate(fate);
  if (!why.empty()) column.set_why(why);
}

// An operator whose columns all share its fate.
Match::Operator Whole(const proto::Node& node, Match::Fate fate) {
  Match::Operator entry;
  entry.set_name(node.name());
  entry.set_fate(fate);
  for (const AggregateColumn& column : AggregateColumnsOf(node))
    AddColumn(column.name, fate, "", entry);
  return entry;
}

std::vector<std::string_view> PhrasesOf(std::string_view signature) {
  std::vector<std::string_view> phrases;
  for (size_t end = 0; (end = signature.find("; ")) != std::string_view::npos;) {
    phrases.push_back(signature.substr(0, end));
    signature.remove_prefix(end + 2);
  }
  phrases.push_back(signature);
  return phrases;
}

// The phrases of one signature that the other lacks.
std::string PhrasesBeyond(std::string_view signature, std::string_view other) {
  std::vector<std::string_view> shared = PhrasesOf(other);
  std::string text;
  for (const std::string_view phrase : PhrasesOf(signature)) {
    if (const auto found = std::ranges::find(shared, phrase); found != shared.end()) {
      shared.erase(found);
    } else {
      text.append(text.empty() ? "" : "; ").append(phrase);
    }
  }
  return text;
}

// A variance has the signature of plain sums, and takes over their state. They cannot take its.
bool LosesVariance(const proto::Node& was, const proto::Node& now) {
  return std::ranges::any_of(AggregatesOf(was), GivesMoments) &&
         !std::ranges::equal(AggregatesOf(was), AggregatesOf(now), {}, GivesMoments, GivesMoments);
}

std::string DescribeEdit(const proto::Node& was, const proto::Node& now) {
  if (was.state_signature() == now.state_signature()) {
    if (LosesVariance(was, now)) {
      return "it was stored for a variance, and the job now has plain sums in its place";
    }
    return "it was stored for another operator of the statement, since the edit has changed their "
           "order; keep that order, and put an added one last or in a view of its own";
  }
  const std::string gone = PhrasesBeyond(was.state_signature(), now.state_signature());
  const std::string added = PhrasesBeyond(now.state_signature(), was.state_signature());
  if (gone.empty() && added.empty()) return "its aggregates or triggers were in another order";
  if (gone.empty()) return fmt::format("it was stored without [{}]", added);
  if (added.empty()) return fmt::format("it was stored with [{}], which is gone", gone);
  return fmt::format("it was stored for [{}], and the job now has [{}]", gone, added);
}

Match::Operator Edited(const proto::Node& was, const proto::Node& now) {
  Match::Operator entry;
  entry.set_name(now.name());
  entry.set_fate(Match::UNUSABLE);
  entry.set_why(DescribeEdit(was, now));
  std::vector<AggregateColumn> stored = AggregateColumnsOf(was);
  for (const AggregateColumn& column : AggregateColumnsOf(now)) {
    const auto old = std::ranges::find(stored, column.name, &AggregateColumn::name);
    if (old == stored.end()) {
      AddColumn(column.name, Match::NEW, "", entry);
      continue;
    }
    AddColumn(column.name, Match::UNUSABLE,
              old->signature == column.signature
                  ? fmt::format("it is unchanged, but {} state is kept whole or not at all",
                                now.has_window() ? "a window's" : "an operator's")
                  : fmt::format("it was {}, and is now {}", old->signature, column.signature),
              entry);
    stored.erase(old);
  }
  for (const AggregateColumn& column : stored) {
    AddColumn(column.name, Match::UNUSABLE,
              fmt::format("the {} no longer has it", now.has_window() ? "window" : "operator"),
              entry);
  }
  return entry;
}

Match::Operator Explained(const proto::Node& node, Match::Fate fate, const std::string& why) {
  Match::Operator entry = Whole(node, fate);
  entry.set_why(why);
  return entry;
}

Match::Operator Orphaned(const proto::Node& was, const proto::JobGraph& next) {
  const std::string& name = was.state_name();
  const std::string remedy =
      IsScript(next)
          ? fmt::format(
                "state is named after its table, view or WITH query, so if {} was renamed, "
                "give it that name back",
                name.substr(0, name.find('.')))
          : fmt::format("if it was renamed, give it `state_name: {}`", name);
  return Explained(
      was, Match::UNUSABLE,
      fmt::format("{}the job has nothing of that name; {}",
                  was.has_sink() ? "it has rows that may not be committed yet, and " : "", remedy));
}

// A source keeps its state for as long as it may go on reading some of the same splits.
bool Fits(const proto::Node& was, const proto::Node& now) {
  if (was.state_signature() == now.state_signature()) return !LosesVariance(was, now);
  return connectors::SplitSelection(was.source())
      .MayOverlap(connectors::SplitSelection(now.source()));
}

struct Inheritance {
  std::set<std::string> taken;
  std::map<std::string, std::string>
      unsound;  // Fits, but is not taken unless it is a sink's. With why.
};

Inheritance Inherit(const proto::JobGraph& stored, const proto::JobGraph& next) {
  Inheritance state;
  for (const proto::Node& now : next.nodes()) {
    const proto::Node* was = FindByStateName(stored, now.state_name());
    if (was != nullptr && Fits(*was, now)) state.taken.insert(now.state_name());
  }
  if (!ValidateGraph(stored).ok() || !ValidateGraph(next).ok()) return state;
  for (const std::string& name : RenumberedState(stored, next)) state.taken.erase(name);
  state.unsound = StateOfEditedChangelogs(stored, next, state.taken);
  for (const auto& [name, why] : state.unsound) {
    if (!FindByStateName(next, name)->has_sink()) state.taken.erase(name);
  }
  return state;
}

}  // namespace

const proto::Node* FindByStateName(const proto::JobGraph& graph, const std::string& state_name) {
  const auto node = std::ranges::find(graph.nodes(), state_name, &proto::Node::state_name);
  return node == graph.nodes().end() ? nullptr : &*node;
}

std::set<std::string> TakenState(const proto::JobGraph& stored, const proto::JobGraph& next) {
  return Inherit(stored, next).taken;
}

absl::StatusOr<Match> MatchState(const proto::JobGraph& stored, const proto::JobGraph& next,
                                 const std::set<std::string>& uncommitted) {
  if (std::ranges::any_of(stored.nodes(), IsKeyed) && stored.key_groups() != next.key_groups()) {
    return Unmet("the state was stored in {}, and the job now has {}; {} cannot change",
                 Counted(stored.key_groups(), "key group"), next.key_groups(),
                 KeyGroupsSetting(next));
  }
  const auto has_state = [&](const proto::Node& node) {
    return node.has_sink() ? uncommitted.contains(node.state_name())
                           : node.has_source() || IsKeyed(node);
  };
  const auto [names, unsound] = Inherit(stored, next);
  Match match;
  for (const proto::Node& now : next.nodes()) {
    const proto::Node* was = FindByStateName(stored, now.state_name());
    const bool taken = names.contains(now.state_name());
    const auto why = unsound.find(now.state_name());
    if (why != unsound.end() && !now.has_sink()) {
      *match.add_operators() = Explained(now, Match::UNUSABLE, why->second);
    } else if (why != unsound.end() && (now.sink().has_file() || now.sink().has_kafka())) {
      *match.add_operators() =
          Explained(now, Match::KEPT,
                    "its changes no longer match the rows that it has written, so its readers may "
                    "be told to delete rows that they never had");
    } else if (!taken && was != nullptr && has_state(*was)) {
      *match.add_operators() = Edited(*was, now);
    } else if (taken && SelectsOtherSplits(stored, now)) {
      *match.add_operators() = Explained(
          now, Match::KEPT,
          now.source().has_file()
              ? "the files that it still reads keep their positions, and new ones are read whole"
              : "the topics that it still reads keep their offsets, and new ones start where the "
                "job says");
    } else if (now.has_sink() ? !now.sink().has_standard_output() : has_state(now)) {
      *match.add_operators() = Whole(now, taken ? Match::KEPT : Match::NEW);
    }
  }
  for (const proto::Node& was : stored.nodes()) {
    if (has_state(was) && FindByStateName(next, was.state_name()) == nullptr) {
      *match.add_operators() = Orphaned(was, next);
    }
  }
  return match;
}

absl::Status CheckConsent(const Match& match, const proto::SubmitRequest& request) {
  std::string text;
  for (const Match::Operator& entry : match.operators()) {
    if (entry.fate() != Match::UNUSABLE) continue;
    text += fmt::format("{} state of '{}' is unusable: {}", text.empty() ? "the" : ". The",
                        entry.name(), entry.why());
  }
  if (text.empty() || request.allow_dropped_state()) return absl::OkStatus();
  return Unmet("{}. To go on without such state, pass --allow-dropped-state", text);
}

}  // namespace weir::jobmanager
