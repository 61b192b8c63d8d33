#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "planner/parser/query.h"
#include "planner/yaml/document.h"

namespace weir::planner {

using Words = std::initializer_list<std::string_view>;

// A key of a job file and its value, which may be absent. It is a cheap view of the document.
//
// Each reader refuses a value of the wrong form, naming the key. For an absent or refused value it
// returns its `fallback`, or else something empty; see Diagnostics.
class Setting {
 public:
  // The whole file.
  Setting(const YamlNode& root, Diagnostics& diagnostics);

  explicit operator bool() const { return value_ != nullptr; }
  bool is_map() const { return value_ != nullptr && value_->kind == YamlNode::Kind::kMap; }
  bool is_list() const { return value_ != nullptr && value_->kind == YamlNode::Kind::kList; }
  bool Is(std::string_view word) const;

  const std::string& key() const { return key_; }
  size_t place() const;
  Diagnostics& diagnostics() const { return *diagnostics_; }

  // Of a map.
  Setting operator[](std::string_view key) const;
  std::vector<Setting> Entries() const;

  // "`owner` needs `key`, as in key: example".
  Setting Require(std::string_view key, std::string_view owner, std::string_view example) const;

  // Refuses any key but these, with the nearest of them.
  void AllowOnly(std::initializer_list<Words> groups) const;

  // Refuses any of `keys`: "`key` `reason`".
  void Forbid(Words keys, std::string_view reason) const;

  // Of a list. Anything else is a list of one.
  std::vector<Setting> Items() const;  // Not empty.
  std::vector<Setting> ItemsOrNone() const;

  std::string Text(std::string_view fallback = "") const;  // Not empty.
  std::string TextOrEmpty() const;
  bool Flag(bool fallback = false) const;
  int64_t Integer(int64_t least, int64_t most, int64_t fallback = 0) const;
  double Number() const;
  double PositiveNumber() const;
  int64_t SignedDuration() const;
  int64_t Duration() const;
  int64_t PositiveDuration(int64_t fallback = 1) const;
  int64_t Timestamp() const;
  std::string TimeZone() const;  // Empty for UTC.
  Syntax Expression() const;
  Query Select() const;
  Type ColumnType() const;

  // The index of the value among `choices`. The first is the fallback.
  int Choice(Words choices) const;

  // These point at the value, or at the key. For an absent setting, both at the map that lacks it.
  template <typename... Args>
  void Refuse(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->RefuseFormatted(place(), format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void RefuseKey(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->RefuseFormatted(key_place_, format, fmt::make_format_args(args...));
  }
  void Notice(std::string_view message) const { diagnostics_->Notice(key_place_, message); }

 private:
  Setting(std::string_view key, size_t key_place, const YamlNode* value, Diagnostics& diagnostics);

  // True if the value is there and of this kind. Refuses one of another kind.
  bool Has(YamlNode::Kind kind) const;
  TokenStream Tokens() const;

  std::string key_;
  size_t key_place_;
  const YamlNode* value_;
  Diagnostics* diagnostics_;
};

}  // namespace weir::planner
