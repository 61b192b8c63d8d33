#include "planner/binder/expression_binder.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "expr/function.h"
#include "planner/binder/aggregates.h"
#include "planner/binder/plugin_calls.h"
#include "planner/parser/expression_parser.h"

namespace weir::planner {
namespace {

using proto::Expression;

// year(ts) is extract(YEAR FROM ts).
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kExtractShorthands = {{
    {"year", "year"},
    {"quarter", "quarter"},
    {"month", "month"},
    {"week", "week"},
    {"dayofyear", "doy"},
    {"dayofmonth", "day"},
    {"dayofweek", "dow"},
    {"hour", "hour"},
    {"minute", "minute"},
    {"second", "second"},
}};

// Flink functions that Weir lacks.
constexpr auto kUnsupported = std::to_array<std::string_view>(
    {"cume_dist", "current_database", "current_watermark", "printf", "json_arrayagg",
     "json_objectagg", "lead", "ntile", "object_of", "object_update", "parse_json", "percent_rank",
     "percentile", "source_watermark", "try_parse_json", "single_value"});

// Functions that only SelectScope binds. Anywhere else they are errors.
constexpr auto kOfQueries = std::to_array<std::string_view>(
    {"row_number", "rank", "dense_rank", "grouping", "grouping_id", "group_id"});

class Binder {
 public:
  explicit Binder(const Scope& scope) : scope_(scope), diagnostics_(scope.diagnostics()) {}

  Expression Bind(const Syntax& syntax) {
    constexpr size_t kNodeBytes = 8;
    scope_.context->Spend(syntax.place, kNodeBytes + syntax.text.size());
    if (!diagnostics_.ok()) return NullLiteral(Type::kNull);
    if (scope_.intercept) {
      if (std::optional<Expression> bound = scope_.intercept(syntax)) return *std::move(bound);
    }
    switch (syntax.kind) {
      case Syntax::Kind::kSubquery:
        return Refuse(syntax.place, "a subquery cannot stand here");
      case Syntax::Kind::kNull:
        break;
      case Syntax::Kind::kBoolean:
        return WordLiteral(Type::kBoolean, syntax.text == "true" ? 1 : 0);
      case Syntax::Kind::kNumber:
        return Number(syntax, /*exact=*/script());
      case Syntax::Kind::kString:
        return TextLiteral(syntax.text);
      case Syntax::Kind::kName:
        return Name(syntax);
      case Syntax::Kind::kStar:
        return Refuse(syntax.place, "only count takes *");
      case Syntax::Kind::kInterval:
        return Interval(syntax);
      case Syntax::Kind::kCall:
        return AnyCall(syntax);
    }
    return NullLiteral(Type::kNull);
  }

 private:
  bool script() const { return scope_.language == Language::kScript; }

  Expression Number(const Syntax& syntax, bool exact) {
    absl::StatusOr<Expression> number = NumberLiteral(syntax.text, exact);
    return number.ok() ? *std::move(number) : Refuse(syntax.place, MessageOf(number.status()));
  }

  Expression Interval(const Syntax& syntax) {
    const Expression count = Number(syntax.arguments[0], /*exact=*/false);
    const expr::TimeUnit unit = expr::FindTimeUnit(syntax.text).value_or(expr::TimeUnit());
    int64_t size = 0;
    if (!TypeOf(count).is_integer() ||
        __builtin_mul_overflow(count.literal().integer(), unit.ms + unit.months, &size)) {
      return Refuse(syntax.place, "this interval is too long");
    }
    return WordLiteral(unit.months != 0 ? Type::kMonths : Type::kInterval, size);
  }

