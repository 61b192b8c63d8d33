// Literals, and constant folding.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/status.h"
#include "common/data/type.h"
#include "proto/expression.pb.h"

namespace weir::planner {

proto::Expression NullLiteral(const Type& type);
proto::Expression TextLiteral(std::string_view text);

// For any type that is stored as a 64-bit integer, such as INT, BOOLEAN or INTERVAL.
proto::Expression WordLiteral(const Type& type, int64_t value);

// 1 is an INT or BIGINT, and 1e0 a DOUBLE. 1.5 is a DECIMAL if `exact`, and otherwise a DOUBLE.
absl::StatusOr<proto::Expression> NumberLiteral(std::string_view text, bool exact);

// Evaluates a call whose arguments are constants. Long text, arrays, maps and rows stay calls.
absl::StatusOr<proto::Expression> FoldCall(const proto::Expression& call);

}  // namespace weir::planner
