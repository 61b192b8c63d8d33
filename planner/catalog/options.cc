#include "planner/catalog/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "common/base/text.h"
#include "common/time/duration.h"
#include "common/time/zone.h"
#include "planner/parser/tokens.h"

namespace weir::planner {
namespace {

std::string Stripped(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

// In the spelling of job files, which has most of Flink's units already.
std::string RespellDuration(std::string text) {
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

std::string WithoutSeparators(std::string_view key) {
  std::string bare = Lowercase(key);
  std::erase_if(bare,
                [](char byte) { return byte == '.' || byte == '-' || byte == '_' || byte == ' '; });
  return bare;
}

bool IsSlip(const std::string& key, const std::string& known) {
  if (WithoutSeparators(key) == WithoutSeparators(known)) return true;
  const std::vector<std::string> given = absl::StrSplit(key, '.');
  const std::vector<std::string> right = absl::StrSplit(known, '.');
  if (given.size() != right.size()) return false;
  const auto [wrong, meant] = std::ranges::mismatch(given, right);
  return std::equal(wrong + 1, given.end(), meant + 1) && Nearest(*wrong, {&*meant, 1});
}

}  // namespace

bool OptionValue::Is(std::string_view word) const {
  return option_ != nullptr && Lowercase(Stripped(option_->value.text)) == Lowercase(word);
}

std::string OptionValue::Text(std::string_view fallback) const {
  return option_ != nullptr ? option_->value.text : std::string(fallback);
}

bool OptionValue::Flag(bool fallback) const {
  if (option_ == nullptr) return fallback;
  if (!Is("true") && !Is("false")) {
    Refuse("{} is 'true' or 'false', not {}", Quoted(key()), Quoted(Text()));
  }
  return Is("true");
}

int64_t OptionValue::Integer(int64_t least, int64_t most, int64_t fallback) const {
  if (option_ == nullptr) return fallback;
  int64_t value = 0;
  if (absl::SimpleAtoi(Text(), &value) && value >= least && value <= most) return value;
  Refuse("{} is a whole number from {} to {}, not {}", Quoted(key()), least, most, Quoted(Text()));
  return least;
}

double OptionValue::Number(double least, double most, double fallback) const {
  if (option_ == nullptr) return fallback;
  double value = 0;
  if (absl::SimpleAtod(Text(), &value) && value >= least && value <= most) return value;
  Refuse("{} is a number from {} to {}, not {}", Quoted(key()), least, most, Quoted(Text()));
  return least;
}

int64_t OptionValue::Duration() const {
  if (option_ == nullptr) return 0;
  const absl::StatusOr<int64_t> ms = ParseDuration(RespellDuration(Lowercase(Stripped(Text()))));
  if (ms.ok() && *ms >= 0) return *ms;
  Refuse("{} is a duration such as '500 ms', '10 s', '5 min', '1 h' or '7 d', not {}",
         Quoted(key()), Quoted(Text()));
  return 0;
}

int OptionValue::Choice(Spellings choices) const {
  if (option_ == nullptr) return 0;
  const auto* found = std::ranges::find_if(choices, [&](auto choice) { return Is(choice); });
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  Refuse("unknown value {} for {}{}", Quoted(Text()), Quoted(key()),
         Suggestion(Text(), std::vector<std::string>(choices.begin(), choices.end())));
  return 0;
}

std::vector<std::string> OptionValue::List() const {
  std::vector<std::string> parts = absl::StrSplit(Text(), ';', absl::SkipWhitespace());
  for (std::string& part : parts) part = Stripped(part);
  return parts;
}

std::string OptionValue::Zone() const {
  if (option_ == nullptr || Is("utc") || Is("default")) return "";
  std::string name = Stripped(Text());
  if (FindZone(name)) return name;
  Refuse("unknown time zone {}; name one such as 'Europe/Berlin' or 'GMT+08:00'", Quoted(name));
  return "";
}

std::string OptionValue::Pattern() const {
  const RE2 expression(Text(), RE2::Quiet);
  if (!expression.ok()) {
    Refuse("{} is not a regular expression: {}", Quoted(key()), Printable(expression.error()));
  }
  return Text();
}

void OptionValue::Forbid(std::string_view complaint) const {
  if (option_ == nullptr) return;
  diagnostics_->Refuse(option_->key.place, "{} {}", Quoted(key()), complaint);
}

void OptionValue::Ignore(std::string_view reason) const {
  if (option_ == nullptr) return;
  diagnostics_->Notice(option_->key.place, fmt::format("{} is ignored: {}", Quoted(key()), reason));
}

OptionValue TableOptions::operator[](std::string_view key) {
  known_.emplace(key);
  const auto found = std::ranges::find_if(
      table_.options, [&](const Option& option) { return option.key.text == key; });
  return {found != table_.options.end() ? &*found : nullptr, table_.name.place, diagnostics_};
}

OptionValue TableOptions::Require(std::string_view key, std::string_view example) {
  const OptionValue value = (*this)[key];
  if (value && value.Text().empty()) value.Refuse("{} cannot be empty", Quoted(key));
  if (value) return value;
  const std::array wanted = {std::string(key)};
  for (const Option& option : table_.options) {
    if (known_.contains(option.key.text) || !SlipFor(option.key.text, wanted)) continue;
    diagnostics_.Refuse(option.key.place, "unknown option {}; did you mean {}?",
                        Quoted(option.key.text), Quoted(key));
  }
  value.Refuse("the table {} needs the option '{}', as in '{}' = '{}'", Quoted(table_.name.text),
               key, key, example);
  return value;
}

std::vector<OptionValue> TableOptions::WithPrefix(std::string_view prefix) {
  std::vector<OptionValue> values;
  for (const Option& option : table_.options) {
    if (option.key.text.starts_with(prefix)) values.push_back((*this)[option.key.text]);
  }
  return values;
}

void TableOptions::Allow(Spellings keys) {
  for (const std::string_view key : keys) known_.emplace(key);
}

void TableOptions::RefuseUnknown() const {
  const std::vector<std::string> known(known_.begin(), known_.end());
  for (const Option& option : table_.options) {
    const std::string& key = option.key.text;
    if (known_.contains(key)) continue;
    // An option of a format often lacks its prefix, or has one too many.
    const auto prefixed = std::ranges::find_if(known, [&](const std::string& other) {
      return other.ends_with("." + key) ||
             (key.ends_with("." + other) && other.find('.') < other.size());
    });
    const std::string meant =
        SlipFor(key, known).value_or(prefixed != known.end() ? *prefixed : key);
    diagnostics_.Refuse(option.key.place, "unknown option {}{}", Quoted(key),
                        Suggestion(meant, known));
  }
}

std::optional<std::string> SlipFor(std::string_view key, std::span<const std::string> known) {
  const auto found = std::ranges::find_if(
      known, [&](const std::string& each) { return IsSlip(std::string(key), each); });
  return found != known.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace weir::planner
