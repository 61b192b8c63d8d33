#include "expr/aggregates/distinct_sketch.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace weir::expr {
namespace {

constexpr size_t kSketchHashes = 4096;

std::span<const uint64_t> HashesOf(const std::string& sketch) {
  return {reinterpret_cast<const uint64_t*>(sketch.data()), sketch.size() / sizeof(uint64_t)};
}

}  // namespace

void AddToSketch(std::string& sketch, uint64_t hash) {
  const std::span<const uint64_t> hashes = HashesOf(sketch);
  const bool full = hashes.size() == kSketchHashes;
  if (full && hash >= hashes.back()) return;
  const size_t place = std::ranges::lower_bound(hashes, hash) - hashes.begin();
  if (place < hashes.size() && hashes[place] == hash) return;
  if (full) sketch.resize(sketch.size() - sizeof hash);
  sketch.insert(place * sizeof hash, reinterpret_cast<const char*>(&hash), sizeof hash);
}

void MergeSketches(std::string& sketch, std::string other) {
  if (other.size() > sketch.size()) sketch.swap(other);
  for (const uint64_t hash : HashesOf(other)) AddToSketch(sketch, hash);
}

int64_t EstimateDistinct(const std::string& sketch) {
  const std::span<const uint64_t> hashes = HashesOf(sketch);
  if (hashes.size() < kSketchHashes) return std::ssize(hashes);
  const double share = static_cast<double>(hashes[kSketchHashes - 1]) * 0x1p-64;
  return std::max<int64_t>(kSketchHashes, std::llround((kSketchHashes - 1) / share));
}

}  // namespace weir::expr
