#include "formats/detect.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "formats/csv/csv.h"
#include "formats/framing.h"
#include "formats/record_decoder.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kUsualDelimiters = ",;\t|";
constexpr int kMostTitleLines = 100;
constexpr size_t kMostWitnesses = 4096;

std::string_view TrimStart(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
}

std::string_view TrimEnd(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view FirstLine(std::string_view text, char newline) {
  return text.substr(0, text.find(newline));
}

// Old Macs end lines with a carriage return alone, even if a quoted field holds a line feed.
char DetectNewline(std::string_view text) {
  const size_t first = text.find_first_of("\r\n");
  const size_t after = text.find_first_not_of('\r', first);
  const bool alone = after != kNowhere && text[first] == '\r' && text[after] != '\n';
  return alone && std::ranges::count(text, '\r') > std::ranges::count(text, '\n') ? '\r' : '\n';
}

// Two lines decide, so that a broken first record does not change how the others are read.
absl::Status DetectJson(const Sample& sample, bool lines_may_be_arrays, Dialect& dialect) {
  const std::string_view text = TrimStart(sample.text.substr(dialect.start_byte));
  const std::string_view first = TrimEnd(FirstLine(text, dialect.newline));
  const std::string_view second = TrimStart(text.substr(first.size()));
  const bool may_grow = sample.extent == Sample::Extent::kSoFar;
  if (text.starts_with('[')) {
    const std::string_view inside = TrimStart(text.substr(1));
    if (inside.empty() && may_grow) return Unavailable("it has no whole record");
    const bool stray_line =
        first.ends_with(']') &&
        (second.starts_with('{') || (lines_may_be_arrays && second.starts_with('[')));
    if ((inside.starts_with('{') || inside.starts_with(']')) && !stray_line) {
      dialect.shape = Dialect::Shape::kJsonArray;
      dialect.start_byte = sample.text.size() - text.size() + 1;
    }
    return absl::OkStatus();
  }
  const bool is_other_line =
      !first.empty() && !first.starts_with('{') && text.find(dialect.newline) != kNowhere;
  if (second.empty() && may_grow && !first.ends_with('}') && !is_other_line) {
    return Unavailable("it has no whole record");
  }
  const bool indented = !second.empty() && second.data()[-1] != dialect.newline;
  const bool goes_on = second.starts_with(',') || (first.ends_with('[') && indented) ||
                       ((first.ends_with('{') || first.ends_with(',')) && second.starts_with('"'));
  if (first.starts_with('{') && goes_on) dialect.shape = Dialect::Shape::kJsonObjects;
  return absl::OkStatus();
}

// "Page ID" and "page_id" are both "pageid".
std::string Simplify(std::string_view name) {
  std::string simple;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name.substr(i).starts_with("\u00a0")) {
      ++i;
    } else if (std::string_view(" \t_-.").find(name[i]) == kNowhere) {
      simple += absl::ascii_tolower(name[i]);
    }
  }
  return simple;
}

// A line of a CSV file, held against the columns in case it is the header.
struct Header {
  Dialect dialect;
  int64_t line = 0;
  std::string_view text;
  std::vector<std::string> names;
  int matches = 0;
  std::optional<std::string> missing;
  std::optional<std::string> repeated;
};

class CsvDetector {
 public:
  CsvDetector(const Sample& sample, const proto::Format& format, RecordDecoder& decoder,
              Dialect dialect)
      : sample_(sample),
        format_(format),
        decoder_(decoder),
        dialect_(std::move(dialect)),
        delimiters_(format.delimiter().empty() ? kUsualDelimiters
                                               : std::string_view(format.delimiter())) {
    if (sample.extent != Sample::Extent::kWhole) {
      sample_.text = sample.text.substr(0, sample.text.rfind(dialect_.newline) + 1);
    }
    body_ = sample_.text.substr(std::min(dialect_.start_byte, sample_.text.size()));
  }

  absl::StatusOr<Dialect> Detect() {
    if (TrimStart(body_).empty()) {
      if (sample_.extent == Sample::Extent::kSoFar) return Unavailable("it has no whole line");
      if (sample_.extent == Sample::Extent::kWhole) return dialect_;
    }
    if (format_.has_header() && !format_.header()) return WithoutHeader();
    if (TrimStart(body_).empty()) {
      return Invalid(
          "no line ends within the first {}, so there is no header to read; if the file has none, "
          "set {}",
          FormatBytes(kSampleBytes),
          format_.has_table() ? "'weir.header' = 'false'" : "`header: false`");
    }
    if (decoder_.field_names().empty()) return ReadHeader(body_, dialect_.delimiter).dialect;
    const Header header = FindHeader();
    if (header.matches > 0 && !header.missing) {
      if (!header.repeated) return header.dialect;
      return Invalid("the header on line {} has more than one column {}", header.line,
                     Printable(*header.repeated));
    }
    if (!format_.has_header()) {
      if (Dialect headless = WithoutHeader(); StartsWithData(headless)) return headless;
    }
    return Explain(header);
  }

