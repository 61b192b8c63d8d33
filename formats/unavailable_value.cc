#include "formats/unavailable_value.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/data/value_text.h"
#include "common/time/calendar.h"

namespace weir::formats {
namespace {

// An array of integers or of dates holds the codes of the placeholder's characters.
bool HasCode(const Column& numbers, size_t row, char code) {
  const Type& type = numbers.type();
  if (numbers.IsNull(row)) return false;
  if (type.is_integer() || type.kind() == Type::kDate) return numbers.Int(row) == code;
  if (type.is_timestamp()) {
    // In a column of instants, midnight has moved by the zone's offset.
    return std::abs(numbers.Int(row) / type.ticks_per_ms() - code * kDayMs) < kDayMs;
  }
  if (type.is_floating()) return numbers.Double(row) == code;
  if (type.kind() == Type::kString) return numbers.String(row) == std::to_string(int{code});
  if (type.kind() != Type::kDecimal) return false;
  const Int128 one = PowerOfTen(type.scale());
  return numbers.Decimal(row) % one == 0 && numbers.Decimal(row) / one == code;
}

std::array<std::string, 8> PlaceholderSpellings() {
  const std::string text(kUnavailableText);
  const std::string base64 = absl::Base64Escape(text);
  const std::string uuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";  // Made from the text's MD5.
  const auto in_array = [](const std::string& element) { return "[\"" + element + "\"]"; };
  return {text,
          base64,
          uuid,
          in_array(text),
          in_array(base64),
          in_array(uuid),
          fmt::format("[{:d}]", fmt::join(text, ",")),
          fmt::format(R"({{"{0}":"{0}"}})", text)};
}

}  // namespace

bool IsUnavailableText(std::string_view text) {
  if (text.size() < kUnavailableText.size()) return false;
  static const auto& spellings = *new std::array(PlaceholderSpellings());
  return std::ranges::find(spellings, text) != spellings.end();
}

bool IsUnavailableValue(const Column& column, size_t row) {
  const Type::Kind kind = column.type().kind();
  if (kind == Type::kString) return IsUnavailableText(column.String(row));
  if (kind == Type::kBytes) return column.String(row) == kUnavailableText;
  if (kind != Type::kArray && kind != Type::kMap) return false;
  const Column& elements = kind == Type::kMap ? column.elements().fields()[0] : column.elements();
  size_t element = column.ListBegin(row);
  const size_t count = column.ListEnd(row) - element;
  if (count == 1) return IsUnavailableValue(elements, element);
  return count == kUnavailableText.size() && std::ranges::all_of(kUnavailableText, [&](char code) {
           return HasCode(elements, element++, code);
         });
}

}  // namespace weir::formats
