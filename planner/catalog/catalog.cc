#include "planner/catalog/catalog.h"

#include <utility>

#include "common/base/text.h"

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

}  // namespace

bool IsValidName(const std::string& name) {
  constexpr size_t kLongestName = 128;
  return name.size() <= kLongestName && Printable(name) == name;
}

bool Catalog::Has(const TablePath& path) const {
  return IsInDefaultDatabase(path) &&
         (tables_.contains(path.back().text) || views_.contains(path.back().text));
}

bool Catalog::CanCreate(const TablePath& path, bool if_not_exists) const {
  const std::string& name = NameAt(path, diagnostics_);
  if (!IsValidName(name)) diagnostics_.Refuse(path.back().place, "{}", kInvalidName);
  if (Has(path) && !if_not_exists) {
    diagnostics_.Refuse(path.back().place, "there is a table or view named {} already",
                        Quoted(name));
  }
  return diagnostics_.ok() && !Has(path);
}

void Catalog::Add(Table table) {
  const std::string name = table.name.text;
  tables_[name] = std::make_shared<const Table>(std::move(table));
}

void Catalog::Drop(const DropStatement& drop) {
  const std::string& name = NameAt(drop.path, diagnostics_);
  if ((drop.view ? views_.erase(name) : tables_.erase(name)) > 0) return;
  if (Has(drop.path)) {
    diagnostics_.Refuse(drop.path.back().place, "{} is a {}", Quoted(name),
                        drop.view ? "table" : "view");
  }
  if (!drop.if_exists) RefuseUnknown(drop.path.back());
}

void Catalog::RefuseUnknown(const Identifier& name) const {
  std::vector<std::string> names;
  names.reserve(tables_.size() + views_.size());
  for (const auto& [known, table] : tables_) names.push_back(known);
  for (const auto& [known, view] : views_) names.push_back(known);
  diagnostics_.Refuse(
      name.place, "unknown table {}{}", Quoted(name.text),
      names.empty() ? "; declare it with CREATE TABLE" : Suggestion(name.text, names));
}

std::shared_ptr<const Table> Catalog::FindTable(const TablePath& path,
                                                const std::vector<Option>& options) const {
  const std::string& name = NameAt(path, diagnostics_);
  if (views_.contains(name)) {
    diagnostics_.Refuse(path.back().place, "{} is a view, and this takes a table", Quoted(name));
  }
  if (!tables_.contains(name)) RefuseUnknown(path.back());
  if (!diagnostics_.ok()) return nullptr;
  if (options.empty()) return tables_.at(name);
  Table hinted = *tables_.at(name);
  Override(options, hinted.options);
  return std::make_shared<const Table>(std::move(hinted));
}

const NamedQuery* Catalog::FindView(const TablePath& path) const {
  const auto view = views_.find(NameAt(path, diagnostics_));
  return view == views_.end() ? nullptr : &view->second;
}

}  // namespace weir::planner
