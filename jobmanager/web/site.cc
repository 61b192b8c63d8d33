#include "jobmanager/web/site.h"

#include <utility>

#include "jobmanager/web/assets.h"

namespace weir::jobmanager {
namespace {

// A 503 and not a redirect: clients drop their token on a redirect, and a POST may be half done.
HttpReply StandingBy(const Leadership::Standing& standing) {
  std::string message = "this JobManager stands by, and none leads just now";
  if (!standing.leader.empty()) {
    message =
        "this JobManager stands by; the leader is at " +
        (standing.leader_url.empty() ? standing.leader + ", without HTTP" : standing.leader_url);
  } else if (!standing.trouble.empty()) {
    message += ": " + standing.trouble;
  }
  HttpReply reply = HttpReply::Refusal(503, message);
  if (!standing.leader_url.empty()) reply.headers["Weir-Leader"] = standing.leader_url;
  return reply;
}

void AddHealth(Site& site) {
  site.Add(HealthRoute("/healthz", [] { return absl::OkStatus(); }));
  site.Add(HealthRoute("/readyz", [&leadership = site.leadership()] {
    const Leadership::Standing standing = leadership.standing();
    if (!standing.leads()) return Unavailable("this JobManager stands by");
    return standing.jobmanager->ListTaskManagers().status();
  }));
}

std::string ContentTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

// The dashboard's files need no token, because the page is where the user enters it.
void AddDashboard(Site& site) {
  for (const DashboardAsset& asset : DashboardAssets()) {
    const auto serve = [asset](const HttpCall&) {
      return HttpReply{.content_type = ContentTypeOf(asset.name), .body = std::string(asset.bytes)};
    };
    const std::string path =
        asset.name == "index.html" ? "/" : fmt::format("/assets/{}", asset.name);
    site.Add({.method = "GET", .pattern = path, .handle = serve, .open = true});
  }
}

}  // namespace

void Site::AddForLeader(std::string method, std::string pattern, Answer answer, int status) {
  const auto handle = [&leadership = leadership_, answer = std::move(answer),
                       status](const HttpCall& call) -> absl::StatusOr<HttpReply> {
    const Leadership::Standing standing = leadership.standing();
    if (!standing.leads()) return StandingBy(standing);
    const absl::StatusOr<JsonValue> json = answer(*standing.jobmanager, call);
    if (!standing.leads()) {
      return Unavailable(
          "the JobManager has just lost the lead, so the request may or may not have taken effect");
    }
    if (!json.ok()) return json.status();
    return HttpReply::Of(*json, status);
  };
  Add({std::move(method), std::move(pattern), handle});
}

void Site::AddJobView(std::string pattern, JobView view) {
  AddForLeader("GET", std::move(pattern),
               [view = std::move(view)](JobManager& jobmanager,
                                        const HttpCall& call) -> absl::StatusOr<JsonValue> {
                 WEIR_ASSIGN_OR_RETURN(const JobDetails details,
                                       jobmanager.GetDetails(RequestFor(call.argument)));
                 return view(details);
               });
}

std::vector<HttpRoute> JobManagerRoutes(const Leadership& leadership, const JobPlanner& planner) {
  Site site(leadership);
  AddHealth(site);
  AddMetrics(site);
  AddApi(site, planner);
  AddFlinkApi(site);
  AddDashboard(site);
  return std::move(site).routes();
}

}  // namespace weir::jobmanager
