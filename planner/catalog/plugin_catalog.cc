#include "planner/catalog/plugin_catalog.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/text.h"
#include "common/graph/plugins.h"
#include "common/options/paths.h"

namespace weir::planner {
namespace {

absl::Status PluginsTooLarge() {
  return Invalid("a job's plug-ins are at most {} together; `strip` makes one smaller",
                 FormatBytes(kMaxPluginBytes));
}

absl::StatusOr<std::string> ReadLibraryFile(const std::string& url) {
  const size_t slash = url.rfind('/');
  WEIR_ASSIGN_OR_RETURN(const auto folder, OpenStorage(url.substr(0, slash + 1)));
  WEIR_ASSIGN_OR_RETURN(const auto file, folder->Open(url.substr(slash + 1)));
  std::string contents;
  std::vector<char> buffer(256 << 10);
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const size_t count, file->Read(buffer));
    if (count == 0) return contents;
    if (std::cmp_greater(contents.size() + count, kMaxPluginBytes)) return PluginsTooLarge();
    contents.append(buffer.data(), count);
  }
}

}  // namespace

PluginCatalog::PluginCatalog(std::string folder, const PlanOptions& options,
                             Diagnostics& diagnostics)
    : folder_(std::move(folder)), options_(options), diagnostics_(diagnostics) {}

const PluginCatalog::Library* PluginCatalog::WithHash(const std::string& sha256) const {
  const auto found = std::ranges::find_if(
      libraries_, [&](const Library& library) { return library.plugin.sha256() == sha256; });
  return found == libraries_.end() ? nullptr : &*found;
}

absl::StatusOr<const PluginCatalog::Library*> PluginCatalog::Read(const std::string& path) {
  if (!options_.ask_plugin) {
    return Invalid(
        "a job with plug-ins cannot be sent as text, because planning it runs their code, which a "
        "JobManager never does; use `weir submit`");
  }
  WEIR_ASSIGN_OR_RETURN(const std::string url, ResolvePath(path, folder_));
  Library library;
  WEIR_ASSIGN_OR_RETURN(library.contents, ReadLibraryFile(url));
  library.plugin = DescribeLibrary(url.substr(url.rfind('/') + 1), library.contents);
  if (const Library* known = WithHash(library.plugin.sha256())) return known;
  int64_t total_bytes = library.plugin.size_bytes();
  for (const Library& other : libraries_) total_bytes += other.plugin.size_bytes();
  if (total_bytes > kMaxPluginBytes) return PluginsTooLarge();
  WEIR_ASSIGN_OR_RETURN(library.answer, options_.ask_plugin(library.plugin, library.contents, {}));
  if (library.answer.has_refusal()) return Invalid("{}", library.answer.refusal());
  return &libraries_.emplace_back(std::move(library));
}

std::vector<proto::PluginUse> PluginCatalog::Open(const std::string& path, size_t place) {
  if (!diagnostics_.ok()) return {};
  const absl::StatusOr<const Library*> library = Read(path);
  if (!library.ok()) {
    diagnostics_.Refuse(place, "{}", MessageOf(library.status()));
    return {};
  }
  std::vector<proto::PluginUse> functions;
  for (const proto::PluginFunction& function : (*library)->answer.functions()) {
    proto::PluginUse& use = functions.emplace_back();
    use.set_library((*library)->plugin.sha256());
    *use.mutable_function() = function;
  }
  return functions;
}

void PluginCatalog::Name(const std::string& name, size_t place, proto::PluginUse function) {
  if (const proto::PluginUse* other = Find(name)) {
    diagnostics_.Refuse(place, "the job has a function named {} already, from {}", Quoted(name),
                        WithHash(other->library())->plugin.file());
  }
  names_.emplace(name, std::move(function));
}

const proto::PluginUse* PluginCatalog::Find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : &found->second;
}

const proto::PluginUse* PluginCatalog::Find(std::string_view name, Kind kind) const {
  const proto::PluginUse* const found = Find(name);
  return found != nullptr && found->function().kind() == kind ? found : nullptr;
}

std::vector<std::string> PluginCatalog::NamesOf(Kind kind) const {
  std::vector<std::string> names;
  for (const auto& [name, use] : names_) {
    if (use.function().kind() == kind) names.push_back(name);
  }
  return names;
}

absl::StatusOr<proto::PluginAnswer> PluginCatalog::SetUp(const proto::PluginUse& use) const {
  proto::PluginQuestion question;
  question.set_function(use.function().name());
  *question.mutable_options() = use.options();
  const Library& library = *WithHash(use.library());
  return options_.ask_plugin(library.plugin, library.contents, question);
}

void PluginCatalog::AddTo(Plan& plan) && {
  for (Library& library : libraries_) {
    *plan.graph.add_plugins() = std::move(library.plugin);
    plan.libraries.push_back(std::move(library.contents));
  }
}

std::string_view SpellKind(proto::PluginFunction::Kind kind) {
  constexpr std::array<std::string_view, proto::PluginFunction::Kind_ARRAYSIZE> kKinds = {
      "a scalar function", "an aggregate",      "a window assigner", "a trigger",
      "an evictor",        "a window function", "a process function"};
  return kKinds[kind];
}

}  // namespace weir::planner
