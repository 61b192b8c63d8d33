// Jobs: as SQL, as YAML, and as the graph in a checkpoint's metadata.
#include <google/protobuf/descriptor.h>
#include <xxhash.h>

#include "common/base/text.h"
#include "common/graph/parallelism.h"
#include "common/graph/redaction.h"
#include "common/graph/row_counts.h"
#include "common/graph/topology.h"
#include "connectors/connector.h"
#include "expr/evaluator.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/store/sealed_file.h"
#include "jobmanager/validation/validation.h"
#include "planner/explain/describe.h"
#include "proto/checkpoint.pb.h"
#include "tests/fuzz/mutations.h"
#include "tests/fuzz/promises.h"
#include "tests/fuzz/samples.h"

namespace weir::fuzz {
namespace {

// The first failure to compile an expression anywhere in `message`.
absl::Status CompileExpressions(const google::protobuf::Message& message) {
  if (message.GetDescriptor() == proto::Expression::descriptor()) {
    return expr::Evaluator::Compile(static_cast<const proto::Expression&>(message)).status();
  }
  const auto& access = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  absl::Status status;
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) status.Update(CompileExpressions(access.GetMessage(message, field)));
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
      status.Update(CompileExpressions(access.GetRepeatedMessage(message, field, i)));
    }
  }
  return status;
}

// What a JobManager works out from any graph that it has accepted.
void Schedule(proto::JobGraph graph) {
  size_t chained = 0;
  for (const Chain& chain : Chains(graph)) chained += chain.nodes.size();
  Require(std::cmp_equal(chained, graph.nodes_size()), "each node is in one chain");
  Require(LeastSlots(graph) >= 1, "a job needs a slot");
  RedactedText(planner::ExplainPlan(Redacted(graph)));
  SetParallelism(2, graph);
  if (SlotsNeeded(graph) <= 16) Channels(graph);
}

void RequirePlace(const absl::Status& refusal, std::string_view name) {
  RequirePrintable(refusal);
  const std::string message = MessageOf(refusal);
  const std::string file = fmt::format("{}{}:", kJobFolder, name);
  Require(absl::IsInvalidArgument(refusal) && message.starts_with(file) &&
              message.find_first_not_of("0123456789:", file.size()) >= file.size() + 4,
          "a mistake has a line and a column", message);
}

void RunJob(std::string_view text, std::string_view name) {
  RedactedText(text);
  const absl::StatusOr<planner::Plan> plan = PlanSample(text, name);
  if (!plan.ok()) return RequirePlace(plan.status(), name);
  if (plan->graph.nodes().empty()) return;  // It only explains.

  proto::JobGraph graph;
  Require(graph.ParseFromString(plan->graph.SerializeAsString()), "a plan can be sent");
  RequireOk(jobmanager::ValidateGraph(graph), "the JobManager accepts what the planner makes");
  RequireOk(CompileExpressions(graph), "a plan's expressions compile");
  const absl::StatusOr<proto::StateMatch> match = jobmanager::MatchState(graph, graph);
  RequireOk(match.status(), "a job matches itself");
  RequireOk(jobmanager::CheckConsent(*match, {}), "a job can use its own state");
  Schedule(graph);
}

constexpr std::string_view kCheckpointMagic = "WEIRCHKP";

// The envelope that Seal would put around `contents`, were they a message.
std::string Enveloped(std::string_view contents) {
  const std::string empty = jobmanager::Seal(kCheckpointMagic, proto::Checkpoint());
  ByteBuffer file;
  file.Append(std::string_view(empty).substr(0, empty.size() - sizeof(uint64_t)));
  file.Append(contents);
  file.AppendFixed(XXH3_64bits(file.data(), file.size()));
  return std::string(file.view());
}

