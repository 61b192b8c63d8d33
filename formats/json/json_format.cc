#include "formats/format.h"
#include "formats/json/json_options.h"
#include "formats/lenient_options.h"

namespace weir::formats {
namespace {

constexpr OptionKey kSharedJsonOptions[] = {
    {"ignore-parse-errors"},  {"timestamp-format.standard"},      {"map-null-key.mode"},
    {"map-null-key.literal"}, {"encode.decimal-as-plain-number"}, {"encode.ignore-null-fields"},
};

constexpr OptionKey kJsonOptions[] = {
    {"fail-on-missing-field"},
    {.sql = "decode.json-parser.enabled", .ignored = "it only tunes Flink itself"},
};

class JsonFormat final : public Format {
 public:
  JsonFormat() : Format({.name = "json", .options = kJsonOptions, .has_lenient_rules = true}) {}

  void Plan(const FormatUse& use, proto::Format& spec) const override {
    if (!spec.has_table()) return ReadLenientOptions(use.options, spec);
    proto::TableFormat& table = *spec.mutable_table();
    ReadJsonOptions(use.options, table);
    const Setting required = use.options["fail-on-missing-field"];
    table.set_require_fields(required.Flag());
    if (table.require_fields() && table.ignore_parse_errors()) {
      required.Forbid("does not go with ignore-parse-errors");
    }
  }
};

}  // namespace

void ReadJsonOptions(const Options& format, proto::TableFormat& spec) {
  const Options options = format.Also(kSharedJsonOptions);
  spec.set_ignore_parse_errors(options["ignore-parse-errors"].Flag());
  spec.set_iso_8601(options["timestamp-format.standard"].Choice({"SQL", "ISO-8601"}) == 1);
  spec.set_null_keys(static_cast<proto::TableFormat::NullKeys>(
      options["map-null-key.mode"].Choice({"FAIL", "DROP", "LITERAL"})));
  spec.set_null_key(options["map-null-key.literal"].Text("null"));
  spec.set_plain_decimals(options["encode.decimal-as-plain-number"].Flag());
  spec.set_omit_nulls(options["encode.ignore-null-fields"].Flag());
}

void RegisterJson(FormatList& formats) { formats.push_back(std::make_unique<JsonFormat>()); }

}  // namespace weir::formats
