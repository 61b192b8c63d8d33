// SQL's functions that look into JSON text, and those that make it. The parser has put their
// keywords among the operands.
#include <algorithm>
#include <cmath>

#include <absl/strings/escaping.h>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/json_string.h"
#include "common/data/value_text.h"
#include "expr/functions/json_document.h"
#include "expr/kernel.h"
#include "expr/numbers.h"
#include "expr/type_rules.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using Arguments = std::span<const Argument>;
using Text = std::string_view;

// The operands of a call with a path. The value of a DEFAULT follows kOnEmpty or kOnError.
enum PathOperand { kDocument, kPath, kWrapper, kOnEmpty, kOnError = kOnEmpty + 2 };

// Follows each row's path into its document.
class PathSearch {
 public:
  enum class Outcome { kFound, kEmpty, kError };

  // Finding nothing, or a JSON null, is kEmpty for a lax path and kError for a strict one.
  Outcome Search(const Call& call, size_t row) {
    found_.clear();
    const absl::StatusOr<JsonPath>& path = paths_.Get(call.operands[kPath].String(row));
    if (!path.ok()) return Outcome::kError;
    definite_ = path->definite();
    lax_ = path->lax();
    const JsonNode* root = document_.Parse(call.operands[kDocument].String(row));
    const bool reached = root != nullptr && path->Find(*root, found_);
    return reached && (!definite_ || found_[0]->kind != JsonNode::Kind::kNull) ? Outcome::kFound
                                                                               : Unsuitable();
  }

  Outcome Unsuitable() const { return lax_ ? Outcome::kEmpty : Outcome::kError; }

  // Null if the path has a wildcard, and so gives an array of all that it found.
  const JsonNode* single() const { return definite_ ? found_[0] : nullptr; }
  std::vector<const JsonNode*>& found() { return found_; }

 private:
  JsonDocument document_;
  CompiledCache<JsonPath> paths_;
  std::vector<const JsonNode*> found_;
  bool definite_ = true;
  bool lax_ = false;
};

using Outcome = PathSearch::Outcome;

size_t BehaviorOf(Outcome outcome) { return outcome == Outcome::kEmpty ? kOnEmpty : kOnError; }

absl::Status NothingAtPath(const Call& call, size_t row) {
  return Invalid("{} finds nothing suitable at '{}' in '{}'", call.site.function->name,
                 Excerpt(call.operands[kPath].String(row)),
                 Excerpt(call.operands[kDocument].String(row)));
}

enum class Fit { kFits, kOtherType, kOverflows };

// Appends `node` if it fits the result's type.
Fit AppendScalar(const JsonNode& node, ByteBuffer& text, Column& out) {
  if (out.type() == kString) {
    text.Clear();
    AppendJsonScalar(node, text);
    out.AppendString(text.view());
  } else if (out.type() == kBoolean) {
    if (node.kind != JsonNode::Kind::kBoolean) return Fit::kOtherType;
    out.AppendInt(node.text == "true" ? 1 : 0);
  } else if (node.kind != JsonNode::Kind::kNumber) {
    return Fit::kOtherType;
  } else if (out.type() == kDouble) {
    const double number = *ParseDouble(node.text);
    if (std::isinf(number)) return Fit::kOverflows;
    out.AppendDouble(number);
  } else {
    // An exponent that is too long to be read is out of range too.
    const Int128 number = ParseDecimal(node.text, 0).value_or(Int128{INT64_MAX} + 1);
    if (!IntegerRange(out.type()).Holds(number)) return Fit::kOverflows;
    if (node.text.find_first_of(".eE") != Text::npos) return Fit::kOtherType;
    out.AppendInt(static_cast<int64_t>(number));
  }
  return Fit::kFits;
}

