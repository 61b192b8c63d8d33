// Runs each target on its seeds, and on every input that once broke it. A broken promise ends the
// process, so the name of the input is printed first.
#include <iostream>

#include <gtest/gtest.h>

#include "tests/fuzz/samples.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

class Replay : public testing::TestWithParam<Target> {};

TEST_P(Replay, KeepsItsPromises) {
  const Target& target = GetParam();
  const Inputs seeds = target.seeds();
  EXPECT_GE(seeds.size(), 10U);
  std::cerr << "the seeds\n";
  for (const std::string& seed : seeds) target.run(seed);
  for (const auto& path : ListProjectFiles("tests/fuzz/found/" + std::string(target.name))) {
    std::cerr << path << "\n";
    target.run(ReadProjectFile(path));
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Replay, testing::ValuesIn(AllTargets()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace weir::fuzz
