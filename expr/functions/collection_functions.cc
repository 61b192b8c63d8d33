// Rows, arrays and maps. Positions count from 1.
#include <algorithm>
#include <functional>

#include "expr/kernel.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using Arguments = std::span<const Argument>;
using Cells = std::vector<Cell>;

size_t SizeOf(Cell list) {
  return list.column->ListEnd(list.row) - list.column->ListBegin(list.row);
}

Cell ElementOf(Cell list, size_t index) {
  return {&list.column->elements(), list.column->ListBegin(list.row) + index};
}

Cell KeyOf(Cell entry) { return {entry.column->fields().data(), entry.row}; }
Cell ValueOf(Cell entry) { return {&entry.column->fields()[1], entry.row}; }

void AppendElements(Cell list, Cells& cells) {
  for (size_t i = 0, size = SizeOf(list); i < size; ++i) cells.push_back(ElementOf(list, i));
}

Cell CellAt(const Call& call, size_t operand, size_t row) {
  return ValueAt<Cell>(call.operands[operand], row);
}

// Puts the elements of a result in `cells`, which is empty, or returns false for NULL. For a map
// they are keys and values in turn.
using Gather = bool (*)(const Call& call, size_t row, Cells& cells);

// The positions of every `stride`th cell, stably sorted by value.
void SortPositions(const Cells& cells, size_t stride, std::vector<size_t>& positions) {
  positions.clear();
  for (size_t i = 0; i < cells.size(); i += stride) positions.push_back(i);
  std::sort(positions.begin(), positions.end(), [&](size_t a, size_t b) {
    const std::strong_ordering order = cells[a] <=> cells[b];
    return std::is_eq(order) ? a < b : std::is_lt(order);
  });
}

// Keeps the first of equal elements. With a `stride` of 2 they are a map's keys, and a repeated key
// gets its last value.
void RemoveRepeats(Cells& cells, size_t stride) {
  thread_local std::vector<size_t> positions;
  SortPositions(cells, stride, positions);
  for (size_t i = 1, first = 0; i < positions.size(); ++i) {
    if (cells[positions[i]] != cells[positions[first]]) {
      first = i;
      continue;
    }
    if (stride == 2) cells[positions[first] + 1] = cells[positions[i] + 1];
    std::fill_n(&cells[positions[i]], stride, Cell{});
  }
  std::erase_if(cells, [](Cell cell) { return cell.column == nullptr; });
}

absl::StatusOr<Column> BuildLists(const Call& call, Gather gather) {
  const bool joins_operands = call.site.function->variadic;
  if (joins_operands && OperandBytes(call) > kMaxTextBytes) return TooMuchText();
  const bool map = call.result.kind() == kMap;
  Column lists(call.result);
  Cells cells;
  for (size_t row = 0; row < call.rows; ++row) {
    cells.clear();
    if (!gather(call, row, cells)) {
      lists.AppendNull();
      continue;
    }
    if (map) RemoveRepeats(cells, 2);
    for (size_t i = 0; i < cells.size(); ++i) {
      Column& elements = lists.mutable_elements();
      (map ? elements.mutable_fields()[i % 2] : elements)
          .AppendFrom(*cells[i].column, cells[i].row);
    }
    lists.EndList();
    if (lists.memory_bytes() > kMaxTextBytes) return TooMuchText();
  }
  return lists;
}

template <Gather kGather>
absl::StatusOr<Column> Lists(const Call& call) {
  return BuildLists(call, kGather);
}

bool Operands(const Call& call, size_t row, Cells& cells) {
  for (const Operand& operand : call.operands) cells.push_back(ValueAt<Cell>(operand, row));
  return true;
}

bool Concatenated(const Call& call, size_t row, Cells& cells) {
  for (const Operand& list : call.operands) AppendElements(ValueAt<Cell>(list, row), cells);
  return !HasNull(call, row);
}

bool First(const Call& call, size_t row, Cells& cells) {
  AppendElements(CellAt(call, 0, row), cells);
  return !call.operands[0].IsNull(row);
}

template <bool kAtEnd>
bool Extended(const Call& call, size_t row, Cells& cells) {
  const bool present = First(call, row, cells);
  cells.insert(kAtEnd ? cells.end() : cells.begin(), CellAt(call, 1, row));
  return present;
}

bool Distinct(const Call& call, size_t row, Cells& cells) {
  const bool present = Concatenated(call, row, cells);
  RemoveRepeats(cells, 1);
  return present;
}

bool Reversed(const Call& call, size_t row, Cells& cells) {
  const bool present = First(call, row, cells);
  std::ranges::reverse(cells);
  return present;
}

