#include "common/options/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/str_split.h>

#include "common/base/check.h"
#include "common/base/text.h"

namespace weir {
namespace {

std::string WithoutSeparators(std::string_view key) {
  std::string bare = Lowercase(key);
  std::erase_if(bare,
                [](char byte) { return byte == '.' || byte == '-' || byte == '_' || byte == ' '; });
  return bare;
}

bool IsTypo(const std::string& key, const std::string& known) {
  if (WithoutSeparators(key) == WithoutSeparators(known)) return true;
  const std::vector<std::string> given = absl::StrSplit(key, '.');
  const std::vector<std::string> right = absl::StrSplit(known, '.');
  if (given.size() != right.size()) return false;
  const auto [wrong, meant] = std::ranges::mismatch(given, right);
  return std::equal(wrong + 1, given.end(), meant + 1) && Nearest(*wrong, {&*meant, 1});
}

}  // namespace

Options::Options(Setting given, std::string owner, OptionKey::Side side)
    : given_(std::move(given)), owner_(std::move(owner)), side_(side) {}

Options Options::With(OptionTable table, const std::string& prefix,
                      std::string other_prefix) const {
  Options view = *this;
  view.table_ = table;
  view.prefix_ = in_script() ? prefix : "";
  view.other_prefix_ = in_script() ? std::move(other_prefix) : "";
  for (const OptionKey& row : table) {
    const std::string key = view.KeyOf(row);
    if (key.empty()) continue;
    const std::string_view name = row.sql.empty() ? row.job_file : row.sql;
    seen_->translations.emplace_back(
        in_script() ? std::string(row.job_file) : prefix + std::string(row.sql), key);
    for (const Setting& setting :
         key.ends_with('.') ? view.Entries(name) : std::vector{view[name]}) {
      if (!row.ignored.empty() && IsOnThisSide(row)) setting.Ignore(row.ignored);
    }
  }
  return view;
}

Options Options::Within(OptionTable table, const std::string& prefix) const {
  Options view = *this;
  view.table_ = table;
  view.prefix_ += prefix;
  return view;
}

const OptionKey& Options::Row(std::string_view key) const {
  auto row = std::ranges::find(table_, key, &OptionKey::sql);
  if (row == table_.end()) row = std::ranges::find(table_, key, &OptionKey::job_file);
  WEIR_CHECK(row != table_.end());
  return *row;
}

std::string Options::KeyOf(const OptionKey& row) const {
  const std::string_view key = in_script() ? row.sql : row.job_file;
  return key.empty() || (!in_script() && !IsOnThisSide(row)) ? "" : prefix_ + std::string(key);
}

Setting Options::operator[](std::string_view key) const {
  const OptionKey& row = Row(key);
  const std::string spelled = KeyOf(row);
  if (spelled.empty()) return given_[""];  // Absent, since no key is empty.
  seen_->keys.insert(spelled);
  Setting setting = given_[spelled];
  if (setting || other_prefix_.empty()) return setting;
  return given_[*seen_->keys.insert(other_prefix_ + std::string(row.sql)).first];
}

Setting Options::Require(std::string_view key, Spelling example) const {
  const std::array wanted = {(*this)[key].key()};
  for (const Setting& other : given_[wanted[0]] ? std::vector<Setting>() : Unknown()) {
    if (!TypoOf(other.key(), wanted)) continue;
    given_.RefuseAsUnknown(other, fmt::format("; did you mean {}?", Quoted(wanted[0])));
  }
  Setting setting = given_.Require(wanted[0], owner_, example.In(language()));
  if (setting && in_script() && setting.Text().empty()) {
    setting.Refuse("{} cannot be empty", setting.quoted_key());
  }
  return setting;
}

std::vector<Setting> Options::Entries(std::string_view key) const {
  if (!in_script()) return (*this)[key].Entries();
  std::vector<Setting> entries = given_.Entries();
  const std::string start = KeyOf(Row(key));
  std::erase_if(entries, [&](const Setting& entry) { return !entry.key().starts_with(start); });
  for (const Setting& entry : entries) seen_->keys.insert(entry.key());
  return entries;
}

std::vector<Setting> Options::Unknown() const {
  std::vector<Setting> entries = given_.Entries();
  std::erase_if(entries, [&](const Setting& entry) { return seen_->keys.contains(entry.key()); });
  return entries;
}

void Options::RefuseUnknown() const {
  const std::vector<std::string> known(seen_->keys.begin(), seen_->keys.end());
  for (const Setting& entry : Unknown()) {
    if (!given_.diagnostics().ok()) return;
    const std::string& key = entry.key();
    // A format's option often lacks its prefix, or has one too many.
    const auto prefixed = std::ranges::find_if(known, [&](const std::string& other) {
      return other.ends_with("." + key) ||
             (key.ends_with("." + other) && other.find('.') < other.size());
    });
    std::string meant = TypoOf(key, known).value_or(prefixed != known.end() ? *prefixed : key);
    for (const auto& [foreign, own] : seen_->translations) {
      if (foreign == key) meant = own;
    }
    given_.RefuseAsUnknown(entry, Suggestion(meant, known));
  }
}

std::optional<std::string> TypoOf(std::string_view key, std::span<const std::string> known) {
  const auto found = std::ranges::find_if(
      known, [&](const std::string& each) { return IsTypo(std::string(key), each); });
  return found != known.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace weir
