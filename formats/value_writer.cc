#include "formats/value_writer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include <absl/strings/escaping.h>

#include "common/data/value_text.h"
#include "common/time/timestamp.h"
#include "formats/json/json_text.h"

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

void AppendEscape(uint32_t code, JsonEscapes escapes, ByteBuffer& out) {
  constexpr std::string_view kNamed = "\"\\\n\r\t\b\f";
  constexpr std::string_view kNames = "\"\\nrtbf";
  out.AppendByte('\\');
  if (const size_t named = kNamed.find(static_cast<char>(code));
      code < 0x80 && named != std::string_view::npos) {
    return out.AppendByte(kNames[named]);
  }
  const char* const hex =
      escapes == JsonEscapes::kControls ? "0123456789abcdef" : "0123456789ABCDEF";
  out.AppendByte('u');
  for (int shift = 12; shift >= 0; shift -= 4) out.AppendByte(hex[code >> shift & 0xf]);
}

// How many bytes at the start of `text` make a character beyond ASCII that needs an escape.
size_t EscapedLength(std::string_view text, JsonEscapes escapes) {
  const auto byte = static_cast<uint8_t>(text.front());
  if (escapes == JsonEscapes::kJacksonBytes) return byte >= 0xf0 && text.size() >= 4 ? 4 : 0;
  if (escapes == JsonEscapes::kJackson) return 0;
  if (byte == 0x7f) return 1;
  return byte == 0xc2 && text.size() > 1 && static_cast<uint8_t>(text[1]) < 0xa0 ? 2 : 0;
}

void AppendEscaped(std::string_view character, JsonEscapes escapes, ByteBuffer& out) {
  if (character.size() < 4) {
    return AppendEscape(static_cast<uint8_t>(character.back()), escapes, out);
  }
  uint32_t code = character.front() & 0x07;
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
  AppendEscape(0xd7c0 + (code >> 10), escapes, out);
  AppendEscape(0xdc00 + (code & 0x3ff), escapes, out);
}

bool IsBareInJson(const Column& column, size_t row) {
  const Type& type = column.type();
  if (type.is_floating()) return std::isfinite(column.Double(row));
  return type.is_numeric() || type.kind() == Type::kBoolean || type.kind() == Type::kInterval ||
         type.kind() == Type::kMonths;
}

}  // namespace

void AppendJsonString(std::string_view text, JsonEscapes escapes, ByteBuffer& out) {
  size_t plain = PlainJsonLength(text);
  if (plain == text.size()) [[likely]] {
    char* const quoted = out.Extend(text.size() + 2);
    quoted[0] = quoted[text.size() + 1] = '"';
    return CopyBytes(text, quoted + 1);
  }
  out.AppendByte('"');
  while (plain < text.size()) {
    const std::string_view rest = text.substr(plain);
    const size_t length = static_cast<uint8_t>(rest[0]) < 0x7f ? 1 : EscapedLength(rest, escapes);
    if (length == 0) {
      plain += 1 + PlainJsonLength(rest.substr(1));
      continue;
    }
    out.Append(text.substr(0, plain));
    AppendEscaped(rest.substr(0, length), escapes, out);
    text = rest.substr(length);
    plain = PlainJsonLength(text);
  }
  out.Append(text);
  out.AppendByte('"');
}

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
