// What the targets demand of whatever a parser gives them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir::fuzz {

// Ends the process with a message unless `holds`.
void Require(bool holds, std::string_view promise, std::string_view detail = "");
void RequireOk(const absl::Status& status, std::string_view promise);
void RequireSame(std::string_view left, std::string_view right, std::string_view promise);

// A failure's message is UTF-8, and has no control character but line breaks.
void RequirePrintable(const absl::Status& status);

// Each value is one of its type: text is UTF-8, a TINYINT has eight bits, and so on.
void RequireValuesOfItsType(const Column& column);

// The value as text, which tells a null from any other.
std::string Show(const Column& column, size_t row);
std::string ShowRow(const Batch& batch, size_t row);

// Does with each value what operators and sinks do: copies, compares, stores, sends and writes it.
void UseEveryValue(const Schema& schema, const Batch& batch);

}  // namespace weir::fuzz
