// `stepper run FILE` runs a bounded job a row at a time. After each row it takes a checkpoint,
// destroys every operator and restores it, so whatever a checkpoint forgets changes the output.
// The connectors, operators and state are the real ones, at parallelism 1 and on one thread.

#include <cstdio>
#include <memory>
#include <vector>

#include "operators/core/watermark_merger.h"
#include "operators/factory.h"
#include "operators/source/source_operator.h"
#include "operators/testing/test_job.h"
#include "planner/planner.h"

namespace weir {
namespace {

// A node's operator, and the way from it to those that read it.
class Stage final : public operators::Output {
 public:
  struct Reader {
    proto::Input::Port port;
    Stage* stage;
    int input;
    int side;
  };

  absl::Status Emit(const Batch& batch) override { return Pass(proto::Input::MAIN, batch); }
  absl::Status EmitSideOutput(const Batch& batch) override {
    return Pass(proto::Input::SIDE, batch);
  }
  absl::Status EmitFailed(const Batch& batch) override { return Pass(proto::Input::FAILED, batch); }
  bool has_side_output() const override { return true; }
  absl::Status Sleep(int64_t /*span_us*/) override { return absl::OkStatus(); }

  std::unique_ptr<operators::Operator> op;
  operators::WatermarkMerger watermarks;
  std::vector<Reader> readers;
  size_t rows_out = 0;

 private:
  absl::Status Pass(proto::Input::Port port, const Batch& batch) {
    rows_out += batch.rows;
    for (const Reader& reader : readers) {
      if (reader.port != port) continue;
      Batch merged = batch;
      merged.side = reader.side;
      reader.stage->watermarks.Merge(reader.input, merged);
      if (!merged.empty()) WEIR_RETURN_IF_ERROR(reader.stage->op->Process(merged));
    }
    return absl::OkStatus();
  }
};

absl::Status PlanStartingPoints(operators::JobContext& job) {
  for (const proto::Node& node : job.graph.nodes()) {
    if (!node.has_source()) continue;
    WEIR_ASSIGN_OR_RETURN(const std::vector<proto::Split> splits,
                          connectors::PlanSplits(node.source(), 1, *job.clock));
    proto::SubtaskState& state = job.restored.emplace_back();
    state.set_state_name(node.state_name());
    for (const proto::Split& split : splits) {
      *state.mutable_source()->add_splits()->mutable_split() = split;
    }
  }
  return absl::OkStatus();
}

absl::Status Open(const operators::JobContext& job, std::vector<Stage>& stages) {
  for (int index = 0; index < job.graph.nodes_size(); ++index) {
    Stage& stage = stages[index];
    const operators::OperatorContext context{&job, index, {}, &stage};
    for (const proto::Input& input : context.node().inputs()) {
      stages[input.node()].readers.push_back(
          {input.port(), &stage, stage.watermarks.AddInput(), input.side()});
    }
    if (context.node().has_source()) {
      WEIR_ASSIGN_OR_RETURN(stage.op, operators::SourceOperator::Open(context, [] {}, [](auto) {}));
    } else {
      WEIR_ASSIGN_OR_RETURN(stage.op, operators::OpenDownstreamOperator(context));
    }
  }
  return absl::OkStatus();
}

// Takes a row from each source. Returns whether all have ended.
absl::StatusOr<bool> StepSources(std::vector<Stage>& stages) {
  bool all_ended = true;
  for (Stage& stage : stages) {
    auto* source = dynamic_cast<operators::SourceOperator*>(stage.op.get());
    if (source == nullptr) continue;
    source->OnSlowestOther(std::nullopt);
    while (stage.rows_out == 0 && !source->ended()) WEIR_RETURN_IF_ERROR(source->Step(1).status());
    all_ended = all_ended && source->ended();
  }
  return all_ended;
}

// One attempt: restore, a row, a checkpoint. Returns whether the job is done.
absl::StatusOr<bool> RunAttempt(operators::TestJob& job) {
  std::vector<Stage> stages(job.context().graph.nodes_size());
  WEIR_RETURN_IF_ERROR(Open(job.context(), stages));
  WEIR_ASSIGN_OR_RETURN(const bool done, StepSources(stages));
  job.Trigger();
  for (int index = 0; index < std::ssize(stages); ++index) {
    if (done) WEIR_RETURN_IF_ERROR(stages[index].op->Finish());
    WEIR_RETURN_IF_ERROR(job.Save(*stages[index].op, index, 0));
  }
  // Short of the end, the notice is lost, and committing is left to the restore.
  const CheckpointId id = job.Complete();
  for (Stage& stage : stages) {
    if (done) WEIR_RETURN_IF_ERROR(stage.op->OnCheckpointComplete(id));
  }
  return done;
}

absl::Status Run(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(planner::Plan plan, planner::PlanJobFile(path, {.parallelism = 1}));
  operators::TestJob job(std::move(plan.graph));
  job.clock().Advance(SystemClock().NowMs());
  WEIR_RETURN_IF_ERROR(PlanStartingPoints(job.context()));
  for (bool done = false; !done; job.Restart()) {
    WEIR_ASSIGN_OR_RETURN(done, RunAttempt(job));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? weir::Run(argv[2]) : absl::InvalidArgumentError("usage: stepper run FILE");
  if (!status.ok()) std::fprintf(stderr, "%s\n", weir::MessageOf(status).c_str());
  return status.ok() ? 0 : 1;
}