 private:
  Dialect Trying(char delimiter) const {
    Dialect dialect = dialect_;
    dialect.delimiter = delimiter;
    dialect.conventions.point_may_group = delimiter == ';';
    return dialect;
  }

  // The first line that names every column, or else the one that names the most.
  Header FindHeader() {
    Header best;
    std::string_view rest = body_;
    for (int line = 1; line <= kMostTitleLines && !rest.empty(); ++line) {
      for (const char delimiter : delimiters_) {
        Header header = ReadHeader(rest, delimiter);
        header.line = line;
        const bool more_fields =
            header.line == best.line && header.names.size() > best.names.size();
        if (header.matches > best.matches || (header.matches == best.matches && more_fields)) {
          best = std::move(header);
        }
      }
      if (best.matches > 0 && !best.missing) break;
      rest.remove_prefix(std::min(FirstLine(rest, dialect_.newline).size() + 1, rest.size()));
    }
    return best;
  }

  Header ReadHeader(std::string_view text, char delimiter) {
    Header header{Trying(delimiter)};
    header.dialect.spaced = delimiter != ' ';
    header.dialect.most_fields = text.size() + 1;
    const CsvScan scan = ScanCsv(text, header.dialect, fields_);
    if (scan.fault != CsvScan::Fault::kNone) return header;
    header.text = TrimEnd(text.substr(0, scan.end));
    std::string scratch;
    for (const CsvField& field : fields_)
      header.names.emplace_back(field.Unquote(header.dialect, scratch));
    MatchColumns(header);

    Dialect& dialect = header.dialect;
    const std::string_view line = text.substr(0, scan.end);
    dialect.header = line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
    dialect.header_names = header.names;
    const auto follows_space = [](const CsvField& field) {
      return field.text.data()[field.quoted ? -2 : -1] == ' ';
    };
    dialect.spaced = dialect.spaced && fields_.size() > 1 &&
                     std::all_of(fields_.begin() + 1, fields_.end(), follows_space);
    dialect.start_byte = text.data() - sample_.text.data() + std::min(scan.end + 1, text.size());
    dialect.least_fields = dialect.most_fields = fields_.size();
    while (dialect.least_fields > 1 && header.names[dialect.least_fields - 1].empty()) {
      --dialect.least_fields;
    }
    return header;
  }

  // A name spelled exactly wins over one that is spelled nearly.
  void MatchColumns(Header& header) const {
    std::vector<std::string> simple_names;
    simple_names.reserve(header.names.size());
    for (const std::string& name : header.names) simple_names.push_back(Simplify(name));
    for (size_t column = 0; column < decoder_.field_names().size(); ++column) {
      const std::string& wanted = decoder_.field_names()[column];
      const bool exact = std::ranges::count(header.names, wanted) > 0;
      const std::vector<std::string>& names = exact ? header.names : simple_names;
      const std::string name = exact ? wanted : Simplify(wanted);
      const auto found = std::ranges::find(names, name);
      if (found == names.end() || name.empty()) {
        if (!header.missing) header.missing = wanted;
        continue;
      }
      if (std::ranges::count(names, name) > 1) header.repeated = wanted;
      header.dialect.field_of_column[column] = static_cast<int>(found - names.begin());
      ++header.matches;
    }
  }

  // Takes the first delimiter that gives an early line a field for each column.
  Dialect WithoutHeader() {
    std::string_view rest = body_;
    for (int line = 1; line <= kMostTitleLines && !rest.empty(); ++line) {
      for (const char delimiter : delimiters_) {
        Dialect dialect = Trying(delimiter);
        const bool sound = ScanCsv(rest, dialect, fields_).fault == CsvScan::Fault::kNone;
        if (sound && fields_.size() == dialect.least_fields) return dialect;
      }
      rest.remove_prefix(std::min(FirstLine(rest, dialect_.newline).size() + 1, rest.size()));
    }
    return dialect_;
  }

