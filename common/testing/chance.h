#pragma once

#include <cstdint>
#include <random>

namespace weir {

// Random choices that a seed fixes on every platform.
class Chance {
 public:
  explicit Chance(uint64_t seed) : engine_(seed) {}
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weir
