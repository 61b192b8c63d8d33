#include "common/data/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/data/value_codec.h"

namespace weir {
namespace {

// Up to here XXH3 is a few multiplications, which are worth inlining.
constexpr size_t kShortKeyBytes = 16;

[[gnu::noinline]] uint64_t HashLongKey(std::string_view bytes) { return HashBytes(bytes); }

// EncodeValue for each row of the commonest key: text that is never null, and whose length takes
// one byte. For any other column it returns false, and leaves `out` empty.
bool EncodeShortTexts(const Column& column, std::span<size_t> offsets, ByteBuffer& out) {
  constexpr size_t kMostBytes = 126;
  if (column.type().layout() != Layout::kBytes || column.may_have_nulls()) return false;
  const size_t rows = offsets.size() - 1;
  char* const bytes = out.Extend(column.String(rows - 1).end() - column.String(0).begin() + rows);
  size_t end = 0;
  for (size_t row = 0; row < rows; ++row) {
    const std::string_view text = column.String(row);
    if (text.size() > kMostBytes) {
      out.Clear();
      return false;
    }
    bytes[end] = static_cast<char>(text.size() + 1);
    CopyBytes(text, bytes + end + 1);
    offsets[row + 1] = end += text.size() + 1;
  }
  return true;
}

}  // namespace

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

KeyGroupRange KeyGroupRange::Of(Subtask subtask, int key_groups) {
  const auto first_of = [&](int index) {
    return (index * key_groups + subtask.count - 1) / subtask.count;
  };
  return {first_of(subtask.index), first_of(subtask.index + 1)};
}

[[gnu::flatten]] void BatchKeys::Load(const Batch& batch) {
  bytes_.Clear();
  offsets_.resize(batch.rows + 1);
  hashes_.resize(batch.rows);
  if (batch.rows == 0) return;
  if (key_columns_.size() != 1 ||
      !EncodeShortTexts(*batch.columns[key_columns_[0]], offsets_, bytes_)) {
    for (size_t row = 0; row < batch.rows; ++row) {
      for (const int column : key_columns_) EncodeValue(*batch.columns[column], row, bytes_);
      offsets_[row + 1] = bytes_.size();
    }
  }
  // A pass of its own: hashing bytes just written would stall on store forwarding.
  for (size_t row = 0; row < batch.rows; ++row) {
    const std::string_view bytes = key(row);
    hashes_[row] = bytes.size() <= kShortKeyBytes ? XXH3_64bits(bytes.data(), bytes.size())
                                                  : HashLongKey(bytes);
  }
}

}  // namespace weir