absl::StatusOr<Column> Value(const Call& call) {
  if (OperandBytes(call.Without(kOnEmpty)) > kMaxTextBytes) return TooMuchText();
  auto& search = call.site.Cached<PathSearch>();
  Column out(call.result);
  ByteBuffer text;
  for (size_t row = 0; row < call.rows; ++row) {
    if (HasNull(call.With(kWrapper), row)) {
      out.AppendNull();
      continue;
    }
    Outcome outcome = search.Search(call, row);
    if (outcome == Outcome::kFound) {
      const bool scalar = search.single() != nullptr && search.single()->is_scalar();
      const Fit fit = scalar ? AppendScalar(*search.single(), text, out) : Fit::kOtherType;
      if (fit == Fit::kFits) continue;
      if (fit == Fit::kOverflows && call.operands[kOnError + 1].IsNull(row)) {
        return Overflow(fmt::format("{} at '{}'", Excerpt(search.single()->text),
                                    Excerpt(call.operands[kPath].String(row))),
                        call.result,
                        "let json_value return a wider type, or give it a DEFAULT ON ERROR");
      }
      outcome = scalar ? Outcome::kError : search.Unsuitable();
    }
    if (call.operands[BehaviorOf(outcome)].String(row) == "error") return NothingAtPath(call, row);
    const Operand& otherwise = call.operands[BehaviorOf(outcome) + 1];
    out.AppendFrom(otherwise.column(), otherwise.IndexOf(row));
  }
  return out;
}

absl::StatusOr<Column> Exists(const Call& call) {
  auto& search = call.site.Cached<PathSearch>();
  return ForRows(call.With(kWrapper), [&](size_t row) -> absl::StatusOr<std::optional<bool>> {
    const Outcome outcome = search.Search(call, row);
    const Text word = call.operands[kOnError].String(row);
    if (outcome != Outcome::kError) return std::optional(outcome == Outcome::kFound);
    if (word == "error") return NothingAtPath(call, row);
    return word == "unknown" ? std::nullopt : std::optional(word == "true");
  });
}

// As one JSON array, or as an SQL array of strings.
void AppendJsonElements(std::span<const JsonNode* const> nodes, bool wrapped, ByteBuffer& text,
                        Column& out) {
  if (out.type() == kString) {
    text.Clear();
    text.Append(wrapped ? "[[" : "[");
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (i > 0) text.AppendByte(',');
      AppendJson(*nodes[i], text);
    }
    text.Append(wrapped ? "]]" : "]");
    return out.AppendString(text.view());
  }
  Column& elements = out.mutable_elements();
  for (const JsonNode* node : nodes) {
    text.Clear();
    (node->is_scalar() ? AppendJsonScalar : AppendJson)(*node, text);
    node->kind == JsonNode::Kind::kNull ? elements.AppendNull()
                                        : elements.AppendString(text.view());
  }
  out.EndList();
}

// Returns kFound once it has appended what the search found.
Outcome AppendFound(PathSearch& search, Text wrapper, ByteBuffer& text, Column& out) {
  const JsonNode* node = search.single();
  std::vector<const JsonNode*>& elements = search.found();
  if (node != nullptr && node->kind == JsonNode::Kind::kArray && wrapper != "with") {
    elements.clear();
    for (const JsonNode* child = node->begin(); child != node->end(); child = child->end()) {
      elements.push_back(child);
    }
  } else if (node != nullptr && wrapper == "without") {
    if (node->is_scalar()) return search.Unsuitable();
    if (out.type() != kString) return Outcome::kError;
    text.Clear();
    AppendJson(*node, text);
    out.AppendString(text.view());
    return Outcome::kFound;
  }
  AppendJsonElements(elements, node == nullptr && wrapper == "with", text, out);
  return Outcome::kFound;
}

absl::StatusOr<Column> Query(const Call& call) {
  auto& search = call.site.Cached<PathSearch>();
  Column out(call.result);
  ByteBuffer text;
  for (size_t row = 0; row < call.rows; ++row) {
    Text word = "null";
    if (!HasNull(call.With(kWrapper), row)) {
      Outcome outcome = search.Search(call, row);
      if (outcome == Outcome::kFound) {
        outcome = AppendFound(search, call.operands[kWrapper].String(row), text, out);
      }
      if (outcome == Outcome::kFound) continue;
      word = call.operands[BehaviorOf(outcome)].String(row);
    }
    if (word == "null") {
      out.AppendNull();
    } else if (word == "array") {
      AppendJsonElements({}, false, text, out);
    } else if (word == "object" && call.result == kString) {
      out.AppendString("{}");
    } else {
      return NothingAtPath(call, row);
    }
  }
  return out;
}

