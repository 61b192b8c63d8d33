#include "connectors/file/file_columns.h"

#include "common/base/text.h"
#include "connectors/file/listing.h"
#include "connectors/file/partition_path.h"
#include "formats/metadata.h"

namespace weir::connectors {
namespace {

using proto::ColumnOrigin;

absl::StatusOr<FileStamp> StampOf(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(const std::optional<ListedFile> file, StatFile(path));
  if (!file) return NotFound("{} is gone", Printable(path));
  return file->stamp;
}

}  // namespace

absl::StatusOr<std::vector<Column>> FileColumns(const std::string& path,
                                                const proto::FileSource& spec,
                                                const formats::SourceDecoder& decoder) {
  std::vector<Column> columns;
  for (int i = 0; i < std::ssize(decoder.schema()); ++i) {
    if (decoder.payload_column(i) >= 0) continue;
    columns.resize(i, Column(Type::kNull));
    const ColumnOrigin& origin = decoder.origin(i);
    const ColumnOrigin::Metadata kind = origin.metadata();
    Column& out = columns.emplace_back(
        kind == ColumnOrigin::FOLDER ? decoder.schema()[i].type : formats::MetadataType(origin));
    if (kind == ColumnOrigin::FOLDER) {
      WEIR_RETURN_IF_ERROR(AppendPartitionValue(path, origin.path(0), spec.default_partition(),
                                                decoder.zone(), out));
    } else if (kind == ColumnOrigin::FILE_PATH) {
      out.AppendString(Printable(PathPart(path)));
    } else if (kind == ColumnOrigin::FILE_NAME) {
      out.AppendString(Printable(path.substr(path.rfind('/') + 1)));
    } else if (kind == ColumnOrigin::FILE_SIZE || kind == ColumnOrigin::FILE_TIME) {
      WEIR_ASSIGN_OR_RETURN(const FileStamp stamp, StampOf(path));
      out.AppendInt(kind == ColumnOrigin::FILE_SIZE
                        ? stamp.size_bytes
                        : stamp.modified_s * 1000 + stamp.modified_ns / 1'000'000);
    }
  }
  return columns;
}

}  // namespace weir::connectors
