#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "expr/function.h"
#include "planner/binder/expression_binder.h"

namespace weir::planner {

// One for a column or a literal.
int DepthOf(const proto::Expression& expression);

// Makes the calls at one place, of arguments that are bound already. It chooses the overload, adds
// the conversions, and works out what is constant.
class CallBinder {
 public:
  CallBinder(const Scope& scope, size_t place, Diagnostics& diagnostics)
      : scope_(scope), place_(place), diagnostics_(diagnostics) {}

  proto::Expression Call(std::string_view name, std::vector<proto::Expression> arguments,
                               const std::optional<Type>& result = std::nullopt) const;

  // `name` is "cast" or "try_cast".
  proto::Expression Cast(proto::Expression value, const Type& type,
                         std::string_view name = "cast") const;

 private:
  std::optional<proto::Expression> CallAsInFlink(
      std::string_view name, const std::vector<proto::Expression>& arguments) const;
  std::optional<expr::Overload> ResolveReadingStrings(std::string_view name,
                                                      std::vector<expr::Argument> arguments) const;
  proto::Expression Make(const expr::Overload& overload,
                         std::vector<proto::Expression> arguments) const;
  std::string Mismatch(std::string_view name, const std::vector<expr::Argument>& arguments) const;
  std::string Signatures(std::string_view name) const;
  proto::Expression Refuse(std::string_view message) const;
  bool script() const { return scope_.language == Language::kScript; }

  const Scope& scope_;
  size_t place_;
  Diagnostics& diagnostics_;
};

}  // namespace weir::planner
