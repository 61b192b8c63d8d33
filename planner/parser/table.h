// A table as CREATE TABLE declares it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/parser/query.h"

namespace weir::planner {

struct TableColumn {
  enum class Kind { kPhysical, kMetadata, kComputed };

  Kind kind = Kind::kPhysical;
  Identifier name;
  Type type;
  bool not_null = false;
  Identifier metadata_key;  // Its own name, unless FROM gives another.
  bool is_virtual = false;  // Metadata that is read, and not written.
  Syntax expression;        // Of a computed column.

  bool is_written() const { return kind != Kind::kComputed && !is_virtual; }
};

struct Table {
  struct Watermark {
    Identifier column;
    Syntax expression;
  };

  Identifier name;
  std::vector<TableColumn> columns;
  std::vector<int> primary_key;  // Indexes into `columns`, as are the next.
  std::vector<int> partition_keys;
  std::optional<Watermark> watermark;
  std::vector<Option> options;  // No key twice.
};

}  // namespace weir::planner
