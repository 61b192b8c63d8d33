// Constants, as checked expressions.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/status.h"
#include "common/data/type.h"
#include "proto/expression.pb.h"

namespace weir::planner {

proto::Expression NullLiteral(const Type& type);
proto::Expression TextLiteral(std::string_view text);

// Of any type that is kept as a whole number.
proto::Expression WordLiteral(const Type& type, int64_t value);

// An INT, a BIGINT, or with an exponent a DOUBLE. With only a point, a DECIMAL if `exact`.
absl::StatusOr<proto::Expression> NumberLiteral(std::string_view text, bool exact);

// The literal that a call of literals comes to. Long text, arrays, maps and rows stay calls.
absl::StatusOr<proto::Expression> FoldCall(const proto::Expression& call);

}  // namespace weir::planner
