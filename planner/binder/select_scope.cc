#include "planner/binder/select_scope.h"

#include <algorithm>
#include <array>
#include <utility>

#include "expr/aggregates/aggregate_function.h"
#include "planner/binder/aggregates.h"
#include "planner/binder/subqueries.h"

namespace weir::planner {
namespace {

using proto::Expression;

Expression PlaceholderFor(Placeholder kind, size_t index, const Type& type) {
  return ColumnExpression(kind * kOuterColumns + static_cast<int>(index), type);
}

bool ContainsVariance(const Syntax& syntax) {
  return (syntax.kind == Syntax::Kind::kCall &&
          (syntax.text.starts_with("stddev") || syntax.text.starts_with("var"))) ||
         std::ranges::any_of(syntax.arguments, ContainsVariance);
}

// Compares two expressions, ignoring their places in the text.
bool SameSyntax(const Syntax& left, const Syntax& right) {
  return left.kind == right.kind && left.text == right.text &&
         std::ranges::equal(left.arguments, right.arguments, SameSyntax);
}

// The literal that the column `index` of `relation` always holds, if there is one.
std::optional<Expression> ConstantIn(RelationPtr relation, int index) {
  if (index >= relation->width()) return std::nullopt;  // A placeholder.
  for (;; relation = relation->inputs[0]) {
    if (relation->as<Relation::Filter>() != nullptr) continue;
    const auto* project = relation->as<Relation::Project>();
    if (project == nullptr) return std::nullopt;
    const Expression& value = project->select[index];
    if (!value.has_column()) return value.has_literal() ? std::optional(value) : std::nullopt;
    index = value.column();
  }
}

}  // namespace

bool Contains(const Expression& value, Placeholder kind) {
  return std::ranges::any_of(ColumnsOf(value),
                             [kind](int column) { return column / kOuterColumns == kind; });
}

Expression ReplacePlaceholders(const Expression& value, Placeholder kind,
                               const std::function<Expression(int)>& value_of) {
  return Replace(value, [&](const Expression& part) -> std::optional<Expression> {
    if (!part.has_column() || part.column() / kOuterColumns != kind) return std::nullopt;
    return value_of(part.column() % kOuterColumns);
  });
}

bool IsGroupWindow(std::string_view function) {
  return function == "tumble" || function == "hop" || function == "session";
}

bool IsCallOf(const Syntax& syntax, std::string_view function) {
  return syntax.kind == Syntax::Kind::kCall && syntax.text == function;
}

SelectScope::SelectScope(const Query& query, const TableNames& tables, const NamedRows& from,
                         const NamedRows* outer, const PlanBuilder& builder)
    : query_(query),
      tables_(tables),
      from_(from),
      builder_(builder),
      diagnostics_(builder.diagnostics()),
      scope_{builder.session()} {
  scope_.intercept = [this](const Syntax& syntax) { return Intercept(syntax); };
  // A grouping set that leaves a column out makes it NULL.
  if (query.grouping_sets.size() <= 1) {
    scope_.constant_of = [this](int column) { return ConstantIn(from_.rows, column); };
  }
  from_.AddTo(scope_);
  if (outer == nullptr) return;
  NamedRows around = *outer;
  for (NamedRows::Name& each : around.names) each.value = Shift(each.value, kOuterColumns);
  around.AddTo(scope_);
}

Expression SelectScope::BindKey(const Syntax& key) { return Own(Bind(key, scope_), key.place); }

Expression SelectScope::BindWhere(const Syntax& condition) {
  return BindAs(Type::kBoolean, "WHERE", condition, scope_);
}

std::optional<Expression> SelectScope::BindSought(const Syntax& test) {
  if (test.text != "in") return std::nullopt;
  Expression sought = Own(Bind(test.arguments[0], scope_), test.place);
  if (!ReadsOnly(sought, 0, kOuterColumns)) {
    diagnostics_.Refuse(test.place, "here IN looks for a value of the row itself");
  }
  return sought;
}

SelectScope::Clauses SelectScope::BindClauses(const Syntax* window, const Expressions& keys) {
  window_ = window;
  keys_ = keys;
  Scope scope = scope_;
  scope.bind_aggregate = [this](const Syntax& call) { return AggregateCall(call); };
  clause_scope_ = &scope;
  for (const SelectItem& item : query_.items) AddItem(item, scope);
  Expressions values;
  for (size_t i = 0; i < clauses_.items.size(); ++i) {
    values.push_back(clauses_.items[i].value);
    scope.entries.push_back({"", clauses_.names[i], clauses_.items[i].value});
  }
  const auto condition = [&](const std::optional<Syntax>& syntax, std::string_view clause) {
    if (!syntax) return Placed{WordLiteral(Type::kBoolean, 1)};
    return Placed{Own(BindAs(Type::kBoolean, clause, *syntax, scope), syntax->place),
                  syntax->place};
  };
  clauses_.having = condition(query_.having, "HAVING");
  if (Contains(clauses_.having.value, kOver))
    diagnostics_.Refuse(clauses_.having.place, "HAVING cannot hold OVER");
  clauses_.qualify = condition(query_.qualify, "QUALIFY");
  for (const OrderItem& item : query_.order_by) {
    const std::optional<Expression> selected = SelectedBy(item, values, clauses_.names);
    const size_t place = item.value.place;
    clauses_.order.push_back({selected ? *selected : Own(Bind(item.value, scope), place), place});
  }
  clause_scope_ = nullptr;
  return std::move(clauses_);
}

void SelectScope::AddItem(const SelectItem& item, const Scope& scope) {
  const Syntax& value = item.value;
  if (value.kind != Syntax::Kind::kStar) {
    std::string name = fmt::format("EXPR${}", clauses_.items.size());
    if (value.kind == Syntax::Kind::kName) name = value.text;
    if (IsCallOf(value, ".")) name = value.arguments[1].text;
    AddOutput({Own(Bind(value, scope), value.place), value.place},
              item.alias ? item.alias->text : name);
    return;
  }
  const size_t before = clauses_.items.size();
  for (const NamedRows::Name& each : from_.names) {
    if (value.qualifier.empty() ? each.only_qualified : each.qualifier != value.qualifier) continue;
    // As in Flink, a second column named `id` becomes `id0`.
    std::string name = each.name;
    for (int count = 0; std::ranges::count(clauses_.names, name) > 0; ++count) {
      name = each.name + std::to_string(count);
    }
    AddOutput({each.value, value.place}, name);
  }
  if (clauses_.items.size() == before && !ExpandRow(value, scope)) {
    diagnostics_.Refuse(value.place, "FROM has no table {}", Quoted(value.qualifier));
  }
}

bool SelectScope::ExpandRow(const Syntax& star, const Scope& scope) {
  const auto row = std::ranges::find(scope.entries, star.qualifier, &Scope::Entry::name);
  if (row == scope.entries.end() || TypeOf(row->value).kind() != Type::kRow) return false;
  const Type type = TypeOf(Own(row->value, star.place));
  for (int i = 0; i < std::ssize(type.fields()); ++i) {
    AddOutput({BindField(row->value, i), star.place}, type.fields()[i].name);
  }
  return true;
}

void SelectScope::AddOutput(Placed item, const std::string& name) {
  constexpr size_t kMostItems = 1024;
  if (clauses_.items.size() == kMostItems) {
    return diagnostics_.Refuse(item.place, "a query has at most {} columns", kMostItems);
  }
  clauses_.items.push_back(std::move(item));
  clauses_.names.push_back(name);
}

std::optional<Expression> SelectScope::Intercept(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::kSubquery) return SubqueryValue(syntax);
  if (syntax.kind != Syntax::Kind::kCall) return std::nullopt;
  if (syntax.over) return Ranking(syntax);
  if (syntax.text == "grouping" || syntax.text == "grouping_id") {
    Expressions values;
    for (const Syntax& each : syntax.arguments) values.push_back(Bind(each, scope_));
    calls_.flags.push_back(std::move(values));
    return PlaceholderFor(kGroupingFlags, calls_.flags.size() - 1, Type::kBigint);
  }
  return WindowProperty(syntax);
}

