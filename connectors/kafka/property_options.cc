// From the settings of Kafka's Java client to those of librdkafka. Most have the same name.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "connectors/kafka/kafka_options.h"
#include "connectors/kafka/properties.h"

namespace weir::connectors::kafka {
namespace {

constexpr std::string_view kPrefix = "properties.";

constexpr auto kNotForTheClient =
    std::to_array<std::string_view>({"bootstrap.servers", "group.id", "auto.offset.reset"});

constexpr auto kRenamed = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"client.id.prefix", "client.id"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"max.request.size", "message.max.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"},
    {"sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
});

// librdkafka's names for what a table says with another option.
constexpr auto kHasOption = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"metadata.broker.list", "properties.bootstrap.servers"},
    {"topic.auto.offset.reset", "properties.auto.offset.reset"},
    {"transactional.id", "sink.transactional-id-prefix"},
});

// By how they start: those that tune the Java client or Flink, or that Weir's guarantees settle.
constexpr auto kIgnored = std::to_array<std::string_view>({
    "acks",
    "allow.auto.create.topics",
    "auto.commit.",
    "buffer.memory",
    "client.dns.lookup",
    "commit.offsets.on.checkpoint",
    "default.api.timeout.ms",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.metrics.push",
    "exclude.internal.topics",
    "flink.",
    "group.instance.id",
    "heartbeat.interval.ms",
    "key.deserializer",
    "key.serializer",
    "max.block.ms",
    "max.in.flight.requests.per.connection",
    "max.poll.",
    "metadata.max.idle.ms",
    "metric.",
    "metrics.",
    "partition.assignment.strategy",
    "partition.discovery.interval.ms",
    "register.",
    "request.timeout.ms",
    "retries",
    "retry.backoff.max.ms",
    "session.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.protocol",
    "ssl.truststore.password",
    "transaction.max.timeout.ms",
    "transaction.timeout.ms",
    "value.deserializer",
    "value.serializer",
    "zookeeper.",
});

class PropertyReader {
 public:
  PropertyReader(const Options& options,
                 google::protobuf::Map<std::string, std::string>& properties)
      : options_(options), properties_(properties) {}

  void Read(const Setting& value) {
    if (!options_.in_script()) return Set(value, value.key(), value.TextOrEmpty());
    const std::string name = value.key().substr(kPrefix.size());
    if (std::ranges::count(kNotForTheClient, name) > 0) return;
    if (options_.writing() && name == "isolation.level") return;
    if (name == "ssl.enabled.protocols") return ReadTlsVersions(value);
    if (name == "sasl.login.callback.handler.class") return ReadLoginHandler(value);
    if (name == "sasl.oauthbearer.token.endpoint.url")
      Set(value, "sasl.oauthbearer.method", "oidc");
    if (name == "ssl.truststore.type" || name == "ssl.keystore.type") return;
    if (std::ranges::any_of(kIgnored, [&](auto start) { return name.starts_with(start); })) {
      return value.Ignore("Weir's Kafka client does without it");
    }
    for (const auto& [property, option] : kHasOption) {
      if (name == property) return value.Forbid(fmt::format("is not supported; use '{}'", option));
    }
    if (name == "sasl.jaas.config") return ReadJaas(value);
    if (name == "ssl.truststore.location") return ReadTruststore(value);
    if (name == "ssl.keystore.location") return ReadKeystore(value);
    if (name == "ssl.endpoint.identification.algorithm" && value.Text().empty()) {
      return Set(value, name, "none");
    }
    const auto* renamed =
        std::ranges::find_if(kRenamed, [&](auto pair) { return pair.first == name; });
    if (name.ends_with(".buffer.bytes") && value.Is("-1")) return;  // The system's own size.
    Set(value, renamed != kRenamed.end() ? std::string(renamed->second) : name, value.Text());
  }

  void RefuseIdleProperty() {
    Properties given(properties_.begin(), properties_.end());
    // These reach librdkafka in no form, and yet ask for TLS.
    for (const char* name : {"ssl.enabled.protocols", "ssl.protocol", "ssl.truststore.password"}) {
      given.emplace(name, options_.given()[fmt::format("{}{}", kPrefix, name)].Text());
    }
    const std::optional<IdleProperty> idle = FindIdleProperty(given);
    if (!idle) return;
    const auto origin = origins_.find(idle->key);
    const Setting given_as = origin != origins_.end()
                                 ? origin->second
                                 : options_.given()[std::string(kPrefix) + idle->key];
    given_as.Forbid(options_.in_script()
                        ? fmt::format("would have no effect; it needs a '{}{}' such as '{}'",
                                      kPrefix, idle->needs, idle->value)
                        : fmt::format("would have no effect; it needs a `{}` such as {}",
                                      idle->needs, idle->value));
  }

 private:
  void Set(const Setting& from, const std::string& key, const std::string& value) {
    if (!from.diagnostics().ok()) return;
    const absl::Status fit =
        options_.writing() ? CheckSinkProperty(key, value) : CheckProperty(key, value);
    if (!fit.ok() && !options_.in_script()) from.RefuseKey("{}", MessageOf(fit));
    if (!fit.ok()) {
      std::string reason = MessageOf(fit);
      RE2::GlobalReplace(&reason, R"(`(\w+(?:\.\w+)*)`)", R"('properties.\1')");
      from.Forbid("is not supported: " + reason);
    }
    properties_[key] = value;
    origins_.insert_or_assign(key, from);
  }

