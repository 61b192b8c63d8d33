#include "common/data/sort_key.h"

namespace weir {
namespace {

void AppendAscending(const Column& column, size_t row, ByteBuffer& out) {
  const Type& type = column.type();
  if (type.layout() == Layout::kWord) {
    out.AppendSortable(OrderedWord(column, row));
  } else if (type.kind() == Type::kDecimal) {
    out.AppendSortable(static_cast<int64_t>(column.Decimal(row) >> 64));
    out.AppendFixed(__builtin_bswap64(static_cast<uint64_t>(column.Decimal(row))));
  } else if (type.layout() == Layout::kBytes) {
    // Two zero bytes end the string, so a zero byte inside it is escaped as zero, one.
    std::string_view rest = column.String(row);
    for (size_t zero = 0; (zero = rest.find('\0')) != std::string_view::npos;) {
      out.Append(rest.substr(0, zero + 1));
      out.AppendByte(1);
      rest.remove_prefix(zero + 1);
    }
    out.Append(rest);
    out.AppendFixed(uint16_t{0});
  } else if (type.layout() == Layout::kFields) {
    for (const Column& field : column.fields()) AppendSortKey(field, row, false, true, out);
  } else {
    for (size_t i = column.ListBegin(row); i < column.ListEnd(row); ++i) {
      AppendSortKey(column.elements(), i, false, true, out);
    }
    out.AppendByte(0);
  }
}

}  // namespace

void AppendSortKey(const Column& column, size_t row, bool descending, bool nulls_first,
                   ByteBuffer& out) {
  if (column.IsNull(row)) return out.AppendByte(nulls_first ? 1 : 3);
  out.AppendByte(2);
  const size_t start = out.size();
  AppendAscending(column, row, out);
  if (!descending) return;
  char* at = out.data() + start;
  const char* const end = out.data() + out.size();
  for (; end - at >= 8; at += 8) StoreWord(at, ~LoadWord<uint64_t>(at));
  for (; at != end; ++at) *at = static_cast<char>(~*at);
}

}  // namespace weir
