#include "expr/function.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "expr/kernel.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

struct Registry {
  Registry() {
    FunctionTable table;
    for (const auto add :
         {AddLogicFunctions, AddMathFunctions, AddStringFunctions, AddTimeFunctions,
          AddCastFunctions, AddCollectionFunctions, AddTimeTextFunctions, AddRegexFunctions,
          AddEncodingFunctions, AddJsonFunctions, AddPlannerFunctions, AddSpreadFunctions}) {
      add(table);
    }
    for (Function& function : table) Add(std::move(function));
  }

  void Add(Function function) {
    std::list<Function>& list = overloads[function.name];
    list.push_back(std::move(function));
  }

  std::mutex mutex;
  std::map<std::string, std::list<Function>, std::less<>> overloads;
};

// Never destroyed, since tasks may still be running when the process exits.
Registry& TheRegistry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

bool TakesCount(const Function& function, size_t count) {
  const size_t declared = function.parameters.size();
  if (function.form == Function::Form::kCase && count % 2 == 0) return false;
  return count == declared || (function.variadic && count > declared);
}

Type::Kind ParameterAt(const Function& function, size_t index, size_t count) {
  if (function.form == Function::Form::kCase) {
    return index % 2 == 0 && index + 1 < count ? Type::kBoolean : kAnyType;
  }
  return function.parameters[std::min(index, function.parameters.size() - 1)];
}

// What kAnyType stands for in this call.
std::optional<Type> AnyTypeOf(const Function& function, std::span<const Argument> arguments) {
  std::optional<Type> any = Type();
  for (size_t i = 0; i < arguments.size() && any; ++i) {
    const Type::Kind kind = ParameterAt(function, i, arguments.size());
    const Type& given = arguments[i].type;
    if (kind == kAnyType) any = CommonType(*any, given);
    if (kind == Type::kArray && given.kind() == kind) any = CommonType(*any, given.element());
  }
  return any;
}

std::optional<Type> ParameterFor(Type::Kind kind, const Type& given, const Type& any) {
  if (kind == kAnyType) return any;
  if (kind == kOwnType) return given;
  if (kind == Type::kArray) {
    if (given.kind() != kind && given != Type::kNull) return std::nullopt;
    return Type::ArrayOf(any);
  }
  if (given.kind() == kind) return given;
  if (kind == Type::kDecimal && given.is_integer()) return AsDecimal(given);
  const Type type(kind);
  return !type.is_nested() && Widens(given, type) ? std::optional(type) : std::nullopt;
}

std::optional<Overload> Match(const Function& function, std::span<const Argument> arguments,
                              const std::optional<Type>& wanted) {
  if (!TakesCount(function, arguments.size())) return std::nullopt;
  const std::optional<Type> any = AnyTypeOf(function, arguments);
  if (!any) return std::nullopt;

  Overload overload{.function = &function};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::optional<Type> parameter =
        ParameterFor(ParameterAt(function, i, arguments.size()), arguments[i].type, *any);
    if (!parameter) return std::nullopt;
    overload.parameters.push_back(*parameter);
  }
  if (function.result == kOwnType) {
    overload.result = wanted.value_or(Type());
  } else if (function.result == kAnyType || function.result == Type::kArray) {
    overload.result = function.result == kAnyType ? *any : Type::ArrayOf(*any);
  } else {
    const auto like = std::ranges::find(overload.parameters, function.result, &Type::kind);
    overload.result = like != overload.parameters.end() ? *like : Type(function.result);
  }
  if (function.rule != nullptr && !function.rule(arguments, overload)) return std::nullopt;
  if (wanted && overload.result != *wanted) return std::nullopt;
  return overload;
}

}  // namespace

void RegisterFunction(Function function) {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  registry.Add(std::move(function));
}

std::vector<std::string> FunctionNames() {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  std::vector<std::string> names;
  names.reserve(registry.overloads.size());
  for (const auto& [name, overloads] : registry.overloads) names.push_back(name);
  return names;
}

std::vector<const Function*> OverloadsOf(std::string_view name) {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  std::vector<const Function*> overloads;
  if (const auto found = registry.overloads.find(name); found != registry.overloads.end()) {
    for (const Function& function : found->second) overloads.push_back(&function);
  }
  return overloads;
}

std::optional<Overload> Resolve(std::string_view name, std::span<const Argument> arguments,
                                const std::optional<Type>& result) {
  for (const Function* function : OverloadsOf(name)) {
    if (std::optional<Overload> overload = Match(*function, arguments, result)) return overload;
  }
  return std::nullopt;
}

}  // namespace weir::expr
