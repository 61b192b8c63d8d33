// The types of values, which are SQL's. Any value may be NULL.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace weir {

namespace proto {
class Schema;
class Type;
}  // namespace proto

// How a column keeps its values.
enum class Layout : uint8_t {
  kWord,    // Eight bytes each: an int64_t, or the bits of a double.
  kBytes,   // Offsets into one run of bytes.
  kList,    // Offsets into a column of elements.
  kFields,  // A column for each field.
};

__extension__ using Int128 = __int128;

struct Field;
using Schema = std::vector<Field>;

class Type {
 public:
  // Numbered as in proto/schema.proto.
  enum Kind {
    kNull,  // Of the literal NULL, before it is given a type.
    kBoolean,
    kInt,  // 32 bits.
    kBigint,
    kDouble,
    kString,        // UTF-8.
    kTimestampLtz,  // An instant, in ticks since the epoch: SQL's TIMESTAMP_LTZ.
    kArray,
    kTinyint,
    kSmallint,
    kFloat,    // Kept as the double that equals it.
    kDecimal,  // Kept without its point: 1.50 as 150.
    kBytes,
    kDate,       // Days since 1970-01-01.
    kTime,       // Milliseconds since midnight.
    kTimestamp,  // What a wall clock shows, in ticks as if it were in UTC: SQL's TIMESTAMP.
    kInterval,   // Milliseconds.
    kMonths,     // An interval of years and months.
    kRow,
    kMap,  // A list of rows of a key and a value.
  };

  static constexpr int kMaxDecimalDigits = 38;
  static constexpr int kMaxWordDigits = 18;  // A longer decimal is kept as 16 bytes.

  // Implicit, so that `Type::kInt` serves as a type. Timestamps get milliseconds, and a decimal is
  // DECIMAL(10, 0). A nested kind made so has no parts, and only serves to name the kind.
  Type(Kind kind = kNull);  // NOLINT(google-explicit-constructor)
  static Type Decimal(int precision, int scale);
  static Type WithPrecision(Kind time_or_timestamp, int fraction_digits);
  static Type ArrayOf(Type element);
  static Type MapOf(Type key, Type value);
  static Type RowOf(Schema fields);

  Kind kind() const { return kind_; }
  Layout layout() const { return layout_; }

  // A decimal's digits, or those in the fraction of a second.
  int precision() const { return precision_; }
  int scale() const { return scale_; }

  // A timestamp's tick is a millisecond up to precision 3, a microsecond up to 6, then a
  // nanosecond.
  int64_t ticks_per_ms() const { return precision_ <= 3 ? 1 : precision_ <= 6 ? 1000 : 1'000'000; }

  // Of an array, or of a map, whose element is a row of its key and its value.
  const Type& element() const;
  const Schema& fields() const { return *parts_; }

  bool is_integer() const {
    return kind_ == kInt || kind_ == kBigint || kind_ == kTinyint || kind_ == kSmallint;
  }
  bool is_floating() const { return kind_ == kDouble || kind_ == kFloat; }
  bool is_numeric() const { return is_integer() || is_floating() || kind_ == kDecimal; }
  bool is_timestamp() const { return kind_ == kTimestampLtz || kind_ == kTimestamp; }
  bool is_nested() const { return layout_ == Layout::kList || layout_ == Layout::kFields; }

  // As a job file spells it: "bigint", "array<string>".
  std::string ToString() const;

  // As a script spells it: "BIGINT", "TIMESTAMP_LTZ(3)".
  std::string ToSql() const;

  friend bool operator==(const Type& left, const Type& right);

 private:
  Kind kind_;
  Layout layout_;
  uint8_t precision_ = 0;
  uint8_t scale_ = 0;
  std::shared_ptr<const Schema> parts_;  // A row's fields, or a list's one element.
};

struct Field {
  std::string name;
  Type type;

  friend bool operator==(const Field&, const Field&) = default;
};

inline const Type& Type::element() const { return parts_->front().type; }

// False if the message is not a valid type. FromProto would replace it by a harmless one.
bool IsSound(const proto::Type& type);

Type FromProto(const proto::Type& type);
Schema FromProto(const proto::Schema& schema);
proto::Type ToProto(const Type& type);
proto::Schema ToProto(const Schema& schema);

}  // namespace weir
