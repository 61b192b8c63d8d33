// Changes that respect an input's syntax. Random bytes alone seldom get past a tokenizer.
#pragma once

#include <string>
#include <vector>

#include <google/protobuf/message.h>

#include "tests/fuzz/targets.h"

namespace weir::fuzz {

// Edits text by its words, numbers and quoted strings.
class WordMutator {
 public:
  // It takes its vocabulary, and the phrases that it splices in, from `samples`.
  explicit WordMutator(const Inputs& samples);

  std::string Mutate(const std::string& text, Chance& chance, ByteMutator bytes) const;

 private:
  using Words = std::vector<std::string>;

  std::string Replacement(const std::string& word, const Words& neighbours, Chance& chance) const;

  std::vector<Words> samples_;
};

// As a Target's `mutate`.
template <Inputs kSamples()>
std::string MutateWords(const std::string& text, Chance& chance, ByteMutator bytes) {
  static const WordMutator kMutator(kSamples());
  return kMutator.Mutate(text, chance, bytes);
}

// Sets, clears or repeats one field, at any depth.
void MutateMessage(google::protobuf::Message& message, Chance& chance, ByteMutator bytes);

}  // namespace weir::fuzz
