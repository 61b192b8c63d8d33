#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "expr/function.h"
#include "planner/parser/parser.h"
#include "planner/plan/expressions.h"

namespace weir::planner {

class PlanContext;

// What an expression depends on, apart from its columns.
struct Session {
  Diagnostics& diagnostics() const;
  std::string Spell(const Type& type) const;  // As this language's messages write it.

  PlanContext* context = nullptr;
  Language language = Language::kJobFile;
  std::string timezone;  // Empty: UTC.
};

// Makes calls of functions and operators, such as "coalesce" or "=", on bound arguments. It chooses
// the overload, adds implicit casts, and folds constants. Errors point at `place`.
class CallBinder {
 public:
  CallBinder(const Session& session, size_t place)
      : session_(session), place_(place), diagnostics_(session.diagnostics()) {}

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
  bool script() const { return session_.language == Language::kScript; }

  const Session& session_;
  size_t place_;
  Diagnostics& diagnostics_;
};

}  // namespace weir::planner
