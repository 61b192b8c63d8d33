#include "formats/framing.h"

#include "formats/utf8.h"

namespace weir::formats {

void LineLayout::DetectLines(std::string_view start) {
  // Old Macs end lines with a carriage return alone, even if a quoted field holds a line feed.
  const size_t first = start.find_first_of("\r\n");
  const size_t after = start.find_first_not_of('\r', first);
  const bool alone = after != kNowhere && start[first] == '\r' && start[after] != '\n';
  newline =
      alone && std::ranges::count(start, '\r') > std::ranges::count(start, '\n') ? '\r' : '\n';
  padding = kWhitespace;
  StartAt(start, WithoutByteOrderMark(start));
}

void LineLayout::StartAt(std::string_view start, std::string_view rest) {
  start_byte = rest.data() - start.data();
  start_line = 1 + std::ranges::count(start.substr(0, start_byte), newline);
}

}  // namespace weir::formats