bool Removed(const Call& call, size_t row, Cells& cells) {
  const bool present = First(call, row, cells);
  std::erase(cells, CellAt(call, 1, row));
  return present;
}

std::optional<size_t> IndexIn(Cell list, Cell sought) {
  for (size_t i = 0, size = SizeOf(list); i < size; ++i) {
    if (ElementOf(list, i) == sought) return i;
  }
  return std::nullopt;
}

// The distinct elements of the first array that are in the second, or that are not.
template <bool kShared>
bool Sifted(const Call& call, size_t row, Cells& cells) {
  First(call, row, cells);
  RemoveRepeats(cells, 1);
  std::erase_if(
      cells, [&](Cell cell) { return IndexIn(CellAt(call, 1, row), cell).has_value() != kShared; });
  return !HasNull(call, row);
}

// Both ends are included, and a negative one counts from the back.
bool Slice(const Call& call, size_t row, Cells& cells) {
  const Cell list = CellAt(call, 0, row);
  const auto size = static_cast<int64_t>(SizeOf(list));
  const auto position = [&](size_t operand) {
    const int64_t given = operand < call.operands.size() ? call.operands[operand].Word(row) : size;
    return std::max<int64_t>(given < 0 ? given + size + 1 : given, 1);
  };
  for (int64_t i = position(1); i <= std::min(position(2), size); ++i) {
    cells.push_back(ElementOf(list, i - 1));
  }
  return !HasNull(call, row);
}

// The operands after the array say whether it ascends, and whether nulls come first.
bool Sorted(const Call& call, size_t row, Cells& cells) {
  First(call, row, cells);
  const bool ascending = call.operands.size() < 2 || call.operands[1].Word(row) != 0;
  const bool nulls_first = call.operands.size() < 3 ? ascending : call.operands[2].Word(row) != 0;
  std::sort(cells.begin(), cells.end(), [&](Cell a, Cell b) {
    if (a.IsNull() != b.IsNull()) return a.IsNull() == nulls_first;
    return ascending ? a < b : b < a;
  });
  return !HasNull(call, row);
}

// One field of each entry of a map, or of each row of an array.
template <Cell kPart(Cell)>
bool Parts(const Call& call, size_t row, Cells& cells) {
  const bool present = First(call, row, cells);
  for (Cell& cell : cells) cell = kPart(cell);
  return present;
}

bool MapUnion(const Call& call, size_t row, Cells& cells) {
  for (const Operand& operand : call.operands) {
    const Cell map = ValueAt<Cell>(operand, row);
    for (size_t i = 0; i < SizeOf(map); ++i) {
      cells.insert(cells.end(), {KeyOf(ElementOf(map, i)), ValueOf(ElementOf(map, i))});
    }
  }
  return !HasNull(call, row);
}

bool Zipped(const Call& call, size_t row, Cells& cells) {
  const Cell keys = CellAt(call, 0, row);
  const Cell values = CellAt(call, 1, row);
  for (size_t i = 0; i < SizeOf(keys) && i < SizeOf(values); ++i) {
    cells.insert(cells.end(), {ElementOf(keys, i), ElementOf(values, i)});
  }
  return !HasNull(call, row);
}

absl::StatusOr<Column> MapFromArrays(const Call& call) {
  for (size_t row = 0; row < call.rows; ++row) {
    const size_t keys = SizeOf(CellAt(call, 0, row));
    const size_t values = SizeOf(CellAt(call, 1, row));
    if (keys != values && !HasNull(call, row)) {
      return Invalid("map_from_arrays is given {} keys and {} values", keys, values);
    }
  }
  return BuildLists(call, Zipped);
}

absl::StatusOr<Column> MakeRows(const Call& call) {
  if (OperandBytes(call) > kMaxTextBytes) return TooMuchText();
  Column rows(call.result);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& field = call.operands[i];
    rows.mutable_fields()[i] =
        field.constant() ? field.column().Take(RowList(call.rows, 0)) : field.column();
  }
  return rows;
}

absl::StatusOr<Column> Item(const Call& call) {
  return MapRows<Cell, uint64_t>(call, [](Cell array, uint64_t position) {
    return position - 1 < SizeOf(array) ? std::optional(ElementOf(array, position - 1))
                                        : std::nullopt;
  });
}

// If a key occurs twice, as it may in input, the last one counts.
absl::StatusOr<Column> Lookup(const Call& call) {
  return MapRows<Cell, Cell>(call, [](Cell map, Cell key) -> std::optional<Cell> {
    for (size_t i = SizeOf(map); i-- > 0;) {
      if (KeyOf(ElementOf(map, i)) == key) return ValueOf(ElementOf(map, i));
    }
    return std::nullopt;
  });
}

