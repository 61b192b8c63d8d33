#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/data/column.h"
#include "common/data/sort_key.h"
#include "expr/aggregates/aggregate_input.h"
#include "expr/aggregates/sum.h"

namespace weir::expr {

// The aggregates whose state is a fixed number of 64-bit words: COUNT, SUM, AVG, MIN and MAX of
// fixed-width values, and the moments of a variance. The first word counts the values.
//
// Results do not depend on the order of the values, or on where slices and checkpoints cut them.
// For that, a sum of doubles also tracks its rounding error.
//
// A variance uses two aggregates (see common/graph/moments.h). SUM(x) takes the values and also
// sums their squares. The moments aggregate takes no values, and reads the state of SUM(x). Its own
// state only holds the squares that were summed in format 1.
class FixedWidthAggregate {
 public:
  static constexpr size_t kMaxBaseWords = 3;

  enum class Use {
    kWindows,     // States are merged.
    kRunning,     // Results are emitted after each value.
    kRetracting,  // Values are also retracted.
  };

  // The state of all of a node's aggregates, as one array of words.
  struct Layout {
    struct Slot;

    // Any other aggregate gets one word, for the caller to use.
    Layout(const AggregateSpecs& specs, Use use);

    std::vector<Slot> slots;
    size_t base_words = 0;  // All bases come before all extensions.
    size_t words = 0;
  };

  static bool Computes(const proto::Aggregate& aggregate, Use use);

  // Outside a Layout, its base and its extension both start at zero.
  FixedWidthAggregate(const AggregateSpecs& specs, int index, Use use);

  size_t extension_words() const { return sum_extension_words_ + variance_words(); }

  // For the moments of a variance, the index of its SUM(x). Otherwise its own.
  int source() const { return source_; }

  // True if Unmerge can be used.
  bool is_additive() const;

  // A count needs no `values`.
  void Add(FixedState state, const Column* values, size_t row) const {
    if (kind_ == Kind::kCount) {
      state.base[at_] += merges_ ? values->Int(row) : 1;
    } else if (kind_ == Kind::kSum) {
      sum_.Add(state, *values, row);
    } else if (kind_ == Kind::kMin || kind_ == Kind::kMax) {
      Choose(state.base + at_, 1, values->Int(row));
    } else if (kind_ == Kind::kSumAndSquares) {
      sum_.Add(state, *values, row);
      variance_->squares.Change(state, *values, row, 1);
    }
  }

  // Undoes an Add, or returns false if there is no value left to remove. Only within a Layout.
  bool Retract(FixedState state, const Column* values, size_t row) const;

  void Merge(FixedState state, ConstFixedState other) const {
    if (other.base[at_] == 0) return;
    if (kind_ == Kind::kCount) return Sum::AddWrapping(state.base[at_], other.base[at_]);
    if (kind_ == Kind::kMin || kind_ == Kind::kMax) {
      return Choose(state.base + at_, other.base[at_], other.base[at_ + 1]);
    }
    sum_.Merge(state, other);
    if (kind_ == Kind::kSumAndSquares) variance_->squares.Merge(state, other);
  }

  void Unmerge(FixedState state, ConstFixedState other) const {
    if (kind_ == Kind::kCount) return Sum::SubtractWrapping(state.base[at_], other.base[at_]);
    sum_.Unmerge(state, other);
  }

  // If the result is out of the range of its type, appends NULL and returns InvalidArgument.
  absl::Status AppendResult(ConstFixedState state, Column& results) const {
    return AppendResult(state, state, results);
  }

  // The same, if the state of source() is stored separately.
  absl::Status AppendResult(ConstFixedState state, ConstFixedState source, Column& results) const {
    if (kind_ != Kind::kCount) return AppendValue(state, source, results);
    results.AppendInt(state.base[at_]);
    return absl::OkStatus();
  }

 private:
  enum class Kind { kCount, kSum, kMin, kMax, kSumAndSquares, kMoments };

  // Shared by the two aggregates of a variance.
  struct Variance {
    Sum values;
    SumOfSquares squares;
    Sum stored_squares;  // The moments aggregate's own state.
    int values_scale;
    int stored_scale;
  };

  size_t base_words() const;

  size_t variance_words() const;

  // NaN is the greatest double, and -0.0 is below 0.0, so that their order does not matter.
  int64_t Rank(int64_t word) const { return is_floating_ ? OrderedBits(word) : word; }

  void Choose(int64_t* base, int64_t count, int64_t word) const {
    if (base[0] == 0 ||
        (kind_ == Kind::kMin ? Rank(word) < Rank(base[1]) : Rank(word) > Rank(base[1]))) {
      base[1] = word;
    }
    Sum::AddWrapping(base[0], count);
  }

  void Place(size_t base_at, size_t extension_at, size_t variance_at);
  absl::Status AppendValue(ConstFixedState state, ConstFixedState source, Column& results) const;
  absl::Status AppendExactSum(ConstFixedState state, Column& results) const;
  void AppendMoments(ConstFixedState state, ConstFixedState source, Column& results) const;

  Kind kind_;
  Sum sum_;
  size_t at_ = 0;  // Where its base starts.
  bool is_floating_;
  bool is_average_;
  bool merges_;
  Use use_;
  int argument_scale_;
  int source_;
  size_t sum_extension_words_ = 0;  // Without the words that a variance adds.
  std::optional<Variance> variance_;
  std::string name_;
};

struct FixedWidthAggregate::Layout::Slot {
  std::optional<FixedWidthAggregate> aggregate;
  size_t word;  // Where its base starts.
};

}  // namespace weir::expr
