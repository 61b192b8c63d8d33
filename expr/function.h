// The table of scalar functions. The planner looks up signatures here and the evaluator kernels, so
// the two cannot disagree. To add a function, add it to its family's file; kernel.h shows how.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "common/data/column.h"

namespace weir::proto {
class Expression;
}  // namespace weir::proto

namespace weir::expr {

// One argument of a call, for a batch of rows. A constant is a column with a single row.
class Operand {
 public:
  Operand(const Column& column, bool constant)
      : column_(&column), words_(column.words().data()), mask_(constant ? 0 : ~size_t{0}) {}

  const Column& column() const { return *column_; }
  bool constant() const { return mask_ == 0; }
  size_t IndexOf(size_t row) const { return row & mask_; }

  bool IsNull(size_t row) const { return column_->IsNull(IndexOf(row)); }
  int64_t Word(size_t row) const { return words_[IndexOf(row)]; }
  std::string_view String(size_t row) const { return column_->String(IndexOf(row)); }

 private:
  const Column* column_;
  const int64_t* words_;
  size_t mask_;
};

struct Function;

// One place in an expression that calls a function. One thread at a time uses it.
struct CallSite {
  // State that a kernel keeps between batches, such as a compiled pattern. Always use the same T.
  template <typename T>
  T& Cached() {
    if (!cached) cached = std::make_shared<T>();
    return *static_cast<T*>(cached.get());
  }

  const Function* function = nullptr;
  absl::TimeZone zone;  // The session's, if the function's `time_zone_use` asks for it.
  std::shared_ptr<void> cached;
};

struct Call {
  // The same call with only its first `count` operands, and without them.
  Call With(size_t count) const { return {operands.first(count), rows, result, site}; }
  Call Without(size_t count) const { return {operands.subspan(count), rows, result, site}; }

  std::span<const Operand> operands;
  size_t rows = 0;
  const Type& result;
  CallSite& site;
};

// Computes `call.rows` values, or returns InvalidArgument where SQL raises an error.
using Kernel = absl::StatusOr<Column> (*)(const Call& call);

// A type variable: any type, but the same one throughout the call. In a signature, Type::kArray
// means an array of this type. A decimal, time, timestamp, map or row parameter keeps the
// argument's precision or parts, and a result of such a kind has the type of the first parameter of
// that kind.
inline constexpr Type::Kind kAnyType = Type::kNull;

// As a parameter: the argument's own type. As a result: the type that the call asks for, or else
// the one that Function::rule sets.
inline constexpr auto kOwnType = static_cast<Type::Kind>(Type::kMap + 1);

// What is known of an argument before there are rows.
struct Argument {
  Type type;
  std::optional<int64_t> integer;        // Of a literal.
  std::optional<std::string_view> text;  // Of a literal. It points into the expression.
};

Argument ArgumentOf(const proto::Expression& expression);

// A function, and the types that it takes and gives in one call.
struct Overload {
  const Function* function = nullptr;
  std::vector<Type> parameters;
  Type result;
};

// One overload.
struct Function {
  // Only kKernel has a kernel. Most others evaluate an argument only for the rows that need it.
  enum class Form {
    kKernel,
    kAnd,
    kOr,
    kCoalesce,
    kCase,   // Pairs of a condition and a value, then the value for all other rows.
    kField,  // A row, and the index of one of its fields.
  };

  // When the session's time zone matters.
  enum class TimeZoneUse { kNever, kForInstants, kAlways };

  // Plans are stored with these names, so a name never changes its meaning. An operator has its
  // SQL spelling, such as "<>" or "is null".
  std::string name;
  std::vector<Type::Kind> parameters;
  Type::Kind result = kAnyType;
  Kernel kernel = nullptr;
  bool variadic = false;  // The last parameter may repeat.
  Form form = Form::kKernel;

  // For typing that `parameters` and `result` cannot express. Adjusts the types in `overload`, or
  // returns false if the overload does not apply. It must be idempotent: given arguments of the
  // types that it chose, it chooses them again.
  bool (*rule)(std::span<const Argument> arguments, Overload& overload) = nullptr;

  // Refuses a literal, such as a pattern, with which no call could succeed.
  absl::Status (*check)(std::span<const Argument> arguments) = nullptr;

  TimeZoneUse time_zone_use = TimeZoneUse::kNever;
  bool deterministic = true;
  std::shared_ptr<const void> context;  // For a kernel that serves many functions.
};

// Adds an overload for the rest of the process's life, after those that its name has. This and the
// look-ups below are thread-safe.
void RegisterFunction(Function function);

std::vector<std::string> FunctionNames();

// Overloads with narrower parameters come first.
std::vector<const Function*> OverloadsOf(std::string_view name);

// The first overload that takes `arguments`, as they are or widened, and gives `result`, if that is
// set.
std::optional<Overload> Resolve(std::string_view name, std::span<const Argument> arguments,
                                const std::optional<Type>& result = std::nullopt);

// The first argument of "extract" is a field. That of "timestampadd", "timestampdiff", "floor to"
// and "ceil to" is a unit.
std::vector<std::string> TimeFieldNames();
std::vector<std::string> TimeUnitNames();

// A number of milliseconds, or of months.
struct TimeUnit {
  std::string_view name;
  int64_t ms = 0;
  int64_t months = 0;
};

std::optional<TimeUnit> FindTimeUnit(std::string_view name);

}  // namespace weir::expr
