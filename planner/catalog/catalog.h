#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "planner/catalog/table_connectors.h"
#include "planner/optimizer/rewriter.h"
#include "planner/parser/statement.h"

namespace weir::planner {

// The tables and views of a script, and the relations that stand for them. Each is made once, so
// that all that read a table share one source. A view takes its meaning from the settings that hold
// where it is read.
class Catalog {
 public:
  // Relative paths start from `folder`.
  explicit Catalog(std::string folder);

  void Create(CreateTable create, const Algebra& algebra);
  void Create(const CreateView& create, const Algebra& algebra);
  void Drop(const DropStatement& drop, Diagnostics& diagnostics);

  // To be called when the settings change.
  void ForgetViews() { relations_.clear(); }

  bool Has(const TablePath& path) const;

  // The table at `path`, with `options` over its own. Null after a mistake.
  std::shared_ptr<const Table> FindTable(const TablePath& path, const std::vector<Option>& options,
                                         Diagnostics& diagnostics) const;

  RelationPtr Bind(const Query& query, const Algebra& algebra);

  TableSetting SettingOf(const ScriptSettings& settings) const { return {settings, folder_}; }

 private:
  // A table, a view, TABLE.bad or NAME.late.
  RelationPtr Read(const TableSyntax& syntax, const Algebra& algebra);
  RelationPtr ReadNamed(const TablePath& path, const std::vector<Option>& options,
                        const Algebra& algebra);
  RelationPtr ReadView(const NamedQuery& view, const Algebra& algebra);

  // Whether the name is free. If it is not, that is a mistake unless `if_not_exists`.
  bool Claim(const TablePath& path, bool if_not_exists, Diagnostics& diagnostics) const;
  void RefuseUnknown(const Identifier& name, Diagnostics& diagnostics) const;

  const std::string folder_;
  std::map<std::string, std::shared_ptr<const Table>> tables_;
  std::map<std::string, NamedQuery> views_;
  std::map<std::string, RelationPtr> relations_;  // Of views, by name.
  std::map<std::pair<std::shared_ptr<const Table>, std::string>, RelationPtr> scans_;
  int open_views_ = 0;
};

// A name for one of several things called `name`, told apart by `words` and not by their order.
std::string Variant(const std::string& name, std::string_view words);

}  // namespace weir::planner
