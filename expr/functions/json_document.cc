#include "expr/functions/json_document.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <simdjson.h>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/json_string.h"
#include "common/data/value_text.h"

namespace weir::expr {
namespace {

namespace json = simdjson::ondemand;
using Kind = JsonNode::Kind;
using Text = std::string_view;

bool ReadValue(json::value value, Text key, int depth, std::vector<JsonNode>& nodes);

bool ReadChildren(json::array array, int depth, std::vector<JsonNode>& nodes) {
  for (auto element : array) {
    json::value value;
    if (element.get(value) != simdjson::SUCCESS || !ReadValue(value, {}, depth, nodes))
      return false;
  }
  return true;
}

bool ReadChildren(json::object object, int depth, std::vector<JsonNode>& nodes) {
  for (auto member : object) {
    Text key;
    json::value value;
    if (member.unescaped_key().get(key) != simdjson::SUCCESS ||
        member.value().get(value) != simdjson::SUCCESS || !ReadValue(value, key, depth, nodes)) {
      return false;
    }
  }
  return true;
}

// simdjson rejects a number that overflows a double, although it is valid JSON.
bool IsBeyondDoubles(Text number) {
  return std::isinf(ParseDouble(number).value_or(0)) && absl::ascii_isdigit(number.back());
}

// Numbers keep their text, which may be more exact than a double.
bool ReadValue(json::value value, Text key, int depth, std::vector<JsonNode>& nodes) {
  json::json_type type = json::json_type::null;
  if (depth > JsonDocument::kMaxDepth || value.type().get(type) != simdjson::SUCCESS) return false;
  const size_t index = nodes.size();
  JsonNode node{.key = key};
  nodes.emplace_back();
  bool valid = false;
  if (type == json::json_type::array) {
    node.kind = Kind::kArray;
    valid = ReadChildren(value.get_array().value_unsafe(), depth + 1, nodes);
  } else if (type == json::json_type::object) {
    node.kind = Kind::kObject;
    valid = ReadChildren(value.get_object().value_unsafe(), depth + 1, nodes);
  } else if (type == json::json_type::string) {
    node.kind = Kind::kString;
    valid = value.get_string().get(node.text) == simdjson::SUCCESS;
  } else {
    node.text = utf8::Trimmed(value.raw_json_token());
    if (node.text == "true" || node.text == "false") node.kind = Kind::kBoolean;
    if (type == json::json_type::number) node.kind = Kind::kNumber;
    valid = node.kind == Kind::kNumber
                ? value.get_double().error() == simdjson::SUCCESS || IsBeyondDoubles(node.text)
                : node.kind == Kind::kBoolean || node.text == "null";
  }
  node.size = static_cast<uint32_t>(nodes.size() - index);
  nodes[index] = node;
  return valid;
}

bool Skip(Text& text, Text start) {
  if (!std::ranges::equal(text.substr(0, start.size()), start, {}, absl::ascii_tolower)) {
    return false;
  }
  text.remove_prefix(start.size());
  return true;
}

}  // namespace

struct JsonDocument::State {
  json::parser parser;
  ByteBuffer padded;
  std::vector<JsonNode> nodes;
};

JsonDocument::JsonDocument() : state_(std::make_unique<State>()) {}
JsonDocument::~JsonDocument() = default;

// Wraps the text in an array, so that a top-level scalar needs no special case.
const JsonNode* JsonDocument::Parse(Text text) {
  auto& [parser, padded, nodes] = *state_;
  padded.Clear();
  padded.Reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  padded.AppendByte('[');
  padded.Append(text);
  padded.AppendByte(']');
  nodes.clear();
  json::document document;
  json::array wrapper;
  const bool valid =
      parser.iterate(padded.data(), padded.size(), padded.capacity()).get(document) ==
          simdjson::SUCCESS &&
      document.get_array().get(wrapper) == simdjson::SUCCESS && ReadChildren(wrapper, 1, nodes) &&
      document.current_location().error() == simdjson::OUT_OF_BOUNDS;
  return valid && !nodes.empty() && nodes[0].size == nodes.size() ? nodes.data() : nullptr;
}

void AppendJsonScalar(const JsonNode& node, ByteBuffer& out) {
  const Text text = node.text;
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  const size_t point = text.find('.');
  if (node.kind != Kind::kNumber || (e == text.size() && point == Text::npos)) {
    return out.Append(text);
  }
  int16_t exponent = 0;
  if (e < text.size())
    std::from_chars(&text[e + (text[e + 1] == '+' ? 2 : 1)], text.end(), exponent);
  const int scale = (point == Text::npos ? 0 : static_cast<int>(e - point - 1)) - exponent;
  const std::optional<Int128> digits = ParseDecimal(text, scale);
  if (!digits || !FitsDecimal(*digits, Type::kMaxDecimalDigits)) return out.Append(text);
  AppendBigDecimal(*digits, scale, out);
}

void AppendJson(const JsonNode& node, ByteBuffer& out) {
  if (node.kind == Kind::kString) return AppendJsonString(node.text, JsonEscapes::kJackson, out);
  if (node.is_scalar()) return AppendJsonScalar(node, out);
  const bool object = node.kind == Kind::kObject;
  std::vector<const JsonNode*> children;
  for (const JsonNode* child = node.begin(); child != node.end(); child = child->end()) {
    children.push_back(child);
  }
  if (object) std::ranges::stable_sort(children, {}, &JsonNode::key);
  out.AppendByte(object ? '{' : '[');
  for (size_t i = 0; i < children.size(); ++i) {
    const bool last = i + 1 == children.size();
    if (object) {
      if (!last && children[i + 1]->key == children[i]->key) continue;
      AppendJsonString(children[i]->key, JsonEscapes::kJackson, out);
      out.AppendByte(':');
    }
    AppendJson(*children[i], out);
    if (!last) out.AppendByte(',');
  }
  out.AppendByte(object ? '}' : ']');
}

absl::StatusOr<JsonPath> JsonPath::Compile(Text text) {
  JsonPath path;
  Text rest = utf8::Trimmed(text);
  path.lax_ = Skip(rest, "lax ");
  if (!path.lax_) Skip(rest, "strict ");
  rest = utf8::Trimmed(rest);
  bool valid = !rest.empty();
  for (bool rooted = Skip(rest, "$"); valid && !rest.empty(); rooted = true) {
    Step& step = path.steps_.emplace_back();
    const bool dotted = Skip(rest, ".") || !rooted;
    if (Skip(rest, "[*]") || (dotted && Skip(rest, "*"))) continue;
    if (rest.starts_with("['") || rest.starts_with("[\"")) {
      const size_t end = rest.find(rest[1], 2);
      valid = end != Text::npos && rest.substr(end + 1).starts_with(']');
      step.key = rest.substr(2, end - 2);
      if (valid) rest.remove_prefix(end + 2);
    } else if (Skip(rest, "[")) {
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), step.index.emplace());
      rest = {end, rest.end()};
      valid = error == std::errc() && Skip(rest, "]");
    } else {
      step.key = rest.substr(0, rest.find_first_of(".[( "));
      rest.remove_prefix(step.key->size());
      valid = dotted && !step.key->empty();
    }
  }
  if (valid) return path;
  return Invalid("the JSON path '{}' is not supported; after $ come .name, ['name'], [0] or [*]",
                 Excerpt(text));
}

bool JsonPath::definite() const {
  return std::ranges::all_of(steps_, [](const Step& step) { return step.key || step.index; });
}

bool JsonPath::Find(const JsonNode& root, std::vector<const JsonNode*>& found) const {
  return FindFrom(0, root, found);
}

bool JsonPath::FindFrom(size_t step, const JsonNode& node,
                        std::vector<const JsonNode*>& found) const {
  if (step == steps_.size()) {
    found.push_back(&node);
    return true;
  }
  const auto& [key, index] = steps_[step];
  if ((key && node.kind != Kind::kObject) || (index && node.kind != Kind::kArray)) return false;
  int position = 0;
  for (const JsonNode* child = node.begin(); index && *index < 0 && child != node.end();
       child = child->end()) {
    --position;
  }
  const JsonNode* chosen = nullptr;
  for (const JsonNode* child = node.begin(); child != node.end(); child = child->end()) {
    if (!key && !index) FindFrom(step + 1, *child, found);
    if (key == child->key || index == position++) chosen = child;
  }
  return (!key && !index) || (chosen != nullptr && FindFrom(step + 1, *chosen, found));
}

}  // namespace weir::expr