// TUMBLE_START, HOP_END, SESSION_ROWTIME and the like.
std::optional<Expression> SelectScope::WindowProperty(const Syntax& call) {
  const size_t cut = std::min(call.text.find('_'), call.text.size());
  const std::string function = call.text.substr(0, cut);
  constexpr std::array<std::string_view, 4> kProperties = {"_start", "_end", "_rowtime",
                                                           "_proctime"};
  const auto index = std::ranges::find(kProperties, call.text.substr(cut)) - kProperties.begin();
  if (!IsGroupWindow(function) || index == std::ssize(kProperties)) return std::nullopt;
  if (window_ == nullptr || window_->text != function || clause_scope_ == nullptr ||
      !std::ranges::equal(call.arguments, window_->arguments, SameSyntax)) {
    diagnostics_.Refuse(call.place, "this needs GROUP BY {}(...) with the same arguments",
                        function);
    return NullLiteral(Type::kNull);
  }
  return keys_[keys_.size() - 3 + std::min<size_t>(index, 2)];
}

Expression SelectScope::SubqueryValue(const Syntax& syntax) {
  const auto value_of = [&](Subquery scalar) {
    if (!diagnostics_.ok()) return NullLiteral(Type::kNull);
    const Type type = scalar.rows->columns[0].type;
    calls_.scalars.push_back({syntax.place, std::move(scalar)});
    return PlaceholderFor(kScalar, calls_.scalars.size() - 1, type);
  };
  Subquery subquery = BindSubquery(*syntax.query, tables_, &from_, builder_);
  if (syntax.text != "scalar") {
    return TestSubquery(subquery, BindSought(syntax), value_of, builder_.At(syntax.place));
  }
  if (subquery.width != 1) {
    diagnostics_.Refuse(syntax.place, "this subquery must give one column");
  }
  return value_of(std::move(subquery));
}

