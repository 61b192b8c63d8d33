#include "formats/format.h"
#include "formats/json/json_options.h"

namespace weir::formats {
namespace {

constexpr OptionKey kDebeziumOptions[] = {{"schema-include", "schema_include", OptionKey::kSource}};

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
    table.set_schema_included(included.Flag());
    if (!use.options.writing()) {
      table.mutable_primary_key()->Add(use.primary_key.begin(), use.primary_key.end());
    } else if (table.schema_included()) {
      included.Forbid("is only for reading");
    }
  }

  std::vector<MetadataKey> Metadata(const proto::Format& spec) const override {
    std::vector<MetadataKey> keys;
    const auto add = [&](const char* name, Words path) {
      proto::ColumnOrigin& origin = keys.emplace_back(MetadataKey{name}).origin;
      origin.set_metadata(proto::ColumnOrigin::ENVELOPE);
      if (spec.table().schema_included() && *path.begin() != "schema") origin.add_path("payload");
      for (const std::string_view step : path) origin.add_path(std::string(step));
    };
    add("schema", {"schema"});
    add("ingestion-timestamp", {"ts_ms"});
    add("source.timestamp", {"source", "ts_ms"});
    add("source.database", {"source", "db"});
    add("source.schema", {"source", "schema"});
    add("source.table", {"source", "table"});
    add("source.properties", {"source"});
    return keys;
  }
};

}  // namespace

void RegisterDebezium(FormatList& formats) {
  formats.push_back(std::make_unique<DebeziumJsonFormat>());
}

}  // namespace weir::formats
