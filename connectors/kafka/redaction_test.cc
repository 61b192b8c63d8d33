#include "common/graph/redaction.h"

#include <gtest/gtest.h>

#include "connectors/kafka/spec.h"

namespace weir {
namespace {

TEST(RedactionTest, HidesSecretPropertiesAndKeepsTheRest) {
  proto::JobGraph graph;
  auto& reading =
      *connectors::kafka::MutableKafkaOf(*graph.add_nodes()->mutable_source()).mutable_properties();
  for (const char* key : {"sasl.password", "ssl.key.pem", "ssl.key.password", "sasl.jaas.config",
                          "sasl.oauthbearer.client.secret", "sasl.oauthbearer.config"}) {
    reading[key] = "sesame";
  }
  auto& writing =
      *connectors::kafka::MutableKafkaOf(*graph.add_nodes()->mutable_sink()).mutable_properties();
  writing["sasl.username"] = "ada";
  writing["sasl.password"] = "${secret:WORD}";
  writing["ssl.keystore.password"] = "${secret:WORD}sesame}";
  writing["sasl.oauthbearer.token.endpoint.url"] = "https://ada:sesame@idp/token";

  const proto::JobGraph shown = Redacted(graph);
  EXPECT_EQ(shown.SerializeAsString().find("sesame"), std::string::npos);
  EXPECT_EQ(connectors::kafka::KafkaOf(shown.nodes(0).source()).properties().at("sasl.password"),
            "***");
  const auto& kept = connectors::kafka::KafkaOf(shown.nodes(1).sink()).properties();
  EXPECT_EQ(kept.at("sasl.username"), "ada");
  EXPECT_EQ(kept.at("sasl.password"), "${secret:WORD}");
  EXPECT_EQ(kept.at("sasl.oauthbearer.token.endpoint.url"), "https://***@idp/token");
}

TEST(RedactionTest, ACheckpointsGraphLosesItsCredentialsAndNothingElse) {
  proto::JobGraph graph;
  proto::Node& source = *graph.add_nodes();
  source.set_state_signature("file /in/token=a");
  proto::PluginUse& use = *graph.add_nodes()->mutable_process()->mutable_function();
  proto::PluginOption& option = *use.add_options();
  option.set_name("api_key");
  option.set_value("***");
  connectors::kafka::MutableKafkaOf(*source.mutable_source()).set_brokers("kafka:9092");
  const std::string expected = graph.SerializeAsString();

  option.set_value("sesame");
  (*connectors::kafka::MutableKafkaOf(*source.mutable_source())
        .mutable_properties())["sasl.username"] = "ada";
  EXPECT_EQ(WithoutCredentials(graph).SerializeAsString(), expected);
}

TEST(RedactionTest, HidesCredentialsInUrls) {
  EXPECT_EQ(RedactedText("at s3://id:a/b@c@bucket/x now"), "at s3://***@bucket/x now");
  EXPECT_EQ(RedactedText("http://host/x?a=1&access_token=abc"),
            "http://host/x?a=1&access_token=***");
  EXPECT_EQ(RedactedText("http://host:80/x, ada@host"), "http://host:80/x, ada@host");
}

TEST(RedactionTest, HidesTheValuesInAJobFileLineForLine) {
  EXPECT_EQ(RedactedText("a:\n  ssl.key.pem: |\n    one\n\n    two\n  key: [id]\n"),
            "a:\n  ssl.key.pem: ***\n    ***\n\n    ***\n  key: [id]\n");
  EXPECT_EQ(RedactedText(R"({"a": 1, "sasl.password": "x, y"})"),
            R"({"a": 1, "sasl.password": ***)");
  EXPECT_EQ(RedactedText("sasl.password: ${secret:WORD}"), "sasl.password: ${secret:WORD}");
  EXPECT_EQ(RedactedText("brokers: ${secret:BROKERS}"), "brokers: ${secret:BROKERS}");
}

}  // namespace
}  // namespace weir
