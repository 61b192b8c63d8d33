#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/data/type.h"

namespace weir {

// Positions of rows in a column or batch.
using RowList = std::vector<uint32_t>;

// The values of one field for a batch of rows, laid out as in Arrow: a bitmap for nulls, and either
// fixed-width values or offsets. Every fixed-width type takes eight bytes (a "word"), so that one
// copy of each loop serves them all. The slot of a null holds zero, an empty string or list, or a
// row of nulls.
//
// One owner appends to a column, then shares it as a ColumnPtr; after that it never changes.
// Accessors do not check the type. A column holds less than 4 GiB of text.
class Column {
 public:
  explicit Column(Type type);

  // A column without nulls, of a type whose layout is kWord.
  Column(Type type, std::vector<int64_t> words);

  const Type& type() const { return type_; }
  size_t size() const {
    if (layout_ == Layout::kWord) return words_.size();
    return layout_ == Layout::kFields ? children_.front().size() : offsets_.size() - 1;
  }
  size_t memory_bytes() const;

  // If false, there is no null, and a loop can skip the test.
  bool may_have_nulls() const { return !nulls_.empty(); }
  bool IsNull(size_t row) const {
    return row / 64 < nulls_.size() && (nulls_[row / 64] >> (row % 64) & 1) != 0;
  }

  // Integers, timestamps and booleans (0 or 1); for a double, its bits.
  int64_t Int(size_t row) const { return words_[row]; }
  std::span<const int64_t> words() const { return words_; }
  double Double(size_t row) const { return std::bit_cast<double>(words_[row]); }
  std::string_view String(size_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }

  // A decimal of any precision, without its point.
  Int128 Decimal(size_t row) const {
    if (layout_ == Layout::kWord) return words_[row];
    Int128 value = 0;
    if (const std::string_view bytes = String(row); bytes.size() == sizeof value) {
      std::memcpy(&value, bytes.data(), sizeof value);
    }
    return value;
  }

  // The list in `row` is rows [ListBegin, ListEnd) of elements().
  size_t ListBegin(size_t row) const { return offsets_[row]; }
  size_t ListEnd(size_t row) const { return offsets_[row + 1]; }
  const Column& elements() const { return children_.front(); }

  // Of a column of rows: one column for each field, as long as this one.
  std::span<const Column> fields() const { return children_; }

  void Reserve(size_t rows, size_t text_bytes = 0);
  void AppendNull();
  void AppendInt(int64_t value) { words_.push_back(value); }
  void AppendDouble(double value) { words_.push_back(std::bit_cast<int64_t>(value)); }
  void AppendString(std::string_view value) {
    bytes_.AppendShort(value);
    offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
  void AppendDecimal(Int128 value) {
    if (layout_ == Layout::kWord) return AppendInt(static_cast<int64_t>(value));
    AppendString({reinterpret_cast<const char*>(&value), sizeof value});
  }

  // To append a row, append a value to each of these.
  std::span<Column> mutable_fields() { return children_; }

  // To append a list, append its elements here, then call EndList.
  Column& mutable_elements() { return children_.front(); }
  void EndList() { offsets_.push_back(static_cast<uint32_t>(elements().size())); }

  // `source` has this column's type.
  void AppendFrom(const Column& source, size_t row);

  // Turns a row of a kWord column into a null.
  void SetNull(size_t row);

  // The same values as another type of the same layout.
  Column As(Type type) &&;

  // Drops the rows from `rows` on, as a decoder must when a row turns out bad halfway.
  void Truncate(size_t rows);

  // The given rows, in the given order.
  Column Take(std::span<const uint32_t> rows) const;

  // Copies the raw buffers. Decode calls in.Fail() unless they form a valid column of `rows` rows.
  void Encode(ByteBuffer& out) const;
  static Column Decode(const Type& type, size_t rows, ByteReader& in);

 private:
  void MarkNull(size_t row);

  Type type_;
  Layout layout_;
  std::vector<uint64_t> nulls_;  // A set bit is a null. Only as long as the last null needs.
  std::vector<int64_t> words_;
  std::vector<uint32_t> offsets_;  // One more than there are rows.
  ByteBuffer bytes_;
  std::vector<Column> children_;
};

using ColumnPtr = std::shared_ptr<const Column>;

inline ColumnPtr Share(Column column) { return std::make_shared<const Column>(std::move(column)); }

// Negative, zero or positive, as SQL orders two values of one type that are not null. NaN is the
// greatest number. Lists and rows go by their first difference, where a null is the lesser.
int CompareValues(const Column& left, size_t left_row, const Column& right, size_t right_row);

// An empty column for each field.
std::vector<Column> MakeColumns(const Schema& schema);

}  // namespace weir
