// Checked expressions as SQL. State signatures are made of this text, so it must not change.
#pragma once

#include <string>
#include <vector>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// What to call each column.
using ColumnNames = std::vector<std::string>;

// In backticks where they need them, and each after `prefix`.
ColumnNames NamesOf(const Schema& schema, const std::string& prefix = "");

std::string SpellExpression(const proto::Expression& expression, const ColumnNames& columns);
std::string SpellAggregate(const proto::Aggregate& aggregate, const ColumnNames& columns);

// "page_id string, uv bigint".
std::string SpellSchema(const Schema& schema);

}  // namespace weir::planner
