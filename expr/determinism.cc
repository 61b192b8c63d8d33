#include "expr/determinism.h"

#include "common/graph/plugins.h"
#include "expr/function.h"
#include "proto/expression.pb.h"

namespace weir::expr {

bool IsDeterministic(const proto::Expression& expression) {
  if (!expression.has_call()) return true;
  std::vector<Argument> arguments;
  for (const proto::Expression& argument : expression.call().arguments()) {
    if (!IsDeterministic(argument)) return false;
    arguments.push_back(ArgumentOf(argument));
  }
  if (PluginFunctionOf(expression.call().function())) return true;  // The SDK requires it.
  const std::optional<Overload> overload =
      Resolve(expression.call().function(), arguments, FromProto(expression.type()));
  return overload && overload->function->deterministic;
}

bool GiveSameValues(const proto::Expression& left, const proto::Expression& right) {
  return left.SerializeAsString() == right.SerializeAsString() && IsDeterministic(left);
}

}  // namespace weir::expr
