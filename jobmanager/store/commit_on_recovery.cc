#include "jobmanager/store/commit_on_recovery.h"

#include <set>
#include <string>
#include <utility>

#include "common/base/check.h"
#include "common/base/log.h"
#include "common/data/type.h"
#include "connectors/connector.h"
#include "jobmanager/compatibility/source_edits.h"
#include "jobmanager/compatibility/state_match.h"

namespace weir::jobmanager {
namespace {

// Leftovers go by the index of their node, so a sink that has moved is another sink.
bool HasSink(const proto::JobGraph& graph, int index, const proto::Node& sink) {
  if (connectors::SinkTraitsOf(sink).fences_writers) {
    // Such a sink is known by its state name, and its successor commits what is pending.
    const proto::Node* heir = FindByStateName(graph, sink.state_name());
    return heir != nullptr && heir->state_signature() == sink.state_signature();
  }
  return index < graph.nodes_size() && graph.nodes(index).state_name() == sink.state_name() &&
         graph.nodes(index).sink().SerializeAsString() == sink.sink().SerializeAsString();
}

// Once a job has nothing left to commit, opening one of these could only fence a later job.
proto::JobGraph FencingSinksOf(const proto::JobGraph& graph) {
  proto::JobGraph sinks;
  for (const proto::Node& node : graph.nodes()) {
    if (connectors::SinkTraitsOf(node).fences_writers) *sinks.add_nodes() = node;
  }
  return sinks;
}

// Settles a job's sinks at a checkpoint, for all attempts below `attempt`.
struct Settlement {
  // Those of `graph` that `except` does not have too.
  absl::Status Settle(const proto::JobGraph& graph, const proto::JobGraph& except = {}) const {
    const std::set<std::string> taken = TakenState(checkpoint.graph(), graph);
    absl::Status outcome;
    for (int index = 0; index < graph.nodes_size(); ++index) {
      const proto::Node& node = graph.nodes(index);
      if (!node.has_sink() || HasSink(except, index, node)) continue;
      outcome.Update(Annotate(SettleOne(node, index, taken.contains(node.state_name())),
                              fmt::format("sink '{}'", node.name())));
    }
    return outcome;
  }

  absl::Status SettleOne(const proto::Node& node, int index, bool takes_state) const {
    connectors::SinkContext context = {.spec = node.sink(),
                                       .schema = FromProto(node.schema()),
                                       .job = job,
                                       .node = index,
                                       .attempt = attempt,
                                       .subtask = {0, node.parallelism()},
                                       .name = node.name(),
                                       .state_name = node.state_name()};
    if (connectors::SinkTraitsOf(node).two_phase) {
      WEIR_ASSIGN_OR_RETURN(context.job_folder, OpenStorage(store.url()));
    }
    if (!takes_state) return connectors.settle_sink(context);
    for (const proto::SubtaskState& state : checkpoint.states()) {
      if (state.state_name() == node.state_name()) context.Restore(state);
    }
    return connectors.settle_sink(context);
  }

  // The sinks that only `record`'s replaced plan has. Those of the plan that made the checkpoint go
  // first, since the other's could take their prepared files for leftovers.
  absl::Status SettleReplaced(const proto::JobGraph& graph, const proto::JobRecord& record) const {
    if (record.replaced_plan().empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const proto::JobPlan replaced, store.ReadPlan(record.replaced_plan()));
    if (record.on_trial()) return Settle(replaced.graph(), graph);
    WEIR_RETURN_IF_ERROR(Settle(graph, replaced.graph()));
    // These have nothing to commit, and being out of reach may be just why their plan failed.
    if (const absl::Status outcome = Settle(replaced.graph(), graph); !outcome.ok()) {
      log::Warning("Job {}: the failed update may have left uncommitted output behind: {}",
                   record.name(), MessageOf(outcome));
    }
    return absl::OkStatus();
  }

  const Connectors& connectors;
  const JobId& job;
  const JobStore& store;
  const proto::Checkpoint& checkpoint;
  Attempt attempt;
};

}  // namespace

absl::StatusOr<proto::ToTaskManager::Deploy> PrepareDeploy(const Connectors& connectors,
                                                           const JobId& id, const JobStore& store,
                                                           const proto::JobPlan& plan,
                                                           const proto::JobRecord& record) {
  WEIR_ASSIGN_OR_RETURN(proto::Checkpoint checkpoint,
                        store.ReadCheckpointIfAny(LatestCheckpoint(record)));
  const Settlement settlement = {connectors, id, store, checkpoint, Attempt(record.attempt())};
  WEIR_RETURN_IF_ERROR(settlement.SettleReplaced(plan.graph(), record));

  proto::ToTaskManager::Deploy deploy;
  deploy.set_job_url(store.url());
  deploy.set_restored_checkpoint(checkpoint.id());
  const std::set<std::string> taken = TakenState(checkpoint.graph(), plan.graph());
  std::set<std::string> restored;
  for (proto::SubtaskState& state : *checkpoint.mutable_states()) {
    if (!taken.contains(state.state_name())) continue;
    restored.insert(state.state_name());
    *deploy.add_states() = std::move(state);
  }
  CarrySplitsOver(checkpoint.graph(), plan.graph(), plan.starting_points(),
                  *deploy.mutable_states());
  for (const proto::SubtaskState& point : plan.starting_points()) {
    if (!restored.contains(point.state_name())) *deploy.add_states() = point;
  }
  return deploy;
}

absl::Status CommitEndedJob(const Connectors& connectors, const JobId& id, const JobStore& store,
                            const proto::JobPlan& plan, const proto::JobRecord& record) {
  WEIR_ASSIGN_OR_RETURN(proto::Checkpoint checkpoint,
                        store.ReadCheckpointIfAny(LatestCheckpoint(record)));
  for (proto::SubtaskState& state : *checkpoint.mutable_states()) {
    // A finished job's tasks have committed these, and a reader may have taken them away since.
    if (record.state() == proto::FINISHED) connectors::MarkCommitted(state);
  }
  const Settlement settlement = {connectors, id, store, checkpoint, Attempt(record.attempt() + 1)};
  WEIR_RETURN_IF_ERROR(settlement.SettleReplaced(plan.graph(), record));
  if (record.state() != proto::FINISHED) return settlement.Settle(plan.graph());
  return settlement.Settle(plan.graph(), /*except=*/FencingSinksOf(plan.graph()));
}

absl::Status CommitDroppedSinks(const Connectors& connectors, const StoredJob& job,
                                const proto::Checkpoint& checkpoint, const proto::JobGraph& next) {
  const Settlement settlement = {connectors, job.id, *job.store, checkpoint,
                                 Attempt(job.record.attempt() + 1)};
  WEIR_RETURN_IF_ERROR(settlement.SettleReplaced(job.plan.graph(), job.record));
  return settlement.Settle(job.plan.graph(), next);
}

absl::Status SweepFileSinks(const Connectors& connectors, const JobId& id, const JobStore& store,
                            const proto::JobRecord& record) {
  WEIR_CHECK(record.settled());
  WEIR_ASSIGN_OR_RETURN(const proto::JobPlan plan, store.ReadPlan(record.plan()));
  const proto::Checkpoint nothing_to_commit;
  const Settlement settlement = {connectors, id, store, nothing_to_commit,
                                 Attempt(record.attempt() + 1)};
  return settlement.Settle(plan.graph(), /*except=*/FencingSinksOf(plan.graph()));
}

}  // namespace weir::jobmanager