// Binds ROW_NUMBER. Empty for an aggregate with OVER, which AggregateCall binds later.
std::optional<Expression> SelectScope::Ranking(const Syntax& call) {
  constexpr std::array<std::string_view, 5> kOthers = {"rank", "dense_rank", "ntile",
                                                       "percent_rank", "cume_dist"};
  if (std::ranges::count(kOthers, call.text) > 0) {
    diagnostics_.Refuse(call.place, "{} is not supported on a stream; ROW_NUMBER is", call.text);
  }
  if (call.text != "row_number" || clause_scope_ == nullptr) {
    if (clause_scope_ != nullptr) return std::nullopt;
    diagnostics_.Refuse(call.place, "OVER belongs in SELECT; filter in a query around this one");
    return NullLiteral(Type::kNull);
  }
  if (!call.arguments.empty()) diagnostics_.Refuse(call.place, "ROW_NUMBER takes no arguments");
  OverCall over{call.place, FrameOf(*call.over)};
  if (over.frame.order.empty()) diagnostics_.Refuse(call.place, "ROW_NUMBER needs an ORDER BY");
  return AddOver(std::move(over), Type::kBigint);
}

Expression SelectScope::AggregateCall(const Syntax& call) {
  proto::Aggregate aggregate =
      BindAggregate(call, call.over ? *clause_scope_ : scope_, diagnostics_);
  if (expr::FunctionOf(aggregate).needs_window) {
    diagnostics_.Refuse(call.place, "firing() is for the windows of job files");
  }
  const Type type = TypeOfAggregate(aggregate);
  VisitExpressions(aggregate, [&](const Expression& each) {
    if (Contains(Own(each, call.place), kOver) || (!call.over && Contains(each, kGroupingFlags))) {
      diagnostics_.Refuse(call.place, "an aggregate cannot hold OVER or GROUPING");
    }
  });
  if (call.over) return AddOver({call.place, FrameOf(*call.over), std::move(aggregate)}, type);
  if (!type.is_integer() ||
      !std::ranges::any_of(query_.items, ContainsVariance, &SelectItem::value)) {
    return AddAggregate(std::move(aggregate), type);
  }
  // In a query that also has a variance, stored state holds an integer AVG as a SUM and a COUNT.
  // Any SUM may be shared with such an AVG, and so is a wide DECIMAL that cannot overflow.
  const Type wide = Type::Decimal(Type::kMaxDecimalDigits, 0);
  const auto wide_sum = [&] {
    aggregate.set_function(proto::Aggregate::SUM);
    *aggregate.mutable_type() = ToProto(wide);
    return AddAggregate(aggregate, wide);
  };
  if (call.text == "sum" && !aggregate.has_plugin()) return builder_.Cast(wide_sum(), type);
  if (aggregate.function() != proto::Aggregate::AVG)
    return AddAggregate(std::move(aggregate), type);
  const Expression sum = wide_sum();
  Syntax part = call;
  part.text = "count";
  const Expression count = AggregateCall(part);
  // Decimal division rounds, but an integer AVG truncates. So subtract the remainder first.
  const Expression multiple = builder_.Call("-", {sum, builder_.Call("%", {sum, count})});
  return builder_.Cast(builder_.Call("/", {multiple, count}), type);
}

Expression SelectScope::AddAggregate(proto::Aggregate aggregate, const Type& type) {
  const auto same = std::ranges::find_if(
      calls_.aggregates, [&](proto::Aggregate& known) { return ShareAggregate(aggregate, known); });
  const size_t index = same - calls_.aggregates.begin();
  if (same == calls_.aggregates.end()) calls_.aggregates.push_back(std::move(aggregate));
  return PlaceholderFor(kAggregate, index, type);
}

Expression SelectScope::AddOver(OverCall over, const Type& type) {
  calls_.overs.push_back(std::move(over));
  return PlaceholderFor(kOver, calls_.overs.size() - 1, type);
}

Frame SelectScope::FrameOf(const OverClause& over) {
  const auto bind = [&](const Syntax& syntax) {
    Expression value = Own(Bind(syntax, *clause_scope_), syntax.place);
    if (Contains(value, kOver)) diagnostics_.Refuse(syntax.place, "OVER cannot hold another");
    return value;
  };
  return BindFrame(over, query_, bind, builder_);
}

Expression SelectScope::Own(Expression value, size_t place) {
  if (Contains(value, kOuter)) {
    diagnostics_.Refuse(place, "a column of an outer query is supported only in WHERE");
  }
  return value;
}

}  // namespace weir::planner