  // True if the first record cannot be a header, because it has a number, a time or the like.
  bool StartsWithData(Dialect dialect) {
    FramePosition position;
    std::vector<Record> first;
    if (!FrameRecords(body_, true, dialect, 1, position, first).ok()) return false;
    for (const DateOrder order : {DateOrder::kDayFirst, DateOrder::kMonthFirst}) {
      dialect.conventions.date_order = order;
      decoder_.Begin(dialect, kMaxTime, 1, [](int64_t) { return std::string(); });
      decoder_.Decode(first);
      const Batch batch = decoder_.Finish().batch;
      const auto is_typed = [](const ColumnPtr& column) {
        return column->type().kind() != Type::kString && !column->IsNull(0);
      };
      if (batch.rows == 1 && std::ranges::any_of(batch.columns, is_typed)) return true;
    }
    return false;
  }

  std::string AdviceOnDelimiter(std::string_view line) const {
    const size_t other = line.find_first_of(kUsualDelimiters);
    if (other == kNowhere || line.find(dialect_.delimiter) != kNowhere) return "";
    return fmt::format("; if its fields are separated by '{0}', set 'csv.field-delimiter' = '{0}'",
                       Printable(line.substr(other, 1)));
  }

  absl::Status Explain(const Header& header) const {
    const std::string_view shown =
        header.matches > 0 ? header.text : TrimEnd(FirstLine(TrimStart(body_), dialect_.newline));
    const std::string_view encoding_hint =
        IsUtf8(shown) ? "" : ". That line is not UTF-8, so `encoding` may be needed";
    if (format_.has_table()) {
      return Invalid(
          "'weir.header' is set, but no line names the column {}{}. The first line is: {}",
          Printable(header.missing.value_or(decoder_.field_names().front())),
          AdviceOnDelimiter(shown), Excerpt(shown, 200));
    }
    if (header.matches > 0) {
      const std::optional<std::string> nearest = Nearest(*header.missing, header.names);
      return Invalid(
          "the header on line {} has no column {}{}; a column's `from` names the one to read. The "
          "header is: {}{}",
          header.line, Printable(*header.missing),
          nearest ? fmt::format(" (the nearest is {})", Printable(*nearest)) : "",
          Excerpt(shown, 200), encoding_hint);
    }
    const std::string message = fmt::format(
        "no line names the columns, such as {}; set `header: false` if they are in the declared "
        "order with no header, or `delimiter` if it is unusual. The first line is: {}{}",
        Printable(decoder_.field_names().front()), Excerpt(shown, 200), encoding_hint);
    const bool header_may_follow = sample_.extent == Sample::Extent::kSoFar &&
                                   std::ranges::count(body_, dialect_.newline) < kMostTitleLines;
    return header_may_follow ? Unavailable("{}", message) : Invalid("{}", message);
  }

  Sample sample_;  // Whole lines only.
  const proto::Format& format_;
  RecordDecoder& decoder_;
  const Dialect dialect_;
  const std::string_view delimiters_;
  std::string_view body_;  // After the byte-order mark.
  std::vector<CsvField> fields_;
};

void DetectConventions(const Sample& sample, RecordDecoder& decoder, Dialect& dialect) {
  FramePosition position;
  std::vector<Record> witnesses;
  const bool is_last = sample.extent == Sample::Extent::kWhole;
  const std::string_view body = sample.text.substr(dialect.start_byte);
  if (FrameRecords(body, is_last, dialect, kMostWitnesses, position, witnesses).ok()) {
    decoder.Weigh(dialect, witnesses).Settle(dialect.conventions);
  }
}

}  // namespace

absl::StatusOr<Dialect> DetectDialect(Sample sample, const proto::Format& format,
                                      RecordDecoder& decoder) {
  Dialect dialect = decoder.declared_dialect();
  if (sample.text.starts_with(kByteOrderMark)) dialect.start_byte = kByteOrderMark.size();
  dialect.newline = DetectNewline(sample.text);
  if (dialect.shape == Dialect::Shape::kJsonLines) {
    WEIR_RETURN_IF_ERROR(DetectJson(sample, format.has_table(), dialect));
  } else if (dialect.shape == Dialect::Shape::kCsv && (!format.has_table() || format.header())) {
    WEIR_ASSIGN_OR_RETURN(dialect, CsvDetector(sample, format, decoder, dialect).Detect());
  }
  if (!format.has_table()) DetectConventions(sample, decoder, dialect);
  return dialect;
}

}  // namespace weir::formats
