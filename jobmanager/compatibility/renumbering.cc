#include "jobmanager/compatibility/renumbering.h"

#include <map>
#include <vector>

#include <absl/hash/hash.h>

#include "common/graph/state_signature.h"
#include "common/graph/topology.h"
#include "jobmanager/compatibility/expression_hash.h"

namespace weir::jobmanager {
namespace {

// For each SQL operator, a hash of what it computes and of its state name without the number.
std::map<std::string, size_t> Fingerprints(const proto::JobGraph& graph) {
  std::map<std::string, size_t> fingerprints;
  std::vector<size_t> hashes;
  const auto signatures = StateSignatures(graph);
  for (const proto::Node& node : graph.nodes()) {
    const std::string& name = node.state_name();
    size_t hash = absl::HashOf(node.has_source() ? name : signatures.at(name).SerializeAsString());
    for (const proto::Input& input : node.inputs()) {
      hash = absl::HashOf(hash, hashes[input.node()], input.side());
    }
    if (node.has_calc()) {
      const std::vector<size_t> input = HashesOfNames(SchemaOf(graph, node.inputs(0)));
      hash = absl::HashOf(hash, HashOf(node.calc().where(), input));
      for (const proto::Expression& each : node.calc().select()) {
        hash = absl::HashOf(hash, HashOf(each, input));
      }
    }
    hashes.push_back(hash);
    if (IsKeyed(node) && name.find('.') != std::string::npos) {
      fingerprints[name] =
          absl::HashOf(hash, name.substr(0, name.find_last_not_of("0123456789") + 1));
    }
  }
  return fingerprints;
}

// The fingerprints that `other` does not have under the same name.
std::set<size_t> Changed(const std::map<std::string, size_t>& own,
                         const std::map<std::string, size_t>& other) {
  std::set<size_t> changed;
  for (const auto& [name, fingerprint] : own) {
    const auto same = other.find(name);
    if (same == other.end() || same->second != fingerprint) changed.insert(fingerprint);
  }
  return changed;
}

}  // namespace

std::set<std::string> RenumberedState(const proto::JobGraph& stored, const proto::JobGraph& next) {
  const std::map<std::string, size_t> before = Fingerprints(stored);
  const std::map<std::string, size_t> after = Fingerprints(next);
  const std::set<size_t> left = Changed(before, after);
  const std::set<size_t> arrived = Changed(after, before);
  std::set<std::string> names;
  for (const auto& [name, now] : after) {
    const auto was = before.find(name);
    if (was == before.end() || was->second == now) continue;
    if (left.contains(now) || arrived.contains(was->second)) names.insert(name);
  }
  return names;
}

}  // namespace weir::jobmanager
