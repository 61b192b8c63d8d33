#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/options/diagnostics.h"
#include "planner/catalog/plan_options.h"
#include "proto/plugin.pb.h"

namespace weir::planner {

// A job's plug-in libraries, and the names of their functions. It never runs a library's code
// itself, but calls PlanOptions::ask_plugin.
class PluginCatalog {
 public:
  using Kind = proto::PluginFunction::Kind;

  // Relative paths start from `folder`. The references outlive it.
  PluginCatalog(std::string folder, const PlanOptions& options, Diagnostics& diagnostics);

  // Adds the library at `path` to the job. Returns its functions, without options or inputs.
  std::vector<proto::PluginUse> Open(const std::string& path, size_t place);

  // Registers `function` under `name`, which is in lower case. It hides a built-in function, so a
  // job keeps its meaning when a later release adds one of that name.
  void Name(const std::string& name, size_t place, proto::PluginUse function);
  bool Forget(const std::string& name) { return names_.erase(name) > 0; }

  // Null if there is none.
  const proto::PluginUse* Find(std::string_view name) const;
  const proto::PluginUse* Find(std::string_view name, Kind kind) const;

  std::vector<std::string> NamesOf(Kind kind) const;

  // Asks the library to construct the function of `use` with its options.
  absl::StatusOr<proto::PluginAnswer> SetUp(const proto::PluginUse& use) const;

  // Moves the libraries into `plan`.
  void AddTo(Plan& plan) &&;

 private:
  struct Library {
    proto::Plugin plugin;
    std::string contents;
    proto::PluginAnswer answer;
  };

  absl::StatusOr<const Library*> Read(const std::string& path);
  const Library* WithHash(const std::string& sha256) const;

  const std::string folder_;
  const PlanOptions& options_;
  Diagnostics& diagnostics_;
  std::vector<Library> libraries_;
  std::map<std::string, proto::PluginUse, std::less<>> names_;
};

// "a trigger", "an aggregate".
std::string_view SpellKind(proto::PluginFunction::Kind kind);

}  // namespace weir::planner
