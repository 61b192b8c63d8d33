// Bound expressions as SQL text. State signatures are made of this text, so it must not change.
#pragma once

#include <string>
#include <vector>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::planner {

using ColumnNames = std::vector<std::string>;

// The names of the schema's columns, each with `prefix`, and in backticks where needed.
ColumnNames NamesOf(const Schema& schema, const std::string& prefix = "");

std::string SpellExpression(const proto::Expression& expression, const ColumnNames& columns);
std::string SpellAggregate(const proto::Aggregate& aggregate, const ColumnNames& columns);

// The name of a built-in aggregate function, or the name that a plug-in registered.
std::string NameOf(const proto::Aggregate& aggregate);

// "page_id string, uv bigint".
std::string SpellSchema(const Schema& schema);

}  // namespace weir::planner