  // OpenSSL offers 1.2 and 1.3, and librdkafka has no setting for that.
  static void ReadTlsVersions(const Setting& list) {
    if (list.Text().find("TLSv1.2") == std::string::npos) {
      list.Forbid("cannot leave out TLSv1.2: Weir offers that and TLSv1.3, and the broker chooses");
    } else if (list.Text().find("TLSv1.3") == std::string::npos) {
      list.Ignore("Weir offers TLSv1.3 too, and nothing older than TLSv1.2");
    }
  }

  static void ReadLoginHandler(const Setting& handler) {
    if (handler.Text().ends_with(".OAuthBearerLoginCallbackHandler")) return;
    handler.Forbid("is supported only for Kafka's own OAuthBearerLoginCallbackHandler");
  }

  void ReadOauthFields(const Setting& jaas, const std::map<std::string, std::string>& fields) {
    constexpr std::string_view kExtension = "extension_";
    std::vector<std::string> extensions;
    for (const auto& [name, word] : fields) {
      if (name == "clientId") {
        Set(jaas, "sasl.oauthbearer.client.id", word);
      } else if (name == "clientSecret") {
        Set(jaas, "sasl.oauthbearer.client.secret", word);
      } else if (name == "scope") {
        Set(jaas, "sasl.oauthbearer.scope", word);
      } else if (name.starts_with(kExtension)) {
        extensions.push_back(name.substr(kExtension.size()) + "=" + word);
      } else {
        jaas.Forbid("takes clientId, clientSecret, scope and extension_NAME for this module");
      }
    }
    if (!extensions.empty()) Set(jaas, "sasl.oauthbearer.extensions", Joined(extensions, ","));
  }

  // MODULE required name="value" ...;
  void ReadJaas(const Setting& value) {
    const std::string text = value.Text();
    re2::StringPiece rest = text;
    std::string module;
    std::map<std::string, std::string> fields;
    RE2::Consume(&rest, R"(\s*[\w.]*?(\w+LoginModule)\s+\w+)", &module);
    const RE2 field(R"re(\s*(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+))re");
    for (std::string name, word; RE2::Consume(&rest, field, &name, &word);) {
      if (word.front() == '"' || word.front() == '\'') word = word.substr(1, word.size() - 2);
      RE2::GlobalReplace(&word, R"(\\(.))", R"(\1)");
      fields[name] = word;
    }
    const bool whole = RE2::FullMatch(rest, R"(\s*;?\s*)");
    if (module == "OAuthBearerLoginModule") {
      return whole ? ReadOauthFields(value, fields)
                   : value.Forbid(
                         "has to read as OAuthBearerLoginModule required clientId=\"NAME\" "
                         "clientSecret=\"${secret:NAME}\";");
    }
    if (!module.empty() && module != "PlainLoginModule" && module != "ScramLoginModule") {
      return value.Forbid(
          fmt::format("with {} is not supported; Weir has PlainLoginModule, ScramLoginModule and "
                      "OAuthBearerLoginModule. For others, give librdkafka's own sasl.* properties",
                      Quoted(module)));
    }
    if (module.empty() || !whole || fields.size() != 2 || !fields.contains("username") ||
        !fields.contains("password")) {
      return value.Forbid(
          "has to read as PlainLoginModule required username=\"NAME\" "
          "password=\"${secret:PASSWORD}\";");
    }
    Set(value, "sasl.username", fields["username"]);
    Set(value, "sasl.password", fields["password"]);
  }

  // A store's type is the one that is declared, or else what its name suggests.
  bool HasType(const Setting& location, std::string_view store, std::string_view type,
               Words endings) {
    const Setting declared = options_.given()[fmt::format("{}ssl.{}.type", kPrefix, store)];
    if (declared) return declared.Is(type);
    return std::ranges::any_of(endings, [&](auto end) { return location.Text().ends_with(end); });
  }

  void ReadTruststore(const Setting& location) {
    if (HasType(location, "truststore", "PEM", {".pem", ".crt"})) {
      return Set(location, "ssl.ca.location", location.Text());
    }
    location.Forbid(
        "is supported only for a PEM file; `keytool -list -rfc` prints a store's certificates as "
        "one. Then set 'properties.ssl.truststore.type' to 'PEM'");
  }

  void ReadKeystore(const Setting& location) {
    if (HasType(location, "keystore", "PEM", {".pem"})) {
      Set(location, "ssl.certificate.location", location.Text());
      Set(location, "ssl.key.location", location.Text());
    } else if (HasType(location, "keystore", "PKCS12", {".p12", ".pfx"})) {
      Set(location, "ssl.keystore.location", location.Text());
    } else {
      location.Forbid(
          "is supported only for PEM and PKCS12; `keytool -importkeystore` converts a store. Then "
          "set 'properties.ssl.keystore.type'");
    }
  }

  const Options& options_;
  google::protobuf::Map<std::string, std::string>& properties_;
  std::map<std::string, Setting> origins_;  // The option that each property came from.
};

}  // namespace

void ReadProperties(const Options& options,
                    google::protobuf::Map<std::string, std::string>& properties) {
  PropertyReader reader(options, properties);
  for (const Setting& value : options.Entries(kPrefix)) reader.Read(value);
  reader.RefuseIdleProperty();
}

}  // namespace weir::connectors::kafka
