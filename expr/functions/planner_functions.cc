// Functions that only the planner calls. Their names have a space, so no query can.

#include "common/time/clock.h"
#include "expr/kernel.h"

namespace weir::expr {
namespace {

int64_t WindowStart(int64_t time, int64_t size, int64_t offset) {
  return time - FloorMod(time - offset, size);
}

absl::StatusOr<Column> WindowStarts(const Call& call) {
  if (call.operands[1].Word(0) <= 0) return Invalid("a window's size must be positive");
  return MapRows<int64_t, int64_t, int64_t>(call, WindowStart);
}

// The ends of all the windows that hold a time, given their size, slide and offset.
template <bool kCumulative>
absl::StatusOr<Column> WindowEnds(const Call& call) {
  const int64_t size = call.operands[1].Word(0);
  const int64_t slide = call.operands[2].Word(0);
  const int64_t offset = call.operands[3].Word(0);
  if (size <= 0 || slide <= 0) return Invalid("a window's size and slide must be positive");
  Column lists(call.result);
  for (size_t row = 0; row < call.rows; ++row) {
    const int64_t time = call.operands[0].Word(row);
    const int64_t last = WindowStart(time, kCumulative ? size : slide, offset) + size;
    for (int64_t end = time + 1 + FloorMod(last - time - 1, slide);
         end <= last && !call.operands[0].IsNull(row); end += slide) {
      lists.mutable_elements().AppendInt(end);
    }
    lists.EndList();
  }
  return lists;
}

// Returns true if `holds`, and otherwise fails with the given message.
absl::StatusOr<bool> Required(bool holds, std::string_view complaint) {
  if (holds) return true;
  return Invalid("{}", complaint);
}

}  // namespace

void AddPlannerFunctions(FunctionTable& table) {
  constexpr Type::Kind kMoment = Type::kTimestamp;
  constexpr Type::Kind kSpan = Type::kInterval;
  AddFunction(table, "window start", {kMoment, kSpan, kSpan}, kMoment, WindowStarts);
  AddFunction(table, "hop ends", {kAnyType, kSpan, kSpan, kSpan}, Type::kArray, WindowEnds<false>);
  AddFunction(table, "cumulate ends", {kAnyType, kSpan, kSpan, kSpan}, Type::kArray,
              WindowEnds<true>);
  AddFunction(table, "is required", {Type::kBoolean, Type::kString}, Type::kBoolean,
              [](const Call& call) { return MapRows<bool, std::string_view>(call, Required); });
}

}  // namespace weir::expr
