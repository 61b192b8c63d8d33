#include "planner/yaml/document.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include <absl/strings/ascii.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "common/base/text.h"

namespace weir::planner {
namespace {

using Kind = SettingNode::Kind;
using NodePtr = std::shared_ptr<const SettingNode>;

constexpr size_t kMaxDepth = 32;
constexpr size_t kNodeWeight = 16;
constexpr size_t kMaxWeight = size_t{2} << 20;

bool IsUtf8(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return Printable(text) == text;
}

// yaml-cpp lets an open quote swallow the rest of the file.
bool IsOpenQuote(const std::string& file, size_t at) {
  const char quote = file[at];
  if (quote != '"' && quote != '\'') return false;
  for (++at; at < file.size(); ++at) {
    const bool escape =
        quote == '"' ? file[at] == '\\' : file[at] == quote && file[at + 1] == quote;
    if (escape) {
      ++at;
    } else if (file[at] == quote) {
      return false;
    }
  }
  return true;
}

// Finds each byte of a scalar in the file, past the quotes, escapes and indentation that YAML took
// out. After an escape such as \u00e9 the places are only near.
PlacedText Locate(const std::string& value, const std::string& file, size_t at) {
  const auto skip_until = [&](const char* any) {
    at = std::min(file.find_first_of(any, at), file.size());
  };
  const auto skip_spaces = [&] {
    while (absl::ascii_isspace(file[at])) ++at;
  };
  while (file[at] == '&' || file[at] == '!') {
    skip_until(" \n");
    skip_spaces();
  }
  if (file[at] == '|' || file[at] == '>') {
    skip_until("\n");
  } else if (file[at] == '"' || file[at] == '\'') {
    ++at;
  }
  PlacedText placed{.text = value};
  for (const char c : value) {
    if (!absl::ascii_isspace(c)) skip_spaces();
    if (file[at] != c && (file[at] == '\\' || file[at] == '\'')) ++at;
    placed.places.push_back(at);
    if (file[at] == c && at < file.size()) ++at;
  }
  placed.places.push_back(at);
  return placed;
}

// Builds the tree from yaml-cpp's events. Its own tree would hide duplicate keys and aliases.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, Variables& variables, Diagnostics& diagnostics)
      : file_(file), variables_(variables), diagnostics_(diagnostics) {}

