#include "formats/value_writer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include <absl/strings/escaping.h>

#include "common/data/value_text.h"
#include "common/time/timestamp.h"

namespace weir::formats {
namespace {

// Returns what std::to_chars wrote.
template <typename Real>
std::string_view AppendChars(Real value, std::chars_format format, ByteBuffer& out) {
  constexpr size_t kLongestNumber = 32;
  char* const begin = out.Extend(kLongestNumber);
  const char* const end = std::to_chars(begin, begin + kLongestNumber, value, format).ptr;
  out.Truncate(end - out.data());
  return {begin, end};
}

template <typename Real>
void AppendShortest(Real value, ByteBuffer& out) {
  const double magnitude = std::abs(value);
  if (std::isnan(value)) {
    out.Append("NaN");
  } else if (std::isinf(value)) {
    out.Append(value > 0 ? "Infinity" : "-Infinity");
  } else if (magnitude >= 1e16 || (magnitude < 1e-4 && magnitude > 0)) {
    AppendChars(value, std::chars_format::scientific, out);
  } else if (AppendChars(value, std::chars_format::fixed, out).find('.') == std::string::npos) {
    out.Append(".0");
  }
}

bool IsBareInJson(const Column& column, size_t row) {
  const Type& type = column.type();
  if (type.is_floating()) return std::isfinite(column.Double(row));
  return type.is_numeric() || type.kind() == Type::kBoolean || type.kind() == Type::kInterval ||
         type.kind() == Type::kMonths;
}

}  // namespace

ValueWriter::ValueWriter(const proto::Format& format)
    : options_(format.table()),
      table_(format.has_table()),
      escapes_(table_ ? JsonEscapes::kJacksonBytes : JsonEscapes::kControls) {
  if (table_) return;
  options_.set_null_keys(proto::TableFormat::LITERAL);
  options_.set_null_key("null");
}

void ValueWriter::AppendPlain(const Column& column, size_t row, ByteBuffer& out) {
  if (column.type().kind() == Type::kString) return out.Append(column.String(row));
  if (column.type().is_nested()) return AppendJson(column, row, out);
  AppendScalar(column, row, out);
}

void ValueWriter::AppendJsonName(std::string_view name, ByteBuffer& out) const {
  AppendJsonString(name, escapes_, out);
  out.AppendByte(':');
}

void ValueWriter::AppendJson(const Column& column, size_t row, ByteBuffer& out) {
  if (column.IsNull(row)) return out.Append("null");
  switch (column.type().kind()) {
    case Type::kString:
      return AppendJsonString(column.String(row), escapes_, out);
    case Type::kInt:
    case Type::kBigint:
      return AppendInteger(column.Int(row), out);
    case Type::kRow:
      return AppendJsonRow(column, row, out);
    case Type::kMap:
      return AppendJsonMap(column, row, out);
    case Type::kArray:
      out.AppendByte('[');
      for (size_t i = column.ListBegin(row); i < column.ListEnd(row); ++i) {
        if (i > column.ListBegin(row)) out.AppendByte(',');
        AppendJson(column.elements(), i, out);
      }
      return out.AppendByte(']');
    default:
      if (IsBareInJson(column, row)) return AppendScalar(column, row, out);
      out.AppendByte('"');
      AppendScalar(column, row, out);
      out.AppendByte('"');
  }
}

void ValueWriter::AppendJsonRow(const Column& column, size_t row, ByteBuffer& out) {
  out.AppendByte('{');
  const size_t start = out.size();
  for (size_t i = 0; i < column.fields().size(); ++i) {
    if (options_.omit_nulls() && column.fields()[i].IsNull(row)) continue;
    if (out.size() > start) out.AppendByte(',');
    AppendJsonName(column.type().fields()[i].name, out);
    AppendJson(column.fields()[i], row, out);
  }
  out.AppendByte('}');
}

void ValueWriter::AppendJsonMap(const Column& column, size_t row, ByteBuffer& out) {
  const Column& keys = column.elements().fields()[0];
  out.AppendByte('{');
  const size_t start = out.size();
  ByteBuffer spelled;
  for (size_t i = column.ListBegin(row); i < column.ListEnd(row); ++i) {
    std::string_view key = options_.null_key();
    if (keys.IsNull(i)) {
      met_null_key_ = met_null_key_ || options_.null_keys() == proto::TableFormat::FAIL;
      if (options_.null_keys() != proto::TableFormat::LITERAL) continue;
    } else if (keys.type().kind() == Type::kString) {
      key = keys.String(i);
    } else {
      spelled.Clear();
      AppendPlain(keys, i, spelled);
      key = spelled.view();
    }
    if (out.size() > start) out.AppendByte(',');
    AppendJsonName(key, out);
    AppendJson(column.elements().fields()[1], i, out);
  }
  out.AppendByte('}');
}

void ValueWriter::AppendScalar(const Column& column, size_t row, ByteBuffer& out) const {
  const Type& type = column.type();
  switch (type.kind()) {
    case Type::kBoolean:
      return out.Append(column.Int(row) != 0 ? "true" : "false");
    case Type::kFloat: {
      const auto value = static_cast<float>(column.Double(row));
      return table_ ? AppendFloat(value, out) : AppendShortest(value, out);
    }
    case Type::kDouble:
      return table_ ? AppendDouble(column.Double(row), out)
                    : AppendShortest(column.Double(row), out);
    case Type::kDecimal:
      return table_ ? AppendTableDecimal(column.Decimal(row), type.scale(), out)
                    : AppendDecimal(column.Decimal(row), type.scale(), out);
    case Type::kBytes: {
      const std::string_view bytes = column.String(row);
      return out.Append(absl::Base64Escape({bytes.data(), bytes.size()}));
    }
    case Type::kDate:
      return AppendDate(column.Int(row), out);
    case Type::kTime:
      return AppendTime(column.Int(row), kFewestDigits, out);
    case Type::kTimestampLtz:
    case Type::kTimestamp:
      return AppendAnyTimestamp(column.Int(row), type, out);
    default:
      return AppendInteger(column.Int(row), out);
  }
}

void ValueWriter::AppendTableDecimal(Int128 value, int scale, ByteBuffer& out) const {
  if (options_.plain_decimals()) return AppendDecimal(value, scale, out);
  if (value == 0) return out.AppendByte('0');
  for (; value % 10 == 0; value /= 10) --scale;
  AppendBigDecimal(value, scale, out);
}

void ValueWriter::AppendAnyTimestamp(int64_t ticks, const Type& type, ByteBuffer& out) const {
  const bool is_instant = type.kind() == Type::kTimestampLtz;
  if (table_) {
    const TimeSpelling spelling = options_.iso_8601() ? TimeSpelling::kIso : TimeSpelling::kSql;
    AppendDateTime(ticks, type, spelling, kFewestDigits, out);
  } else if (is_instant && type.ticks_per_ms() == 1) {
    return AppendTimestamp(ticks, out);
  } else {
    AppendDateTime(ticks, type, TimeSpelling::kIso, std::max(type.precision(), 3), out);
  }
  if (is_instant) out.AppendByte('Z');
}

}  // namespace weir::formats
