#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "formats/json/json_fields.h"

namespace weir::formats {

// Takes JSON records out of the envelope that Kafka Connect puts around keys and values:
//
//   {"schema": {"type": "struct", "fields": [...]}, "payload": {"id": 1, "price": "BNI="}}
//
// The payload comes out as plain JSON, {"id": 1, "price": 12.34}: where the schema says that a
// field is a decimal or a time, and its column is one too, the value is rewritten in its usual
// spelling.
//
// A source that declares `schema` or `payload` means the envelope's own fields. Its records are
// left as they are, unless the schema lists one of its other fields. Not thread-safe.
class ConnectEnvelope {
 public:
  ConnectEnvelope(std::span<const WantedColumn> wanted, const JsonNaming& naming);
  ~ConnectEnvelope();

  // Whether the record starts as an envelope does. This is much cheaper than Open.
  static bool MayBeOne(std::string_view record);

  // Whether this is how Connect writes a null key or value.
  static bool HoldsNull(std::string_view record);

  // Whether every record has to be checked for an envelope before it is parsed. That is not needed
  // until the first one, which the parser refuses because it has no declared field.
  bool expected() const { return expected_; }

  // The payload, which lasts until the next call. Absent unless `record` is an envelope.
  std::optional<std::string_view> Open(std::string_view record);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
  bool expected_;
};

}  // namespace weir::formats