// Keys, and their values as JSON.
using Members = std::vector<std::pair<Text, Text>>;

// Sorts by key. Of duplicate keys, the last wins.
void AppendObject(Members& members, ByteBuffer& out) {
  std::ranges::stable_sort(members, {}, &Members::value_type::first);
  out.AppendByte('{');
  for (size_t i = 0; i < members.size(); ++i) {
    const bool last = i + 1 == members.size();
    if (!last && members[i + 1].first == members[i].first) continue;
    AppendJsonString(members[i].first, JsonEscapes::kJackson, out);
    out.AppendByte(':');
    out.Append(members[i].second);
    if (!last) out.AppendByte(',');
  }
  out.AppendByte('}');
}

void AppendAsJson(Cell value, ByteBuffer& out);

// Of a row or a map.
void AppendAsObject(Cell value, ByteBuffer& out) {
  const Column& column = *value.column;
  const bool map = column.type().kind() == kMap;
  const size_t first = map ? column.ListBegin(value.row) : 0;
  std::vector<ByteBuffer> values(map ? column.ListEnd(value.row) - first : column.fields().size());
  Members members;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::span<const Column> fields = map ? column.elements().fields() : column.fields();
    AppendAsJson(map ? Cell{&fields[1], first + i} : Cell{&fields[i], value.row}, values[i]);
    members.emplace_back(map ? fields[0].String(first + i) : column.type().fields()[i].name.c_str(),
                         values[i].view());
  }
  AppendObject(members, out);
}

void AppendAsJson(Cell value, ByteBuffer& out) {
  const auto& [column, row] = value;
  const Type& type = column->type();
  if (value.IsNull()) return out.Append("null");
  if (type == kString) return AppendJsonString(column->String(row), JsonEscapes::kJackson, out);
  if (type == kBytes) {
    return AppendJsonString(absl::Base64Escape(std::string(column->String(row))),
                            JsonEscapes::kJackson, out);
  }
  if (type.kind() == kRow || type.kind() == kMap) return AppendAsObject(value, out);
  if (type.kind() == kArray) {
    out.AppendByte('[');
    for (size_t i = column->ListBegin(row); i < column->ListEnd(row); ++i) {
      if (i > column->ListBegin(row)) out.AppendByte(',');
      AppendAsJson({&column->elements(), i}, out);
    }
    return out.AppendByte(']');
  }
  const bool bare = type == kBoolean || IsExact(type) ||
                    (type.is_floating() && std::isfinite(column->Double(row)));
  if (!bare) out.AppendByte('"');
  if (type.kind() == kTimestamp) {
    AppendDateTime(column->Int(row), type, TimeSpelling::kIso, kFewestDigits, out);
  } else {
    AppendAsPrinted(*column, row, out);
  }
  if (!bare) out.AppendByte('"');
}

bool HasOnlyStringKeys(const Type& type) {
  if (type.kind() == kMap && type.element().fields()[0].type != kString) return false;
  return !type.is_nested() || std::ranges::all_of(type.fields(), HasOnlyStringKeys, &Field::type);
}

// The first operand says whether nulls are kept. The values are JSON already.
template <bool kObject>
absl::StatusOr<Column> Construct(const Call& call) {
  if (OperandBytes(call) > kMaxTextBytes) return TooMuchText();
  ByteBuffer out;
  Members members;
  return ForRows(call.With(1), [&](size_t row) {
    members.clear();
    for (size_t i = kObject ? 2 : 1; i < call.operands.size(); i += kObject ? 2 : 1) {
      const Operand& value = call.operands[i];
      if (value.IsNull(row) && call.operands[0].Word(row) == 0) continue;
      members.emplace_back(kObject ? call.operands[i - 1].String(row) : "",
                           value.IsNull(row) ? "null" : value.String(row));
    }
    out.Clear();
    if (kObject) {
      AppendObject(members, out);
      return out.view();
    }
    out.AppendByte('[');
    for (const auto& [key, value] : members) {
      if (out.size() > 1) out.AppendByte(',');
      out.Append(value);
    }
    out.AppendByte(']');
    return out.view();
  });
}

