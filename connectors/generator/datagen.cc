#include "connectors/generator/datagen.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "common/data/value_text.h"
#include "connectors/generator/draws.h"
#include "formats/metadata.h"

namespace weir::connectors {
namespace {

using Spec = proto::GeneratorSource::Column;

void AppendRandom(const Spec& spec, uint64_t draw, const DatagenRow& row, Column& out);

void AppendInSequence(int64_t value, Column& out) {
  const Type& type = out.type();
  if (type.is_integer()) return out.AppendInt(value);
  if (type.is_floating()) return AppendApproximately(static_cast<double>(value), out);
  if (type.kind() == Type::kString) return out.AppendString(std::to_string(value));
  if (type.kind() == Type::kBytes) {
    ByteBuffer bytes;
    bytes.AppendFixed(__builtin_bswap64(value));
    return out.AppendString(bytes.view());
  }
  if (!FitsDecimal(value, type.precision() - type.scale())) return out.AppendNull();
  out.AppendDecimal(value * PowerOfTen(type.scale()));
}

// A string is hexadecimal digits.
void AppendRandomText(const Spec& spec, uint64_t draw, Column& out) {
  const bool any_byte = out.type().kind() == Type::kBytes;
  const bool varies = spec.varying_length() && spec.length() > 0;
  std::string text(varies ? DrawInteger(draw, 1, spec.length()) : spec.length(), '\0');
  uint64_t bits = 0;
  for (size_t i = 0; i < text.size(); ++i, bits >>= 8) {
    if (i % 8 == 0) bits = MixBits(draw + i);
    text[i] = any_byte ? static_cast<char>(bits) : "0123456789abcdef"[bits & 0xf];
  }
  out.AppendString(text);
}

void AppendRandomList(const Spec& spec, uint64_t draw, const DatagenRow& row, Column& out) {
  Column& elements = out.mutable_elements();
  const size_t first = elements.size();
  for (int i = 0; i < spec.length(); ++i) {
    AppendRandom(spec.parts(0), MixBits(draw + i), row, elements);
    if (out.type().kind() != Type::kMap) continue;
    const Column& keys = elements.fields()[0];
    const size_t last = keys.size() - 1;
    for (size_t other = first; other < last; ++other) {
      if (CompareValues(keys, other, keys, last) != 0) continue;
      elements.Truncate(last);
      break;
    }
  }
  out.EndList();
}

void AppendRandom(const Spec& spec, uint64_t draw, const DatagenRow& row, Column& out) {
  if (spec.null_rate() > 0 && DrawReal(MixBits(~draw), 0, 1) < spec.null_rate()) {
    return out.AppendNull();
  }
  switch (out.type().kind()) {
    case Type::kFloat:
    case Type::kDouble:
    case Type::kDecimal:
      return AppendApproximately(DrawReal(draw, spec.low(), spec.high()), out);
    case Type::kString:
    case Type::kBytes:
      return AppendRandomText(spec, draw, out);
    case Type::kTimestampLtz:
    case Type::kTimestamp:
      return formats::AppendInstant(row.now_ms - DrawInteger(draw, 0, spec.max_past_ms()),
                                    absl::UTCTimeZone(), out);
    case Type::kDate:
    case Type::kTime:
      return formats::AppendInstant(row.now_ms, row.zone, out);
    case Type::kArray:
    case Type::kMap:
      return AppendRandomList(spec, draw, row, out);
    case Type::kRow:
      for (int i = 0; i < spec.parts_size(); ++i) {
        AppendRandom(spec.parts(i), MixBits(draw + i), row, out.mutable_fields()[i]);
      }
      return;
    default:
      return out.AppendInt(DrawInteger(draw, spec.min(), spec.max()));
  }
}

}  // namespace

void AppendDatagenValue(const Spec& spec, const DatagenRow& row, Column& out) {
  if (spec.sequence()) return AppendInSequence(spec.min() + row.number, out);
  AppendRandom(spec, MixBits(MixBits(row.seed + spec.salt()) + MixBits(row.number)), row, out);
}

void AppendApproximately(double value, Column& out) {
  const Type& type = out.type();
  if (type.kind() != Type::kDecimal) {
    return out.AppendDouble(type.kind() == Type::kFloat ? static_cast<float>(value) : value);
  }
  const Int128 most = PowerOfTen(type.precision()) - 1;
  const double scaled = std::round(value * static_cast<double>(PowerOfTen(type.scale())));
  out.AppendDecimal(std::clamp(static_cast<Int128>(std::clamp(scaled, -1e38, 1e38)), -most, most));
}

int64_t GreatestOf(Type::Kind kind) {
  if (kind == Type::kTinyint) return INT8_MAX;
  if (kind == Type::kSmallint) return INT16_MAX;
  return kind == Type::kInt || kind == Type::kMonths ? INT32_MAX : INT64_MAX;
}

}  // namespace weir::connectors
