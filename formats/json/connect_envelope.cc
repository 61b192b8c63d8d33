#include "formats/json/connect_envelope.h"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "formats/json/connect_schema.h"
#include "formats/json/json_walker.h"

namespace weir::formats {
namespace {

// A topic has a schema for each table and each of its versions, and few are in use at once.
constexpr size_t kMostKnownSchemas = 32;

bool IsEnvelopeField(std::string_view name) { return name == "schema" || name == "payload"; }

// Takes `prefix`, and any spaces before it.
bool TakeToken(std::string_view& text, std::string_view prefix) {
  const size_t start = std::min(text.find_first_not_of(" \t\r\n"), text.size());
  if (!text.substr(start).starts_with(prefix)) return false;
  text.remove_prefix(start + prefix.size());
  return true;
}

}  // namespace

class ConnectEnvelope::Impl {
 public:
  Impl(std::span<const WantedColumn> wanted, const JsonNaming& naming)
      : root_(JsonField::RootOf(wanted)) {
    for (const WantedColumn& column : wanted) schema_.push_back(column.field);
    std::vector<std::string> names = naming.declared;
    for (const JsonField& field : root_.children) names.push_back(field.name);
    const bool names_envelope = std::ranges::any_of(names, IsEnvelopeField);
    // A change event's metadata `schema` is the one field of the envelope that is read with the
    // payload.
    keeps_schema_ =
        naming.images > 0 && std::ranges::count(root_.children, "schema", &JsonField::name) > 0;
    is_declared_ = naming.images == 0 && names_envelope;
    std::erase_if(names, IsEnvelopeField);
    other_names_ = std::move(names);
  }

  bool is_declared() const { return is_declared_; }
  bool has_other_names() const { return !other_names_.empty(); }

  std::optional<std::string_view> Open(std::string_view record) {
    if (is_declared_ && other_names_.empty()) return std::nullopt;
    std::string_view payload;
    const Known* known = FindByPrefix(record, payload);
    if (known == nullptr) known = Split(record, payload);
    if (known == nullptr || !known->opens) return std::nullopt;
    if (known->respelling && payload.starts_with('{'))
      payload = Respelled(payload, *known->respelling);
    if (!keeps_schema_ || !payload.starts_with('{')) return payload;
    std::string_view fields = payload.substr(1);
    with_schema_ = fmt::format(R"({{"schema":{}{}{})", known->text,
                               TakeToken(fields, "}") ? "" : ",", payload.substr(1));
    return with_schema_;
  }

 private:
  using Value = JsonWalker::Value;

  struct Known {
    std::string text;
    bool opens = false;
    std::optional<Respelling> respelling;
  };

  // A schema is several times as long as its payload. So a known one is matched as text, not
  // parsed.
  const Known* FindByPrefix(std::string_view record, std::string_view& payload) const {
    if (is_declared_ || !TakeToken(record, R"({"schema":)") || !record.ends_with('}'))
      return nullptr;
    record.remove_suffix(1);
    for (const Known& known : known_) {
      payload = record;
      if (TakeToken(payload, known.text) && TakeToken(payload, R"(,"payload":)") &&
          payload.starts_with('{')) {
        return &known;
      }
    }
    return nullptr;
  }

  const Known* Split(std::string_view record, std::string_view& payload) {
    const Record whole{record};
    std::string_view schema;
    payload = {};
    const auto take = [&](std::string_view name, Value value) {
      const std::string_view token = value.raw_json_token();
      if (!IsEnvelopeField(name) || !splitter_.Skip(value, 1)) return false;
      (name == "schema" ? schema : payload) = splitter_.TextOf(token);
      return true;
    };
    Value value;
    if (!splitter_.Load({&whole, 1}) || !splitter_.StartRecord(value) ||
        !splitter_.ForEachField(value, 1, take) || !splitter_.EndRecord() || schema.empty() ||
        payload.empty()) {
      return nullptr;
    }
    const auto found = std::ranges::find(known_, schema, &Known::text);
    return found != known_.end() ? &*found : &Learn(schema);
  }

