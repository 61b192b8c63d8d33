// Which fields of a JSON record go to which columns.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace weir::formats {

inline constexpr int kNoColumn = -1;

// Where a column's value is in a record. No path: the column is not in the payload.
struct JsonTarget {
  std::string column_name;
  std::vector<std::string> path;
};

// How the names in records are held against those that a source declares.
struct JsonNaming {
  // The declared fields that may have no target, because the query does not read them.
  std::vector<std::string> declared;

  // A name that is not declared stands for one that differs only in case.
  bool any_case = false;

  // The first so many targets are rows that hold the declared fields, as Debezium's before and
  // after do. With none, the record itself holds them.
  int images = 0;
};

// A field that leads to columns: its own, or those of the fields inside it.
struct JsonField {
  // The record itself, as the field that holds all the others.
  static JsonField RootOf(std::span<const JsonTarget> targets);

  std::string name;
  std::string path;  // "user.id".
  std::vector<int> columns;
  std::vector<JsonField> children;
  int sole_column = kNoColumn;  // Set if the field is one column's value and nothing more.
};

}  // namespace weir::formats
