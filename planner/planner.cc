#include "planner/planner.h"

#include <absl/strings/str_replace.h>

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/storage/posix_file.h"
#include "planner/physical/job_graph.h"
#include "planner/script/script.h"
#include "planner/yaml/document.h"
#include "planner/yaml/job.h"

namespace weir::planner {
namespace {

// Well within what one message between the daemons may hold.
constexpr size_t kMaxGraphBytes = size_t{3} << 20;

// Stops a little beyond the limit.
absl::StatusOr<std::string> ReadJobFile(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(PosixFile file, PosixFile::OpenToRead(path));
  std::string bytes(kMaxJobFileBytes + 1, '\0');
  size_t size = 0;
  while (size < bytes.size()) {
    WEIR_ASSIGN_OR_RETURN(const size_t count, file.Read(std::span(bytes).subspan(size)));
    if (count == 0) break;
    size += count;
  }
  bytes.resize(size);
  return bytes;
}

absl::Status RefuseFile(const std::string& path, std::string_view why) {
  return Invalid("{}:1:1: {}", Printable(path), why);
}

}  // namespace

absl::StatusOr<Plan> PlanJobFile(const std::string& path, const PlanOptions& options) {
  const absl::StatusOr<std::string> text = ReadJobFile(path);
  if (!text.ok()) return Invalid("{}", Printable(MessageOf(text.status())));
  return PlanJobText(*text, path, options);
}

absl::StatusOr<Plan> PlanJobText(const std::string& text, const std::string& path,
                                 const PlanOptions& options) {
  const bool is_script = Lowercase(path).ends_with(".sql");
  if (text.size() > kMaxJobFileBytes) {
    return RefuseFile(path,
                      is_script ? "a script is at most 1 MiB" : "a job file is at most 1 MiB");
  }
  const absl::StatusOr<std::string> decoded = DecodeText(text);
  if (!decoded.ok()) return RefuseFile(path, MessageOf(decoded.status()));

  Diagnostics diagnostics(path, absl::StrReplaceAll(*decoded, {{"\r\n", "\n"}, {"\r", "\n"}}));
  Variables variables(options.defines, /*use_environment=*/!options.foreign);
  PlanContext context(diagnostics, options, FolderOf(path, options));
  Plan plan;
  if (is_script) {
    plan = ReadScript(path, options, variables, context);
  } else {
    const std::shared_ptr<const SettingNode> root = ParseDocument(variables, diagnostics);
    plan.graph =
        ReadJob(Setting("the job", root, Language::kJobFile, diagnostics), path, options, context);
  }
  WEIR_RETURN_IF_ERROR(diagnostics.status());

  std::move(context.plugins()).AddTo(plan);
  CompleteJobGraph(plan.graph);
  if (plan.graph.ByteSizeLong() > kMaxGraphBytes)
    return RefuseFile(path, "the job's plan is over 3 MiB");
  plan.notices = diagnostics.notices();
  for (const std::string& name : variables.Unused()) {
    plan.notices.push_back(Printable(fmt::format("{}: nothing uses -D {}", path, name)));
  }
  return plan;
}

}  // namespace weir::planner
