#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "common/data/column.h"
#include "proto/graph.pb.h"
#include "taskmanager/aggregate/sort_key.h"

namespace weir {

// COUNT, SUM or AVG, or MIN or MAX over fixed-width values. Its state is a few words, all zero at
// first, of which the first counts the values. Every operator that aggregates uses it.
//
// The result does not depend on the order of values or on how they were grouped, so neither slices
// nor checkpoints show in it. To that end a sum of doubles also carries its rounding error, and a
// sum of decimals is judged to have overflowed only at the end.
class WordAggregate {
 public:
  static constexpr size_t kMaxWords = 3;

  static bool Computes(const proto::Aggregate& aggregate);

  explicit WordAggregate(const proto::Aggregate& aggregate);

  size_t words() const {
    if (kind_ == Kind::kCount) return 1;
    return kind_ == Kind::kDoubleSum || kind_ == Kind::kDecimalSum ? 3 : 2;
  }

  // True if merging is adding the words, so that subtracting them undoes it.
  bool is_additive() const { return kind_ == Kind::kCount || kind_ == Kind::kIntegerSum; }

  // A count needs no `values`.
  void Add(int64_t* state, const Column* values, size_t row) const {
    if (kind_ == Kind::kCount) {
      state[0] += merges_ ? values->Int(row) : 1;
    } else if (kind_ == Kind::kDecimalSum) {
      AddDecimal(state, 1, values->Decimal(row));
    } else {
      const std::array<int64_t, kMaxWords> one = {1, values->Int(row), 0};
      Merge(state, one.data());
    }
  }

  // Undoes an Add. Not for MIN or MAX.
  void Remove(int64_t* state, const Column* values, size_t row) const;

  void Merge(int64_t* state, const int64_t* other) const {
    if (other[0] == 0) return;
    switch (kind_) {
      case Kind::kCount:
        break;
      case Kind::kIntegerSum:
        __builtin_add_overflow(state[1], other[1], &state[1]);  // SQL's integers wrap.
        break;
      case Kind::kDoubleSum:
        AddDoubles(state, other);
        break;
      case Kind::kDecimalSum:
        return AddDecimal(state, other[0], DecimalOf(other));
      case Kind::kMin:
        if (state[0] == 0 || Rank(other[1]) < Rank(state[1])) state[1] = other[1];
        break;
      case Kind::kMax:
        if (state[0] == 0 || Rank(other[1]) > Rank(state[1])) state[1] = other[1];
        break;
    }
    __builtin_add_overflow(state[0], other[0], &state[0]);
  }

  void AppendResult(const int64_t* state, Column& results) const {
    if (kind_ == Kind::kCount) return results.AppendInt(state[0]);
    AppendValue(state, results);
  }

 private:
  enum class Kind { kCount, kIntegerSum, kDoubleSum, kDecimalSum, kMin, kMax };

  // A sum of decimals takes two words. What it carries out of them goes to the count's top bits.
  static constexpr int kCountBits = 48;

  static Kind KindOf(const proto::Aggregate& aggregate);

  int64_t Rank(int64_t word) const { return is_double_ ? OrderedBits(word) : word; }

  // Knuth's two-sum.
  static void AddDoubles(int64_t* state, const int64_t* other) {
    const auto left = std::bit_cast<double>(state[1]);
    const auto right = std::bit_cast<double>(other[1]);
    const double sum = left + right;
    const double taken = sum - left;
    const double error = (left - (sum - taken)) + (right - taken);
    state[1] = std::bit_cast<int64_t>(sum);
    state[2] = std::bit_cast<int64_t>(std::bit_cast<double>(state[2]) +
                                      std::bit_cast<double>(other[2]) + error);
  }

  static Int128 DecimalOf(const int64_t* state) {
    return Int128{state[2]} << 64 | static_cast<uint64_t>(state[1]);
  }

  static void AddDecimal(int64_t* state, int64_t count, Int128 value) {
    Int128 sum = 0;
    if (__builtin_add_overflow(DecimalOf(state), value, &sum)) {
      __builtin_add_overflow(count, int64_t{value < 0 ? -1 : 1} << kCountBits, &count);
    }
    __builtin_add_overflow(state[0], count, &state[0]);
    state[1] = static_cast<int64_t>(sum);
    state[2] = static_cast<int64_t>(sum >> 64);
  }

  void AppendValue(const int64_t* state, Column& results) const;
  void AppendDecimalResult(const int64_t* state, Column& results) const;

  Kind kind_;
  bool is_double_;
  bool is_average_;
  bool merges_;
  int argument_scale_;
};

}  // namespace weir
