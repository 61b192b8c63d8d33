#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "common/data/column.h"
#include "expr/big_number.h"

namespace weir::expr {

// Points to the state of fixed-width aggregates, which is all zeros at first.
//
// The base is what format 1 stored. The extension holds later additions, such as the carries of a
// sum. Zeros there mean "nothing more", so older state is upgraded by padding it.
template <typename Word>
struct BasicFixedState {
  // NOLINTNEXTLINE(google-explicit-constructor): one array may hold both parts.
  BasicFixedState(Word* both) : base(both), extension(both) {}
  BasicFixedState(Word* base_words, Word* extension_words)
      : base(base_words), extension(extension_words) {}

  operator BasicFixedState<const Word>() const {  // NOLINT(google-explicit-constructor)
    return {base, extension};
  }

  Word* base;
  Word* extension;
};

using FixedState = BasicFixedState<int64_t>;
using ConstFixedState = BasicFixedState<const int64_t>;

// A count and a sum. Adding never overflows: only the final result must fit its type.
//
//   kind      base                            extension
//   kInteger  count, 64 bits of the sum       what was carried out of those
//   kDecimal  count, 128 bits of the sum      likewise
//   kRounded  count, a double, its error
//   kExact    as kRounded, from format 1      how many NaNs and infinities; the sum in fixed point
class Sum {
 public:
  enum class Kind { kInteger, kDecimal, kRounded, kExact };

  // Only an `exact` sum of doubles can have values removed.
  Sum(const Type& values, bool exact);

  Kind kind() const { return kind_; }
  size_t base_words() const { return kind_ == Kind::kInteger ? 2 : 3; }
  size_t extension_words() const;

  // Sets the offsets of the base and the extension.
  void Place(size_t base_at, size_t extension_at) {
    base_at_ = base_at;
    extension_at_ = extension_at;
  }

  void Add(FixedState state, const Column& values, size_t row) const {
    if (kind_ == Kind::kInteger) {
      AddInteger(state, 1, values.Int(row));
    } else if (kind_ == Kind::kRounded) {
      const std::array<int64_t, 3> one = {1, values.Int(row), 0};
      AddRounded(state.base + base_at_, one.data());
    } else {
      Change(state, values, row, 1);
    }
  }
  void Retract(FixedState state, const Column& values, size_t row) const {
    Change(state, values, row, -1);
  }

  void Merge(FixedState state, ConstFixedState other) const {
    if (kind_ != Kind::kInteger) return MergeOthers(state, other);
    AddInteger(state, other.base[base_at_], other.base[base_at_ + 1]);
    AddWrapping(state.extension[extension_at_], other.extension[extension_at_]);
  }

  // Undoes a Merge of integers.
  void Unmerge(FixedState state, ConstFixedState other) const {
    SubtractInteger(state, other.base[base_at_], other.base[base_at_ + 1]);
    SubtractWrapping(state.extension[extension_at_], other.extension[extension_at_]);
  }

  void Clear(FixedState state) const;

  int64_t Count(ConstFixedState state) const { return state.base[base_at_] & (kAboveCount - 1); }

  // The sum of the finite values. For decimals, the unscaled value.
  BigNumber Total(ConstFixedState state) const;

  // A faster Total for integers and decimals. Empty if anything was carried.
  std::optional<Int128> SmallTotal(ConstFixedState state) const {
    const int64_t* const base = state.base + base_at_;
    if (state.extension[extension_at_] != 0 || base[0] != Count(state)) return std::nullopt;
    return kind_ == Kind::kInteger ? base[1] : DecimalOf(base);
  }

  // The sum of the values that are NaN or an infinity, and zero if there is none.
  double NonFinite(ConstFixedState state) const;

  double Quotient(ConstFixedState state, int64_t divisor) const;

  // Stored counts may be damaged, and must not overflow even then.
  static void AddWrapping(int64_t& word, int64_t more) {
    __builtin_add_overflow(word, more, &word);
  }
  static void SubtractWrapping(int64_t& word, int64_t less) {
    __builtin_sub_overflow(word, less, &word);
  }

 private:
  // The count's word has flags from this bit up. For decimals, format 1 kept the carries there. For
  // doubles, this bit means that the sum is stored divided by 2^64, to avoid overflow.
  static constexpr int64_t kAboveCount = int64_t{1} << 48;

  void AddInteger(FixedState state, int64_t count, int64_t value) const {
    int64_t* const base = state.base + base_at_;
    AddWrapping(base[0], count);
    if (__builtin_add_overflow(base[1], value, &base[1])) [[unlikely]] {
      AddWrapping(state.extension[extension_at_], value < 0 ? -1 : 1);
    }
  }

  void SubtractInteger(FixedState state, int64_t count, int64_t value) const {
    int64_t* const base = state.base + base_at_;
    SubtractWrapping(base[0], count);
    if (__builtin_sub_overflow(base[1], value, &base[1])) [[unlikely]] {
      AddWrapping(state.extension[extension_at_], value < 0 ? 1 : -1);
    }
  }

  // Knuth's two-sum. Unless `always`, it changes nothing and returns false if that overflows.
  static bool TwoSum(int64_t* base, const int64_t* other, bool always) {
    const auto left = std::bit_cast<double>(base[1]);
    const auto right = std::bit_cast<double>(other[1]);
    const double sum = left + right;
    const double taken = sum - left;
    const double error = (left - (sum - taken)) + (right - taken);
    if (!always && !std::isfinite(error)) return false;
    AddWrapping(base[0], other[0]);
    base[1] = std::bit_cast<int64_t>(sum);
    base[2] = std::bit_cast<int64_t>(std::bit_cast<double>(base[2]) +
                                     std::bit_cast<double>(other[2]) + error);
    return true;
  }

  static void AddRounded(int64_t* base, const int64_t* other) {
    if (((base[0] | other[0]) & kAboveCount) != 0 || !TwoSum(base, other, false)) [[unlikely]] {
      AddScaled(base, other);
    }
  }

  static Int128 DecimalOf(const int64_t* base) {
    return Int128{base[2]} << 64 | static_cast<uint64_t>(base[1]);
  }

  static void AddScaled(int64_t* base, const int64_t* other);
  void AddDecimal(FixedState state, int64_t count, Int128 value) const;
  void Change(FixedState state, const Column& values, size_t row, int sign) const;
  void MergeOthers(FixedState state, ConstFixedState other) const;

  Kind kind_;
  size_t base_at_ = 0;
  size_t extension_at_ = 0;
};

// The exact sum of the squares of the finite values. It is stored in the extension: one word that
// is nonzero once any value was added or retracted, then a fixed-point sum.
class SumOfSquares {
 public:
  explicit SumOfSquares(const Type& values);

  size_t words() const { return 1 + sum_words_; }
  void Place(size_t at) { at_ = at; }

  // Adds the square of a value, or with a negative `sign` removes it.
  void Change(FixedState state, const Column& values, size_t row, int sign) const;
  void Merge(FixedState state, ConstFixedState other) const;
  void Clear(FixedState state) const;

  bool IsUntouched(ConstFixedState state) const { return state.extension[at_] == 0; }
  BigNumber Total(ConstFixedState state) const;

 private:
  bool floating_;
  size_t sum_words_;
  size_t at_ = 0;
};

}  // namespace weir::expr
