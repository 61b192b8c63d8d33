#include "planner/binder/grouping.h"

#include <utility>

namespace weir::planner {

using proto::Expression;

Grouping::Grouping(RelationPtr input, Relation::Aggregate aggregate,
                   const std::vector<std::vector<int>>& sets, const PlanBuilder& builder)
    : input_(input) {
  const Expressions keys = aggregate.keys;
  for (const Expression& key : keys) Intern(key, keys_);
  for (const std::vector<int>& set : sets) {
    ColumnSet& own = sets_.emplace_back();
    for (const int index : set) own.insert(Intern(keys[index], keys_));
  }
  first_aggregate_ = static_cast<int>(keys_.size());
  if (sets_.size() == 1) {
    aggregate.keys = keys_;
    rows_ = builder.Aggregate(input, std::move(aggregate));
    return;
  }

  // Each row is repeated for each set, with NULL for the keys outside it, and the set's number.
  std::vector<RelationPtr> copies;
  for (const ColumnSet& set : sets_) {
    Expressions values = input->all_columns();
    std::vector<std::string> names(values.size());
    for (int i = 0; i < std::ssize(keys_); ++i) {
      values.push_back(set.contains(i) ? keys_[i] : NullLiteral(TypeOf(keys_[i])));
      names.push_back(input->Describe(keys_[i]).name);
    }
    values.push_back(WordLiteral(Type::kInt, std::ssize(copies)));
    names.emplace_back("grouping set");
    copies.push_back(builder.Project(input, values, names));
  }
  const RelationPtr expanded = builder.Union(copies);
  const Expressions columns = expanded->all_columns();
  aggregate.keys.assign(columns.begin() + input->width(), columns.end());
  rows_ = builder.Aggregate(expanded, std::move(aggregate));
  ++first_aggregate_;
}

Expression Grouping::Regroup(const Expression& value, const PlanBuilder& builder) const {
  return Replace(value, [&](const Expression& part) -> std::optional<Expression> {
    if (part.has_literal()) return part;
    if (const std::optional<int> key = FindExpression(keys_, part)) return rows_->column(*key);
    if (!part.has_column() || part.column() >= input_->width()) return std::nullopt;
    builder.Refuse(
        "{} has no one value in a group; add it to GROUP BY, or put it in an aggregate such as MAX",
        Quoted(input_->columns[part.column()].name));
    return NullLiteral(TypeOf(part));
  });
}

Expression Grouping::Flags(const Expressions& values, const PlanBuilder& builder) const {
  Expressions branches;
  for (int number = 0; number < std::ssize(sets_); ++number) {
    uint64_t flags = 0;
    for (const Expression& value : values) {
      const std::optional<int> key = FindExpression(keys_, value);
      if (!key) builder.Refuse("GROUPING takes what is in GROUP BY");
      flags = flags << 1 | (key && sets_[number].contains(*key) ? 0 : 1);
    }
    if (number + 1 < std::ssize(sets_)) {
      branches.push_back(builder.Call(
          "=", {rows_->column(first_aggregate_ - 1), WordLiteral(Type::kInt, number)}));
    }
    branches.push_back(WordLiteral(Type::kBigint, static_cast<int64_t>(flags)));
  }
  return branches.size() == 1 ? branches[0] : builder.Call("case", std::move(branches));
}

}  // namespace weir::planner
