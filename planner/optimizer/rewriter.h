#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/binder/expression_binder.h"
#include "planner/catalog/settings.h"
#include "planner/plan/relation.h"

namespace weir::planner {

// Makes relations, and rewrites as it does: steps without state merge, a filter sinks as far as it
// may, and what it meets on the way can become an interval join or a Top-N. Which columns are
// times, whether rows are updated, and by what key, is worked out here too.
//
// A filter never enters a step with state of another owner. So a view's state is shared by all that
// read it, and does not depend on them.
//
// After a mistake every method still returns a relation with the columns that it promises.
class Algebra {
 public:
  using JoinType = proto::Join::Type;
  using Aggregates = std::vector<proto::Aggregate>;

  // What OVER (...) says.
  struct Frame {
    Expressions partition;
    Expressions order;
    std::vector<proto::SortKey> directions;
    bool range = true;
    std::optional<int64_t> preceding;
    bool limit = false;  // Of ORDER BY ... LIMIT, for which no row is late.
  };

  Algebra(ScriptSettings settings, Language language, std::string owner, Diagnostics& diagnostics);

  // The same for another owner, or for mistakes at another place.
  Algebra Of(std::string owner) const;
  Algebra At(size_t place) const;
  Algebra WithTtls(int64_t left_ms, int64_t right_ms) const;
  Algebra JoiningSubquery(bool joins = true) const;  // See Relation::Step::joins_subquery.

  const ScriptSettings& settings() const { return settings_; }
  const std::string& owner() const { return owner_; }
  Diagnostics& diagnostics() const { return *diagnostics_; }

  template <typename... Args>
  void Refuse(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->Refuse(place_, format, args...);
  }

  // A scope without columns.
  Scope NewScope() const;
  proto::Expression Call(std::string_view name, Expressions arguments) const;
  proto::Expression Cast(proto::Expression value, const Type& type) const;

  // Completes a relation that needs no rewriting.
  RelationPtr Make(Relation relation) const;

  // In algebra.cc.
  RelationPtr Project(const RelationPtr& input, const Expressions& values,
                      const std::vector<std::string>& names = {}) const;
  RelationPtr Calculate(const RelationPtr& input, Calculation calculation,
                        std::vector<Attribute> columns) const;
  RelationPtr Filter(const RelationPtr& input, const Expressions& conditions) const;
  RelationPtr Unite(const std::vector<RelationPtr>& inputs) const;  // Of the same types.
  RelationPtr Unnest(const RelationPtr& input, const proto::Unnest& spec) const;
  RelationPtr Values(const std::vector<Expressions>& rows) const;  // Of the same types.

  // Makes the retractions of a table's changes exact. `unrepeated` is as in Relation::Step.
  RelationPtr Normalize(const RelationPtr& input, const ColumnSet& key,
                        const proto::Normalize& spec,
                        std::optional<ColumnSet> unrepeated = std::nullopt) const;
  RelationPtr Materialize(const RelationPtr& input, const ColumnSet& key,
                          proto::Materialize spec) const;

  // In aggregation.cc. An aggregation has the keys, then the aggregates. It is one of windows if
  // the keys include their start and end. `table` is the input's name, if it has one.
  RelationPtr AssignWindows(const RelationPtr& input, int time_column, WindowShape shape,
                            const Expressions& partition, const std::string& table) const;
  RelationPtr Aggregate(const RelationPtr& input, const Expressions& keys,
                        const Aggregates& aggregates) const;

  // In ranking.cc. The first two add columns to the input's.
  RelationPtr Over(const RelationPtr& input, const Frame& frame,
                   const Aggregates& aggregates) const;
  RelationPtr Number(const RelationPtr& input, const Frame& frame) const;

  // In joins.cc. `conditions` are over the columns of both sides.
  RelationPtr Join(JoinType type, const RelationPtr& left, const RelationPtr& right,
                   const Expressions& conditions) const;
  RelationPtr TemporalJoin(JoinType type, const RelationPtr& left, const RelationPtr& right,
                           const Expressions& conditions, const proto::Expression& time) const;

 private:
  // Each puts below or into `input` what it can of `conditions`, and leaves the rest there.
  RelationPtr FilterCalculation(const RelationPtr& input, Expressions& conditions) const;
  RelationPtr FilterAggregation(const RelationPtr& input, Expressions& conditions) const;
  RelationPtr FilterJoin(const RelationPtr& input, Expressions& conditions) const;
  RelationPtr FilterNumbered(const RelationPtr& input, Expressions& conditions) const;

  // A step with one input, whose columns it has.
  Relation Carrying(const RelationPtr& input, Relation::Step step) const;

  RelationPtr WithBounds(const RelationPtr& input, Expressions values, const WindowShape& shape,
                         const Attribute& time) const;
  RelationPtr Aggregation(const RelationPtr& input, Relation::Step step,
                          const Aggregates& aggregates) const;
  RelationPtr WindowAggregation(const RelationPtr& input, const Relation::Windows& windows,
                                const Expressions& keys, const Aggregates& aggregates) const;
  RelationPtr AggregateOverWindows(const RelationPtr& input, const Expressions& keys,
                                   Aggregates aggregates) const;
  RelationPtr Rank(const Relation::Numbered& numbered, int64_t first, int64_t last) const;

  ScriptSettings settings_;
  Language language_;
  std::string owner_;
  size_t place_ = 0;
  int64_t right_ttl_ms_;
  bool joins_subquery_ = false;
  Diagnostics* diagnostics_;
};

// If `values` include the start and end of event-time windows of `relation`, that end.
std::optional<proto::Expression> WindowEndAmong(const Expressions& values,
                                                const Relation& relation);

// The last millisecond of the window that ends at `end`.
proto::Expression LastMoment(const proto::Expression& end, const Algebra& algebra);

// Moves the conditions that pass `test` out of `conditions`, and returns them. One that is random
// stays, since it matters how often it is asked.
Expressions Extract(Expressions& conditions,
                    const std::function<bool(const proto::Expression&)>& test);

}  // namespace weir::planner
