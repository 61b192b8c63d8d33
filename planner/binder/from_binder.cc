// Binds FROM: tables, window table functions, UNNEST and joins, and the names of their columns.

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/text.h"
#include "common/time/calendar.h"
#include "common/time/duration.h"
#include "planner/binder/query_binder.h"

namespace weir::planner {
namespace {

using proto::Expression;
using FromKind = TableSyntax::Kind;
using Name = NamedRows::Name;

constexpr int64_t kMostWindowsOfARow = 100'000;
constexpr int64_t kLongestWindowMs = int64_t{10'000} * 366 * kDayMs;

// Names the columns of `rows` from `first` on.
void AddNames(const std::string& qualifier, int first, NamedRows& named) {
  for (int index = first; index < named.rows->width(); ++index) {
    named.names.push_back({qualifier, named.rows->columns[index].name, named.rows->column(index)});
  }
}

std::vector<Name*> Unqualified(const std::string& name, std::vector<Name>& names) {
  std::vector<Name*> found;
  for (Name& each : names) {
    if (each.name == name && !each.only_qualified) found.push_back(&each);
  }
  return found;
}

class FromBinder {
 public:
  FromBinder(const Query& query, const TableNames& tables, const PlanBuilder& builder)
      : query_(query), tables_(tables), builder_(builder), diagnostics_(builder.diagnostics()) {}

  NamedRows Bind(const TableSyntax& syntax) {
    const PlanBuilder here = builder_.At(syntax.place);
    NamedRows named;
    if (syntax.kind == FromKind::kJoin) {
      named = Join(syntax, here);
      if (!syntax.alias) return named;
      named = {Flatten(named, here)};
    } else if (syntax.kind == FromKind::kName) {
      named = Read(syntax, here);
    } else if (syntax.kind == FromKind::kQuery) {
      named.rows = BindQuery(*syntax.query, tables_, here);
    } else if (syntax.kind == FromKind::kWindow) {
      named.rows = Windows(syntax, here);
    } else {
      return Unnest({here.Values({{WordLiteral(Type::kBoolean, 1)}})}, syntax, false);
    }
    named.rows = Rename(named.rows, syntax.columns, here);
    AddNames(QualifierOf(syntax), 0, named);
    return named;
  }

 private:
  static std::string QualifierOf(const TableSyntax& syntax) {
    if (syntax.alias) return syntax.alias->text;
    return syntax.kind == FromKind::kName ? syntax.path.back().text : "";
  }

  NamedRows Read(const TableSyntax& syntax, const PlanBuilder& here) const {
    const auto named = tables_.with.find(syntax.path[0].text);
    if (syntax.path.size() == 1 && named != tables_.with.end()) return {named->second};
    return {.rows = tables_.read(syntax, here), .table = syntax.path.back().text};
  }

  static RelationPtr Flatten(const NamedRows& named, const PlanBuilder& here) {
    Expressions values;
    std::vector<std::string> names;
    for (const Name& each : named.names) {
      if (each.only_qualified) continue;
      values.push_back(each.value);
      names.push_back(each.name);
    }
    return here.Project(named.rows, values, names);
  }

  RelationPtr Windows(const TableSyntax& syntax, const PlanBuilder& here) {
    if (!diagnostics_.ok()) return here.Placeholder();
    const NamedRows input = Bind(syntax.inputs[0]);
    if (!syntax.partition_by.empty() && syntax.path[0].text != "session") {
      here.Refuse("only SESSION takes PARTITION BY");
    }
    Expressions partition;
    for (const Syntax& key : syntax.partition_by) {
      partition.push_back(weir::planner::Bind(key, ScopeFor(input)));
    }
    for (const char* bound : {"window_start", "window_end", "window_time"}) {
      if (std::ranges::count(input.rows->columns, bound, &Attribute::name) == 0) continue;
      here.Refuse(
          "the window function adds a column {}, and its input has one; rename that with AS",
          bound);
    }
    return BindWindows(input, syntax.path[0].text, syntax.arguments, partition, here);
  }

  NamedRows Unnest(NamedRows left, const TableSyntax& syntax, bool outer) const {
    const PlanBuilder here = builder_.At(syntax.place);
    proto::Unnest spec;
    *spec.mutable_collection() = weir::planner::Bind(syntax.arguments[0], ScopeFor(left));
    spec.set_outer(outer);
    spec.set_ordinality(syntax.ordinality);
    const int width = left.rows->width();
    NamedRows named{here.Unnest(left.rows, spec), std::move(left.names)};
    if (!syntax.columns.empty()) {
      std::vector<Identifier> names;
      names.reserve(left.rows->columns.size());
      for (const Attribute& column : left.rows->columns)
        names.push_back({column.name, syntax.place});
      names.insert(names.end(), syntax.columns.begin(), syntax.columns.end());
      if (std::ssize(names) != named.rows->width()) {
        here.Refuse("this gives {}, and has {}", Counted(named.rows->width() - width, "column"),
                    Counted(std::ssize(syntax.columns), "name"));
      }
      named.rows = Rename(named.rows, names, here);
    }
    AddNames(QualifierOf(syntax), width, named);
    // In UNNEST(tags) AS tag, the alias also names the one column.
    if (syntax.alias && syntax.columns.empty() && named.rows->width() == width + 1) {
      named.names.back().name = syntax.alias->text;
    }
    return named;
  }

  NamedRows JoinUnnest(NamedRows left, const TableSyntax& syntax, const PlanBuilder& here) const {
    const bool outer = syntax.join_type == TableSyntax::JoinType::kLeft;
    NamedRows named = Unnest(std::move(left), syntax.inputs[1], outer);
    const Expressions conditions = ConditionsOf(syntax, named);
    if (syntax.natural || !syntax.using_columns.empty() ||
        (outer ? !conditions.empty() : syntax.join_type != TableSyntax::JoinType::kInner)) {
      here.Refuse("UNNEST takes a CROSS or INNER JOIN, or a LEFT JOIN ... ON TRUE");
    }
    named.rows = here.Filter(named.rows, conditions);
    return named;
  }

  NamedRows Join(const TableSyntax& syntax, const PlanBuilder& here) {
    NamedRows left = Bind(syntax.inputs[0]);
    const TableSyntax& second = syntax.inputs[1];
    if (second.kind == FromKind::kUnnest) return JoinUnnest(std::move(left), syntax, here);
    NamedRows right = Bind(second);
    if (syntax.inputs[0].as_of) here.Refuse("FOR SYSTEM_TIME belongs on the right side of a join");
    for (Name& each : right.names) each.value = Shift(each.value, left.rows->width());
    const std::string qualifier = QualifierOf(second);
    if (!qualifier.empty() && std::ranges::count(left.names, qualifier, &Name::qualifier) > 0) {
      builder_.At(second.place)
          .Refuse("{} is in FROM twice; give one another name with AS", Quoted(qualifier));
    }

    NamedRows both;
    Expressions conditions = MergeColumns(syntax, left, right, both.names, here);
    both.names.insert(both.names.end(), left.names.begin(), left.names.end());
    both.names.insert(both.names.end(), right.names.begin(), right.names.end());
    if (syntax.condition) conditions = ConditionsOf(syntax, both);
    // TableSyntax::JoinType has the same values as proto::Join::Type.
    Relation::Join join{static_cast<proto::Join::Type>(syntax.join_type), std::move(conditions)};
    if (second.as_of) {
      join.as_of = weir::planner::Bind(*second.as_of, ScopeFor(left));
      const PlanBuilder as_of = here.At(second.as_of->place);
      const RelationPtr versions =
          as_of.Add({Relation::VersionedTable(), {right.rows}, right.rows->columns});
      both.rows = as_of.Join(left.rows, versions, std::move(join));
    } else {
      const int64_t left_ttl_ms = HintedTtl(query_, syntax.inputs[0], builder_);
      join.right_ttl_ms = HintedTtl(query_, second, builder_);
      both.rows = here.WithTtl(left_ttl_ms).Join(left.rows, right.rows, std::move(join));
    }
    return both;
  }

  // USING and NATURAL. Returns their conditions, and adds to `merged` the columns that they make.
  static Expressions MergeColumns(const TableSyntax& syntax, NamedRows& left, NamedRows& right,
                                  std::vector<Name>& merged, const PlanBuilder& here) {
    std::vector<Identifier> shared = syntax.using_columns;
    for (const Name& each : left.names) {
      if (syntax.natural && !each.only_qualified && !Unqualified(each.name, right.names).empty()) {
        shared.push_back({each.name, syntax.place});
      }
    }
    Expressions conditions;
    for (const Identifier& column : shared) {
      const std::vector<Name*> lefts = Unqualified(column.text, left.names);
      const std::vector<Name*> rights = Unqualified(column.text, right.names);
      if (lefts.size() != 1 || rights.size() != 1) {
        here.At(column.place).Refuse("each side must have one column {}", Quoted(column.text));
        break;
      }
      lefts[0]->only_qualified = rights[0]->only_qualified = true;
      const Expressions values = {lefts[0]->value, rights[0]->value};
      conditions.push_back(here.At(column.place).Call("=", values));
      const bool padded = syntax.join_type == TableSyntax::JoinType::kRight ||
                          syntax.join_type == TableSyntax::JoinType::kFull;
      merged.push_back({"", column.text, padded ? here.Call("coalesce", values) : values[0]});
    }
    return conditions;
  }

  Expressions ConditionsOf(const TableSyntax& join, const NamedRows& named) const {
    if (!join.condition) return {};
    return Conjuncts(BindAs(Type::kBoolean, "ON", *join.condition, ScopeFor(named)));
  }

  Scope ScopeFor(const NamedRows& named) const {
    Scope scope{builder_.session()};
    named.AddTo(scope);
    return scope;
  }

  const Query& query_;
  const TableNames& tables_;
  const PlanBuilder& builder_;
  Diagnostics& diagnostics_;
};

}  // namespace

void NamedRows::AddTo(Scope& scope) const {
  std::set<std::pair<std::string, std::string>> hidden;
  for (const Scope::Entry& entry : scope.entries) hidden.emplace(entry.qualifier, entry.name);
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> meanings;
  for (const Name& each : names) {
    for (const std::string& qualifier : std::set<std::string>{"", each.qualifier}) {
      if ((qualifier.empty() && each.only_qualified) || hidden.contains({qualifier, each.name})) {
        continue;
      }
      scope.entries.push_back({qualifier, each.name, each.value});
      meanings[{qualifier, each.name}].push_back(
          each.qualifier.empty() ? each.name : each.qualifier + "." + each.name);
    }
  }
  scope.context->Spend(0, names.size());
  std::erase_if(meanings, [](const auto& entry) { return entry.second.size() == 1; });
  scope.intercept = [meanings = std::move(meanings), next = std::move(scope.intercept),
                     &diagnostics =
                         scope.diagnostics()](const Syntax& syntax) -> std::optional<Expression> {
    const auto found = meanings.find({syntax.qualifier, syntax.text});
    if (syntax.kind == Syntax::Kind::kName && found != meanings.end()) {
      diagnostics.Refuse(syntax.place, "{} is ambiguous: it could be {}", Quoted(syntax.text),
                         Joined(found->second, " or "));
    }
    return next ? next(syntax) : std::nullopt;
  };
}

NamedRows BindFrom(const Query& query, const TableNames& tables, const PlanBuilder& builder) {
  if (!query.from) return {builder.Values({{WordLiteral(Type::kBoolean, 1)}})};
  if (query.from->as_of) {
    builder.At(query.from->place).Refuse("FOR SYSTEM_TIME belongs on the right side of a join");
  }
  return FromBinder(query, tables, builder).Bind(*query.from);
}

int64_t HintedTtl(const Query& query, const TableSyntax& table, const PlanBuilder& builder) {
  for (const Option& hint : query.state_ttls) {
    if (!(table.alias && table.alias->text == hint.key.text) &&
        !(table.kind == FromKind::kName && table.path.back().text == hint.key.text)) {
      continue;
    }
    const absl::StatusOr<int64_t> ttl_ms = ParseDuration(hint.value.text);
    if (ttl_ms.ok() && *ttl_ms >= 0) return *ttl_ms;
    builder.At(hint.value.place).Refuse("this is not a duration such as '1d'");
  }
  return builder.provenance().ttl_ms;
}

int64_t BindInterval(const Syntax& syntax, const PlanBuilder& builder) {
  const Expression value = Bind(syntax, Scope{builder.session()});
  if (TypeOf(value) != Type::kInterval || !value.literal().has_integer()) {
    builder.At(syntax.place)
        .Refuse("this must be a constant of days or less, as in INTERVAL '5' MINUTE");
  }
  return value.literal().integer();
}

RelationPtr BindWindows(const NamedRows& input, const std::string& function,
                        const std::vector<Syntax>& arguments, const Expressions& partition,
                        const PlanBuilder& builder) {
  Scope scope{builder.session()};
  input.AddTo(scope);
  const Expression time = Bind(arguments[0], scope);
  if (!time.has_column()) builder.At(arguments[0].place).Refuse("a window's time is a column");

  size_t next = 1;
  const auto length = [&] {
    const int64_t length_ms = BindInterval(arguments[next], builder);
    if (length_ms <= 0) builder.At(arguments[next].place).Refuse("this must be more than zero");
    if (length_ms > kLongestWindowMs) {
      builder.At(arguments[next].place).Refuse("this must be at most 10,000 years");
    }
    ++next;
    return std::max<int64_t>(length_ms, 1);
  };
  WindowShape shape;
  shape.slide_ms = length();
  shape.size_ms = function == "hop" || function == "cumulate" ? length() : shape.slide_ms;
  if (function == "session") shape.shape = proto::Window::SESSION;
  if (function == "cumulate" && shape.size_ms != shape.slide_ms) {
    shape.shape = proto::Window::CUMULATIVE;
  }
  if (next < arguments.size()) {
    const bool cumulative = shape.shape == proto::Window::CUMULATIVE;
    shape.offset_ms =
        BindInterval(arguments[next], builder) % (cumulative ? shape.size_ms : shape.slide_ms);
  }
  if (function == "cumulate" && shape.size_ms % shape.slide_ms != 0) {
    builder.Refuse("the size of CUMULATE must be a whole number of steps");
  }
  if (shape.size_ms / shape.slide_ms > kMostWindowsOfARow) {
    builder.Refuse("a row would be in {}, and the limit is {}",
                   Counted(shape.size_ms / shape.slide_ms, "window"),
                   Counted(kMostWindowsOfARow, "window"));
  }
  if (!builder.diagnostics().ok()) return input.rows;
  return builder.At(arguments[0].place)
      .Windows(input.rows, {time.column(), shape, partition, input.table});
}

}  // namespace weir::planner
