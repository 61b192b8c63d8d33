#include "connectors/split_selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "common/base/text.h"
#include "connectors/file/listing.h"

namespace weir::connectors {
namespace {

// Paths and their patterns mean what they do to ListFiles.
using PathSteps = std::span<const absl::string_view>;

std::vector<absl::string_view> SplitPath(const std::string& path) {
  std::vector<absl::string_view> steps = absl::StrSplit(path, '/', absl::SkipEmpty());
  const auto repeats = [](auto one, auto next) { return one == "**" && next == "**"; };
  steps.erase(std::ranges::unique(steps, repeats).begin(), steps.end());
  return steps;
}

bool HasWildcard(absl::string_view step) { return step.find_first_of("*?[") != std::string::npos; }

bool StartsHidden(absl::string_view name) { return name.front() == '.' || name.front() == '_'; }

bool StepMatches(absl::string_view step, absl::string_view name) {
  return step == name || (StartsHidden(step) == StartsHidden(name) &&
                          fnmatch(std::string(step).c_str(), std::string(name).c_str(), 0) == 0);
}

bool PathMatches(PathSteps pattern, PathSteps path) {
  if (pattern.empty()) return std::ranges::none_of(path, StartsHidden);
  const bool any_depth = pattern.front() == "**";
  if (any_depth && PathMatches(pattern.subspan(1), path)) return true;
  if (path.empty()) return false;
  if (any_depth) return !StartsHidden(path.front()) && PathMatches(pattern, path.subspan(1));
  return StepMatches(pattern.front(), path.front()) &&
         PathMatches(pattern.subspan(1), path.subspan(1));
}

// Two wildcards may match one name only if what is spelled out at their ends agrees.
bool WildcardsMayOverlap(absl::string_view one, absl::string_view other) {
  const auto head = [](absl::string_view step) {
    return step.substr(0, step.find_first_of("*?[\\"));
  };
  const auto tail = [](absl::string_view step) {
    return step.substr(step.find_last_of("*?]\\") + 1);
  };
  return (absl::StartsWith(head(one), head(other)) || absl::StartsWith(head(other), head(one))) &&
         (absl::EndsWith(tail(one), tail(other)) || absl::EndsWith(tail(other), tail(one)));
}

bool ExpressionsMayOverlap(const RE2& one, const RE2& other) {
  constexpr int kLongestTopic = 249;
  std::array<std::string, 2> least;
  std::array<std::string, 2> most;
  return !one.PossibleMatchRange(&least.front(), &most.front(), kLongestTopic) ||
         !other.PossibleMatchRange(&least.back(), &most.back(), kLongestTopic) ||
         (least.front() <= most.back() && least.back() <= most.front());
}

// A pattern that ends before the other may name a folder above it.
bool PatternsMayOverlap(PathSteps one, PathSteps other) {
  for (size_t i = 0; i < std::min(one.size(), other.size()); ++i) {
    if (one[i] == "**" || other[i] == "**") return true;
    if (HasWildcard(one[i]) && HasWildcard(other[i])) {
      if (!WildcardsMayOverlap(one[i], other[i])) return false;
      continue;
    }
    if (!StepMatches(one[i], other[i]) && !StepMatches(other[i], one[i])) return false;
  }
  return true;
}

}  // namespace

SplitSelection::SplitSelection(const proto::Source& spec) : spec_(spec) {
  const std::string& pattern =
      spec.has_file() ? spec.file().path_pattern() : spec.kafka().topic_pattern();
  if (!pattern.empty()) pattern_ = std::make_unique<RE2>(pattern, RE2::Quiet);
}

SplitSelection::~SplitSelection() = default;

bool SplitSelection::HasTopic(const std::string& topic) const {
  return pattern_ ? RE2::FullMatch(topic, *pattern_)
                  : std::ranges::count(spec_.kafka().topics(), topic) > 0;
}

std::optional<std::string> SplitSelection::NameOf(const proto::Split& split) const {
  if (spec_.has_kafka() && HasTopic(split.kafka().topic())) return split.name();
  if (!spec_.has_file()) return std::nullopt;
  const std::string& path = split.file().path();
  const std::vector<absl::string_view> pattern = SplitPath(spec_.file().path());
  const std::vector<absl::string_view> steps = SplitPath(path);
  if (steps.empty() || !PathMatches(pattern, steps)) return std::nullopt;
  if (pattern_ && !RE2::FullMatch(std::string(PathPart(path)), *pattern_)) return std::nullopt;
  const auto below_fixed = std::min(std::ranges::mismatch(steps, pattern).in1, steps.end() - 1);
  return Printable(std::string_view(path).substr(below_fixed->data() - path.data()));
}

bool SplitSelection::MayOverlap(const SplitSelection& other) const {
  if (spec_.has_file() && other.spec_.has_file()) {
    return PatternsMayOverlap(SplitPath(spec_.file().path()), SplitPath(other.spec_.file().path()));
  }
  if (!spec_.has_kafka() || !other.spec_.has_kafka()) return false;
  if (pattern_ && other.pattern_) return ExpressionsMayOverlap(*pattern_, *other.pattern_);
  if (pattern_) return other.MayOverlap(*this);
  return std::ranges::any_of(spec_.kafka().topics(),
                             [&](const std::string& topic) { return other.HasTopic(topic); });
}

bool SplitSelection::operator==(const SplitSelection& other) const {
  return spec_.file().path() == other.spec_.file().path() &&
         spec_.file().path_pattern() == other.spec_.file().path_pattern() &&
         spec_.kafka().topic_pattern() == other.spec_.kafka().topic_pattern() &&
         std::ranges::is_permutation(spec_.kafka().topics(), other.spec_.kafka().topics());
}

}  // namespace weir::connectors
