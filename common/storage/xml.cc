#include "common/storage/xml.h"

#include <pugixml.hpp>

namespace weir {

Xml::Xml(std::string_view text) : document_(std::make_unique<pugi::xml_document>()) {
  // An object's key may be only spaces or hold a carriage return, so white space is left as it is.
  constexpr unsigned kOptions =
      pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single;
  if (!document_->load_buffer(text.data(), text.size(), kOptions, pugi::encoding_utf8)) {
    document_->reset();
  }
}

Xml::~Xml() = default;

pugi::xml_node Xml::Find(std::string_view tag) const {
  return document_->find_node([&](pugi::xml_node node) { return node.name() == tag; });
}

bool Xml::Has(std::string_view tag) const { return !Find(tag).empty(); }

std::string Xml::Text(std::string_view tag) const { return Find(tag).child_value(); }

std::vector<std::string> Xml::TextOfEach(const char* tag, const char* field) const {
  std::vector<std::string> texts;
  for (const pugi::xml_node element : document_->document_element().children(tag)) {
    texts.emplace_back(element.child_value(field));
  }
  return texts;
}

}  // namespace weir
