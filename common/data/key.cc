#include "common/data/key.h"

#include <algorithm>
#include <cmath>
#include <limits>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/data/value_codec.h"

namespace weir {
namespace {

// For keys up to this size XXH3 is a few multiplications, which are worth inlining.
constexpr size_t kShortKeyBytes = 16;

[[gnu::noinline]] uint64_t HashLongKey(std::string_view bytes) { return HashBytes(bytes); }

// A fast EncodeValue for the most common key: non-null strings whose length fits in one byte. For
// any other column it returns false, and leaves `out` empty.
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

bool HoldsFloats(const Type& type) {
  if (type.layout() == Layout::kList) return HoldsFloats(type.element());
  if (type.layout() != Layout::kFields) return type.is_floating();
  return std::ranges::any_of(type.fields(), HoldsFloats, &Field::type);
}

void AppendAsKey(const Column& from, size_t row, Column& out) {
  if (from.IsNull(row)) return out.AppendNull();
  if (from.type().is_floating()) {
    const double value = from.Double(row);
    out.AppendDouble(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0);
  } else if (from.type().layout() == Layout::kList) {
    for (size_t i = from.ListBegin(row); i < from.ListEnd(row); ++i) {
      AppendAsKey(from.elements(), i, out.mutable_elements());
    }
    out.EndList();
  } else if (from.type().layout() == Layout::kFields) {
    for (size_t i = 0; i < from.fields().size(); ++i) {
      AppendAsKey(from.fields()[i], row, out.mutable_fields()[i]);
    }
  } else {
    out.AppendFrom(from, row);
  }
}

}  // namespace

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

KeyGroupRange KeyGroupRange::Of(Subtask subtask, int key_groups) {
  const auto first_of = [&](int index) {
    return (index * key_groups + subtask.count - 1) / subtask.count;
  };
  return {first_of(subtask.index), first_of(subtask.index + 1)};
}

[[gnu::noinline]] ColumnPtr AsKeys(const ColumnPtr& column) {
  if (!HoldsFloats(column->type())) return column;
  Column keys(column->type());
  keys.Reserve(column->size());
  for (size_t row = 0; row < column->size(); ++row) AppendAsKey(*column, row, keys);
  return Share(std::move(keys));
}

[[gnu::flatten]] void BatchKeys::Load(const Batch& batch) {
  bytes_.Clear();
  offsets_.resize(batch.rows + 1);
  hashes_.resize(batch.rows);
  if (batch.rows == 0) return;
  if (key_columns_.size() != 1 ||
      !EncodeShortTexts(*batch.columns[key_columns_[0]], offsets_, bytes_)) {
    for (const int column : key_columns_) columns_.push_back(AsKeys(batch.columns[column]));
    for (size_t row = 0; row < batch.rows; ++row) {
      EncodeRow(columns_, row, bytes_);
      offsets_[row + 1] = bytes_.size();
    }
    columns_.clear();
  }
  // A pass of its own: hashing bytes just written would stall on store forwarding.
  for (size_t row = 0; row < batch.rows; ++row) {
    const std::string_view bytes = key(row);
    hashes_[row] = bytes.size() <= kShortKeyBytes ? XXH3_64bits(bytes.data(), bytes.size())
                                                  : HashLongKey(bytes);
  }
}

}  // namespace weir
