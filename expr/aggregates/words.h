#pragma once

#include <cstdint>

namespace weir::expr {

// Where the state of aggregates lies. All of it is zero at first.
//
// The base is what format 1 stored. The extension holds what has been added since, such as the
// carries of a sum, and zeros in it always mean "nothing more". State from an earlier release is
// therefore brought up to date by padding it.
template <typename Word>
struct BasicWords {
  // Implicit, for a run of words that holds both parts.
  BasicWords(Word* both) : base(both), extension(both) {}  // NOLINT(google-explicit-constructor)
  BasicWords(Word* base_words, Word* extension_words)
      : base(base_words), extension(extension_words) {}

  operator BasicWords<const Word>() const {  // NOLINT(google-explicit-constructor)
    return {base, extension};
  }

  Word* base;
  Word* extension;
};

using Words = BasicWords<int64_t>;
using ConstWords = BasicWords<const int64_t>;

}  // namespace weir::expr
