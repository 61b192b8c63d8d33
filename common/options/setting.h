// The one reader of option values, for a job file's keys and for SQL's WITH and SET alike.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/options/diagnostics.h"
#include "common/options/language.h"

namespace weir {

// Text from a job, with the place in the job of each of its bytes and of its end.
struct PlacedText {
  std::string text;
  std::vector<uint32_t> places;
};

// A job file is a tree of these. SQL's options are one map of scalars.
struct SettingNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  size_t place = 0;
  PlacedText scalar;  // Valid UTF-8, with its variables filled in.

  // A map's keys are distinct scalars, parallel to its values. A YAML alias shares a node.
  std::vector<std::shared_ptr<const SettingNode>> keys;
  std::vector<std::shared_ptr<const SettingNode>> values;
  size_t weight = 0;  // Roughly its size in bytes with every alias written out.
};

using Words = std::initializer_list<std::string_view>;

// A key and its value, which may be absent. Cheap to copy.
//
// Each getter reports a value of the wrong form to the Diagnostics, and names the key. For an
// absent or wrong value it returns `fallback`, or else something empty, so callers need no checks.
class Setting {
 public:
  // The root. `name` is what messages call it.
  Setting(std::string_view name, std::shared_ptr<const SettingNode> root, Language language,
          Diagnostics& diagnostics);

  explicit operator bool() const { return value_ != nullptr; }
  bool is_map() const { return value_ != nullptr && value_->kind == SettingNode::Kind::kMap; }
  bool is_list() const { return value_ != nullptr && value_->kind == SettingNode::Kind::kList; }
  bool Is(std::string_view word) const;  // Ignores case.

  const std::string& key() const { return key_; }
  std::string quoted_key() const;
  size_t place() const;
  size_t key_place() const { return key_place_; }
  Language language() const { return language_; }
  Diagnostics& diagnostics() const { return *diagnostics_; }

  // For a map.
  Setting operator[](std::string_view key) const;
  std::vector<Setting> Entries() const;
  // Reports "OWNER needs KEY, as in KEY: EXAMPLE" if the key is missing.
  Setting Require(std::string_view key, std::string_view owner, std::string_view example) const;
  // Refuses every other key, and suggests the nearest of these.
  void AllowOnly(std::initializer_list<Words> groups) const;
  void RefuseAsUnknown(const Setting& entry, std::string_view advice) const;
  void Forbid(Words keys, std::string_view reason) const;

  // The items of a YAML list, or the parts between semicolons in SQL. A single value is one item.
  std::vector<Setting> Items() const;  // Refuses an empty list.
  std::vector<Setting> ItemsOrNone() const;

  const PlacedText* Scalar() const;                        // Null if there is none.
  std::string Text(std::string_view fallback = "") const;  // In a job file it may not be empty.
  std::string TextOrEmpty() const;
  bool Flag(bool fallback = false) const;
  int64_t Integer(int64_t least, int64_t most, int64_t fallback = 0) const;
  double Number() const;
  double Number(double least, double most, double fallback = 0) const;
  double PositiveNumber() const;
  int64_t SignedDuration() const;  // All durations are in milliseconds.
  int64_t Duration() const;
  int64_t PositiveDuration(int64_t fallback = 1) const;
  int64_t Timestamp() const;
  std::string TimeZone() const;  // Empty for UTC.
  std::string Pattern() const;   // A regular expression that RE2 accepts.

  // The index of the value among `choices`. The first is the default.
  int Choice(const std::vector<Spelling>& choices) const;

  // Refuse points at the value, and RefuseKey at the key. If the setting is absent, both point at
  // the map that lacks it.
  template <typename... Args>
  void Refuse(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->RefuseFormatted(place(), format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void RefuseKey(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->RefuseFormatted(key_place_, format, fmt::make_format_args(args...));
  }
  void Notice(std::string_view message) const { diagnostics_->Notice(key_place_, message); }

  // If the setting is given, these report "KEY REASON" and "KEY is ignored: REASON".
  void Forbid(std::string_view reason) const;
  void Ignore(std::string_view reason) const;

 private:
  Setting Child(std::string_view key, size_t key_place,
                std::shared_ptr<const SettingNode> value) const;
  bool in_script() const { return language_ == Language::kScript; }

  // True if the value is there and of this kind. Refuses a value of another kind.
  bool Has(SettingNode::Kind kind) const;

  std::string key_;
  size_t key_place_;
  std::shared_ptr<const SettingNode> value_;
  Language language_;
  Diagnostics* diagnostics_;
};

std::shared_ptr<const SettingNode> MakeScalar(std::string text, size_t place);

}  // namespace weir
