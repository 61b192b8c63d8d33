// PostgreSQL keeps a large value apart from its row ("TOAST"), and does not log it with an update
// that leaves it alone. Debezium then sends a placeholder, which means "as before". The
// operator that keeps the row of each key replaces it by the old value, so this is shared code.
#pragma once

#include <cstddef>
#include <string_view>

#include "common/data/column.h"

namespace weir::formats {

inline constexpr std::string_view kUnavailableText = "__debezium_unavailable_value";

// Whether the value is the placeholder, which has a different form in a string, in bytes, in an
// array and in a map. False for a null, and for every other type.
bool IsUnavailableValue(const Column& column, size_t row);

// The same for a JSON string, or for the text of a JSON array or object.
bool IsUnavailableText(std::string_view text);

}  // namespace weir::formats
