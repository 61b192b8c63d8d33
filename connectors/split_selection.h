#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proto/connector.pb.h"

namespace re2 {
class RE2;
}

namespace weir::connectors {

// Which splits a source's topics or path stand for. It goes by names alone, so it also knows of
// files that are gone, and never waits for the network. A generator selects nothing.
class SplitSelection {
 public:
  // `spec` outlives the selection.
  explicit SplitSelection(const proto::Source& spec);
  ~SplitSelection();

  // The name that the source has for `split`, or none if it does not read it.
  std::optional<std::string> NameOf(const proto::Split& split) const;

  // False only if no split can be in both.
  bool MayOverlap(const SplitSelection& other) const;

  // Whether both are spelled alike.
  bool operator==(const SplitSelection& other) const;

 private:
  bool HasTopic(const std::string& topic) const;

  const proto::Source& spec_;
  std::unique_ptr<const re2::RE2> pattern_;  // Of topics, or of whole paths. Null if there is none.
};

}  // namespace weir::connectors
