#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "planner/parser/statement.h"

namespace weir::planner {

// The tables and views that a script has created, by name.
class Catalog {
 public:
  explicit Catalog(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  // Whether a table or view can be created at `path`. A name that is taken is an error, unless
  // `if_not_exists`.
  bool CanCreate(const TablePath& path, bool if_not_exists) const;
  void Add(Table table);
  void Add(const NamedQuery& view) { views_[view.name.text] = view; }
  void Drop(const DropStatement& drop);

  bool Has(const TablePath& path) const;

  // The table at `path`, with `options` overriding its own. Null after an error.
  std::shared_ptr<const Table> FindTable(const TablePath& path,
                                         const std::vector<Option>& options = {}) const;
  const NamedQuery* FindView(const TablePath& path) const;  // Null if there is none.

 private:
  void RefuseUnknown(const Identifier& name) const;

  Diagnostics& diagnostics_;
  std::map<std::string, std::shared_ptr<const Table>> tables_;
  std::map<std::string, NamedQuery> views_;
};

// For the name of a job, table or operator.
bool IsValidName(const std::string& name);
inline constexpr std::string_view kInvalidName =
    "a name has at most 128 bytes, and no control characters";

}  // namespace weir::planner
