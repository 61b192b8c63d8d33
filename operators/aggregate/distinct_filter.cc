#include "operators/aggregate/distinct_filter.h"

#include <cmath>

#include <absl/hash/hash.h>

#include "common/data/key.h"
#include "common/data/value_codec.h"

namespace weir::operators {
namespace {

// Cheap enough to compute twice. Nested values, which are rare, are hashed by their encoding
// instead.
uint64_t HashOfValue(const StateKey& key, const Column& values, size_t row) {
  const Layout layout = values.type().layout();
  const uint64_t value = layout == Layout::kWord    ? values.Int(row)
                         : layout == Layout::kBytes ? HashBytes(values.String(row))
                                                    : 0;
  return absl::Hash<uint64_t>()(key.hash ^ value);
}

}  // namespace

void DistinctFilter::Prefetch(const StateKey& key, const expr::AggregateBatch& inputs, size_t row) {
  if (counted_) return table_->Prefetch(key, {space_, 0});
  const expr::AggregateInput& input = inputs[members_.front()];
  if (!input.Takes(row)) return;
  table_->Prefetch({.hash = HashOfValue(key, *input.value, row)}, {space_, 0});
}

uint8_t DistinctFilter::Add(const StateKey& key, const expr::AggregateBatch& inputs, size_t row) {
  uint8_t takers = 0;
  for (size_t i = 0; i < members_.size(); ++i) {
    takers |= static_cast<int>(inputs[members_[i]].Takes(row)) << i;
  }
  if (takers == 0) return 0;

  const Column& values = *inputs[members_.front()].value;
  bytes_.Clear();
  if (!counted_) bytes_.AppendShort(key.bytes);
  EncodeValue(values, row, bytes_);
  if (counted_) return SortedMap(*table_, key, space_).Increment(bytes_.view()) == 0 ? 1 : 0;
  const StateKey value{
      bytes_.view(),
      values.type().is_nested() ? HashBytes(bytes_.view()) : HashOfValue(key, values, row),
      key.group};
  StateRecord seen = table_->Open(value, {space_, 0}, 1);
  const auto seen_by = seen.Read<uint8_t>();
  if ((takers & ~seen_by) != 0) seen.Edit<uint8_t>() = seen_by | takers;
  return takers & ~seen_by;
}

int64_t DistinctFilter::Retract(const StateKey& key, const Column& values, size_t row) {
  bytes_.Clear();
  EncodeValue(values, row, bytes_);
  SortedMap counts(*table_, key, space_);
  const int64_t count = counts.Decrement(bytes_.view());
  if (count > 0 || !values.type().is_floating()) return count;
  if (values.Double(row) != 0 && !std::isnan(values.Double(row))) return 0;
  // Format 1 kept the sign of a zero or a NaN.
  StoreWord(bytes_.data() + 1, values.Int(row) ^ INT64_MIN);
  return counts.Decrement(bytes_.view());
}

void DistinctFilter::Clear(const StateKey& key) { SortedMap(*table_, key, space_).Clear(); }

}  // namespace weir::operators
