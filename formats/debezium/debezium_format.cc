#include "common/base/text.h"
#include "formats/debezium/debezium.pb.h"
#include "formats/debezium/debezium_decoder.h"
#include "formats/format.h"
#include "formats/json/json_format.h"

namespace weir::formats {
namespace {

constexpr OptionKey kDebeziumOptions[] = {{"schema-include", "schema_include", OptionKey::kSource}};

class DebeziumEncoder final : public LineEncoder<DebeziumEncoder> {
 public:
  DebeziumEncoder(const proto::Format& spec, const Schema& schema) : image_(spec, schema) {}

  std::string_view file_extension() const override { return image_.file_extension(); }
  absl::Status status() const override { return image_.status(); }

  // An update is written as a delete and an insert, because its two halves need not be adjacent.
  void AppendMessage(const Batch& batch, size_t row, ByteBuffer& out) override {
    if (Retracts(batch.kind(row))) {
      out.Append(R"({"before":)");
      image_.AppendMessage(batch, row, out);
      out.Append(image_.omits_nulls() ? R"(,"op":"d"})" : R"(,"after":null,"op":"d"})");
    } else {
      out.Append(image_.omits_nulls() ? R"({"after":)" : R"({"before":null,"after":)");
      image_.AppendMessage(batch, row, out);
      out.Append(R"(,"op":"c"})");
    }
  }

 private:
  JsonEncoder image_;
};

class DebeziumJsonFormat final : public Format {
 public:
  DebeziumJsonFormat()
      : Format({.name = {"debezium-json", "debezium_json"},
                .options = kDebeziumOptions,
                .changelog = true}) {}

  void Plan(const FormatUse& use, proto::Format& spec) const override {
    proto::TableFormat& table = *spec.mutable_table();
    ReadJsonOptions(use.options, table);
    const Setting included = use.options["schema-include"];
    table.SetExtension(proto::DebeziumOptions::schema_included, included.Flag());
    if (!use.options.writing()) {
      table.mutable_primary_key()->Add(use.primary_key.begin(), use.primary_key.end());
    } else if (included.Flag()) {
      included.Forbid("is only for reading");
    }
  }

  std::vector<MetadataKey> Metadata(const proto::Format& spec) const override {
    std::vector<MetadataKey> keys;
    const bool included = spec.table().GetExtension(proto::DebeziumOptions::schema_included);
    const auto add = [&](const char* name, Words path, Type type = Type::kString) {
      proto::ColumnOrigin& origin =
          keys.emplace_back(MetadataKey{.name = name, .type = std::move(type)}).origin;
      origin.set_metadata(proto::ColumnOrigin::ENVELOPE);
      if (included && *path.begin() != "schema") origin.add_path("payload");
      for (const std::string_view step : path) origin.add_path(std::string(step));
    };
    add("schema", {"schema"});
    add("ingestion-timestamp", {"ts_ms"}, Type::kTimestampLtz);
    add("source.timestamp", {"source", "ts_ms"}, Type::kTimestampLtz);
    add("source.database", {"source", "db"});
    add("source.schema", {"source", "schema"});
    add("source.table", {"source", "table"});
    add("source.properties", {"source"}, Type::MapOf(Type::kString, Type::kString));
    return keys;
  }

  absl::StatusOr<std::unique_ptr<Decoder>> NewDecoder(const DecoderSpec& spec) const override {
    for (const WantedColumn& column : spec.columns) {
      if (column.in_envelope || column.path.size() == 1) continue;
      return Invalid(
          "column {}: a nested field cannot be read from change events; declare the row that holds "
          "it",
          Printable(column.field.name));
    }
    return std::make_unique<DebeziumDecoder>(spec);
  }

  std::unique_ptr<Encoder> NewEncoder(const proto::Format& spec,
                                      const Schema& schema) const override {
    return std::make_unique<DebeziumEncoder>(spec, schema);
  }
};

}  // namespace

void RegisterDebezium(FormatList& formats) {
  formats.push_back(std::make_unique<DebeziumJsonFormat>());
}

}  // namespace weir::formats
