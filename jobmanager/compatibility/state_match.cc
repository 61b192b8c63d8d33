#include "jobmanager/compatibility/state_match.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/moments.h"
#include "common/graph/state_signature.h"
#include "common/graph/topology.h"
#include "connectors/connector.h"
#include "jobmanager/compatibility/changelog_edits.h"
#include "jobmanager/compatibility/renumbering.h"
#include "jobmanager/compatibility/signature_text.h"
#include "jobmanager/compatibility/source_edits.h"
#include "jobmanager/validation/validation.h"

namespace weir::jobmanager {
namespace {

using Match = proto::StateMatch;

// A node of the stored or of the new graph.
struct SignedNode {
  const proto::Node& node;
  const proto::StateSignature& signature;
};

// The names of a node's aggregates, which are its last columns.
std::vector<std::string> AggregateNames(const proto::Node& node) {
  std::vector<std::string> names;
  const auto& fields = node.schema().fields();
  for (int i = fields.size() - AggregatesOf(node).size(); i >= 0 && i < fields.size(); ++i) {
    names.push_back(fields[i].name());
  }
  return names;
}

// The name and the description of each aggregate.
std::vector<std::pair<std::string, std::string>> DescribeAggregates(const SignedNode& of) {
  std::vector<std::pair<std::string, std::string>> columns;
  const std::vector<std::string> names = AggregateNames(of.node);
  for (int i = 0; i < std::ssize(names) && i < of.signature.aggregates_size(); ++i) {
    columns.emplace_back(names[i], DescribeAggregate(of.signature.aggregates(i)));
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

// An entry in which the operator and all of its aggregates have the same `fate`.
Match::Operator Whole(const proto::Node& node, Match::Fate fate, const std::string& why = "") {
  Match::Operator entry;
  entry.set_name(node.name());
  entry.set_fate(fate);
  if (!why.empty()) entry.set_why(why);
  for (const std::string& name : AggregateNames(node)) AddColumn(name, fate, "", entry);
  return entry;
}

bool HaveEqualSignatures(const SignedNode& was, const SignedNode& now) {
  return was.signature.SerializeAsString() == now.signature.SerializeAsString();
}

// A variance has the same signature as the sums that it consists of. It can restore the state of
// plain sums, but plain sums cannot restore the state of a variance.
bool LosesVariance(const proto::Node& was, const proto::Node& now) {
  return std::ranges::any_of(AggregatesOf(was), GivesMoments) &&
         !std::ranges::equal(AggregatesOf(was), AggregatesOf(now), {}, GivesMoments, GivesMoments);
}

std::string DescribeEdit(const SignedNode& was, const SignedNode& now) {
  if (HaveEqualSignatures(was, now)) {
    if (LosesVariance(was.node, now.node)) {
      return "it was stored for a variance, and the job now has plain sums in its place";
    }
    return "it was stored for another operator of the statement, since the edit has changed their "
           "order; keep that order, and put an added one last or in a view of its own";
  }
  const std::string gone = DescribeDifference(was.signature, now.signature);
  const std::string added = DescribeDifference(now.signature, was.signature);
  if (gone.empty() && added.empty()) return "its aggregates or triggers were in another order";
  if (gone.empty()) return fmt::format("it was stored without [{}]", added);
  if (added.empty()) return fmt::format("it was stored with [{}], which is gone", gone);
  return fmt::format("it was stored for [{}], and the job now has [{}]", gone, added);
}

Match::Operator Edited(const SignedNode& was, const SignedNode& now) {
  Match::Operator entry;
  entry.set_name(now.node.name());
  entry.set_fate(Match::UNUSABLE);
  entry.set_why(DescribeEdit(was, now));
  const bool window = now.node.has_window();
  auto stored = DescribeAggregates(was);
  for (const auto& [name, text] : DescribeAggregates(now)) {
    const auto old = std::ranges::find(stored, name, &std::pair<std::string, std::string>::first);
    if (old == stored.end()) {
      AddColumn(name, Match::NEW, "", entry);
      continue;
    }
    AddColumn(name, Match::UNUSABLE,
              old->second == text
                  ? fmt::format("it is unchanged, but {} state is kept whole or not at all",
                                window ? "a window's" : "an operator's")
                  : fmt::format("it was {}, and is now {}", old->second, text),
              entry);
    stored.erase(old);
  }
  for (const auto& [name, text] : stored) {
    AddColumn(name, Match::UNUSABLE,
              fmt::format("the {} no longer has it", window ? "window" : "operator"), entry);
  }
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
  return Whole(
      was, Match::UNUSABLE,
      fmt::format("{}the job has nothing of that name; {}",
                  was.has_sink() ? "it has rows that may not be committed yet, and " : "", remedy));
}

// A source keeps its state for as long as it may go on reading some of the same splits.
bool Fits(const SignedNode& was, const SignedNode& now) {
  if (HaveEqualSignatures(was, now)) return !LosesVariance(was.node, now.node);
  return connectors::SelectionOf(was.node)->MayOverlap(*connectors::SelectionOf(now.node));
}

struct Inheritance {
  std::set<std::string> taken;
  // State whose signature matches but whose input changelog was edited, with the reason. Only a
  // sink takes such state.
  std::map<std::string, std::string> unsound;
  std::map<std::string, proto::StateSignature> stored_signatures;
  std::map<std::string, proto::StateSignature> next_signatures;
};

Inheritance Inherit(const proto::JobGraph& stored, const proto::JobGraph& next) {
  Inheritance state = {.stored_signatures = StateSignatures(stored),
                       .next_signatures = StateSignatures(next)};
  for (const proto::Node& now : next.nodes()) {
    const std::string& name = now.state_name();
    const proto::Node* was = FindByStateName(stored, name);
    if (was != nullptr &&
        Fits({*was, state.stored_signatures[name]}, {now, state.next_signatures[name]})) {
      state.taken.insert(name);
    }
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
  auto [names, unsound, stored_signatures, next_signatures] = Inherit(stored, next);
  Match match;
  for (const proto::Node& now : next.nodes()) {
    const proto::Node* was = FindByStateName(stored, now.state_name());
    const bool taken = names.contains(now.state_name());
    const auto why = unsound.find(now.state_name());
    if (why != unsound.end() && !now.has_sink()) {
      *match.add_operators() = Whole(now, Match::UNUSABLE, why->second);
    } else if (why != unsound.end() && !connectors::SinkTraitsOf(now).destination.empty()) {
      *match.add_operators() =
          Whole(now, Match::KEPT,
                "its changes no longer match the rows that it has written, so its readers may "
                "be told to delete rows that they never had");
    } else if (!taken && was != nullptr && has_state(*was)) {
      *match.add_operators() = Edited({*was, stored_signatures[now.state_name()]},
                                      {now, next_signatures[now.state_name()]});
    } else if (taken && SelectsOtherSplits(stored, now)) {
      *match.add_operators() =
          Whole(now, Match::KEPT, std::string(connectors::SourceTraitsOf(now).after_edit));
    } else if (now.has_sink() ? !connectors::SinkTraitsOf(now).prints : has_state(now)) {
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