  Expression Name(const Syntax& syntax) {
    const auto spell = [](const std::string& qualifier, const std::string& name) {
      return qualifier.empty() ? name : qualifier + "." + name;
    };
    for (const Scope::Entry& entry : scope_.entries) {
      if (entry.name != syntax.text || entry.qualifier != syntax.qualifier) continue;
      scope_.context->Spend(syntax.place, entry.value.ByteSizeLong());
      return entry.value;
    }
    for (const Scope::Entry& entry : scope_.entries) {
      if (entry.name != syntax.qualifier || TypeOf(entry.value).kind() != Type::kRow) continue;
      scope_.context->Spend(syntax.place, entry.value.ByteSizeLong());
      return Member(entry.value, syntax);
    }
    if (const std::string name = Lowercase(syntax.text);
        syntax.qualifier.empty() && (IsNiladic(name) || name == "pi")) {
      return CallBinder(scope_, syntax.place).Call(name, {});
    }
    if (std::optional<Expression> field = FieldNamedAlone(syntax)) return *std::move(field);

    const std::string given = spell(syntax.qualifier, syntax.text);
    if (!script() && std::ranges::count(scope_.aggregated, given, &Field::name) > 0) {
      return Refuse(syntax.place, Quoted(given) +
                                      " has no one value in a window; add it to key_by, "
                                      "or put it in an aggregate such as max()");
    }
    std::vector<std::string> names;
    std::vector<std::string> namesakes;
    for (const Scope::Entry& entry : scope_.entries) {
      names.push_back(spell(entry.qualifier, entry.name));
      if (entry.name == syntax.text) namesakes.push_back(names.back());
    }
    return Refuse(syntax.place, "unknown column " + Quoted(given) +
                                    (namesakes.empty() ? Suggestion(given, names)
                                                       : "; write " + Joined(namesakes, " or ")));
  }

  // In a script, a field of a ROW column can be named without the column, if that is unambiguous.
  std::optional<Expression> FieldNamedAlone(const Syntax& name) {
    std::vector<std::string> meanings;
    std::optional<Expression> found;
    const std::function<void(const Expression&, const std::string&)> search =
        [&](const Expression& row, const std::string& path) {
          if (row.type().kind() != proto::Type::ROW) return;
          for (int i = 0; i < row.type().names_size() && diagnostics_.ok(); ++i) {
            const bool is_it = row.type().names(i) == name.text;
            if (!is_it && row.type().children(i).kind() != proto::Type::ROW) continue;
            scope_.context->Spend(name.place, row.ByteSizeLong());
            const std::string inner = path + "." + row.type().names(i);
            if (!is_it) {
              search(BindField(row, i), inner);
            } else {
              meanings.push_back(inner);
              found = BindField(row, i);
            }
          }
        };
    for (const Scope::Entry& entry : scope_.entries) {
      if (script() && entry.qualifier == name.qualifier) search(entry.value, entry.name);
    }
    if (meanings.size() < 2) return found;
    return Refuse(name.place, fmt::format("{} is ambiguous: it could be {}", Quoted(name.text),
                                          Joined(meanings, " or ")));
  }

  Expression Member(Expression row, const Syntax& name) {
    const Type type = TypeOf(row);
    if (type.kind() != Type::kRow) {
      return Refuse(name.place, fmt::format("only a row has fields, and {} is asked of {}",
                                            Quoted(name.text), scope_.Spell(type)));
    }
    std::vector<std::string> names;
    for (const Field& field : type.fields()) {
      if (field.name == name.text) return BindField(std::move(row), static_cast<int>(names.size()));
      names.push_back(field.name);
    }
    return Refuse(name.place, "unknown field " + Quoted(name.text) + Suggestion(name.text, names));
  }

