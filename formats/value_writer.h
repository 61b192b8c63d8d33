#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/data/column.h"
#include "common/data/json_string.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// Writes values as text, and nested values as JSON, for all text formats.
//
// Under Flink's rules the bytes are exactly Flink's, so that a key goes to the same Kafka partition
// as it did with Flink. The one exception is a TIME in JSON, which keeps its fraction.
//
// Under the lenient rules, a double has the fewest digits that identify it, and always has a point
// or an exponent: 2.0, 1e+21. Times are in ISO 8601, and bytes in Base64.
class ValueWriter {
 public:
  explicit ValueWriter(const proto::Format& format);

  // A value that is not null, with no quotes or escapes around it. A nested one is its JSON.
  void AppendPlain(const Column& column, size_t row, ByteBuffer& out);

  // NaN and the infinities are strings. Rows and maps are objects.
  void AppendJson(const Column& column, size_t row, ByteBuffer& out);

  // "name":
  void AppendJsonName(std::string_view name, ByteBuffer& out) const;

  // True once a map has had a null key, and the format says that this is an error.
  bool met_null_key() const { return met_null_key_; }

 private:
  void AppendScalar(const Column& column, size_t row, ByteBuffer& out) const;
  void AppendTableDecimal(Int128 value, int scale, ByteBuffer& out) const;
  void AppendAnyTimestamp(int64_t ticks, const Type& type, ByteBuffer& out) const;
  void AppendJsonRow(const Column& column, size_t row, ByteBuffer& out);
  void AppendJsonMap(const Column& column, size_t row, ByteBuffer& out);

  proto::TableFormat options_;
  bool table_;
  JsonEscapes escapes_;
  bool met_null_key_ = false;
};

}  // namespace weir::formats
