// JSON that comes as a string, and SQL's paths into it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"

namespace weir::expr {

// A JSON value. The nodes of a document are in one array, in pre-order.
struct JsonNode {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  bool is_scalar() const { return kind != Kind::kArray && kind != Kind::kObject; }

  // Its children are: for (child = begin(); child != end(); child = child->end()).
  const JsonNode* begin() const { return this + 1; }
  const JsonNode* end() const { return this + size; }

  Kind kind = Kind::kNull;
  uint32_t size = 1;  // Itself and all below it.
  std::string_view key;
  std::string_view text;  // Of a scalar. A string's has no escapes.
};

class JsonDocument {
 public:
  static constexpr int kMaxDepth = 500;

  JsonDocument();
  ~JsonDocument();

  // The root, which is good until the next call. Null if `text` is not JSON, or is too deep.
  const JsonNode* Parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Without spaces, and with the keys of objects in order.
void AppendJson(const JsonNode& node, ByteBuffer& out);

// As Java prints a scalar: a string has no quotes.
void AppendJsonScalar(const JsonNode& node, ByteBuffer& out);

// Such as "lax $.users[0].name", "$['first name']" or "$.tags[*]".
class JsonPath {
 public:
  // Returns InvalidArgument for what is malformed, and for filters, slices, `..` and functions.
  static absl::StatusOr<JsonPath> Compile(std::string_view text);

  bool lax() const { return lax_; }

  // False if it has a wildcard, and so stands for an array of all that it finds.
  bool definite() const;

  // Appends the matches to `found`. Returns false if a step before the first wildcard matches
  // nothing.
  bool Find(const JsonNode& root, std::vector<const JsonNode*>& found) const;

 private:
  // A wildcard if neither is set.
  struct Step {
    std::optional<std::string> key;
    std::optional<int> index;  // From the end if negative.
  };

  bool FindFrom(size_t step, const JsonNode& node, std::vector<const JsonNode*>& found) const;

  bool lax_ = false;
  std::vector<Step> steps_;
};

}  // namespace weir::expr
