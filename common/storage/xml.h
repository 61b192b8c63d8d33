#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pugi {
class xml_document;
class xml_node;
}  // namespace pugi

namespace weir {

// An XML response from S3 or STS. One that is malformed or cut short has no elements.
class Xml {
 public:
  explicit Xml(std::string_view text);
  ~Xml();

  // These two look for the first <tag> at any depth.
  bool Has(std::string_view tag) const;
  std::string Text(std::string_view tag) const;

  // Text(field) within each <tag> that is a child of the root.
  std::vector<std::string> TextOfEach(const char* tag, const char* field) const;

 private:
  pugi::xml_node Find(std::string_view tag) const;

  const std::unique_ptr<pugi::xml_document> document_;
};

}  // namespace weir
