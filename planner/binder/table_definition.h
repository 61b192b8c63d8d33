// Checks CREATE TABLE, and builds the relations that read and write a table.
#pragma once

#include <memory>

#include "planner/catalog/table_connectors.h"
#include "planner/parser/statement.h"
#include "planner/plan/plan_builder.h"

namespace weir::planner {

// Checks everything except the options, which are checked when the table is used.
// `like` may be null.
Table DefineTable(CreateTable create, const Table* like, const PlanBuilder& builder);

// The relation that reads `table`: its source, a Normalize if the source gives a changelog or
// upserts, and its computed columns.
RelationPtr ReadTable(const std::shared_ptr<const Table>& table, const TableSetting& setting,
                      const PlanBuilder& builder);

// Adds a Normalize to `scan`, a source of changes or upserts. Operators rely on each retraction
// being an exact copy of an earlier row, and the Normalize ensures that. `unrepeated` has the
// columns whose value in a retraction differs from the row's, such as an offset.
RelationPtr NormalizeTable(RelationPtr scan, const TableSource& plan, ColumnSet unrepeated,
                           const ScriptSettings& settings, const PlanBuilder& builder);

// Reorders and casts the rows of an INSERT, to match the columns that are written to `table`.
RelationPtr FitToTable(RelationPtr rows, const Insert& insert, const Table& table,
                       const PlanBuilder& builder);

// The Output that writes `rows`, which have the written columns of `table`, to its sink. The
// optimizer checks their changelog mode against the sink's, and adds a materializer if needed.
RelationPtr WriteTable(RelationPtr rows, const Table& table, const TableSink& sink,
                       const ScriptSettings& settings, const PlanBuilder& builder);

}  // namespace weir::planner