absl::StatusOr<Column> Normalize(const Call& call) {
  ByteBuffer out;
  return MapRows<Text>(call, [&](Text text) -> absl::StatusOr<std::optional<Text>> {
    if (utf8::Trimmed(text).empty()) return std::optional<Text>();
    const JsonNode* root = call.site.Cached<JsonDocument>().Parse(text);
    if (root == nullptr) return Invalid("'{}' is not JSON", Excerpt(text));
    out.Clear();
    AppendJson(*root, out);
    return std::optional(out.view());
  });
}

// The end of the function's name says what the text must be. NULL is no JSON.
absl::StatusOr<Column> IsJson(const Call& call) {
  const Text name = call.site.function->name;
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    const JsonNode* root = call.site.Cached<JsonDocument>().Parse(call.operands[0].String(row));
    const auto shape = [&] {
      return root->is_scalar()                      ? "scalar"
             : root->kind == JsonNode::Kind::kArray ? "array"
                                                    : "object";
    };
    out.Put(row, root != nullptr && (name == "is json" || name.ends_with(shape())));
  }
  return out.Finish();
}

// Unlike the others, this escapes / and all that is not ASCII.
void Quote(ByteBuffer& out, Text text) {
  ByteBuffer quoted;
  AppendJsonString(text, JsonEscapes::kJackson, quoted);
  for (Text rest = quoted.view(); !rest.empty();) {
    const char32_t code = utf8::TakeCode(rest);
    if (code == '/') out.AppendByte('\\');
    if (code < 0x80) {
      out.AppendByte(code);
      continue;
    }
    utf8::ForEachUtf16Unit(code,
                           [&](uint16_t unit) { out.Append(fmt::format("\\u{:04x}", unit)); });
  }
}

absl::StatusOr<Column> Unquote(const Call& call) {
  return MapRows<Text>(call, [&](Text text) {
    const JsonNode* root = call.site.Cached<JsonDocument>().Parse(text);
    return root != nullptr && text.starts_with('"') && text.ends_with('"') ? root->text : text;
  });
}

Function& AddWithPath(FunctionTable& table, Text name, Type::Kind result, Kernel kernel) {
  Function& function =
      AddFunction(table, name, {kString, kString, kString, kString, kOwnType, kString, kOwnType},
                  result, kernel);
  function.check = CheckCompiles<JsonPath, kPath>;
  return function;
}

}  // namespace

void AddJsonFunctions(FunctionTable& table) {
  AddWithPath(table, "json_exists", kBoolean, Exists);
  AddWithPath(table, "json_value", kOwnType, Value).rule = [](Arguments, Overload& overload) {
    const Type& type = overload.result;
    overload.parameters[kOnEmpty + 1] = overload.parameters[kOnError + 1] = type;
    return type == kString || type == kBoolean || type == kInt || type == kBigint ||
           type == kDouble;
  };
  AddWithPath(table, "json_query", kOwnType, Query).rule = [](Arguments, Overload& overload) {
    return overload.result == kString || overload.result == Type::ArrayOf(kString);
  };
  AddFunction(table, "json_string", {kOwnType}, kString, [](const Call& call) {
    return MapToText<Cell>(call, [](ByteBuffer& out, Cell value) { AppendAsJson(value, out); });
  }).rule = [](Arguments arguments, Overload&) { return HasOnlyStringKeys(arguments[0].type); };
  AddVariadic(table, "json_object", {kBoolean, kString}, kString, Construct<true>);
  AddShorter(table);
  AddVariadic(table, "json_array", {kBoolean, kString}, kString, Construct<false>);
  AddShorter(table);
  AddFunction(table, "json", {kString}, kString, Normalize);
  for (const Text name : {"is json", "is json scalar", "is json array", "is json object"}) {
    AddFunction(table, name, {kString}, kBoolean, IsJson);
  }
  AddScalar(table, "json_quote", [](ByteBuffer& out, Text s) { Quote(out, s); });
  AddFunction(table, "json_unquote", {kString}, kString, Unquote);
}

}  // namespace weir::expr