const proto::Checkpoint& RecordedCheckpoint() {
  static const proto::Checkpoint kRecorded = [] {
    proto::Checkpoint checkpoint;
    const std::string file = ReadProjectFile("tests/fixtures/format-1/job/chk-1/_metadata");
    RequireOk(jobmanager::Unseal(kCheckpointMagic, file, "_metadata", checkpoint),
              "the fixture is sound");
    return checkpoint;
  }();
  return kRecorded;
}

void Summarize(const proto::Checkpoint& checkpoint) {
  proto::RowCounts counts;
  for (const proto::SubtaskState& state : checkpoint.states()) {
    AddCounts(state.counts(), counts);
    FormatBytes(jobmanager::StateBytes(state));
    jobmanager::FormatWatermark(state.keyed().watermark());
    for (const auto& entry : state.source().splits()) connectors::PositionOf(entry.split());
  }
  jobmanager::DescribeSkipped(counts);
}

void RunCheckpoint(std::string_view input) {
  proto::Checkpoint checkpoint;
  jobmanager::Unseal(kCheckpointMagic, input, "_metadata", checkpoint).IgnoreError();
  std::string file = Enveloped(input);
  if (const absl::Status status =
          jobmanager::Unseal(kCheckpointMagic, file, "_metadata", checkpoint);
      !status.ok()) {
    return Require(absl::IsDataLoss(status), "damage is DataLoss", MessageOf(status));
  }
  file[XXH3_64bits(file.data(), file.size()) % file.size()] ^= 1;
  proto::Checkpoint ignored;
  Require(!jobmanager::Unseal(kCheckpointMagic, file, "_metadata", ignored).ok(),
          "a flipped bit is noticed");

  Summarize(checkpoint);
  const proto::JobGraph& stored = checkpoint.graph();
  for (const proto::JobGraph* next : {&RecordedCheckpoint().graph(), &stored}) {
    const absl::StatusOr<proto::StateMatch> match = jobmanager::MatchState(stored, *next);
    if (match.ok()) jobmanager::CheckConsent(*match, {}).IgnoreError();
  }
  if (!jobmanager::ValidateGraph(stored).ok()) return;
  CompileExpressions(stored).IgnoreError();
  Schedule(stored);
}

// The recorded checkpoint, also with the graph of every third sample job.
Inputs CheckpointSeeds() {
  proto::Checkpoint checkpoint = RecordedCheckpoint();
  Inputs seeds = {checkpoint.SerializeAsString()};
  checkpoint.clear_states();
  for (const char* name : {"job.sql", "job.yaml"}) {
    const Inputs jobs = SampleFiles(name);
    for (size_t i = 0; i < jobs.size(); i += 3) {
      const absl::StatusOr<planner::Plan> plan = PlanSample(jobs[i], name);
      if (!plan.ok()) continue;
      *checkpoint.mutable_graph() = plan->graph;
      seeds.push_back(checkpoint.SerializeAsString());
    }
  }
  return seeds;
}

std::string MutateCheckpoint(const std::string& input, Chance& chance, ByteMutator bytes) {
  proto::Checkpoint checkpoint;
  if (chance.OneIn(8) || !checkpoint.ParseFromString(input)) return bytes(input);
  MutateMessage(checkpoint, chance, bytes);
  return checkpoint.SerializeAsString();
}

Inputs SqlSeeds() { return SampleFiles("job.sql"); }
Inputs YamlSeeds() { return SampleFiles("job.yaml"); }

}  // namespace

Target SqlTarget() {
  return {"sql", [](std::string_view text) { RunJob(text, "job.sql"); }, SqlSeeds,
          MutateWords<SqlSeeds>};
}

Target YamlTarget() {
  return {"yaml", [](std::string_view text) { RunJob(text, "job.yaml"); }, YamlSeeds,
          MutateWords<YamlSeeds>};
}

Target CheckpointTarget() {
  return {"checkpoint", RunCheckpoint, CheckpointSeeds, MutateCheckpoint};
}

}  // namespace weir::fuzz
