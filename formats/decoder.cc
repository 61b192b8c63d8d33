#include "formats/decoder.h"

#include <utility>

#include <fmt/ranges.h>

#include "common/base/text.h"
#include "formats/utf8.h"

namespace weir::formats {

BadRow RecordBatch::Reject(size_t index, std::string error) const {
  constexpr size_t kKeptOfLongRecord = 1024;
  const std::string_view text = records[index].text;
  std::string raw = text.size() > kMaxRecordBytes ? Excerpt(text, kKeptOfLongRecord)
                    : IsUtf8(text)                ? std::string(text)
                                                  : Printable(text);
  return {locate(records[index].position), std::move(error), std::move(raw), /*ahead=*/false,
          index};
}

std::string WantedColumn::FieldName() const { return fmt::format("{}", fmt::join(path, ".")); }

void MapRecordIndexes(std::span<const uint32_t> original, SplitRead& read) {
  for (int64_t& index : read.positions) index = original[index];
  for (BadRow& bad : read.bad_rows) bad.record = original[bad.record];
}

}  // namespace weir::formats
