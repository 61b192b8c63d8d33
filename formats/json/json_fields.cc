#include "formats/json/json_fields.h"

#include <algorithm>

namespace weir::formats {
namespace {

JsonField& ChildNamed(JsonField& parent, const std::string& name) {
  const auto found = std::ranges::find(parent.children, name, &JsonField::name);
  if (found != parent.children.end()) return *found;
  parent.children.push_back({name, parent.path.empty() ? name : parent.path + "." + name});
  return parent.children.back();
}

void MarkSoleColumns(JsonField& node) {
  if (node.columns.size() == 1 && node.children.empty()) node.sole_column = node.columns.front();
  for (JsonField& child : node.children) MarkSoleColumns(child);
}

}  // namespace

JsonField JsonField::RootOf(std::span<const WantedColumn> columns) {
  JsonField root;
  for (int column = 0; column < std::ssize(columns); ++column) {
    const std::vector<std::string>& path = columns[column].path;
    JsonField* node = &root;
    for (const std::string& name : path) node = &ChildNamed(*node, name);
    node->columns.push_back(column);
    // Some writers flatten {"user": {"id": 1}} to {"user.id": 1}.
    if (path.size() > 1) ChildNamed(root, std::string(node->path)).columns.push_back(column);
  }
  MarkSoleColumns(root);
  return root;
}

}  // namespace weir::formats