  const NodePtr& root() const { return root_; }
  bool in_flow() const { return !open_.empty() && open_.back().flow; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (diagnostics_.ok() && !open_.empty()) Finish({.place = PlaceOf(mark)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) diagnostics_.Refuse(PlaceOf(mark), "this alias holds itself");
    if (diagnostics_.ok()) Attach(anchors_[anchor], PlaceOf(mark));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const size_t place = PlaceOf(mark);
    CheckTag(place, tag);
    if (IsOpenQuote(file_, place)) diagnostics_.Refuse(place, "this quote is not closed");
    if (!diagnostics_.ok()) return;
    const PlacedText placed = Locate(value, file_, place);
    if (tag == "?" && in_flow()) CheckWhole(placed);
    SettingNode node{Kind::kScalar, place, variables_.Substitute(placed, diagnostics_)};
    if (!IsUtf8(node.scalar.text)) {
      diagnostics_.Refuse(place, "this is not UTF-8 text; save the job file as UTF-8");
    }
    Finish(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    Open(Kind::kList, PlaceOf(mark), tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    Open(Kind::kMap, PlaceOf(mark), tag, anchor, style);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Collection {
    SettingNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool flow = false;
    std::set<std::string> keys;
  };

  size_t PlaceOf(const YAML::Mark& mark) const { return std::min<size_t>(mark.pos, file_.size()); }

  void CheckTag(size_t place, const std::string& tag) {
    if (file_[place] != '!' || tag.starts_with("tag:yaml.org")) return;
    diagnostics_.Refuse(place, "YAML reads ! as a tag; quote the value, and write NOT to negate");
  }

  void CheckWhole(const PlacedText& value) {
    const size_t after = file_.find_first_not_of(" \n", value.places.back());
    if (after == std::string::npos || file_[after] != ',') return;
    const bool open_call =
        std::ranges::count(value.text, '(') > std::ranges::count(value.text, ')');
    const bool open_string =
        std::ranges::count(value.text, '\'') % 2 == 1 && value.text.find(" '") != std::string::npos;
    if (!open_call && !open_string) return;
    diagnostics_.Refuse(after,
                        "inside {{...}} or [...], YAML ends a value at this comma; quote "
                        "it, as in {{x: \"coalesce(a, b)\"}}");
  }

  void Open(Kind kind, size_t place, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    CheckTag(place, tag);
    if (open_.size() == kMaxDepth) {
      diagnostics_.Refuse(place, "a job file nests at most {} deep", kMaxDepth);
    }
    if (diagnostics_.ok()) {
      open_.push_back({{kind, place}, anchor, in_flow() || style == YAML::EmitterStyle::Flow});
    }
  }

  void Close() {
    if (!diagnostics_.ok()) return;
    Collection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.keys.contains("<<")) Merge(closed);
    Finish(std::move(closed.node), closed.anchor);
  }

  // `<<: *defaults` adds the entries of a map, or of a list of maps, that this one lacks.
  void Merge(Collection& map) {
    SettingNode& node = map.node;
    const auto key = std::ranges::find_if(
        node.keys, [](const NodePtr& each) { return each->scalar.text == "<<"; });
    const auto value = node.values.begin() + (key - node.keys.begin());
    const std::vector<NodePtr> merged =
        (*value)->kind == Kind::kList ? (*value)->values : std::vector{*value};
    node.keys.erase(key);
    node.values.erase(value);
    for (const NodePtr& other : merged) {
      if (other->kind != Kind::kMap) diagnostics_.Refuse(other->place, "<< takes a map");
      for (size_t i = 0; i < other->keys.size(); ++i) {
        if (!map.keys.insert(other->keys[i]->scalar.text).second) continue;
        node.keys.push_back(other->keys[i]);
        node.values.push_back(other->values[i]);
      }
    }
  }

  void Finish(SettingNode node, YAML::anchor_t anchor) {
    node.weight += kNodeWeight + node.scalar.text.size();
    const NodePtr shared = std::make_shared<const SettingNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    Attach(shared, shared->place);
  }

  void Attach(const NodePtr& child, size_t place) {
    if (open_.empty()) {
      if (root_) diagnostics_.Refuse(place, "a job file holds one job, and a second starts here");
      root_ = child;
      return;
    }
    SettingNode& parent = open_.back().node;
    parent.weight += child->weight;
    if (parent.weight > kMaxWeight) {
      diagnostics_.Refuse(place, "the job is over 2 MiB with each alias and variable written out");
    }
    if (parent.kind == Kind::kList || parent.keys.size() > parent.values.size()) {
      parent.values.push_back(child);
      return;
    }
    if (child->kind != Kind::kScalar)
      diagnostics_.Refuse(place, "expected a key, as in `key: value`");
    if (!open_.back().keys.insert(child->scalar.text).second) {
      diagnostics_.Refuse(place, "duplicate key {}: it is given twice", Quoted(child->scalar.text));
    }
    parent.keys.push_back(child);
  }

  const std::string& file_;
  Variables& variables_;
  Diagnostics& diagnostics_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, NodePtr> anchors_;
  NodePtr root_;
};

// Catches what yaml-cpp would read in some way that nobody means.
void CheckCharacters(Diagnostics& diagnostics) {
  const std::string& text = diagnostics.text();
  const auto control = std::ranges::find_if(
      text, [](char c) { return absl::ascii_iscntrl(c) && c != '\n' && c != '\t'; });
  if (control != text.end()) {
    diagnostics.Refuse(control - text.begin(),
                       "a job file is text, and this is a control character");
  }
}

// Text pasted from a web page has them where it looks to have spaces.
void CheckNoBreakSpaces(Diagnostics& diagnostics) {
  const std::string& text = diagnostics.text();
  for (size_t at = 0; at < text.size(); at = std::min(text.find('\n', at), text.size()) + 1) {
    while (absl::ascii_isalnum(text[at]) || text[at] == '_' || text[at] == ' ') ++at;
    if (text[at] == ':') ++at;
    if (text.compare(at, 2, "\u00a0") == 0) {
      diagnostics.Refuse(at, "this is a no-break space; type a plain one");
    }
  }
}

std::string_view Advice(const YAML::Exception& error, const std::string& file, bool in_flow) {
  const size_t at = std::min<size_t>(error.mark.pos, file.size());
  const size_t line = at == 0 ? 0 : file.rfind('\n', at - 1) + 1;
  if (file.find('\t', line) < file.find_first_not_of(" \t", line))
    return "indent with spaces, not tabs";
  if (in_flow) return "close each { and [, and quote a value that holds any of , [ ] { } ? :";
  return "check the indentation, and quote a value that holds ': ' or starts with a quote or "
         "symbol";
}

}  // namespace

std::shared_ptr<const SettingNode> ParseDocument(Variables& variables, Diagnostics& diagnostics) {
  CheckCharacters(diagnostics);
  CheckNoBreakSpaces(diagnostics);
  const std::string file = DisguiseVariables(diagnostics.text());
  TreeBuilder builder(file, variables, diagnostics);
  std::istringstream stream(file);
  try {
    // An empty document is harmless. yaml-cpp finds them without end in some broken files.
    constexpr int kMostDocuments = 8;
    YAML::Parser parser(stream);
    for (int count = 0; diagnostics.ok() && parser.HandleNextDocument(builder); ++count) {
      if (count == kMostDocuments) diagnostics.Refuse(file.size(), "this is not valid YAML");
    }
  } catch (const YAML::Exception& error) {
    diagnostics.Refuse(error.mark.pos, "this is not valid YAML ({}); {}", error.msg,
                       Advice(error, file, builder.in_flow()));
  }
  return diagnostics.ok() && builder.root() ? builder.root()
                                            : std::make_shared<const SettingNode>();
}

}  // namespace weir::planner
