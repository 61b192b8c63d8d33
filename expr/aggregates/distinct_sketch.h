// APPROX_COUNT_DISTINCT, as a K-minimum-values sketch: the 4096 smallest hashes, sorted. The count
// is exact up to that many values, and beyond it has a standard error of 1.6%.
#pragma once

#include <cstdint>
#include <string>

namespace weir::expr {

void AddToSketch(std::string& sketch, uint64_t hash);
void MergeSketches(std::string& sketch, std::string other);
int64_t EstimateDistinct(const std::string& sketch);

}  // namespace weir::expr
