#include "planner/catalog/catalog.h"

#include <algorithm>
#include <utility>

#include "common/data/key.h"
#include "common/graph/topology.h"
#include "planner/binder/query_binder.h"
#include "planner/binder/table_definition.h"
#include "planner/physical/job_graph.h"

namespace weir::planner {
namespace {

// There is one catalog and one database, which have Flink's default names.
bool IsInDefaultDatabase(const TablePath& path) {
  return path.size() == 1 ||
         (path.size() <= 3 && path[path.size() - 2].text == "default_database" &&
          (path.size() == 2 || path[0].text == "default_catalog"));
}

const std::string& NameAt(const TablePath& path, Diagnostics& diagnostics) {
  if (!IsInDefaultDatabase(path)) {
    diagnostics.Refuse(path[0].place,
                       "there is no catalog or database {}; every table is in "
                       "default_catalog.default_database",
                       Quoted(path[0].text));
  }
  return path.back().text;
}

RelationPtr Nothing(const Algebra& algebra) {
  return algebra.Make({.operation = Relation::Refusal()});
}

}  // namespace

std::string Variant(const std::string& name, std::string_view words) {
  return fmt::format("{}.{:08x}", name, HashBytes(words) >> 32);
}

Catalog::Catalog(std::string folder) : folder_(std::move(folder)) {}

bool Catalog::Has(const TablePath& path) const {
  return IsInDefaultDatabase(path) &&
         (tables_.contains(path.back().text) || views_.contains(path.back().text));
}

bool Catalog::Claim(const TablePath& path, bool if_not_exists, Diagnostics& diagnostics) const {
  const std::string& name = NameAt(path, diagnostics);
  if (!IsFitName(name)) diagnostics.Refuse(path.back().place, "{}", kUnfitName);
  if (Has(path) && !if_not_exists) {
    diagnostics.Refuse(path.back().place, "there is a table or view named {} already",
                       Quoted(name));
  }
  return diagnostics.ok() && !Has(path);
}

void Catalog::Create(CreateTable create, const Algebra& algebra) {
  if (!Claim(create.path, create.if_not_exists, algebra.diagnostics())) return;
  const std::shared_ptr<const Table> like =
      create.like ? FindTable(create.like->path, {}, algebra.diagnostics()) : nullptr;
  const std::string name = create.table.name.text;
  tables_[name] =
      std::make_shared<const Table>(DefineTable(std::move(create), like.get(), algebra));
}

void Catalog::Create(const CreateView& create, const Algebra& algebra) {
  if (!Claim(create.path, create.if_not_exists, algebra.diagnostics())) return;
  ReadView(create.view, algebra);
  views_[create.view.name.text] = create.view;
}

void Catalog::Drop(const DropStatement& drop, Diagnostics& diagnostics) {
  const std::string& name = NameAt(drop.path, diagnostics);
  ForgetViews();
  if ((drop.view ? views_.erase(name) : tables_.erase(name)) > 0) return;
  if (Has(drop.path)) {
    diagnostics.Refuse(drop.path.back().place, "{} is a {}", Quoted(name),
                       drop.view ? "table" : "view");
  }
  if (!drop.if_exists) RefuseUnknown(drop.path.back(), diagnostics);
}

void Catalog::RefuseUnknown(const Identifier& name, Diagnostics& diagnostics) const {
  std::vector<std::string> names;
  names.reserve(tables_.size() + views_.size());
  for (const auto& [known, table] : tables_) names.push_back(known);
  for (const auto& [known, view] : views_) names.push_back(known);
  diagnostics.Refuse(
      name.place, "unknown table {}{}", Quoted(name.text),
      names.empty() ? "; declare it with CREATE TABLE" : Suggestion(name.text, names));
}

std::shared_ptr<const Table> Catalog::FindTable(const TablePath& path,
                                                const std::vector<Option>& options,
                                                Diagnostics& diagnostics) const {
  const std::string& name = NameAt(path, diagnostics);
  if (views_.contains(name)) {
    diagnostics.Refuse(path.back().place, "{} is a view, and this takes a table", Quoted(name));
  }
  if (!tables_.contains(name)) RefuseUnknown(path.back(), diagnostics);
  if (!diagnostics.ok()) return nullptr;
  if (options.empty()) return tables_.at(name);
  Table hinted = *tables_.at(name);
  Override(options, hinted.options);
  return std::make_shared<const Table>(std::move(hinted));
}

RelationPtr Catalog::Bind(const Query& query, const Algebra& algebra) {
  return BindQuery(query,
                   {.read = [this](const TableSyntax& syntax,
                                   const Algebra& reader) { return Read(syntax, reader); }},
                   algebra);
}

RelationPtr Catalog::Read(const TableSyntax& syntax, const Algebra& algebra) {
  const TablePath owner(syntax.path.begin(), syntax.path.end() - 1);
  const std::string side = Lowercase(syntax.path.back().text);
  if (owner.empty() || !Has(owner) || (side != "late" && side != "bad")) {
    return ReadNamed(syntax.path, syntax.options, algebra);
  }
  RelationPtr rows = ReadNamed(owner, {}, algebra);
  Relation aside{.operation = Relation::LateRows{owner.back().text}};
  Schema schema = rows->schema();
  if (side == "bad") {
    if (FindTable(owner, {}, algebra.diagnostics()) == nullptr) return rows;
    while (rows->as<Relation::Scan>() == nullptr) rows = rows->inputs[0];
    aside = {.operation = Relation::BadRows(), .inputs = {rows}};
    schema = BadRowSchema();
  }
  for (const Field& field : schema) aside.columns.push_back({field.name, field.type});
  return algebra.Make(std::move(aside));
}

RelationPtr Catalog::ReadNamed(const TablePath& path, const std::vector<Option>& options,
                               const Algebra& algebra) {
  const auto view = views_.find(NameAt(path, algebra.diagnostics()));
  if (view != views_.end() && options.empty()) return ReadView(view->second, algebra);
  const std::shared_ptr<const Table> table = FindTable(path, options, algebra.diagnostics());
  if (table == nullptr) return Nothing(algebra);
  RelationPtr& scan = scans_[{table, algebra.settings().timezone}];
  if (scan == nullptr) {
    std::string hints;
    for (const Option& hint : options) hints += hint.key.text + "=" + hint.value.text + ",";
    const std::string& name = table->name.text;
    scan = ScanTable(
        table, [this](const ScriptSettings& settings) { return SettingOf(settings); },
        algebra.Of(hints.empty() ? name : Variant(name, hints)).At(table->name.place));
  }
  return scan;
}

RelationPtr Catalog::ReadView(const NamedQuery& view, const Algebra& algebra) {
  if (const auto made = relations_.find(view.name.text); made != relations_.end()) {
    return made->second;
  }
  if (open_views_ == kMaxExpressionDepth) {
    algebra.diagnostics().Refuse(view.name.place, "views nest at most {} deep",
                                 kMaxExpressionDepth);
  }
  if (!algebra.diagnostics().ok()) return Nothing(algebra);
  ++open_views_;
  const Algebra own = algebra.Of(view.name.text);
  const RelationPtr rows = Rename(Bind(*view.query, own), view.columns, own);
  --open_views_;
  return relations_[view.name.text] = rows;
}

}  // namespace weir::planner
