// Reads the schema in Kafka Connect's envelope, and matches it with a source's columns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/type.h"
#include "formats/json/connect_values.h"
#include "formats/json/json_fields.h"

namespace weir::formats {

// How to respell a value, or the values inside it, so that its column reads what the schema means.
struct Respelling {
  enum class Kind {
    kStruct,  // `parts` has the fields that need it.
    kArray,   // `parts` has the element, as it has the value of a map.
    kMap,
    kDecimal,
    kVariableDecimal,
    kNumberInString,
    kTimeCount,
    kOtherCount,  // A year or a duration, which must not be taken for a time since 1970.
  };

  // The JSON to put in a value's place, if any. `text` is a string's content, or else JSON.
  std::optional<std::string> Apply(std::string_view text, bool is_string) const;

  Kind kind = Kind::kStruct;
  std::string name;  // In its struct.
  std::vector<Respelling> parts;
  int64_t scale = 0;
  TimeCount unit;
  Type column;
};

struct ConnectSchema {
  std::vector<std::string> fields;       // Of the payload itself.
  std::optional<Respelling> respelling;  // Absent if the payload can be read as it is.
};

// `root` is the tree of the fields of `columns`. Absent unless `json` is a schema, or null.
std::optional<ConnectSchema> ReadConnectSchema(std::string_view json, const JsonField& root,
                                               const Schema& columns);

}  // namespace weir::formats
