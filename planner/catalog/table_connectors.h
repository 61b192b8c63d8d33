// Hands the tables of a script to their connectors. See connectors/table.h.
#pragma once

#include <span>
#include <string>

#include "connectors/table.h"
#include "planner/catalog/settings.h"
#include "planner/parser/table.h"

namespace weir::planner {

using connectors::Changes;
using connectors::TableSink;
using connectors::TableSource;

struct TableSetting {
  const ScriptSettings& settings;
  std::string folder;  // The script's folder, where relative paths start.
};

TableSource PlanTableSource(const Table& table, std::span<const int> wanted,
                            const TableSetting& setting, Diagnostics& diagnostics);

TableSink PlanTableSink(const Table& table, const TableSetting& setting, Diagnostics& diagnostics);

}  // namespace weir::planner
