// The routes under /api/v1.

#include <utility>

#include <google/protobuf/util/json_util.h>

#include "common/base/text.h"
#include "common/graph/redaction.h"
#include "common/net/exposition.h"
#include "common/time/clock.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/web/job_views.h"
#include "jobmanager/web/site.h"
#include "proto/http.pb.h"

namespace weir::jobmanager {
namespace {

using Json = absl::StatusOr<JsonValue>;

constexpr int64_t kEndTimeoutMs = 60'000;

template <typename Message>
Json AsJson(const absl::StatusOr<Message>& answer) {
  if (!answer.ok()) return answer.status();
  return JsonValue(*answer);
}

template <typename Body>
absl::StatusOr<Body> ReadBody(const HttpCall& call) {
  Body body;
  if (call.body.empty()) return body;
  const auto parsed = google::protobuf::util::JsonStringToMessage(call.body, &body);
  if (parsed.ok()) return body;
  // Further lines quote the body, which may hold a secret.
  const std::string message(parsed.message());
  return Invalid("the request's JSON is not what this route takes: {}",
                 Excerpt(message.substr(0, message.find('\n')), 200));
}

// Refuses relative paths, since the caller does not know the JobManager's working folder.
absl::Status CheckLocation(std::string_view key, const std::string& location) {
  const bool whole = location.starts_with('/') || location.find("://") < location.find('/');
  if (location.empty() || (whole && location == Printable(location))) return absl::OkStatus();
  return Invalid("`{}` is an absolute path or a URL, not '{}'", key,
                 Excerpt(RedactedText(location)));
}

struct Submission {
  proto::SubmitRequest request;
  std::vector<std::string> notices;
};

absl::StatusOr<Submission> ReadSubmission(const HttpCall& call, const JobPlanner& planner,
                                          std::optional<std::string> name = {}) {
  WEIR_ASSIGN_OR_RETURN(const auto body, ReadBody<proto::SubmitBody>(call));
  if (body.text().empty()) return Invalid("`text` is missing: it is the text of the job's file");
  WEIR_RETURN_IF_ERROR(CheckLocation("from", body.from()));
  if (name && !body.from().empty()) return Invalid("an update keeps its state, and has no `from`");
  JobPlanner::Input input = {.text = body.text(),
                             .file = body.file().empty() ? "job.yaml" : body.file(),
                             .name = std::move(name)};
  for (const auto& define : body.defines()) input.defines[define.first] = define.second;
  if (body.has_parallelism()) input.parallelism = body.parallelism();
  if (input.parallelism.value_or(1) < 1) return Invalid("`parallelism` is at least 1");
  WEIR_ASSIGN_OR_RETURN(JobPlanner::Output plan, planner.plan(input));

  Submission submission = {.notices = std::move(plan.notices)};
  *submission.request.mutable_graph() = std::move(plan.graph);
  submission.request.mutable_graph()->set_allow_duplicates(body.allow_duplicates());
  submission.request.set_from(body.from());
  submission.request.set_fresh(body.fresh());
  submission.request.set_allow_dropped_state(body.allow_dropped_state());
  return submission;
}

Json Check(JobManager& jobmanager, const HttpCall& call, const JobPlanner& planner) {
  WEIR_ASSIGN_OR_RETURN(const Submission submission, ReadSubmission(call, planner));
  JsonValue state = std::nullopt;
  if (!submission.request.from().empty()) {
    WEIR_ASSIGN_OR_RETURN(state, AsJson(jobmanager.PreviewState(submission.request)));
  }
  return JsonValue::Object({{"graph", GraphJson(Redacted(submission.request.graph()), planner)},
                            {"notices", JsonValue::Array(submission.notices)},
                            {"state", state}});
}

Json Submit(JobManager& jobmanager, const HttpCall& call, const JobPlanner& planner) {
  WEIR_ASSIGN_OR_RETURN(const Submission submission, ReadSubmission(call, planner));
  return AsJson(jobmanager.Submit(submission.request));
}

Json Update(JobManager& jobmanager, const HttpCall& call, const JobPlanner& planner) {
  WEIR_ASSIGN_OR_RETURN(const proto::JobStatus job, jobmanager.GetJob(RequestFor(call.argument)));
  WEIR_ASSIGN_OR_RETURN(Submission submission, ReadSubmission(call, planner, job.name()));
  submission.request.set_job(job.id());
  return AsJson(jobmanager.Update(submission.request));
}

Json Cancel(JobManager& jobmanager, const HttpCall& call) {
  WEIR_RETURN_IF_ERROR(ReadBody<proto::EmptyBody>(call).status());
  WEIR_ASSIGN_OR_RETURN(const proto::JobStatus job,
                        jobmanager.Cancel(RequestFor(call.argument, kEndTimeoutMs)));
  if (!HasEnded(job.state()))
    return Unavailable("job {} has yet to end. {}", job.name(), job.why());
  if (job.state() == proto::CANCELED) return JsonValue(job);
  return Unmet("job {} has already ended: it is {}", job.name(), proto::JobState_Name(job.state()));
}

Json TriggerCheckpoint(JobManager& jobmanager, const HttpCall& call) {
  WEIR_RETURN_IF_ERROR(ReadBody<proto::EmptyBody>(call).status());
  return AsJson(jobmanager.TriggerCheckpoint(RequestFor(call.argument)));
}

Json TakeSavepoint(JobManager& jobmanager, const HttpCall& call, bool stop) {
  WEIR_ASSIGN_OR_RETURN(const auto body, ReadBody<proto::SavepointBody>(call));
  WEIR_RETURN_IF_ERROR(CheckLocation("to", body.to()));
  proto::SavepointRequest request;
  request.set_job(Printable(call.argument));
  request.set_to(body.to());
  request.set_stop(stop);
  WEIR_ASSIGN_OR_RETURN(const proto::Savepoint savepoint, jobmanager.TakeSavepoint(request));
  // Ignore an error here: the savepoint exists, and the caller needs its path.
  if (stop) jobmanager.GetJob(RequestFor(savepoint.job_id(), kEndTimeoutMs)).IgnoreError();
  return JsonValue(savepoint);
}

Json Rescale(JobManager& jobmanager, const HttpCall& call) {
  WEIR_ASSIGN_OR_RETURN(const auto body, ReadBody<proto::RescaleBody>(call));
  proto::RescaleRequest request;
  request.set_job(Printable(call.argument));
  request.set_parallelism(body.parallelism());
  return AsJson(jobmanager.Rescale(request));
}

Json ListJobs(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::JobList list, jobmanager.ListJobs());
  return JsonValue::Array(list.jobs());
}

Json GetJob(JobManager& jobmanager, const HttpCall& call) {
  return AsJson(jobmanager.GetJob(RequestFor(call.argument)));
}

Json ListTaskManagers(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::TaskManagerList list, jobmanager.ListTaskManagers());
  return JsonValue::Array(list.taskmanagers());
}