  Expression AnyCall(const Syntax& call) {
    if (IsAggregate(call, scope_)) return AggregateCall(call);
    if (call.text == ".") return Member(Bind(call.arguments[0]), call.arguments[1]);
    std::string_view name = call.text;
    std::vector<Expression> arguments;
    for (const auto& [shorthand, field] : kExtractShorthands) {
      if (shorthand != call.text) continue;
      name = "extract";
      arguments.push_back(TextLiteral(field));
    }
    const proto::PluginUse* const plugin = PluginCalledBy(call, scope_);
    if (plugin == nullptr && expr::OverloadsOf(name).empty() && name != "typeof" &&
        name != "overlaps") {
      return UnknownFunction(call);
    }
    if (call.over || call.distinct || call.ignore_nulls || !call.filter.empty()) {
      return Refuse(call.place, "only aggregates take DISTINCT, FILTER, IGNORE NULLS and OVER");
    }
    if (plugin != nullptr) return BindPluginScalar(call, *plugin, scope_);
    AddArguments(call, arguments);
    if (!diagnostics_.ok()) return NullLiteral(Type::kNull);
    if (name == "typeof" && !arguments.empty()) return TextLiteral(TypeOf(arguments[0]).ToSql());
    if (name == "overlaps" && arguments.size() == 2) return Overlaps(call.place, arguments);

    // The number of decimal places determines the result type, so it has to be a literal.
    if ((name == "round" || name == "truncate") && arguments.size() == 2 &&
        TypeOf(arguments[0]).kind() == Type::kDecimal && arguments[1].has_column() &&
        scope_.constant_of) {
      arguments[1] = scope_.constant_of(arguments[1].column()).value_or(arguments[1]);
    }

    const CallBinder calls(scope_, call.place);
    if (name == "cast" || name == "try_cast") {
      return calls.Cast(std::move(arguments[0]), call.type, name);
    }
    if (call.type != Type::kNull) return calls.Call(name, std::move(arguments), call.type);
    return calls.Call(name, std::move(arguments));
  }

  // In a job file 1.5 is a DOUBLE, except where another argument is a DECIMAL.
  void AddArguments(const Syntax& call, std::vector<Expression>& arguments) {
    const size_t first = arguments.size();
    bool exact = call.type.kind() == Type::kDecimal;
    for (const Syntax& argument : call.arguments) {
      arguments.push_back(Bind(argument));
      exact |= arguments.back().type().kind() == proto::Type::DECIMAL;
    }
    for (size_t i = 0; i < call.arguments.size() && exact; ++i) {
      if (call.arguments[i].kind != Syntax::Kind::kNumber) continue;
      arguments[first + i] = Number(call.arguments[i], /*exact=*/true);
    }
  }

  Expression AggregateCall(const Syntax& call) {
    if (call.over && !script() && !scope_.intercept) {
      return Refuse(call.place, "OVER belongs in the SELECT list of a query");
    }
    if (scope_.bind_aggregate) {
      return IsCompoundAggregate(call, scope_) ? BindCompoundAggregate(call, scope_, diagnostics_)
                                               : scope_.bind_aggregate(call);
    }
    return Refuse(
        call.place,
        fmt::format("{}() is an aggregate: it belongs in {}, and not inside another", call.text,
                    script() ? "SELECT or HAVING" : "a window's `aggregate` or `having`"));
  }

  // Each side is a start and an end, in either order, or a start and an interval.
  Expression Overlaps(size_t place, const std::vector<Expression>& periods) {
    const CallBinder calls(scope_, place);
    std::vector<Expression> starts;
    std::vector<Expression> ends;
    for (const Expression& period : periods) {
      const Type type = TypeOf(period);
      if (type.kind() != Type::kRow || type.fields().size() != 2) {
        return Refuse(place, "write (start, end) OVERLAPS (start, end)");
      }
      constexpr size_t kCopies = 4;
      scope_.context->Spend(place, kCopies * period.ByteSizeLong());
      const Expression first = BindField(period, 0);
      Expression second = BindField(period, 1);
      if (expr::IsInterval(TypeOf(second))) second = calls.Call("+", {first, second});
      starts.push_back(calls.Call("least", {first, second}));
      ends.push_back(calls.Call("greatest", {first, second}));
    }
    return calls.Call(
        "and", {calls.Call(">=", {ends[0], starts[1]}), calls.Call(">=", {ends[1], starts[0]})});
  }

