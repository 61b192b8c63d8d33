#include "formats/raw/raw.h"

#include <bit>
#include <cstdint>

#include "common/base/text.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

// Zero for a type of no fixed width.
int WidthBytes(Type::Kind kind) {
  switch (kind) {
    case Type::kBoolean:
    case Type::kTinyint:
      return 1;
    case Type::kSmallint:
      return 2;
    case Type::kInt:
    case Type::kFloat:
      return 4;
    case Type::kBigint:
    case Type::kDouble:
      return 8;
    default:
      return 0;
  }
}

}  // namespace

bool SuitsRaw(const Type& type) {
  return type.kind() == Type::kString || type.kind() == Type::kBytes || WidthBytes(type.kind()) > 0;
}

absl::Status ReadRaw(std::string_view record, bool little_endian, Column& out) {
  const Type::Kind kind = out.type().kind();
  const int width = WidthBytes(kind);
  if (width == 0) {
    if (kind == Type::kString && !IsUtf8(record)) {
      return Invalid("the text is not UTF-8; declare the column as BYTES");
    }
    out.AppendString(record);
    return absl::OkStatus();
  }
  if (std::ssize(record) != width) {
    return Invalid("the record has {}, and a raw {} has {}", Counted(std::ssize(record), "byte"),
                   out.type().ToSql(), width);
  }
  uint64_t bits = 0;
  for (int i = 0; i < width; ++i) {
    bits = bits << 8 | static_cast<uint8_t>(record[little_endian ? width - 1 - i : i]);
  }
  if (kind == Type::kFloat) {
    out.AppendDouble(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  } else if (kind == Type::kBoolean) {
    if (bits > 1) return Invalid("the byte is {}, and a raw BOOLEAN is 0 or 1", bits);
    out.AppendInt(static_cast<int64_t>(bits));
  } else {
    const int unused_bits = 64 - 8 * width;
    out.AppendInt(static_cast<int64_t>(bits << unused_bits) >> unused_bits);
  }
  return absl::OkStatus();
}

void WriteRaw(const Column& column, size_t row, bool little_endian, ByteBuffer& out) {
  const int width = WidthBytes(column.type().kind());
  if (width == 0) return out.Append(column.String(row));
  const uint64_t bits = column.type().kind() == Type::kFloat
                            ? std::bit_cast<uint32_t>(static_cast<float>(column.Double(row)))
                            : static_cast<uint64_t>(column.Int(row));
  for (int i = 0; i < width; ++i) {
    out.AppendByte(static_cast<uint8_t>(bits >> 8 * (little_endian ? i : width - 1 - i)));
  }
}

}  // namespace weir::formats
