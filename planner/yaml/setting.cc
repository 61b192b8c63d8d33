#include "planner/yaml/setting.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>

#include "common/base/text.h"
#include "common/graph/redaction.h"
#include "common/time/duration.h"
#include "common/time/epoch.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"

namespace weir::planner {
namespace {

using Kind = YamlNode::Kind;

// Indexed by kind.
constexpr std::array kForms = {"nothing", "a single value", "a list", "keys and values"};

// Takes "+5", and YAML's "1_000_000".
template <typename T>
std::optional<T> ReadNumber(std::string text) {
  std::erase(text, '_');
  const char* end = text.data() + text.size();
  T number = 0;
  const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

std::vector<std::string> KnownZones() {
  std::vector<std::string> zones = {"UTC"};
  std::ifstream rules("/usr/share/zoneinfo/tzdata.zi");
  for (std::string line; std::getline(rules, line);) {
    if (line.starts_with("Z ")) zones.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  return zones;
}

// A key that has swallowed its value, for want of a space after the colon, may hold a password.
std::string WithoutSecret(const std::string& key) {
  const std::string name = key.substr(0, key.find(':'));
  return IsSecretName(name) ? name : key;
}

}  // namespace

Setting::Setting(const YamlNode& root, Diagnostics& diagnostics)
    : Setting("the job", root.place, &root, diagnostics) {}

Setting::Setting(std::string_view key, size_t key_place, const YamlNode* value,
                 Diagnostics& diagnostics)
    : key_(key), key_place_(key_place), value_(value), diagnostics_(&diagnostics) {}

size_t Setting::place() const {
  return value_ != nullptr && value_->kind != Kind::kNull ? value_->place : key_place_;
}

bool Setting::Has(Kind kind) const {
  if (value_ == nullptr) return false;
  if (value_->kind == kind) return true;
  if (value_->kind == Kind::kNull) {
    const bool unspaced = key_.find(':') != std::string::npos;
    Refuse("`{}` has no value{}", Excerpt(WithoutSecret(key_)),
           unspaced ? "; put a space after the colon" : "");
  } else {
    Refuse("`{}` takes {}, not {}", Excerpt(key_), kForms[static_cast<int>(kind)],
           kForms[static_cast<int>(value_->kind)]);
  }
  return false;
}

bool Setting::Is(std::string_view word) const {
  return value_ != nullptr && Lowercase(value_->scalar.text) == word;
}

Setting Setting::operator[](std::string_view key) const {
  for (size_t i = 0; Has(Kind::kMap) && i < value_->keys.size(); ++i) {
    if (value_->keys[i]->scalar.text != key) continue;
    return {key, value_->keys[i]->place, value_->values[i].get(), *diagnostics_};
  }
  return {key, key_place_, nullptr, *diagnostics_};
}

std::vector<Setting> Setting::Entries() const {
  std::vector<Setting> entries;
  for (size_t i = 0; Has(Kind::kMap) && i < value_->keys.size(); ++i) {
    const YamlNode& key = *value_->keys[i];
    entries.push_back({key.scalar.text, key.place, value_->values[i].get(), *diagnostics_});
    if (key.scalar.text.empty()) entries.back().RefuseKey("a name cannot be empty");
  }
  return entries;
}

Setting Setting::Require(std::string_view key, std::string_view owner,
                         std::string_view example) const {
  Setting setting = (*this)[key];
  if (!setting) RefuseKey("{0} needs `{1}`, as in `{1}: {2}`", owner, key, example);
  return setting;
}

void Setting::AllowOnly(std::initializer_list<Words> groups) const {
  std::vector<std::string> allowed;
  for (const Words group : groups) allowed.insert(allowed.end(), group.begin(), group.end());
  for (const Setting& entry : Entries()) {
    // As in Compose files, x- keys are a place to keep anchors.
    if (entry.key_.starts_with("x-") || std::ranges::count(allowed, entry.key_) > 0) continue;
    const bool unspaced = entry.key_.find(':') != std::string::npos;
    entry.RefuseKey("unknown key {} in `{}`{}", Quoted(WithoutSecret(entry.key_)), Excerpt(key_),
                    unspaced ? "; put a space after the colon" : Suggestion(entry.key_, allowed));
    return;
  }
}

void Setting::Forbid(Words keys, std::string_view reason) const {
  for (const std::string_view key : keys) {
    if (const Setting setting = (*this)[key]) setting.RefuseKey("`{}` {}", key, reason);
  }
}

std::vector<Setting> Setting::Items() const {
  if (is_list() && value_->values.empty()) Refuse("`{}` is an empty list", Excerpt(key_));
  return ItemsOrNone();
}

std::vector<Setting> Setting::ItemsOrNone() const {
  if (value_ == nullptr) return {};
  if (!is_list()) return {*this};
  std::vector<Setting> items;
  items.reserve(value_->values.size());
  for (const auto& item : value_->values) {
    items.push_back({key_, item->place, item.get(), *diagnostics_});
  }
  return items;
}

std::string Setting::TextOrEmpty() const { return Has(Kind::kScalar) ? value_->scalar.text : ""; }

std::string Setting::Text(std::string_view fallback) const {
  if (!Has(Kind::kScalar)) return std::string(fallback);
  const std::string& text = value_->scalar.text;
  if (text.empty()) Refuse("`{}` is empty", Excerpt(key_));
  if (text.find('\0') != std::string::npos) Refuse("`{}` holds a zero byte", Excerpt(key_));
  return text;
}

bool Setting::Flag(bool fallback) const {
  if (Is("true") || Is("yes") || Is("on")) return true;
  if (Is("false") || Is("no") || Is("off")) return false;
  if (Has(Kind::kScalar)) Refuse("`{}` is true or false, not {}", key_, Quoted(Text()));
  return fallback;
}

int64_t Setting::Integer(int64_t least, int64_t most, int64_t fallback) const {
  if (!Has(Kind::kScalar)) return fallback;
  const std::optional<int64_t> number = ReadNumber<int64_t>(Text());
  if (!number) {
    Refuse("`{}` is a whole number, not {}", key_, Quoted(Text()));
  } else if (*number < least) {
    Refuse("`{}` is at least {}, not {}", key_, least, *number);
  } else if (*number > most) {
    Refuse("`{}` is at most {}, not {}", key_, most, *number);
  } else {
    return *number;
  }
  return fallback;
}

double Setting::Number() const {
  if (!Has(Kind::kScalar)) return 0;
  const std::optional<double> number = ReadNumber<double>(Text());
  if (number && std::isfinite(*number)) return *number;
  Refuse("`{}` is a number, not {}", key_, Quoted(Text()));
  return 0;
}

double Setting::PositiveNumber() const {
  const double number = Number();
  if (*this && number <= 0) Refuse("`{}` must be more than zero", key_);
  return number;
}

int64_t Setting::SignedDuration() const {
  if (!Has(Kind::kScalar)) return 0;
  const absl::StatusOr<int64_t> ms = ParseDuration(Text());
  if (!ms.ok()) Refuse("`{}`: {}", key_, MessageOf(ms.status()));
  return ms.value_or(0);
}

int64_t Setting::Duration() const {
  const int64_t ms = SignedDuration();
  if (ms < 0) Refuse("`{}` cannot be negative", key_);
  return ms;
}

int64_t Setting::PositiveDuration(int64_t fallback) const {
  const int64_t ms = SignedDuration();
  if (*this && ms <= 0) Refuse("`{}` must be more than zero", key_);
  return ms > 0 ? ms : fallback;
}

int64_t Setting::Timestamp() const {
  if (!Has(Kind::kScalar)) return 0;
  if (ReadNumber<int64_t>(Text())) {
    const int64_t number = Integer(kEarliestTimestamp, kLatestTimestamp);
    if (IsRecentInSeconds(number)) {
      Refuse("`{}` takes milliseconds, so {} is in 1970; if it is seconds, write {}", key_, number,
             FormatTimestamp(number * 1000));
    }
    return number;
  }
  const absl::StatusOr<int64_t> ms = ParseTimestamp(Text());
  if (!ms.ok()) {
    Refuse("`{}` takes a time such as 2026-01-31T10:00:00Z, not {}", key_, Quoted(Text()));
  }
  return ms.value_or(0);
}

std::string Setting::TimeZone() const {
  if (!Has(Kind::kScalar) || Is("utc") || Is("etc/utc") || Is("z")) return "";
  std::string name = Text();
  if (!FindNamedZone(name)) {
    const std::optional<std::string> nearest = Nearest(name, KnownZones());
    Refuse("unknown time zone {}; {}", Quoted(name),
           nearest ? "did you mean " + Quoted(*nearest) + "?" : "name one such as Europe/Berlin");
  }
  return name;
}

TokenStream Setting::Tokens() const {
  const PlacedText& scalar = value_->scalar;
  return {scalar.text, [&](size_t offset) { return scalar.places[offset]; }, *diagnostics_};
}

Syntax Setting::Expression() const {
  if (!Has(Kind::kScalar)) return {};
  const size_t end = value_->scalar.places.back();
  if (std::ranges::count(value_->scalar.text, '\'') % 2 == 1 &&
      diagnostics_->text().compare(end, 2, " #") == 0) {
    diagnostics_->Refuse(end + 1,
                         "YAML starts a comment here; put the expression in double quotes");
  }
  TokenStream tokens = Tokens();
  Syntax syntax = ParseExpression(tokens);
  tokens.ExpectEnd();
  return syntax;
}

Query Setting::Select() const {
  if (!Has(Kind::kScalar)) return {};
  TokenStream tokens = Tokens();
  Query query = ParseQuery(tokens);
  tokens.Accept(";");
  tokens.ExpectEnd();
  return query;
}

Type Setting::ColumnType() const {
  if (!Has(Kind::kScalar)) return Type::kString;
  TokenStream tokens = Tokens();
  Type type = ParseType(tokens);
  tokens.ExpectEnd();
  return type;
}

int Setting::Choice(Words choices) const {
  if (!Has(Kind::kScalar)) return 0;
  const auto* found = std::ranges::find(choices, Lowercase(Text()));
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  Refuse("unknown {} {}{}", key_, Quoted(Text()),
         Suggestion(Text(), std::vector<std::string>(choices.begin(), choices.end())));
  return 0;
}

}  // namespace weir::planner