absl::StatusOr<Column> SoleElement(const Call& call) {
  return MapRows<Cell>(call, [](Cell array) -> absl::StatusOr<std::optional<Cell>> {
    if (SizeOf(array) > 1) return Invalid("element is given an array of {}", SizeOf(array));
    return SizeOf(array) == 1 ? std::optional(ElementOf(array, 0)) : std::nullopt;
  });
}

template <typename Better>
absl::StatusOr<Column> ExtremeElement(const Call& call) {
  return MapRows<Cell>(call, [](Cell array) {
    std::optional<Cell> best;
    for (size_t i = 0; i < SizeOf(array); ++i) {
      const Cell element = ElementOf(array, i);
      if (!element.IsNull() && (!best || Better()(element, *best))) best = element;
    }
    return best;
  });
}

// A null can be looked for, too.
absl::StatusOr<Column> Contains(const Call& call) {
  return ForRows(call.With(1), [&](size_t row) {
    return IndexIn(CellAt(call, 0, row), CellAt(call, 1, row)).has_value();
  });
}

absl::StatusOr<Column> Join(const Call& call) {
  const auto separator_bytes = [&](Cell array, std::string_view separator) {
    int64_t joined = 0;
    for (size_t i = 0; i < SizeOf(array); ++i) {
      if (call.operands.size() > 2 || !ElementOf(array, i).IsNull()) ++joined;
    }
    return (joined - 1) * std::ssize(separator);
  };
  WEIR_RETURN_IF_ERROR((CheckTextFits<Cell, std::string_view>(call, separator_bytes)));
  ByteBuffer text;
  return ForRows(call, [&](size_t row) {
    const Cell array = CellAt(call, 0, row);
    std::string_view separator;
    text.Clear();
    for (size_t i = 0; i < SizeOf(array) && text.size() <= kMaxTextBytes; ++i) {
      const Cell element = ElementOf(array, i);
      if (element.IsNull() && call.operands.size() < 3) continue;
      text.Append(std::exchange(separator, call.operands[1].String(row)));
      text.Append(element.IsNull() ? call.operands[2].String(row)
                                   : element.column->String(element.row));
    }
    return text.view();
  });
}

// Gives every `stride`th parameter from `first` on their common type.
std::optional<Type> Unify(Overload& overload, size_t first, size_t stride) {
  std::vector<Type>& types = overload.parameters;
  std::optional<Type> common = Type();
  for (size_t i = first; i < types.size() && common; i += stride) {
    common = CommonType(*common, types[i]);
  }
  for (size_t i = first; i < types.size() && common; i += stride) types[i] = *common;
  return common;
}

// The fields are named as in Flink, unless the call names them.
bool RowType(Arguments /*arguments*/, Overload& overload) {
  if (overload.result.kind() == kRow) {
    return std::ranges::equal(overload.result.fields(), overload.parameters, {}, &Field::type);
  }
  Schema fields;
  for (const Type& type : overload.parameters) {
    fields.push_back({"EXPR$" + std::to_string(fields.size()), type});
  }
  overload.result = Type::RowOf(std::move(fields));
  return true;
}

void AddRowFunctions(FunctionTable& table) {
  AddVariadic(table, "row", {kOwnType}, kOwnType, MakeRows).rule = RowType;
  Function& field = AddFunction(table, ".", {kRow, kInt}, kOwnType, nullptr);
  field.form = Function::Form::kField;
  field.rule = [](Arguments arguments, Overload& overload) {
    const Schema& fields = arguments[0].type.fields();
    const auto index = static_cast<size_t>(arguments[1].integer.value_or(-1));
    if (index < fields.size()) overload.result = fields[index].type;
    return index < fields.size();
  };
  AddFunction(table, "first fields", {kArray}, kOwnType, Lists<Parts<KeyOf>>).rule =
      [](Arguments /*arguments*/, Overload& overload) {
        const Type& row = overload.parameters[0].element();
        if (row.kind() == kRow) overload.result = Type::ArrayOf(row.fields()[0].type);
        return row.kind() == kRow;
      };
}

