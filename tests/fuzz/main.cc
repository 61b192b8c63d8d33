// The entry points that libFuzzer calls. scripts/fuzz runs this.
//
//   weir_fuzz --list                                  prints the names of the targets
//   weir_fuzz --target=NAME --seed-folder=FOLDER      writes the target's seeds there
//   weir_fuzz --target=NAME [-FLAG...] CORPUS|FILE    fuzzes, or runs one input
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include <fmt/format.h>
#include <google/protobuf/stubs/logging.h>

#include "tests/fuzz/promises.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Debian's fmt was built by GCC, which gives this function another symbol than clang looks for.
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);

namespace weir::fuzz {
namespace {

Target chosen;

std::string MutateBytes(const std::string& bytes) {
  constexpr size_t kRoomToGrow = 64;
  std::string mutant = bytes + std::string(kRoomToGrow, '\0');
  mutant.resize(
      LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(mutant.data()), bytes.size(), mutant.size()));
  return mutant;
}

void WriteSeeds(std::string_view folder) {
  int count = 0;
  for (const std::string& seed : chosen.seeds()) {
    std::ofstream file(fmt::format("{}/{}", folder, ++count), std::ios::binary);
    Require((file << seed).good(), "a seed can be written", folder);
  }
}

// libFuzzer passes over flags that start with two dashes.
void ReadFlag(std::string_view flag) {
  const std::string_view value = flag.substr(flag.find('=') + 1);
  for (const Target& target : AllTargets()) {
    if (flag == "--list") fmt::print("{}\n", target.name);
    if (flag.starts_with("--target=") && value == target.name) chosen = target;
  }
  if (flag == "--list") std::exit(0);
  if (flag.starts_with("--seed-folder=") && chosen.seeds != nullptr) {
    WriteSeeds(value);
    std::exit(0);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const char* argument : std::span(*arguments, *count)) ReadFlag(argument);
  if (chosen.run == nullptr) {
    fmt::print(stderr, "Give --target=NAME, with a name that --list prints.\n");
    std::exit(2);
  }
  google::protobuf::SetLogHandler(nullptr);  // It reports each string that is not UTF-8.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (chosen.mutate == nullptr) return LLVMFuzzerMutate(data, size, max_size);
  Chance chance(seed);
  const std::string mutant =
      chosen.mutate({reinterpret_cast<const char*>(data), size}, chance, MutateBytes);
  if (mutant.size() > max_size) return size;
  std::ranges::copy(mutant, data);
  return mutant.size();
}

}  // namespace weir::fuzz
