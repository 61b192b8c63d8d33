// Reads `'key' = 'value'` as Flink does. Mistakes go to Diagnostics, and the reader carries on.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/options/diagnostics.h"
#include "planner/parser/table.h"

namespace weir::planner {

using Spellings = std::initializer_list<std::string_view>;

// An option that may not have been given. Then each reader returns its fallback, or else zero.
class OptionValue {
 public:
  // `option` may be null. A refusal then points at `place`.
  OptionValue(const Option* option, size_t place, Diagnostics& diagnostics)
      : option_(option), place_(place), diagnostics_(&diagnostics) {}

  explicit operator bool() const { return option_ != nullptr; }
  std::string key() const { return option_ != nullptr ? option_->key.text : ""; }

  // In any case.
  bool Is(std::string_view word) const;

  std::string Text(std::string_view fallback = "") const;
  bool Flag(bool fallback = false) const;
  int64_t Integer(int64_t least, int64_t most, int64_t fallback = 0) const;
  double Number(double least, double most, double fallback = 0) const;

  // In milliseconds: "10 s", "5min", "1 d", "PT1H", or a bare number.
  int64_t Duration() const;

  // The index of the word in `choices`.
  int Choice(Spellings choices) const;

  // The parts between semicolons.
  std::vector<std::string> List() const;

  // Empty for UTC.
  std::string Zone() const;

  // Text that RE2 can read.
  std::string Pattern() const;

  template <typename... Args>
  void Refuse(fmt::format_string<const Args&...> format, const Args&... args) const {
    diagnostics_->Refuse(option_ != nullptr ? option_->value.place : place_, format, args...);
  }

  // These say "'KEY' `complaint`" and "'KEY' is ignored: `reason`", if the option was given.
  void Forbid(std::string_view complaint) const;
  void Ignore(std::string_view reason) const;

 private:
  const Option* option_;
  size_t place_;
  Diagnostics* diagnostics_;
};

// The options of a table. A key is known once it has been asked for.
class TableOptions {
 public:
  TableOptions(const Table& table, Diagnostics& diagnostics)
      : table_(table), diagnostics_(diagnostics) {}

  OptionValue operator[](std::string_view key);

  // Refuses the table if the option is missing or empty.
  OptionValue Require(std::string_view key, std::string_view example);

  std::vector<OptionValue> WithPrefix(std::string_view prefix);

  // For keys that mean nothing here, as a sink's do to a source.
  void Allow(Spellings keys);

  // Comes last.
  void RefuseUnknown() const;

 private:
  const Table& table_;
  Diagnostics& diagnostics_;
  std::set<std::string, std::less<>> known_;
};

// The one of `known` that the dotted `key` is clearly a slip for: all of its parts but one are
// right.
std::optional<std::string> SlipFor(std::string_view key, std::span<const std::string> known);

}  // namespace weir::planner
