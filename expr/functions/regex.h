#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "common/base/status.h"

namespace weir::expr {

// A regular expression in Java's syntax, and its latest match. One thread at a time may use it.
class JavaRegex {
 public:
  // Returns InvalidArgument for a pattern that is malformed or not supported.
  static absl::StatusOr<JavaRegex> Compile(std::string_view pattern);

  JavaRegex(JavaRegex&& other) noexcept;
  JavaRegex& operator=(JavaRegex&& other) noexcept;
  ~JavaRegex();

  // Looks for the first match in `text`, which must outlive the use of its groups, and then for the
  // next. A search that takes too many steps finds nothing, and sets status().
  bool Find(std::string_view text);
  bool FindNext();

  // Zero is the whole match. Nullopt for a group that did not match, or does not exist.
  std::optional<std::string_view> Group(int64_t index) const;
  int group_count() const;

  // Of the searches since the latest Find.
  absl::Status status() const;

 private:
  struct State;

  explicit JavaRegex(std::unique_ptr<State> state);
  bool FindFrom(size_t offset);

  std::unique_ptr<State> state_;
};

}  // namespace weir::expr
