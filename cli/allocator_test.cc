#include "cli/allocator.h"

#include <pthread.h>

#include <array>
#include <cstdlib>
#include <ctime>

#include <gtest/gtest.h>

namespace weir::cli {
namespace {

// As librdkafka's threads do. A std::thread will not serve, since it frees memory of its own.
TEST(Allocator, AThreadMayBeginByFreeingABlockBetweenFreeOnes) {
  TuneAllocator(int64_t{4} << 30);
  std::array<void* volatile, 16> blocks = {};
  for (auto& block : blocks) block = std::malloc(64 << 10);
  for (size_t index = 0; index < blocks.size(); index += 2) std::free(blocks[index]);

  const auto free_block = [](void* block) -> void* {
    std::free(block);
    return nullptr;
  };
  for (size_t index = 1; index < blocks.size(); index += 2) {
    pthread_t thread = {};
    ASSERT_EQ(pthread_create(&thread, nullptr, free_block, blocks[index]), 0);
    const timespec deadline = {.tv_sec = std::time(nullptr) + 90};
    // It would hold the allocator's lock, and so hang a failure's report too.
    if (pthread_timedjoin_np(thread, nullptr, &deadline) != 0) std::abort();
  }
}

}  // namespace
}  // namespace weir::cli
