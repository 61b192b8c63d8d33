#include "common/storage/job_layout.h"

#include <algorithm>
#include <charconv>

#include "common/base/random.h"

namespace weir {
namespace {

// Takes `prefix` and the number after it off the front of `text`.
std::optional<int64_t> ConsumeNumber(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return number;
}

}  // namespace

std::string_view PublicAncestor(std::string_view root) {
  const size_t slash = root.rfind('/');
  if (slash == std::string_view::npos) return "";
  const std::string_view parent = root.substr(0, std::max<size_t>(slash, 1));
  // A savepoint is a storage of its own, but the folder that collects them is Weir's too.
  return parent.substr(parent.rfind('/') + 1) == "savepoints" ? PublicAncestor(parent) : parent;
}

std::string CheckpointFolder(CheckpointId id) { return fmt::format("chk-{}", id); }

std::string MetadataPath(CheckpointId id) { return CheckpointFolder(id) + "/_metadata"; }

std::optional<CheckpointId> ParseCheckpointFolder(std::string_view name) {
  const std::optional<int64_t> id = ConsumeNumber(name, "chk-");
  if (!id || !name.empty()) return std::nullopt;
  return CheckpointId(*id);
}

std::string NewStateFilePath(StateFileOrigin origin) {
  return fmt::format("{}/a{}-c{}-{}.sst", kStateFolder, origin.attempt, origin.checkpoint,
                     RandomHex(16));
}

std::string IntentName(StateFileOrigin origin, int node, int subtask) {
  return fmt::format("a{}-c{}-{}-{}", origin.attempt, origin.checkpoint, node, subtask);
}

std::optional<StateFileOrigin> ParseStateFileName(std::string_view name) {
  const std::optional<int64_t> attempt = ConsumeNumber(name, "a");
  const std::optional<int64_t> checkpoint = ConsumeNumber(name, "-c");
  if (!attempt || !checkpoint) return std::nullopt;
  return StateFileOrigin{Attempt(*attempt), CheckpointId(*checkpoint)};
}

}  // namespace weir
