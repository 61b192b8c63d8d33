#pragma once

#include <string>
#include <utility>
#include <vector>

#include "planner/plan/context.h"
#include "planner/plan/relation.h"

namespace weir::planner {

// Makes relations with one provenance. Each method adds the operation that it names and works out
// its columns. It rewrites nothing. After an error it still returns a relation.
class PlanBuilder {
 public:
  explicit PlanBuilder(Provenance provenance) : provenance_(std::move(provenance)) {}

  // Copies with a part of the provenance changed.
  PlanBuilder Of(std::string owner) const;
  PlanBuilder At(size_t place) const;
  PlanBuilder WithTtl(int64_t ttl_ms) const;

  const Provenance& provenance() const { return provenance_; }
  const Session& session() const { return provenance_.session; }
  const std::string& owner() const { return provenance_.owner; }
  Diagnostics& diagnostics() const { return session().diagnostics(); }

  template <typename... Args>
  void Refuse(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics().Refuse(provenance_.place, format, args...);
  }
  void RefuseWindowTime(const Attribute& column) const;

  proto::Expression Call(std::string_view name, Expressions arguments) const;
  proto::Expression Cast(proto::Expression value, const Type& type) const;

  // Gives `relation` this provenance, and hands it to the PlanContext.
  RelationPtr Add(Relation relation) const;
  RelationPtr Placeholder() const;  // To return after an error.

  // These pass on the streaming properties of their inputs. Missing `names` are made up.
  RelationPtr Project(RelationPtr input, const Expressions& values,
                      const std::vector<std::string>& names = {}) const;
  RelationPtr ProjectAs(RelationPtr input, Expressions values,
                        std::vector<Attribute> columns) const;
  RelationPtr Filter(RelationPtr input, Expressions conditions) const;
  RelationPtr Union(const std::vector<RelationPtr>& inputs) const;  // With equal column types.
  RelationPtr Unnest(RelationPtr input, const proto::Unnest& spec) const;

  RelationPtr Values(const std::vector<Expressions>& rows) const;  // With equal column types.
  RelationPtr Join(RelationPtr left, RelationPtr right, Relation::Join join) const;
  RelationPtr Windows(RelationPtr input, Relation::Windows windows) const;
  RelationPtr Aggregate(RelationPtr input, Relation::Aggregate aggregate) const;
  RelationPtr Over(RelationPtr input, Relation::Over over) const;
  RelationPtr RowNumber(RelationPtr input, Relation::RowNumber number) const;
  RelationPtr Output(RelationPtr input, Relation::Output output) const;

 private:
  Provenance provenance_;
};

// An Operator that is keyed by `keys`, and has the columns and changelog mode of `input`.
Relation KeyedOperatorOver(RelationPtr input, Expressions keys, proto::Node spec);
Expressions ColumnsAt(const Relation& relation, const ColumnSet& indexes);

// Appends the columns of `aggregates`, which read `input`.
void AddAggregateColumns(const Aggregates& aggregates, const Relation& input,
                         std::vector<Attribute>& columns);

// Whether a join's output has the right side's columns, and whether it pads a side with NULLs.
inline bool KeepsRight(proto::Join::Type type) {
  return type != proto::Join::SEMI && type != proto::Join::ANTI;
}
inline bool PadsLeft(proto::Join::Type type) {
  return type == proto::Join::RIGHT || type == proto::Join::FULL;
}
inline bool PadsRight(proto::Join::Type type) {
  return type == proto::Join::LEFT || type == proto::Join::FULL;
}

}  // namespace weir::planner