JsonValue DescribeJobManager(const Leadership& leadership) {
  const Leadership::Standing standing = leadership.standing();
  const auto unless_empty = [](const std::string& text) {
    return JsonValue::If(!text.empty(), text);
  };
  return JsonValue::Object({{"version", WeirVersion()},
                            {"now_ms", SystemClock().NowMs()},
                            {"storage", RedactedText(leadership.storage_url())},
                            {"leads", standing.leads()},
                            {"leader", unless_empty(standing.leader)},
                            {"leader_url", unless_empty(standing.leader_url)},
                            {"trouble", unless_empty(standing.trouble)}});
}

}  // namespace

void AddApi(Site& site, const JobPlanner& planner) {
  const auto planning =
      [&planner](Json (*answer)(JobManager&, const HttpCall&, const JobPlanner&)) {
        return [answer, planner](JobManager& jobmanager, const HttpCall& call) {
          return answer(jobmanager, call, planner);
        };
      };
  const auto saving = [](bool stop) {
    return [stop](JobManager& jobmanager, const HttpCall& call) {
      return TakeSavepoint(jobmanager, call, stop);
    };
  };

  site.Add({"GET", "/api/v1/jobmanager", [&leadership = site.leadership()](const HttpCall&) {
              return HttpReply::Of(DescribeJobManager(leadership));
            }});
  site.AddForLeader("GET", "/api/v1/taskmanagers", ListTaskManagers);
  site.AddForLeader("GET", "/api/v1/jobs", ListJobs);
  site.AddForLeader("GET", "/api/v1/jobs/*", GetJob);
  site.AddJobView("/api/v1/jobs/*/graph", [planner](const JobDetails& job) {
    return GraphJson(Redacted(job.graph), planner);
  });
  site.AddJobView("/api/v1/jobs/*/checkpoints", [](const JobDetails& job) {
    return JsonValue::Array(job.checkpoints.checkpoints());
  });
  site.AddJobView("/api/v1/jobs/*/throughput", ThroughputJson);
  site.AddJobView("/api/v1/jobs/*/recoveries", RecoveriesJson);
  site.AddJobView("/api/v1/jobs/*/sample", SampleJson);

  site.AddForLeader("POST", "/api/v1/check", planning(Check));
  site.AddForLeader("POST", "/api/v1/jobs", planning(Submit), 201);
  site.AddForLeader("POST", "/api/v1/jobs/*/update", planning(Update));
  site.AddForLeader("POST", "/api/v1/jobs/*/rescale", Rescale);
  site.AddForLeader("POST", "/api/v1/jobs/*/checkpoints", TriggerCheckpoint);
  site.AddForLeader("POST", "/api/v1/jobs/*/savepoint", saving(/*stop=*/false));
  site.AddForLeader("POST", "/api/v1/jobs/*/stop", saving(/*stop=*/true));
  site.AddForLeader("POST", "/api/v1/jobs/*/cancel", Cancel);
}

}  // namespace weir::jobmanager
