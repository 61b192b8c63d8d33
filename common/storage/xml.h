// As much of XML as the answers of S3 and STS need: the tags that are read have no attributes, and
// do not nest in themselves.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

// What each <tag> holds. One that is cut short is left out.
std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view tag);

// The text of the first <tag>, or nothing.
std::string XmlText(std::string_view xml, std::string_view tag);

// True if `xml` holds a <tag>, with or without attributes, to its end.
bool XmlHas(std::string_view xml, std::string_view tag);

}  // namespace weir
