#include "planner/catalog/table_connectors.h"

namespace weir::planner {
namespace {

connectors::TableDefinition Define(const Table& table, const TableSetting& setting,
                                   OptionKey::Side side, Diagnostics& diagnostics) {
  return {.name = table.name,
          .columns = {table.columns.begin(), table.columns.end()},
          .primary_key = table.primary_key,
          .partition_keys = table.partition_keys,
          .options = Options(SettingsOf(table.options, table.name.place, diagnostics),
                             "the table " + Quoted(table.name.text), side),
          .folder = setting.folder,
          .timezone = setting.settings.timezone,
          .idle_after_ms = setting.settings.idle_after_ms.value_or(0)};
}

}  // namespace

TableSource PlanTableSource(const Table& table, std::span<const int> wanted,
                            const TableSetting& setting, Diagnostics& diagnostics) {
  return connectors::PlanTableSource(Define(table, setting, OptionKey::kSource, diagnostics),
                                     wanted);
}

TableSink PlanTableSink(const Table& table, const TableSetting& setting, Diagnostics& diagnostics) {
  return connectors::PlanTableSink(Define(table, setting, OptionKey::kSink, diagnostics));
}

}  // namespace weir::planner
