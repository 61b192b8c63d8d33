#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "planner/catalog/catalog.h"
#include "planner/catalog/table_connectors.h"
#include "planner/plan/plan_builder.h"

namespace weir::planner {

// Binds queries against the tables and views of a catalog. Each table or view is bound once, so all
// its readers share one relation. A view is bound with the settings in force where it is read.
class TableResolver {
 public:
  // `catalog` and the settings that `setting` refers to outlive this, and may change.
  TableResolver(const Catalog& catalog, TableSetting setting)
      : catalog_(catalog), setting_(std::move(setting)) {}

  RelationPtr Bind(const Query& query, const PlanBuilder& builder);
  RelationPtr BindView(const NamedQuery& view, const PlanBuilder& builder);

  // Call this when a view may have changed its meaning.
  void ForgetViews() { views_.clear(); }

 private:
  // A table, a view, TABLE.bad or NAME.late.
  RelationPtr Read(const TableSyntax& syntax, const PlanBuilder& builder);
  RelationPtr ReadNamed(const TablePath& path, const std::vector<Option>& options,
                        const PlanBuilder& builder);

  const Catalog& catalog_;
  const TableSetting setting_;
  std::map<std::string, RelationPtr> views_;
  // By table and session time zone.
  std::map<std::pair<std::shared_ptr<const Table>, std::string>, RelationPtr> scans_;
  int view_depth_ = 0;
};

// `name` with a hash of `text`. This tells apart several things of one name, whatever their order.
std::string NameWithHash(const std::string& name, std::string_view text);

}  // namespace weir::planner
