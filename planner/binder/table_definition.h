// What CREATE TABLE means: the checked table, and the relations that read and write it.
#pragma once

#include <functional>
#include <memory>

#include "planner/catalog/table_connectors.h"
#include "planner/optimizer/rewriter.h"
#include "planner/parser/statement.h"
#include "planner/physical/graph_generator.h"

namespace weir::planner {

// Checks all but the options, which matter only once the table is used. `like` may be null.
Table DefineTable(CreateTable create, const Table* like, const Algebra& algebra);

// The table's rows, with its computed columns. `setting_of` must outlive the relation.
RelationPtr ScanTable(const std::shared_ptr<const Table>& table,
                      const std::function<TableSetting(const ScriptSettings&)>& setting_of,
                      const Algebra& algebra);

// The rows of an INSERT, as the columns that `table` has written.
RelationPtr FitToTable(const RelationPtr& rows, const Insert& insert, const Table& table,
                       const Algebra& algebra);

// `rows` have been fitted to the table.
Destination WriteTable(RelationPtr rows, const Table& table, const TableSetting& setting,
                       const Algebra& algebra);

}  // namespace weir::planner