  const Known& Learn(std::string_view text) {
    if (known_.size() == kMostKnownSchemas) known_.pop_back();
    Known& known = known_.emplace_front(Known{std::string(text)});
    if (std::optional<ConnectSchema> schema = ReadConnectSchema(text, root_, schema_)) {
      known.opens = !is_declared_ || std::ranges::find_first_of(schema->fields, other_names_) !=
                                         schema->fields.end();
      known.respelling = std::move(schema->respelling);
    }
    return known;
  }

  // A payload that is not JSON is left for the parser to reject.
  std::string_view Respelled(std::string_view payload, const Respelling& respelling) {
    const Record whole{payload};
    Value value;
    if (!walker_.Load({&whole, 1}) || !walker_.StartRecord(value)) return payload;
    const char* const begin = copied_to_ = value.raw_json_token().data();
    respelled_.clear();
    if (!Respell(value, respelling, 0) || !walker_.EndRecord()) return payload;
    return respelled_.append(payload.substr(copied_to_ - begin));
  }

  bool Respell(Value value, const Respelling& how, int depth) {
    using Kind = Respelling::Kind;
    const std::string_view token = value.raw_json_token();
    if (token.front() == '[' && how.kind == Kind::kArray) {
      return walker_.ForEachElement(value, depth + 1, [&](Value inner) {
        return Respell(inner, how.parts.front(), depth + 1);
      });
    }
    if (token.front() == '{' && (how.kind == Kind::kStruct || how.kind == Kind::kMap)) {
      return walker_.ForEachField(value, depth + 1, [&](std::string_view name, Value inner) {
        const auto part = how.kind == Kind::kMap
                              ? how.parts.begin()
                              : std::ranges::find(how.parts, name, &Respelling::name);
        return part == how.parts.end() ? walker_.Skip(inner, depth + 1)
                                       : Respell(inner, *part, depth + 1);
      });
    }
    const bool is_string = token.front() == '"';
    std::string_view text;
    if (!(is_string ? walker_.ReadString(value, token, text) : walker_.Skip(value, depth))) {
      return false;
    }
    const std::string_view json = walker_.TextOf(token);
    if (const std::optional<std::string> plain = how.Apply(is_string ? text : json, is_string)) {
      respelled_.append(copied_to_, json.data()).append(*plain);
      copied_to_ = json.data() + json.size();
    }
    return true;
  }

  const JsonField root_;
  Schema schema_;
  std::vector<std::string> other_names_;  // The declared fields, besides `schema` and `payload`.
  bool is_declared_ = false;              // `schema` or `payload` is a declared field.
  bool keeps_schema_ = false;

  std::deque<Known> known_;  // The latest first.
  JsonWalker splitter_;
  JsonWalker walker_;
  const char* copied_to_ = nullptr;  // In the walker's text.
  std::string respelled_;
  std::string with_schema_;
};

ConnectEnvelope::ConnectEnvelope(std::span<const WantedColumn> wanted, const JsonNaming& naming)
    : impl_(std::make_unique<Impl>(wanted, naming)),
      expected_(naming.images > 0 || (impl_->is_declared() && impl_->has_other_names())) {}

ConnectEnvelope::~ConnectEnvelope() = default;

bool ConnectEnvelope::MayBeOne(std::string_view record) {
  constexpr std::string_view kSchema = R"("schema")";
  if (!TakeToken(record, "{")) return false;
  if (TakeToken(record, R"("payload")")) return record.find(kSchema) != std::string_view::npos;
  return TakeToken(record, kSchema) && TakeToken(record, ":") && !TakeToken(record, "\"");
}

bool ConnectEnvelope::HoldsNull(std::string_view record) {
  return record.ends_with(R"(,"payload":null})") && record.starts_with(R"({"schema":)");
}

std::optional<std::string_view> ConnectEnvelope::Open(std::string_view record) {
  const std::optional<std::string_view> payload =
      MayBeOne(record) ? impl_->Open(record) : std::nullopt;
  expected_ = expected_ || payload.has_value();
  return payload;
}

}  // namespace weir::formats
