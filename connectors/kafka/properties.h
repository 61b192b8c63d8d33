// Which of librdkafka's settings a job may give. Nothing here connects anywhere.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/status.h"

namespace weir::connectors::kafka {

// librdkafka's settings, by its own names.
using Properties = std::map<std::string, std::string>;

// The settings that exactly-once reading rests on. A job cannot change them.
Properties FixedProperties();

// Judges one entry of a job's `properties`. Refuses a key that librdkafka does not know, that Weir
// sets itself or that could run code, and a value that the key cannot take.
absl::Status CheckProperty(const std::string& key, const std::string& value);

// The same for a sink, which sets more of them itself.
absl::Status CheckSinkProperty(const std::string& key, const std::string& value);

// The part of CheckProperty that has to be repeated once the secrets in `value` are filled in.
absl::Status CheckRunsNothing(const std::string& key, const std::string& value);

// A setting for TLS or SASL that the others would leave without effect.
struct IdleProperty {
  std::string key;
  std::string needs;  // The key that is missing or wrong.
  std::string value;  // One that would do for `needs`.
};
std::optional<IdleProperty> FindIdleProperty(const Properties& properties);

}  // namespace weir::connectors::kafka