void AddArrayFunctions(FunctionTable& table) {
  AddVariadic(table, "array", {kAnyType}, kArray, Lists<Operands>);
  AddFunction(table, "[]", {kArray, kBigint}, kAnyType, Item);
  AddFunction(table, "element", {kArray}, kAnyType, SoleElement);
  AddFunction(table, "array_append", {kArray, kAnyType}, kArray, Lists<Extended<true>>);
  AddFunction(table, "array_prepend", {kArray, kAnyType}, kArray, Lists<Extended<false>>);
  AddVariadic(table, "array_concat", {kArray}, kArray, Lists<Concatenated>);
  AddFunction(table, "array_distinct", {kArray}, kArray, Lists<Distinct>);
  AddFunction(table, "array_union", {kArray, kArray}, kArray, Lists<Distinct>);
  AddFunction(table, "array_except", {kArray, kArray}, kArray, Lists<Sifted<false>>);
  AddFunction(table, "array_intersect", {kArray, kArray}, kArray, Lists<Sifted<true>>);
  AddFunction(table, "array_remove", {kArray, kAnyType}, kArray, Lists<Removed>);
  AddFunction(table, "array_reverse", {kArray}, kArray, Lists<Reversed>);
  AddFunction(table, "array_slice", {kArray, kInt, kInt}, kArray, Lists<Slice>);
  AddShorter(table);
  AddFunction(table, "array_sort", {kArray, kBoolean, kBoolean}, kArray, Lists<Sorted>);
  AddShorter(table, 2);
  AddFunction(table, "array_max", {kArray}, kAnyType, ExtremeElement<std::greater<>>);
  AddFunction(table, "array_min", {kArray}, kAnyType, ExtremeElement<std::less<>>);
  AddFunction(table, "array_contains", {kArray, kAnyType}, kBoolean, Contains);
  AddFunction(table, "array_position", {kArray, kAnyType}, kInt, [](const Call& call) {
    return MapRows<Cell, Cell>(call, [](Cell array, Cell sought) {
      const std::optional<size_t> index = IndexIn(array, sought);
      return index ? *index + 1 : 0;
    });
  });
  AddFunction(table, "array_join", {kArray, kString, kString}, kString, Join).rule =
      [](Arguments /*arguments*/, Overload& overload) {
        return overload.parameters[0].element() == kString;
      };
  AddShorter(table);
}

// An array of a map's keys (0) or values (1).
template <int kPart>
bool PartsType(Arguments arguments, Overload& overload) {
  overload.result = Type::ArrayOf(arguments[0].type.element().fields()[kPart].type);
  return true;
}

void AddMapFunctions(FunctionTable& table) {
  AddVariadic(table, "map", {kOwnType, kOwnType}, kOwnType, Lists<Operands>).rule =
      [](Arguments arguments, Overload& overload) {
        const std::optional<Type> key = Unify(overload, 0, 2);
        const std::optional<Type> value = Unify(overload, 1, 2);
        if (key && value) overload.result = Type::MapOf(*key, *value);
        return key && value && arguments.size() % 2 == 0;
      };
  AddFunction(table, "[]", {kMap, kOwnType}, kOwnType, Lookup).rule = [](Arguments arguments,
                                                                         Overload& overload) {
    const Schema& entry = arguments[0].type.element().fields();
    const std::optional<Type> key = CommonType(entry[0].type, arguments[1].type);
    if (key) overload.parameters = {Type::MapOf(*key, entry[1].type), *key};
    overload.result = entry[1].type;
    return key.has_value();
  };
  AddFunction(table, "map_keys", {kMap}, kOwnType, Lists<Parts<KeyOf>>).rule = PartsType<0>;
  AddFunction(table, "map_values", {kMap}, kOwnType, Lists<Parts<ValueOf>>).rule = PartsType<1>;
  AddFunction(table, "map_entries", {kMap}, kOwnType, Lists<First>).rule = [](Arguments arguments,
                                                                              Overload& overload) {
    overload.result = Type::ArrayOf(arguments[0].type.element());
    return true;
  };
  AddVariadic(table, "map_union", {kAnyType}, kAnyType, Lists<MapUnion>).rule =
      [](Arguments /*arguments*/, Overload& overload) { return overload.result.kind() == kMap; };
  AddFunction(table, "map_from_arrays", {kOwnType, kOwnType}, kOwnType, MapFromArrays).rule =
      [](Arguments arguments, Overload& overload) {
        if (arguments[0].type.kind() != kArray || arguments[1].type.kind() != kArray) return false;
        overload.result = Type::MapOf(arguments[0].type.element(), arguments[1].type.element());
        return true;
      };
}

}  // namespace

void AddCollectionFunctions(FunctionTable& table) {
  AddRowFunctions(table);
  AddArrayFunctions(table);
  AddMapFunctions(table);
  for (const Type::Kind kind : {kArray, kMap}) {
    AddFunction(table, "cardinality", {kind}, kInt,
                [](const Call& call) { return MapRows<Cell>(call, SizeOf); });
  }
}

}  // namespace weir::expr
