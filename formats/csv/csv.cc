#include "formats/csv/csv.h"

#include <algorithm>
#include <array>

#include "formats/csv/csv.pb.h"

namespace weir::formats {
namespace {

size_t FindClosingQuote(std::string_view text, size_t from, const CsvLayout& layout) {
  const std::array marks = {layout.quote, layout.escape};
  for (size_t i = from;; i += 2) {
    i = layout.escape == 0 ? text.find(layout.quote, i)
                           : text.find_first_of(marks.data(), i, marks.size());
    if (i == kNowhere) return i;
    if (text[i] == layout.quote && (i + 1 == text.size() || text[i + 1] != text[i])) return i;
  }
}

char Unescape(char escaped) {
  if (escaped == 'n') return '\n';
  if (escaped == 'r') return '\r';
  if (escaped == 't') return '\t';
  return escaped == '0' ? '\0' : escaped;
}

bool IsBlankLine(std::string_view line, const CsvLayout& layout) {
  return std::ranges::all_of(line, [&](char byte) {
    if (byte == layout.delimiter) return layout.skip_empty_rows;
    return byte == ' ' || byte == '\t' || byte == '\r';
  });
}

}  // namespace

// The first character of an empty std::string is zero, which stands for none.
CsvLayout::CsvLayout(const proto::Format& format)
    : delimiter(format.delimiter().empty() ? ',' : format.delimiter()[0]),
      quote(format.has_table() ? format.table().GetExtension(proto::CsvOptions::quote)[0] : '"'),
      escape(format.table().GetExtension(proto::CsvOptions::escape)[0]),
      comments(format.table().GetExtension(proto::CsvOptions::comments)),
      element_delimiter(format.table().GetExtension(proto::CsvOptions::element_delimiter)[0]) {
  needs_line_end = true;
  if (format.table().HasExtension(proto::CsvOptions::null_literal)) {
    null_literal = format.table().GetExtension(proto::CsvOptions::null_literal);
  }
}

absl::StatusOr<Frames> CsvLayout::Frame(Chunk chunk, size_t most_records, FramePosition& position,
                                        std::vector<Record>& records) const {
  Framer framer(chunk, newline, position, records);
  std::vector<CsvField> fields;
  return framer.ForEachLine(most_records, [&](std::string_view line) {
    if (framer.MayContinue(line)) return false;
    const bool is_comment = comments && line.starts_with('#');
    const auto has = [&](char mark) { return mark != 0 && line.find(mark) != kNowhere; };
    if (!is_comment && (has(quote) || has(escape))) {
      const std::string_view window = framer.rest().substr(0, kMaxRecordBytes + 1);
      const CsvScan scan = ScanCsv(window, *this, fields);
      const bool at_edge = scan.fault == CsvScan::Fault::kOpenQuote || scan.end == window.size();
      if (at_edge && !framer.is_final() && window.size() <= kMaxRecordBytes) return false;
      // If the quote does not lead to a valid record, it was a typo, and only its own line is bad.
      const bool valid = scan.fault == CsvScan::Fault::kNone && fields.size() >= least_fields;
      if (valid && scan.end <= kMaxRecordBytes) {
        framer.Add(window.substr(0, scan.end));
        framer.Skip(scan.end + 1);
        return true;
      }
    }
    if (!is_comment && (keep_blank_lines || !IsBlankLine(line, *this))) framer.Add(line);
    framer.SkipLine(line);
    return true;
  });
}

std::string_view CsvField::Unquote(const CsvLayout& layout, std::string& scratch) const {
  const bool has_escape = layout.escape != 0 && text.find(layout.escape) != kNowhere;
  if (!has_escape && (!quoted || text.find(layout.quote) == kNowhere)) return text;
  scratch.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    if (has_escape && text[i] == layout.escape && i + 1 < text.size()) {
      scratch += Unescape(text[++i]);
    } else {
      scratch += text[i];
      if (quoted && text[i] == layout.quote) ++i;
    }
  }
  return scratch;
}

CsvScan ScanCsv(std::string_view text, const CsvLayout& layout, std::vector<CsvField>& fields) {
  const char delimiter = layout.delimiter;
  const char newline = layout.newline;
  const auto at_field_end = [&](size_t i) {
    return i == text.size() || text[i] == delimiter || text[i] == newline;
  };
  fields.clear();
  for (size_t i = 0;; ++i) {
    if (fields.size() == layout.most_fields) return {CsvScan::Fault::kTooManyFields};
    if (layout.spaced) i = std::min(text.find_first_not_of(' ', i), text.size());
    if (i < text.size() && text[i] == layout.quote && layout.quote != 0) {
      const size_t close = FindClosingQuote(text, i + 1, layout);
      if (close == kNowhere) return {CsvScan::Fault::kOpenQuote};
      fields.push_back({text.substr(i + 1, close - i - 1), true});
      for (i = close + 1; !at_field_end(i); ++i) {
        if (text[i] != ' ' && text[i] != '\r') return {CsvScan::Fault::kTextAfterQuote};
      }
    } else {
      const size_t begin = i;
      if (layout.escape == 0) {
        while (!at_field_end(i)) ++i;
      } else {
        while (!at_field_end(i)) i += text[i] == layout.escape && i + 1 < text.size() ? 2 : 1;
      }
      fields.push_back({{text.data() + begin, i - begin}});
    }
    if (i == text.size() || text[i] == newline) {
      CsvField& last = fields.back();
      while (!last.quoted && last.text.ends_with('\r')) last.text.remove_suffix(1);
      return {.end = i};
    }
  }
}

}  // namespace weir::formats