  Expression UnknownFunction(const Syntax& call) {
    const std::string name = Quoted(script() ? absl::AsciiStrToUpper(call.text) : call.text);
    if (std::ranges::count(kUnsupported, call.text) > 0) {
      return Refuse(call.place, "the function " + name + " is not supported by this release");
    }
    if (std::ranges::count(kOfQueries, call.text) > 0) {
      return Refuse(call.place, "the function " + name + " is not supported here");
    }
    std::vector<std::string> names = ScalarFunctionNames();
    for (std::string& aggregate : AggregateFunctionNames()) names.push_back(std::move(aggregate));
    const PluginCatalog& plugins = scope_.context->plugins();
    if (const proto::PluginUse* other = plugins.Find(call.text)) {
      return Refuse(call.place, fmt::format("{} is {}, which no expression can call", name,
                                            SpellKind(other->function().kind())));
    }
    for (const auto kind : {proto::PluginFunction::SCALAR, proto::PluginFunction::AGGREGATE}) {
      for (std::string& own : plugins.NamesOf(kind)) names.push_back(std::move(own));
    }
    std::optional<std::string> nearest = Nearest(call.text, names);
    if (nearest && script()) absl::AsciiStrToUpper(&*nearest);
    return Refuse(call.place, "unknown function " + name +
                                  (nearest ? "; did you mean " + Quoted(*nearest) + "?" : ""));
  }

  Expression Refuse(size_t place, std::string_view message) {
    diagnostics_.Refuse(place, "{}", message);
    return NullLiteral(Type::kNull);
  }

  const Scope& scope_;
  Diagnostics& diagnostics_;
};

}  // namespace

void Scope::AddColumns(const Schema& schema, const std::string& qualifier) {
  for (const Field& field : schema) {
    entries.push_back(
        {qualifier, field.name, ColumnExpression(static_cast<int>(entries.size()), field.type)});
  }
}

Schema Scope::schema() const {
  Schema fields;
  for (const Entry& entry : entries) fields.push_back({entry.name, TypeOf(entry.value)});
  return fields;
}

Scope ScopeOf(const Schema& schema, PlanContext& context) {
  Scope scope{{&context}};
  scope.AddColumns(schema);
  return scope;
}

Expression Bind(const Syntax& syntax, const Scope& scope) { return Binder(scope).Bind(syntax); }

Expression BindAs(const Type& type, std::string_view what, const Syntax& syntax,
                  const Scope& scope) {
  Expression value = Bind(syntax, scope);
  if (const Type given = TypeOf(value);
      !expr::Widens(given, type) && expr::CommonType(given, type) != type) {
    scope.diagnostics().Refuse(syntax.place, "{} must be {}, and this is {}", what,
                               type == Type::kDouble ? "a number" : scope.Spell(type),
                               scope.Spell(given));
  }
  return CallBinder(scope, syntax.place).Cast(std::move(value), type);
}

Expression BindColumn(const Syntax& syntax, const Scope& scope) {
  Expression value = Bind(syntax, scope);
  if (expr::Involves(TypeOf(value), Type::kNull)) {
    scope.diagnostics().Refuse(syntax.place,
                               "NULL has no type here; write CAST(NULL AS {}) or the like",
                               scope.Spell(Type::kString));
  }
  return value;
}

Expression BindField(Expression row, int index) {
  if (row.call().function() == "row") return row.call().arguments(index);
  Expression field;
  *field.mutable_type() = row.type().children(index);
  field.mutable_call()->set_function(".");
  *field.mutable_call()->add_arguments() = std::move(row);
  *field.mutable_call()->add_arguments() = WordLiteral(Type::kInt, index);
  return field;
}

std::vector<std::string> ScalarFunctionNames() {
  std::set<std::string> names = {"typeof"};
  for (const std::string& name : expr::FunctionNames()) {
    if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos) {
      names.insert(name);
    }
  }
  for (const char* keyword : {"and", "or", "not", "in", "like", "case", "array", "map", "row"}) {
    names.erase(keyword);
  }
  for (const auto& [shorthand, field] : kExtractShorthands) names.emplace(shorthand);
  return {names.begin(), names.end()};
}

}  // namespace weir::planner
