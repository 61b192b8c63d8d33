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

// COUNT, SUM or AVG, MIN or MAX over fixed-width values, or the moments of a variance. Its state is
// a fixed number of Words, of which the first counts the values. Every operator that aggregates
// uses it.
//
// The result does not depend on the order of values or on how they were grouped, so neither slices
// nor checkpoints show in it. To that end a sum of doubles also carries its rounding error.
//
// Of a variance's aggregates (see common/graph/moments.h), SUM(x) takes the values, and keeps their
// squares too. The one that gives the moments takes none, and its own state is only what it had in
// format 1.
class WordAggregate {
 public:
  static constexpr size_t kMaxBaseWords = 3;

  enum class Use {
    kWindows,     // States are merged.
    kRunning,     // Results are sent as the values come, and may have to be retracted.
    kRetracting,  // Values are removed as well.
  };

  // The state of all of a node's aggregates, as one run of words.
  struct Layout {
    struct Slot;

    // An aggregate that this class does not compute gets one word.
    Layout(const AggregateSpecs& specs, Use use);

    std::vector<Slot> slots;
    size_t base_words = 0;  // They come first.
    size_t words = 0;
  };

  static bool Computes(const proto::Aggregate& aggregate, Use use = Use::kWindows);

  // With a base and an extension of its own.
  WordAggregate(const AggregateSpecs& specs, int index, Use use);

  size_t extension_words() const { return sum_extension_words_ + variance_words(); }

  // For the moments of a variance, the index of its SUM(x). Otherwise its own.
  int source() const { return source_; }

  // True if Unmerge can be used.
  bool is_additive() const;

  // A count needs no `values`.
  void Add(Words state, const Column* values, size_t row) const {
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
  bool Remove(Words state, const Column* values, size_t row) const;

  void Merge(Words state, ConstWords other) const {
    if (other.base[at_] == 0) return;
    if (kind_ == Kind::kCount) return Sum::AddWrapping(state.base[at_], other.base[at_]);
    if (kind_ == Kind::kMin || kind_ == Kind::kMax) {
      return Choose(state.base + at_, other.base[at_], other.base[at_ + 1]);
    }
    sum_.Merge(state, other);
    if (kind_ == Kind::kSumAndSquares) variance_->squares.Merge(state, other);
  }

  void Unmerge(Words state, ConstWords other) const {
    if (kind_ == Kind::kCount) return Sum::SubtractWrapping(state.base[at_], other.base[at_]);
    sum_.Unmerge(state, other);
  }

  // If the result is out of the range of its type, appends NULL and returns InvalidArgument.
  absl::Status AppendResult(ConstWords state, Column& results) const {
    return AppendResult(state, state, results);
  }

  // The same, where the state of the source() lies apart.
  absl::Status AppendResult(ConstWords state, ConstWords source, Column& results) const {
    if (kind_ != Kind::kCount) return AppendValue(state, source, results);
    results.AppendInt(state.base[at_]);
    return absl::OkStatus();
  }

 private:
  enum class Kind { kCount, kSum, kMin, kMax, kSumAndSquares, kMoments };

  // What both aggregates of a variance know.
  struct Variance {
    Sum values;
    SumOfSquares squares;
    Sum stored_squares;  // The state of the one that gives the moments.
    int values_scale;
    int stored_scale;
  };

  size_t base_words() const;

  // The words of the extension that only a variance needs.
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
  absl::Status AppendValue(ConstWords state, ConstWords source, Column& results) const;
  absl::Status AppendExactSum(ConstWords state, Column& results) const;
  void AppendMoments(ConstWords state, ConstWords source, Column& results) const;

  Kind kind_;
  Sum sum_;
  size_t at_ = 0;  // Where its base starts.
  bool is_floating_;
  bool is_average_;
  bool merges_;
  Use use_;
  int argument_scale_;
  int source_;
  size_t sum_extension_words_ = 0;  // What it would have outside a variance.
  std::optional<Variance> variance_;
  std::string name_;
};

struct WordAggregate::Layout::Slot {
  std::optional<WordAggregate> aggregate;
  size_t word;  // Where its base starts.
};

}  // namespace weir::expr
