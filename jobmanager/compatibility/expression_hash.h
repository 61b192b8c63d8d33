// Hashes that tell whether two plans compute the same. They are valid only within one process.
#pragma once

#include <span>
#include <vector>

#include <absl/hash/hash.h>

#include "common/data/type.h"
#include "proto/expression.pb.h"

namespace weir::jobmanager {

// An edit elsewhere may change the positions of columns, so each counts as its hash in `columns`.
inline size_t HashOf(const proto::Expression& expression, std::span<const size_t> columns) {
  if (const size_t column = expression.column();
      expression.has_column() && column < columns.size()) {
    return columns[column];
  }
  const proto::Expression::Call& call = expression.call();
  size_t hash =
      absl::HashOf(call.function(), call.timezone(), expression.type().SerializeAsString(),
                   expression.literal().SerializeAsString());
  for (const proto::Expression& argument : call.arguments()) {
    hash = absl::HashOf(hash, HashOf(argument, columns));
  }
  return hash;
}

inline std::vector<size_t> HashesOfNames(const Schema& schema) {
  std::vector<size_t> hashes;
  hashes.reserve(schema.size());
  for (const Field& field : schema) hashes.push_back(absl::HashOf(field.name));
  return hashes;
}

}  // namespace weir::jobmanager
