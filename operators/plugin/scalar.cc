#include "operators/plugin/scalar.h"

#include <memory>
#include <optional>
#include <utility>

#include "common/graph/plugins.h"
#include "expr/function.h"
#include "operators/plugin/instance.h"

namespace weir::operators {
namespace {

class PluginScalar final : public PluginInstance {
 public:
  explicit PluginScalar(const proto::PluginUse& use) : PluginInstance(use) {}

  absl::StatusOr<Column> Compute(const expr::Call& given) {
    arguments_.Reset(given.rows, given.operands.size());
    for (size_t i = 0; i < given.operands.size(); ++i) {
      arguments_.Fill(i, given.operands[i].column(), 0, given.operands[i].constant());
    }
    results_.emplace(given.result).Reserve(given.rows);
    const WeirRows rows = arguments_.all();
    WEIR_RETURN_IF_ERROR(Run(&WeirFunction::evaluate, &rows));
    if (results_->size() == given.rows) return *std::exchange(results_, std::nullopt);
    Blame(Invalid("it gave {} values for {} rows", results_->size(), given.rows));
    return status();
  }

 private:
  void Emit(size_t output, const WeirValue* values) override {
    if (!results_ || output != 0) return PluginHost::Emit(output, values);
    Append(values, {&*results_, 1});
  }

  PluginRows arguments_;
  std::optional<Column> results_;
};

absl::StatusOr<Column> CallPluginScalar(const expr::Call& call) {
  auto& instance = call.site.Cached<std::optional<PluginScalar>>();
  if (!instance) {
    instance.emplace(*static_cast<const proto::PluginUse*>(call.site.function->context.get()));
  }
  return instance->Compute(call);
}

// The planner has converted the arguments, so the types must match exactly.
bool TakeDeclaredTypes(std::span<const expr::Argument> /*arguments*/, expr::Overload& overload) {
  const proto::PluginFunction& function =
      static_cast<const proto::PluginUse*>(overload.function->context.get())->function();
  for (int i = 0; i < function.parameters_size(); ++i) {
    overload.parameters[i] = FromProto(function.parameters(i));
  }
  overload.result = FromProto(function.result());
  return true;
}

}  // namespace

void RegisterScalar(const std::string& sha256, const PluginFunction& function) {
  auto use = std::make_shared<proto::PluginUse>();
  use->set_library(sha256);
  *use->mutable_function() = function.description;
  expr::RegisterFunction(
      {.name = PluginCallName(sha256, function.description.name()),
       .parameters = std::vector(function.description.parameters_size(), expr::kOwnType),
       .result = expr::kOwnType,
       .kernel = CallPluginScalar,
       .rule = TakeDeclaredTypes,
       .context = std::move(use)});
}

}  // namespace weir::operators
