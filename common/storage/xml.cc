#include "common/storage/xml.h"

#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include <fmt/core.h>

namespace weir {
namespace {

// The character that "&`name`;" stands for. Servers write those beyond ASCII as they are.
std::optional<char> CharacterOf(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, char>, 5> kNamed = {
      {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}}};
  for (const auto& [known, character] : kNamed) {
    if (name == known) return character;
  }
  if (!name.starts_with('#')) return std::nullopt;
  const bool hex = name.starts_with("#x");
  name.remove_prefix(hex ? 2 : 1);
  int code = 0;
  std::from_chars(name.begin(), name.end(), code, hex ? 16 : 10);
  return code > 0 && code < 128 ? std::optional(static_cast<char>(code)) : std::nullopt;
}

}  // namespace

std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view tag) {
  const std::string open = fmt::format("<{}>", tag);
  const std::string close = fmt::format("</{}>", tag);
  std::vector<std::string_view> elements;
  for (size_t at = xml.find(open); at != std::string::npos; at = xml.find(open)) {
    xml.remove_prefix(at + open.size());
    const size_t end = xml.find(close);
    if (end != std::string::npos) elements.push_back(xml.substr(0, end));
  }
  return elements;
}

std::string XmlText(std::string_view xml, std::string_view tag) {
  const std::vector<std::string_view> elements = XmlElements(xml, tag);
  std::string text;
  for (std::string_view rest = elements.empty() ? "" : elements.front(); !rest.empty();) {
    const size_t end = rest.front() == '&' ? rest.find(';') : std::string::npos;
    const std::optional<char> escaped =
        end == std::string::npos ? std::nullopt : CharacterOf(rest.substr(1, end - 1));
    text += escaped.value_or(rest.front());
    rest.remove_prefix(escaped ? end + 1 : 1);
  }
  return text;
}

bool XmlHas(std::string_view xml, std::string_view tag) {
  return xml.find(fmt::format("</{}>", tag)) != std::string::npos;
}

}  // namespace weir
