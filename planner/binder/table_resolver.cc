#include "planner/binder/table_resolver.h"

#include "common/data/key.h"
#include "common/graph/topology.h"
#include "planner/binder/query_binder.h"
#include "planner/binder/table_definition.h"

namespace weir::planner {

std::string NameWithHash(const std::string& name, std::string_view text) {
  return fmt::format("{}.{:08x}", name, HashBytes(text) >> 32);
}

RelationPtr TableResolver::Bind(const Query& query, const PlanBuilder& builder) {
  return BindQuery(query, {std::bind_front(&TableResolver::Read, this)}, builder);
}

RelationPtr TableResolver::Read(const TableSyntax& syntax, const PlanBuilder& builder) {
  const TablePath owner(syntax.path.begin(), syntax.path.end() - 1);
  const std::string side = Lowercase(syntax.path.back().text);
  if (owner.empty() || !catalog_.Has(owner) || (side != "late" && side != "bad")) {
    return ReadNamed(syntax.path, syntax.options, builder);
  }
  RelationPtr rows = ReadNamed(owner, {}, builder);
  Relation side_output{.operation = Relation::LateRows{owner.back().text}};
  Schema schema = rows->schema();
  if (side == "bad") {
    if (catalog_.FindTable(owner) == nullptr) return rows;
    while (rows->as<Relation::Scan>() == nullptr) rows = rows->inputs[0];
    side_output = {.operation = Relation::BadRows(), .inputs = {rows}};
    schema = BadRowSchema();
  }
  for (const Field& field : schema) side_output.columns.push_back({field.name, field.type});
  return builder.Add(std::move(side_output));
}

RelationPtr TableResolver::ReadNamed(const TablePath& path, const std::vector<Option>& options,
                                     const PlanBuilder& builder) {
  const NamedQuery* view = catalog_.FindView(path);
  if (view != nullptr && options.empty()) return BindView(*view, builder);
  const std::shared_ptr<const Table> table = catalog_.FindTable(path, options);
  if (table == nullptr) return builder.Placeholder();
  RelationPtr& scan = scans_[{table, builder.session().timezone}];
  if (scan == nullptr) {
    std::string hints;
    for (const Option& hint : options) hints += hint.key.text + "=" + hint.value.text + ",";
    const std::string& name = table->name.text;
    scan = ReadTable(
        table, setting_,
        builder.Of(hints.empty() ? name : NameWithHash(name, hints)).At(table->name.place));
  }
  return scan;
}

RelationPtr TableResolver::BindView(const NamedQuery& view, const PlanBuilder& builder) {
  if (const auto bound = views_.find(view.name.text); bound != views_.end()) return bound->second;
  if (view_depth_ == kMaxExpressionDepth) {
    builder.At(view.name.place).Refuse("views nest at most {} deep", kMaxExpressionDepth);
  }
  if (!builder.diagnostics().ok()) return builder.Placeholder();
  ++view_depth_;
  const PlanBuilder own = builder.Of(view.name.text);
  const RelationPtr rows = Rename(Bind(*view.query, own), view.columns, own);
  --view_depth_;
  return views_[view.name.text] = rows;
}

}  // namespace weir::planner
