#include "common/options/setting.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "common/base/text.h"
#include "common/graph/redaction.h"
#include "common/time/duration.h"
#include "common/time/epoch.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"

namespace weir {
namespace {

using Kind = SettingNode::Kind;

// Indexed by kind.
constexpr std::array kForms = {"nothing", "a single value", "a list", "keys and values"};

std::string Stripped(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// Accepts "+5", and YAML's "1_000_000".
template <typename T>
std::optional<T> ReadNumber(const std::string& given) {
  std::string text = Stripped(given);
  std::erase(text, '_');
  const char* end = text.data() + text.size();
  T number = 0;
  const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  return result.ec == std::errc() && result.ptr == end ? std::optional(number) : std::nullopt;
}

// Rewrites the durations that only Flink accepts, such as "PT1H", "5000" and "10 micros", into a
// form that ParseDuration reads.
std::string FromFlinkDuration(std::string text) {
  if (text.starts_with('p') && text.substr(0, text.find('t')).find('m') == std::string::npos) {
    std::erase_if(text, [](char letter) { return letter == 'p' || letter == 't'; });
    return text;
  }
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string number = text.substr(0, digits);
  const std::string unit = Stripped(text.substr(digits));
  const auto is_unit = [&](std::string_view symbol, const std::string& stem) {
    return unit == symbol || unit == stem || unit == stem + "s" || unit == stem + "second" ||
           unit == stem + "seconds";
  };
  if (number.empty()) return text;
  size_t finer_digits = 0;
  if (is_unit("ns", "nano")) finer_digits = 6;
  if (is_unit("µs", "micro")) finer_digits = 3;
  if (finer_digits == 0 && !unit.empty() && !is_unit("ms", "milli")) return text;
  number.resize(number.size() - std::min(finer_digits, number.size()));
  return "0" + number + "ms";
}

std::vector<std::string> KnownZones() {
  std::vector<std::string> zones = {"UTC"};
  std::ifstream rules("/usr/share/zoneinfo/tzdata.zi");
  for (std::string line; std::getline(rules, line);) {
    if (line.starts_with("Z ")) zones.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  return zones;
}

// YAML reads "password:hunter2", with no space, as one key. A message must not repeat the value.
std::string WithoutSecret(const std::string& key) {
  const std::string name = key.substr(0, key.find(':'));
  return IsSecretName(name) ? name : key;
}

}  // namespace

std::shared_ptr<const SettingNode> MakeScalar(std::string text, size_t place) {
  return std::make_shared<SettingNode>(SettingNode{Kind::kScalar, place, {std::move(text)}});
}

Setting::Setting(std::string_view name, std::shared_ptr<const SettingNode> root, Language language,
                 Diagnostics& diagnostics)
    : key_(name),
      key_place_(root != nullptr ? root->place : 0),
      value_(std::move(root)),
      language_(language),
      diagnostics_(&diagnostics) {}

Setting Setting::Child(std::string_view key, size_t key_place,
                       std::shared_ptr<const SettingNode> value) const {
  Setting child(key, std::move(value), language_, *diagnostics_);
  child.key_place_ = key_place;
  return child;
}

std::string Setting::quoted_key() const { return Spelling(Excerpt(key_)).Quoted(language_); }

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
    Refuse("{} takes {}, not {}", quoted_key(), kForms[static_cast<int>(kind)],
           kForms[static_cast<int>(value_->kind)]);
  }
  return false;
}

bool Setting::Is(std::string_view word) const {
  return value_ != nullptr && Lowercase(Stripped(value_->scalar.text)) == Lowercase(word);
}

Setting Setting::operator[](std::string_view key) const {
  for (size_t i = 0; Has(Kind::kMap) && i < value_->keys.size(); ++i) {
    if (value_->keys[i]->scalar.text != key) continue;
    return Child(key, value_->keys[i]->place, value_->values[i]);
  }
  return Child(key, key_place_, nullptr);
}

std::vector<Setting> Setting::Entries() const {
  std::vector<Setting> entries;
  for (size_t i = 0; Has(Kind::kMap) && i < value_->keys.size(); ++i) {
    const SettingNode& key = *value_->keys[i];
    entries.push_back(Child(key.scalar.text, key.place, value_->values[i]));
    if (key.scalar.text.empty()) entries.back().RefuseKey("a name cannot be empty");
  }
  return entries;
}

Setting Setting::Require(std::string_view key, std::string_view owner,
                         std::string_view example) const {
  Setting setting = (*this)[key];
  if (setting) return setting;
  if (in_script()) {
    RefuseKey("{0} needs the option '{1}', as in '{1}' = '{2}'", owner, key, example);
  } else {
    RefuseKey("{0} needs `{1}`, as in `{1}: {2}`", owner, key, example);
  }
  return setting;
}

void Setting::AllowOnly(std::initializer_list<Words> groups) const {
  std::vector<std::string> allowed;
  for (const Words group : groups) allowed.insert(allowed.end(), group.begin(), group.end());
  for (const Setting& entry : Entries()) {
    if (!diagnostics_->ok() || std::ranges::count(allowed, entry.key_) > 0) continue;
    RefuseAsUnknown(entry, Suggestion(entry.key_, allowed));
  }
}

void Setting::RefuseAsUnknown(const Setting& entry, std::string_view advice) const {
  if (in_script()) return entry.RefuseKey("unknown option {}{}", Quoted(entry.key_), advice);
  if (entry.key_.starts_with("x-")) return;  // As in Compose files, these hold YAML anchors.
  const bool unspaced = entry.key_.find(':') != std::string::npos;
  entry.RefuseKey("unknown key {} in {}{}", Quoted(WithoutSecret(entry.key_)), quoted_key(),
                  unspaced ? "; put a space after the colon" : advice);
}

void Setting::Forbid(Words keys, std::string_view reason) const {
  for (const std::string_view key : keys) (*this)[key].Forbid(reason);
}

void Setting::Forbid(std::string_view reason) const {
  if (*this) RefuseKey("{} {}", quoted_key(), reason);
}

void Setting::Ignore(std::string_view reason) const {
  if (*this) Notice(fmt::format("{} is ignored: {}", quoted_key(), reason));
}

std::vector<Setting> Setting::Items() const {
  std::vector<Setting> items = ItemsOrNone();
  if (*this && items.empty()) Refuse("{} is an empty list", quoted_key());
  return items;
}

std::vector<Setting> Setting::ItemsOrNone() const {
  if (value_ == nullptr) return {};
  if (!is_list() && !in_script()) return {*this};
  std::vector<Setting> items;
  items.reserve(value_->values.size());
  for (const auto& item : value_->values) items.push_back(Child(key_, item->place, item));
  for (const auto part : absl::StrSplit(value_->scalar.text, ';', absl::SkipWhitespace())) {
    items.push_back(Child(key_, place(), MakeScalar(Stripped(std::string(part)), place())));
  }
  return items;
}

const PlacedText* Setting::Scalar() const { return Has(Kind::kScalar) ? &value_->scalar : nullptr; }

std::string Setting::TextOrEmpty() const { return Has(Kind::kScalar) ? value_->scalar.text : ""; }

std::string Setting::Text(std::string_view fallback) const {
  if (!Has(Kind::kScalar)) return std::string(fallback);
  const std::string& text = value_->scalar.text;
  if (text.empty() && !in_script()) Refuse("{} is empty", quoted_key());
  if (text.find('\0') != std::string::npos) Refuse("{} holds a zero byte", quoted_key());
  return text;
}

bool Setting::Flag(bool fallback) const {
  if (Is("true") || (!in_script() && (Is("yes") || Is("on")))) return true;
  if (Is("false") || (!in_script() && (Is("no") || Is("off")))) return false;
  if (Has(Kind::kScalar)) Refuse("{} is true or false, not {}", quoted_key(), Quoted(Text()));
  return fallback;
}

int64_t Setting::Integer(int64_t least, int64_t most, int64_t fallback) const {
  if (!Has(Kind::kScalar)) return fallback;
  const std::optional<int64_t> number = ReadNumber<int64_t>(Text());
  if (!number) {
    Refuse("{} is a whole number, not {}", quoted_key(), Quoted(Text()));
  } else if (*number < least) {
    Refuse("{} is at least {}, not {}", quoted_key(), least, *number);
  } else if (*number > most) {
    Refuse("{} is at most {}, not {}", quoted_key(), most, *number);
  } else {
    return *number;
  }
  return std::max(least, std::min(fallback, most));
}

double Setting::Number() const {
  if (!Has(Kind::kScalar)) return 0;
  const std::optional<double> number = ReadNumber<double>(Text());
  if (number && std::isfinite(*number)) return *number;
  Refuse("{} is a number, not {}", quoted_key(), Quoted(Text()));
  return 0;
}

double Setting::Number(double least, double most, double fallback) const {
  if (!*this) return fallback;
  const double number = Number();
  if (number >= least && number <= most) return number;
  Refuse("{} is a number from {} to {}, not {}", quoted_key(), least, most, Quoted(Text()));
  return least;
}

double Setting::PositiveNumber() const {
  const double number = Number();
  if (*this && number <= 0) Refuse("{} must be more than zero", quoted_key());
  return number;
}

int64_t Setting::SignedDuration() const {
  if (!Has(Kind::kScalar)) return 0;
  const absl::StatusOr<int64_t> ms =
      ParseDuration(in_script() ? FromFlinkDuration(Lowercase(Stripped(Text()))) : Text());
  if (ms.ok()) return *ms;
  if (in_script()) {
    Refuse("{} is a duration such as '500 ms', '10 s', '5 min', '1 h' or '7 d', not {}",
           quoted_key(), Quoted(Text()));
  } else {
    Refuse("{}: {}", quoted_key(), MessageOf(ms.status()));
  }
  return 0;
}

int64_t Setting::Duration() const {
  const int64_t ms = SignedDuration();
  if (ms < 0) Refuse("{} cannot be negative", quoted_key());
  return std::max<int64_t>(ms, 0);
}

int64_t Setting::PositiveDuration(int64_t fallback) const {
  const int64_t ms = SignedDuration();
  if (*this && ms <= 0) Refuse("{} must be more than zero", quoted_key());
  return ms > 0 ? ms : fallback;
}

int64_t Setting::Timestamp() const {
  if (!Has(Kind::kScalar)) return 0;
  if (ReadNumber<int64_t>(Text())) {
    const int64_t number = Integer(kEarliestTimestamp, kLatestTimestamp);
    if (IsRecentInSeconds(number)) {
      Refuse("{} takes milliseconds, so {} is in 1970; if it is seconds, write {}", quoted_key(),
             number, FormatTimestamp(number * 1000));
    }
    return number;
  }
  const absl::StatusOr<int64_t> ms = ParseTimestamp(Text());
  if (!ms.ok()) {
    Refuse("{} takes a time such as 2026-01-31T10:00:00Z, not {}", quoted_key(), Quoted(Text()));
  }
  return ms.value_or(0);
}

std::string Setting::TimeZone() const {
  if (!Has(Kind::kScalar) || Is("utc")) return "";
  if (in_script() ? Is("default") : Is("etc/utc") || Is("z")) return "";
  std::string name = Stripped(Text());
  if (in_script() ? FindZone(name) : FindNamedZone(name)) return name;
  const std::optional<std::string> nearest = Nearest(name, KnownZones());
  Refuse("unknown time zone {}; {}", Quoted(name),
         nearest       ? "did you mean " + Quoted(*nearest) + "?"
         : in_script() ? "name one such as 'Europe/Berlin' or 'GMT+08:00'"
                       : "name one such as Europe/Berlin");
  return "";
}

std::string Setting::Pattern() const {
  const RE2 expression(Text(), RE2::Quiet);
  if (!expression.ok()) {
    Refuse("{} is not a regular expression: {}", quoted_key(), Printable(expression.error()));
  }
  return Text();
}

int Setting::Choice(const std::vector<Spelling>& choices) const {
  if (!Has(Kind::kScalar)) return 0;
  std::vector<std::string> words;
  for (int i = 0; i < std::ssize(choices); ++i) {
    const Spelling& choice = choices[i];
    if (choice.In(language_).empty()) continue;
    // A job file may also use Flink's word.
    if (Is(choice.In(language_)) || (!choice.sql.empty() && Is(choice.sql))) return i;
    words.emplace_back(choice.In(language_));
  }
  const std::string advice = Suggestion(Text(), words);
  if (in_script()) {
    Refuse("unknown value {} for {}{}", Quoted(Text()), quoted_key(), advice);
  } else {
    Refuse("unknown {} {}{}", key_, Quoted(Text()), advice);
  }
  return 0;
}

}  // namespace weir
