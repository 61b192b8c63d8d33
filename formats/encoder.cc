#include "formats/encoder.h"

#include "formats/format.h"

namespace weir::formats {

std::unique_ptr<Encoder> Encoder::Create(const proto::Format& format, const Schema& schema) {
  return FormatOf(format).NewEncoder(format, schema);
}

const std::string& FieldName(const proto::Format& format, const Schema& schema, int column) {
  return format.has_table() ? format.table().fields(column) : schema[column].name;
}

Schema ChooseFields(const Schema& schema, std::span<const int> columns) {
  Schema chosen;
  for (const int column : columns) chosen.push_back(schema[column]);
  return chosen;
}

Batch ChooseColumns(const Batch& batch, std::span<const int> columns) {
  Batch chosen{.rows = batch.rows, .kinds = batch.kinds};
  for (const int column : columns) chosen.columns.push_back(batch.columns[column]);
  return chosen;
}

}  // namespace weir::formats
