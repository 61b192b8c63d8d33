#pragma once

#include <cmath>
#include <cstdint>

namespace weir::connectors {

// SplitMix64. Checkpoints count on it never changing.
inline uint64_t MixBits(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// From `min` to `max`, both included.
inline int64_t DrawInteger(uint64_t draw, int64_t min, int64_t max) {
  const uint64_t count = static_cast<uint64_t>(max) - min + 1;  // Zero for all 64 bits.
  return static_cast<int64_t>(min + (count == 0 ? draw : draw % count));
}

inline double DrawReal(uint64_t draw, double low, double high) {
  return std::lerp(low, high, static_cast<double>(draw >> 11) * 0x1p-53);
}

}  // namespace weir::connectors
