#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir::sim {

inline constexpr const char* kJobName = "job";
inline constexpr const char* kOutputFolder = "out";  // In the bucket.

// A random job, and what it has to write. Numbered rows are dealt out by key and summed up in one
// of several ways. The rows themselves go to one sink and the sums to another: one is Kafka, and
// the other a folder.
struct Workload {
  // Its source takes `span` to read, if nothing goes wrong.
  static Workload Draw(int64_t span, int most_parallelism);

  std::string job_file;
  std::vector<std::string> for_kafka;  // Lines of CSV, all different.
  std::vector<std::string> for_files;
};

}  // namespace weir::sim
