#include "formats/json/connect_schema.h"

#include <algorithm>
#include <utility>

#include <simdjson.h>

#include "formats/letter_case.h"
#include "formats/numbers.h"
#include "formats/value_fit.h"

namespace weir::formats {
namespace {

// A node may be absent. Looking inside an absent node gives another absent one.
using SchemaNode = simdjson::simdjson_result<simdjson::dom::element>;

std::string_view StringAt(const SchemaNode& node, std::string_view key) {
  std::string_view text;
  return node[key].get(text) == simdjson::SUCCESS ? text : "";
}

std::vector<SchemaNode> FieldsOf(const SchemaNode& node) {
  std::vector<SchemaNode> fields;
  if (simdjson::dom::array array; node["fields"].get(array) == simdjson::SUCCESS) {
    for (const auto field : array) fields.emplace_back(simdjson::dom::element(field));
  }
  return fields;
}

// Finds the item with this name in any case, but prefers an exact match.
template <typename Named>
const Named* FindNamed(const std::vector<Named>& all, std::string_view name) {
  auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end()) {
    found =
        std::ranges::find_if(all, [&](const Named& one) { return SameButForCase(one.name, name); });
  }
  return found == all.end() ? nullptr : &*found;
}

// `plan(node, reader)` is called for each field that has the name of one of `readers`.
template <typename Named, typename Plan>
std::optional<Respelling> PlanStruct(const SchemaNode& node, const std::vector<Named>& readers,
                                     const Plan& plan) {
  Respelling whole;
  for (const SchemaNode& field : FieldsOf(node)) {
    const std::string_view name = StringAt(field, "field");
    const Named* reader = FindNamed(readers, name);
    if (std::optional<Respelling> part = reader != nullptr ? plan(field, *reader) : std::nullopt) {
      part->name = name;
      whole.parts.push_back(*std::move(part));
    }
  }
  return whole.parts.empty() ? std::nullopt : std::optional(std::move(whole));
}

std::optional<Respelling> PlanNumber(const SchemaNode& node, const Type& column) {
  using Kind = Respelling::Kind;
  const std::string_view name = StringAt(node, "name");
  if (name == "org.apache.kafka.connect.data.Decimal") {
    const std::optional<int64_t> scale = ParseWhole(StringAt(node["parameters"], "scale"));
    if (scale) return Respelling{.kind = Kind::kDecimal, .scale = *scale};
  }
  if (name == "io.debezium.data.VariableScaleDecimal") return Respelling{Kind::kVariableDecimal};
  if (StringAt(node, "type") == "string" && column.kind() == Type::kDecimal) {
    return Respelling{Kind::kNumberInString};
  }
  return std::nullopt;
}

std::optional<Respelling> PlanValue(const SchemaNode& node, const Type& column) {
  using Kind = Respelling::Kind;
  if (column.kind() == Type::kRow) {
    return PlanStruct(node, column.fields(), [](const SchemaNode& inner, const Field& field) {
      return PlanValue(inner, field.type);
    });
  }
  if (column.is_nested()) {
    const bool is_map = column.kind() == Type::kMap;
    std::optional<Respelling> part =
        is_map ? PlanValue(node["values"], column.element().fields()[1].type)
               : PlanValue(node["items"], column.element());
    if (!part) return std::nullopt;
    return Respelling{.kind = is_map ? Kind::kMap : Kind::kArray, .parts = {*std::move(part)}};
  }
  if (column.is_numeric()) return PlanNumber(node, column);
  const std::string_view name = StringAt(node, "name");
  if (!IsDateOrTime(column) || name.empty() || StringAt(node, "type") == "string") {
    return std::nullopt;
  }
  const std::optional<TimeCount> unit = TimeCountNamed(name);
  if (!unit) return Respelling{Kind::kOtherCount};
  return Respelling{.kind = Kind::kTimeCount, .unit = *unit, .column = column};
}

std::optional<Respelling> PlanField(const SchemaNode& node, const JsonField& field,
                                    const Schema& columns) {
  if (field.children.empty() && !field.columns.empty()) {
    return PlanValue(node, columns[field.columns.front()].type);
  }
  return PlanStruct(node, field.children, [&](const SchemaNode& inner, const JsonField& child) {
    return PlanField(inner, child, columns);
  });
}

}  // namespace

std::optional<std::string> Respelling::Apply(std::string_view text, bool is_string) const {
  if (is_string) {
    if (kind == Kind::kDecimal) return SpellBase64Decimal(text, scale);
    if (kind == Kind::kNumberInString && IsJsonNumber(text)) return std::string(text);
    return std::nullopt;
  }
  if (kind == Kind::kVariableDecimal && text.starts_with('{')) return SpellVariableDecimal(text);
  const std::optional<int64_t> count = ParseWhole(text);
  if (!count) return std::nullopt;
  if (kind == Kind::kTimeCount) return fmt::format("\"{}\"", SpellTimeCount(*count, unit, column));
  if (kind == Kind::kOtherCount) return fmt::format("\"{} (no time, by its schema)\"", *count);
  return std::nullopt;
}

std::optional<ConnectSchema> ReadConnectSchema(std::string_view json, const JsonField& root,
                                               const Schema& columns) {
  ConnectSchema schema;
  if (json == "null") return schema;
  simdjson::dom::parser parser;
  const SchemaNode node = parser.parse(json.data(), json.size());
  if (!node.is_object()) return std::nullopt;
  for (const SchemaNode& field : FieldsOf(node))
    schema.fields.emplace_back(StringAt(field, "field"));
  schema.respelling = PlanField(node, root, columns);
  return schema;
}

}  // namespace weir::formats
