#include "operators/aggregate/seen_values.h"

#include <absl/hash/hash.h>

#include "common/data/key.h"
#include "common/data/value_codec.h"

namespace weir::operators {
namespace {

// Cheap enough to compute twice. Nested values, which are rare, get their hash from their bytes.
uint64_t HashOfValue(const state::StateKey& key, const Column& values, size_t row) {
  const Layout layout = values.type().layout();
  const uint64_t value = layout == Layout::kWord    ? values.Int(row)
                         : layout == Layout::kBytes ? HashBytes(values.String(row))
                                                    : 0;
  return absl::Hash<uint64_t>()(key.hash ^ value);
}

}  // namespace

void SeenValues::Prefetch(const state::StateKey& key,
                          const std::vector<expr::AggregateInput>& inputs, size_t row) {
  const expr::AggregateInput& input = inputs[members_.front()];
  if (!input.Takes(row)) return;
  table_->Prefetch({.hash = HashOfValue(key, *input.value, row)}, {space_, 0});
}

uint8_t SeenValues::See(const state::StateKey& key, const std::vector<expr::AggregateInput>& inputs,
                        size_t row) {
  uint8_t takers = 0;
  for (size_t i = 0; i < members_.size(); ++i) {
    takers |= static_cast<int>(inputs[members_[i]].Takes(row)) << i;
  }
  if (takers == 0) return 0;

  const Column& values = *inputs[members_.front()].value;
  bytes_.Clear();
  bytes_.AppendShort(key.bytes);
  EncodeValue(values, row, bytes_);
  const state::StateKey value{
      bytes_.view(),
      values.type().is_nested() ? HashBytes(bytes_.view()) : HashOfValue(key, values, row),
      key.group};
  state::StateRecord seen = table_->Open(value, {space_, 0}, 1);
  const auto seers = seen.Read<uint8_t>();
  if ((takers & ~seers) != 0) seen.Edit<uint8_t>() = seers | takers;
  return takers & ~seers;
}

}  // namespace weir::operators
