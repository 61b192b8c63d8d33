// Option tables. A connector or a format lists its options once, with their keys in both languages,
// and reads them with one piece of code whichever language the job is in.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/options/setting.h"

namespace weir {

// One row of an option table.
struct OptionKey {
  enum Side { kBoth, kSource, kSink };

  // Flink's key. One that ends in a dot, like "properties.", stands for all keys that start so.
  // Either key is empty if that language does not have the option.
  std::string_view sql;
  std::string_view job_file;
  // A job file refuses the keys of the other side. A SQL table may be both, so it allows them.
  Side side = kBoth;
  // If set, the option does nothing in Weir, and a job that gives it gets a notice with this
  // reason.
  std::string_view ignored;
  bool takes_secrets = false;  // Its value may hold ${secret:NAME}.
};

using OptionTable = std::span<const OptionKey>;

// The options that a job gives to one source, sink or column, seen through one option table.
class Options {
 public:
  // `given` is a map. `owner` is what messages call it: "the table 'orders'", "a source".
  Options(Setting given, std::string owner, OptionKey::Side side);

  // The same options through another table. In SQL its keys start with `prefix`, as in "key.csv.",
  // or else with `other_prefix`. The keys of `table` are valid from now on.
  Options With(OptionTable table, const std::string& prefix = "",
               std::string other_prefix = "") const;

  // Another table under the same prefix.
  Options Also(OptionTable table) const { return With(table, prefix_, other_prefix_); }

  // Like With, but a key is valid only once it has been read, and `prefix` holds in both languages.
  Options Within(OptionTable table, const std::string& prefix) const;

  // `key` is the row's SQL key, or its job-file key if it has none.
  Setting operator[](std::string_view key) const;
  // Refuses the job if the option is missing or empty.
  Setting Require(std::string_view key, Spelling example) const;
  // The options under a key that ends in a dot. In a job file they are the entries of a map.
  std::vector<Setting> Entries(std::string_view key) const;

  // Refuses the first option that no table has. Call it when all have been read.
  void RefuseUnknown() const;
  std::vector<Setting> Unknown() const;

  Language language() const { return given_.language(); }
  bool in_script() const { return language() == Language::kScript; }
  bool writing() const { return side_ == OptionKey::kSink; }
  const Setting& given() const { return given_; }
  bool IsOnThisSide(const OptionKey& row) const {
    return row.side == OptionKey::kBoth || row.side == side_;
  }

 private:
  const OptionKey& Row(std::string_view key) const;
  std::string KeyOf(const OptionKey& row) const;  // Empty if it cannot be given here.

  // Shared by all views of one map.
  struct Seen {
    std::set<std::string> keys;
    std::vector<std::pair<std::string, std::string>> translations;  // From the other language.
  };

  Setting given_;
  std::string owner_;
  OptionKey::Side side_;
  OptionTable table_;
  std::string prefix_;
  std::string other_prefix_;
  std::shared_ptr<Seen> seen_ = std::make_shared<Seen>();
};

// The key among `known` that the dotted `key` is clearly a typo of: only one part is wrong.
std::optional<std::string> TypoOf(std::string_view key, std::span<const std::string> known);

}  // namespace weir
