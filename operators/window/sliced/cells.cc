#include "operators/window/sliced/cells.h"

#include <utility>

#include "common/base/check.h"

namespace weir::operators {

CellLayout::CellLayout(const proto::Window& window) {
  const expr::FixedWidthAggregate::Layout layout(window.aggregates(),
                                                 expr::FixedWidthAggregate::Use::kWindows);
  width_ = layout.words;
  base_width_ = layout.base_words;
  for (int i = 0; i < window.aggregates_size(); ++i) {
    const auto& [aggregate, word] = layout.slots[i];
    WEIR_CHECK(aggregate.has_value());
    const bool distinct = window.aggregates(i).distinct();
    slots_.push_back({*aggregate, distinct ? static_cast<int>(stride()) : -1});
    if (distinct) distinct_words_.push_back(word);
    is_additive_ = is_additive_ && aggregate->is_additive();
  }
}

void Block::Encode(const PackedEntries& keys, const std::vector<int64_t>& cells,
                   const PackedEntries& values, ByteBuffer& out) {
  constexpr size_t kCountBytes = 10;
  out.Reserve((keys.size() + values.size()) * sizeof(PackedEntries::Head) + keys.text_bytes() +
              values.text_bytes() + cells.size() * sizeof(int64_t) + 3 * kCountBytes);
  out.AppendByte(0);
  out.AppendVarint(keys.size() > 0 ? cells.size() / keys.size() : 0);
  keys.Encode(out);
  out.AppendArray<int64_t>(cells);
  values.Encode(out);
}

absl::StatusOr<Block> Block::Decode(const CellLayout& layout,
                                    std::shared_ptr<const ByteBuffer> bytes) {
  ByteReader in(bytes->view());
  uint64_t width = layout.base_width();
  if (in.rest().starts_with('\0')) {
    in.ReadByte();
    width = in.ReadVarint();
  }
  if (width > layout.width()) in.Fail();
  Block block{.bytes = std::move(bytes), .keys = EncodedEntries(in)};
  block.cells.resize(block.keys.size() * layout.width());
  if (width == layout.width()) {
    in.ReadArray<int64_t>(block.cells);
  } else {
    for (size_t at = 0; at < block.cells.size() && in.ok(); at += layout.width()) {
      in.ReadArray<int64_t>({&block.cells[at], width});
    }
  }
  block.values = EncodedEntries(in);
  for (uint32_t value = 0; value < block.values.size(); ++value) {
    if (block.values.tag(value) >= layout.TagOf(block.keys.size(), 0)) in.Fail();
  }
  if (!in.ok() || !in.done()) return Damaged("a stored block is malformed");

  for (const size_t word : layout.distinct_words()) {
    for (size_t at = word; at < block.cells.size(); at += layout.width()) block.cells[at] = 0;
  }
  return block;
}

absl::Status CheckRoom(const PackedEntries& entries, const EncodedEntries& more) {
  if (entries.text_bytes() + more.text_bytes() <= PackedEntries::kMaxTextBytes) {
    return absl::OkStatus();
  }
  return Unmet(
      "one key group of one window holds over 3.75 GiB of keys or distinct values; raise "
      "the job's key groups ('pipeline.max-parallelism' in SQL), or use approx_count_distinct if a "
      "single key has that many");
}

}  // namespace weir::operators
