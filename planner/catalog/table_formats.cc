// The options of formats, and metadata columns.

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "formats/metadata.h"
#include "formats/raw/raw.h"
#include "planner/catalog/connector_plan.h"

namespace weir::planner {
namespace {

using proto::Format;

constexpr auto kOtherFormats = std::to_array<std::string_view>(
    {"avro", "avro-confluent", "canal-json", "debezium-avro-confluent", "maxwell-json", "ogg-json",
     "orc", "parquet", "protobuf"});

// The options of one format, such as 'value.json.ignore-parse-errors'. Those of a message's value
// may leave "value." out, as the advice does that a running job gives.
struct FormatOptions {
  OptionValue operator[](std::string_view name) const {
    const std::string key = fmt::format("{}.{}", format, name);
    const OptionValue in_full = table[prefix + key];
    return in_full || prefix != "value." ? in_full : table[key];
  }

  TableOptions& table;
  std::string prefix;
  std::string format;
};

// Where `escapes`, also \t or \u0001, as Java would read them.
std::string ReadCharacter(const OptionValue& value, std::string_view fallback,
                          bool escapes = false) {
  std::string text = value.Text(fallback);
  if (escapes && text.size() > 1 && text.front() == '\\') {
    const bool hex = text[1] == 'u';
    const char* const end = text.data() + text.size();
    uint8_t code = 0;
    const auto parsed = std::from_chars(text.data() + (hex ? 2 : 1), end, code, hex ? 16 : 8);
    if (parsed.ptr == end && parsed.ec == std::errc()) text = {static_cast<char>(code)};
    if (text == "\\t") text = "\t";
    if (text == "\\\\") text = "\\";
  }
  const bool sound =
      text.size() == 1 && static_cast<int8_t>(text.front()) > 0 && text != "\n" && text != "\r";
  if (!value || sound) return text;
  value.Refuse("{} is one ASCII character that does not end a line, not {}", Quoted(value.key()),
               Quoted(value.Text()));
  return std::string(fallback);
}

void ReadJsonOptions(const FormatOptions& options, Format& format) {
  proto::TableFormat& table = *format.mutable_table();
  table.set_ignore_parse_errors(options["ignore-parse-errors"].Flag());
  table.set_iso_8601(options["timestamp-format.standard"].Choice({"SQL", "ISO-8601"}) == 1);
  table.set_null_keys(static_cast<proto::TableFormat::NullKeys>(
      options["map-null-key.mode"].Choice({"FAIL", "DROP", "LITERAL"})));
  table.set_null_key(options["map-null-key.literal"].Text("null"));
  table.set_plain_decimals(options["encode.decimal-as-plain-number"].Flag());
  table.set_omit_nulls(options["encode.ignore-null-fields"].Flag());
  if (format.kind() == Format::DEBEZIUM_JSON) {
    return table.set_schema_included(options["schema-include"].Flag());
  }
  options["decode.json-parser.enabled"].Ignore("it only tunes Flink itself");
  const OptionValue required = options["fail-on-missing-field"];
  table.set_require_fields(required.Flag());
  if (table.require_fields() && table.ignore_parse_errors()) {
    required.Forbid("does not go with ignore-parse-errors");
  }
}

void ReadCsvOptions(const FormatOptions& options, bool in_files, Format& format) {
  proto::TableFormat& table = *format.mutable_table();
  const OptionValue delimiter = options["field-delimiter"];
  format.set_delimiter(ReadCharacter(delimiter, ",", /*escapes=*/true));
  const OptionValue quote = options["quote-character"];
  if (options["disable-quote-character"].Flag()) {
    quote.Forbid("does not go with disable-quote-character");
  } else {
    table.set_quote(ReadCharacter(quote, "\""));
  }
  table.set_escape(ReadCharacter(options["escape-character"], ""));
  if (table.escape() == table.quote()) table.clear_escape();  // A doubled quote is one anyway.
  if (format.delimiter() == table.quote() || format.delimiter() == table.escape()) {
    delimiter.Refuse("the field delimiter cannot also be the quote or the escape character");
  }
  table.set_element_delimiter(ReadCharacter(options["array-element-delimiter"], ";"));
  table.set_comments(options["allow-comments"].Flag());
  table.set_ignore_parse_errors(options["ignore-parse-errors"].Flag());
  if (const OptionValue null = options["null-literal"]) table.set_null_literal(null.Text());
  // Unless it is told, Flink writes 1E+1 to a file and 10.00 to Kafka.
  table.set_plain_decimals(!options["write-bigdecimal-in-scientific-notation"].Flag(in_files));
}

void ReadRawOptions(const FormatOptions& options, Format& format) {
  format.mutable_table()->set_little_endian(
      options["endianness"].Choice({"big-endian", "little-endian"}) == 1);
  const OptionValue charset = options["charset"];
  if (charset && !charset.Is("utf-8") && !charset.Is("utf8")) {
    charset.Refuse("the charset {} is not supported: raw text is UTF-8", Quoted(charset.Text()));
  }
}

bool SuitsCsv(const Type& type) {
  if (type.kind() == Type::kArray) return !type.element().is_nested();
  if (type.kind() != Type::kRow) return !type.is_nested();
  return std::ranges::none_of(type.fields(), &Type::is_nested, &Field::type);
}

void CheckFields(const TableUse& use, const OptionValue& name, const Format& format,
                 std::span<const int> fields) {
  if (format.kind() == Format::RAW && fields.size() != 1) {
    name.Refuse("the raw format takes one column, and here it has {}", fields.size());
  }
  for (const int field : fields) {
    const TableColumn& column = use.column(field);
    if ((format.kind() == Format::CSV && !SuitsCsv(column.type)) ||
        (format.kind() == Format::RAW && !formats::SuitsRaw(column.type))) {
      use.diagnostics.Refuse(column.name.place,
                             "the {} format cannot hold the column {} of type {}", name.Text(),
                             Quoted(column.name.text), column.type.ToSql());
    }
  }
}

}  // namespace

Format ReadTableFormat(TableUse& use, const std::string& key, const std::string& prefix,
                       std::span<const int> fields, const std::string& name_prefix) {
  const OptionValue name = use.options.Require(key, "json");
  if (std::ranges::any_of(kOtherFormats, [&](auto other) { return name.Is(other); })) {
    name.Refuse("the format {} is not supported; Weir has json, csv, raw and debezium-json",
                Quoted(name.Text()));
  }
  Format format;
  format.set_kind(static_cast<Format::Kind>(name.Choice({"json", "csv", "raw", "debezium-json"})));
  format.set_timezone(use.setting.settings.timezone);
  for (const int field : fields) {
    const std::string& whole = use.column(field).name.text;
    format.mutable_table()->add_fields(
        whole.substr(whole.starts_with(name_prefix) ? name_prefix.size() : 0));
  }
  const FormatOptions options{use.options, prefix, name.Text()};
  if (format.kind() == Format::CSV) {
    ReadCsvOptions(options, use.options["connector"].Is("filesystem"), format);
  } else if (format.kind() == Format::RAW) {
    ReadRawOptions(options, format);
  } else {
    ReadJsonOptions(options, format);
  }
  if (!use.is_sink && format.kind() == Format::DEBEZIUM_JSON) {
    for (const int column : use.table.primary_key) {
      format.mutable_table()->add_primary_key(use.column(column).name.text);
    }
  }
  if (use.is_sink && format.table().schema_included()) {
    options["schema-include"].Forbid("is only for reading");
  }
  CheckFields(use, name, format, fields);
  return format;
}

MetadataKey MakeMetadataKey(std::string name, proto::ColumnOrigin::Metadata kind, bool writable) {
  MetadataKey key{.name = std::move(name), .writable = writable};
  key.origin.set_metadata(kind);
  return key;
}

std::vector<MetadataKey> FormatMetadata(const Format& format, const std::string& prefix) {
  std::vector<MetadataKey> keys;
  if (format.kind() != Format::DEBEZIUM_JSON) return keys;
  const auto add = [&](const char* name, Spellings path) {
    proto::ColumnOrigin& origin =
        keys.emplace_back(MakeMetadataKey(prefix + name, proto::ColumnOrigin::ENVELOPE)).origin;
    if (format.table().schema_included() && *path.begin() != "schema") origin.add_path("payload");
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

std::vector<proto::ColumnOrigin> OriginsOf(const TableUse& use, std::span<const MetadataKey> keys) {
  std::vector<proto::ColumnOrigin> origins;
  for (const TableColumn& column : use.table.columns) {
    proto::ColumnOrigin& origin = origins.emplace_back();
    if (column.kind != TableColumn::Kind::kMetadata) {
      origin.add_path(column.name.text);
      continue;
    }
    const Identifier& name = column.metadata_key;
    const auto key = std::ranges::find(keys, name.text, &MetadataKey::name);
    if (key == keys.end()) {
      std::vector<std::string> names;
      for (const MetadataKey& each : keys) names.push_back(each.name);
      use.diagnostics.Refuse(name.place, "the table has no metadata {}{}", Quoted(name.text),
                             Suggestion(name.text, names));
      continue;
    }
    origin = key->origin;
    const Type own = formats::MetadataType(origin);
    const bool written = use.is_sink && column.is_written();
    if (written && !key->writable) {
      use.diagnostics.Refuse(name.place, "the metadata {} cannot be written; declare it VIRTUAL",
                             Quoted(name.text));
    }
    if (!formats::CanCastMetadata(own, column.type) ||
        (written && own.is_timestamp() && !column.type.is_timestamp())) {
      use.diagnostics.Refuse(column.name.place, "the metadata {} is of type {}, and cannot be {}",
                             Quoted(name.text), own.ToSql(), column.type.ToSql());
    }
  }
  return origins;
}

}  // namespace weir::planner
