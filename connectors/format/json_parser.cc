#include "connectors/format/json_parser.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include <simdjson.h>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "connectors/format/numbers.h"
#include "connectors/format/utf8.h"
#include "connectors/format/value_writer.h"

namespace weir {
namespace {

namespace json = simdjson::ondemand;

// Tries `expected` first, because records nearly always have their fields in one order.
const JsonField* FindChild(std::span<const JsonField> children, std::string_view name,
                           size_t& expected) {
  const size_t count = children.size();
  for (size_t tried = 0, i = expected; tried < count; ++tried, ++i) {
    if (i >= count) i = 0;
    if (SameBytes(children[i].name, name)) {
      expected = i + 1;
      return &children[i];
    }
  }
  return nullptr;
}

// The text from `begin` to the last quote before `end`.
std::string_view UpToQuote(const char* begin, const char* end) {
  do {
    --end;
  } while (*end != '"');
  return {begin, end};
}

std::string_view TrimToken(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// The entries of a map from `first` on have these names. Of those with one name, keeps the last.
void DropRepeatedKeys(std::span<const std::string_view> names, size_t first, Column& entries) {
  if (names.size() < 2) return;
  RowList order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(names[i], ~i); });
  const auto repeated = std::ranges::unique(order, {}, [&](uint32_t i) { return names[i]; });
  if (repeated.empty()) return;
  order.erase(repeated.begin(), repeated.end());
  std::ranges::sort(order);
  Column kept(entries.type());
  for (const uint32_t i : order) kept.AppendFrom(entries, first + i);
  entries.Truncate(first);
  for (size_t i = 0; i < kept.size(); ++i) entries.AppendFrom(kept, i);
}

// Puts a comma after each record. Lines that follow each other are copied in one piece.
void JoinWithCommas(std::span<const Record> records, ByteBuffer& out) {
  const auto end_of = [](const Record& record) { return record.text.data() + record.text.size(); };
  while (!records.empty()) {
    size_t count = 1;
    while (count < records.size() && records[count].text.data() - end_of(records[count - 1]) == 1) {
      ++count;
    }
    const char* const begin = records.front().text.data();
    const size_t offset = out.size();
    out.Append({begin, end_of(records[count - 1])});
    out.AppendByte(',');
    char* const copy = out.data() + offset;
    for (const Record& record : records.first(count)) copy[end_of(record) - begin] = ',';
    records = records.subspan(count);
  }
}

}  // namespace

// A run is parsed as one JSON array, copied together from its records. A record is good only if its
// object ends exactly where the record does, so no record can take in a part of another.
class JsonParser::Impl {
 public:
  Impl(std::vector<JsonTarget> targets, std::span<ValueParser> values);

  bool Load(std::span<const Record> records);
  // Flattened, so that the loop over a flat record makes no calls; the rare steps are kept out.
  [[gnu::flatten]] bool Next(std::span<Column> columns, size_t row);
  bool AppendNested(std::string_view text, int column, Column& out);

  const std::string& error() const { return error_; }
  bool HasSeen(int column) const { return filled_by_[column] != 0; }
  std::optional<std::string> NearMiss(int column) const;
  const std::vector<std::string>& unread_fields() const { return unread_fields_; }

 private:
  bool StartRecord(json::value& value);
  bool EndRecord();

  bool ReadObject(json::value value, const JsonField& node, int depth);
  bool ReadField(json::value value, const JsonField& node, int depth);
  [[gnu::noinline]] bool ReadSharedField(json::value value, const JsonField& node, int depth);
  bool ReadValue(json::value value, int column, Column& out, int depth);
  bool ReadArray(json::value value, int column, Column& out, int depth);
  [[gnu::noinline]] bool ReadNested(json::value value, int column, Column& out, int depth);
  bool ReadRow(json::value value, int column, Column& out, int depth);
  bool ReadMap(json::value value, int column, Column& out, int depth);
  bool Respell(json::value value, int depth, ByteBuffer& out);

  // Calls `visit(name, value)` for each field of an object, until it returns false.
  template <typename Visit>
  bool ForEachField(json::value value, int depth, const Visit& visit);
  bool ReadString(json::value value, std::string_view token, std::string_view& text);
  [[gnu::noinline]] bool ReadAtom(std::string_view token, int column, Column& out);
  [[gnu::noinline]] bool CheckValue(json::value value, int depth);
  bool CheckAtom(std::string_view atom, int column);

  // Appends the value that is all of `text`, while the run in hand stays loaded.
  [[gnu::noinline]] bool ReadAgain(std::string_view text, int column, Column& out);

  const TableValues* table() const { return values_.empty() ? nullptr : values_.front().table(); }

  // The column to append this record's value to.
  Column& Claim(int column);
  [[gnu::noinline]] void NoteUnread(const JsonField& parent, std::string_view name);

  bool HasEscape(std::string_view text) const {
    return run_has_escapes_ && text.find('\\') != std::string_view::npos;
  }
  std::string_view TextFrom(const char* begin) {
    return TrimToken({begin, document_.current_location().value_unsafe()});
  }

  [[gnu::noinline]] bool Fail(int column, std::string_view message);
  [[gnu::noinline]] bool Fail(simdjson::error_code code);
  [[gnu::noinline]] bool FailTooDeep();
  [[gnu::noinline]] bool FailNoObject();
  [[gnu::noinline]] bool FailMissing(int column, std::string_view field);
  bool Check(int column, const absl::Status& status) {
    return status.ok() || Fail(column, {status.message().data(), status.message().size()});
  }

  std::vector<JsonTarget> targets_;
  std::span<ValueParser> values_;
  const JsonField root_;
  const JsonField nothing_;  // Stands for an object that is only checked.
  size_t payload_columns_ = 0;

  json::parser parser_;
  ByteBuffer run_;
  bool run_has_escapes_ = false;
  json::document document_;
  simdjson::simdjson_result<json::array_iterator> element_;
  std::span<const Record> records_;  // The first is being read.
  const char* record_start_ = nullptr;

  std::span<Column> columns_;
  size_t row_ = 0;
  uint64_t serial_ = 0;              // Counts the records begun.
  std::vector<uint64_t> filled_by_;  // For each column, the last record that had its field.
  size_t filled_ = 0;

  std::vector<std::string> unread_fields_;
  size_t unread_looks_left_ = 10'000;  // Bounds what a column that never appears can cost.
  std::unique_ptr<Impl> spare_;
  ByteBuffer respelled_;
  std::string error_;
};

JsonParser::Impl::Impl(std::vector<JsonTarget> targets, std::span<ValueParser> values)
    : targets_(std::move(targets)),
      values_(values),
      root_(JsonField::RootOf(targets_)),
      filled_by_(targets_.size()) {
  for (const JsonTarget& target : targets_) payload_columns_ += target.path.empty() ? 0 : 1;
}

bool JsonParser::Impl::Load(std::span<const Record> records) {
  run_.Clear();
  run_.AppendByte('[');
  JoinWithCommas(records, run_);
  run_.Append(",]");  // Two commas stop a record that is still open before it reaches the end.
  const size_t length = run_.size();
  std::memset(run_.Extend(simdjson::SIMDJSON_PADDING), 0, simdjson::SIMDJSON_PADDING);
  run_has_escapes_ = run_.view().find('\\') != std::string_view::npos;
  records_ = records;
  record_start_ = run_.data() + 1;

  json::array array;
  simdjson::error_code code = parser_.iterate(run_.data(), length, run_.size()).get(document_);
  if (code == simdjson::SUCCESS) code = document_.get_array().get(array);
  if (code != simdjson::SUCCESS) return Fail(code);
  element_ = array.begin();
  return true;
}

bool JsonParser::Impl::StartRecord(json::value& value) {
  if (const auto code = (*element_).get(value)) return Fail(code);
  return true;
}

bool JsonParser::Impl::EndRecord() {
  const char* const end = record_start_ + records_.front().text.size();
  if (document_.current_location().value_unsafe() != end) [[unlikely]] {
    return Fail(simdjson::TRAILING_CONTENT);
  }
  record_start_ = end + 1;
  records_ = records_.subspan(1);
  ++element_;
  return true;
}

bool JsonParser::Impl::Next(std::span<Column> columns, size_t row) {
  columns_ = columns;
  row_ = row;
  filled_ = 0;
  ++serial_;
  json::value value;
  if (!StartRecord(value)) return false;
  if (value.raw_json_token().front() != '{') [[unlikely]] {
    return FailNoObject();
  }
  if (!ReadObject(value, root_, 1) || !EndRecord()) return false;
  if (filled_ == payload_columns_) return true;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (filled_by_[i] == serial_ || targets_[i].path.empty()) continue;
    if (table() != nullptr && table()->requires_fields()) {
      return FailMissing(static_cast<int>(i), targets_[i].column_name);
    }
    columns[i].AppendNull();
  }
  return true;
}

bool JsonParser::Impl::AppendNested(std::string_view text, int column, Column& out) {
  const Record record{text};
  json::value value;
  const bool is_array = out.type().kind() == Type::kArray;
  if (Load({&record, 1}) && StartRecord(value) &&
      value.raw_json_token().front() == (is_array ? '[' : '{')) {
    return ReadNested(value, column, out, 0) && EndRecord();
  }
  return Fail(column,
              fmt::format("'{}' is not a JSON {}", Excerpt(text), is_array ? "array" : "object"));
}

Column& JsonParser::Impl::Claim(int column) {
  if (std::exchange(filled_by_[column], serial_) == serial_) [[unlikely]] {
    columns_[column].Truncate(row_);
  } else {
    ++filled_;
  }
  return columns_[column];
}

bool JsonParser::Impl::ReadString(json::value value, std::string_view token,
                                  std::string_view& text) {
  text = UpToQuote(token.data() + 1, token.data() + token.size());
  // Either call moves the parser on. Left unread, a string before a stray colon passes as a key.
  const simdjson::error_code code =
      HasEscape(text) ? value.get_string().get(text) : value.get_raw_json_string().error();
  return code == simdjson::SUCCESS || Fail(code);
}

bool JsonParser::Impl::ReadValue(json::value value, int column, Column& out, int depth) {
  const std::string_view token = value.raw_json_token();
  const Type::Kind kind = out.type().kind();
  if (token.front() == '"') {
    std::string_view text;
    if (!ReadString(value, token, text)) return false;
    if (kind != Type::kString) return Check(column, values_[column].AppendText(text, out));
    out.AppendString(text);
    return true;
  }
  if (token.front() != '{' && token.front() != '[') {
    int64_t integer = 0;
    return (ParseShortInteger(token, integer) && values_[column].TryAppendInteger(integer, out)) ||
           ReadAtom(token, column, out);
  }
  return ReadNested(value, column, out, depth);
}

bool JsonParser::Impl::ReadNested(json::value value, int column, Column& out, int depth) {
  const char* const begin = value.raw_json_token().data();
  const bool is_array = *begin == '[';
  const Type::Kind kind = out.type().kind();
  if (is_array && kind == Type::kArray) return ReadArray(value, column, out, depth + 1);
  if (!is_array && kind == Type::kRow) return ReadRow(value, column, out, depth + 1);
  if (!is_array && kind == Type::kMap) return ReadMap(value, column, out, depth + 1);
  if (kind == Type::kString && table() != nullptr) {
    respelled_.Clear();
    if (!Respell(value, depth, respelled_)) return false;
    out.AppendString(respelled_.view());
    return true;
  }
  if (!CheckValue(value, depth)) return false;
  const std::string_view text = TextFrom(begin);
  if (table() != nullptr) return Check(column, table()->AppendMisfit(text, out));
  if (kind == Type::kString) {
    out.AppendString(text);
    return true;
  }
  return Fail(column, fmt::format("{} is not of type {}{}", Excerpt(text), out.type().ToString(),
                                  is_array ? "" : "; `from` can name a field inside it"));
}

template <typename Visit>
bool JsonParser::Impl::ForEachField(json::value value, int depth, const Visit& visit) {
  if (depth > kMaxNesting) return FailTooDeep();
  json::object object;
  if (const auto code = value.get_object().get(object)) return Fail(code);
  for (auto result : object) {
    if (result.error() != simdjson::SUCCESS) return Fail(result.error());
    json::field& field = result.value_unsafe();
    std::string_view name = UpToQuote(field.key().raw(), field.value().raw_json_token().data());
    if (HasEscape(name)) {
      if (const auto code = field.unescaped_key().get(name)) return Fail(code);
    }
    if (!visit(name, field.value())) return false;
  }
  return true;
}

bool JsonParser::Impl::ReadRow(json::value value, int column, Column& out, int depth) {
  const Schema& schema = out.type().fields();
  const std::span<Column> fields = out.mutable_fields();
  const size_t row = out.size();
  const auto read_field = [&](std::string_view name, json::value inner) {
    const auto found = std::ranges::find_if(
        schema, [&](const Field& field) { return SameBytes(field.name, name); });
    if (found == schema.end()) return CheckValue(inner, depth);
    Column& field = fields[found - schema.begin()];
    if (field.size() > row) field.Truncate(row);
    return ReadValue(inner, column, field, depth);
  };
  if (!ForEachField(value, depth, read_field)) return false;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].size() > row) continue;
    if (table() != nullptr && table()->requires_fields())
      return FailMissing(column, schema[i].name);
    fields[i].AppendNull();
  }
  return true;
}

bool JsonParser::Impl::ReadMap(json::value value, int column, Column& out, int depth) {
  Column& entries = out.mutable_elements();
  const size_t first = entries.size();
  // Names stay where they are until the next run is loaded.
  std::vector<std::string_view> names;
  const auto read_entry = [&](std::string_view name, json::value inner) {
    names.push_back(name);
    return Check(column, values_[column].AppendText(name, entries.mutable_fields()[0])) &&
           ReadValue(inner, column, entries.mutable_fields()[1], depth);
  };
  if (!ForEachField(value, depth, read_entry)) return false;
  DropRepeatedKeys(names, first, entries);
  out.EndList();
  return true;
}

// As Flink reads a nested value into a string: without spaces, and with fractions as doubles.
bool JsonParser::Impl::Respell(json::value value, int depth, ByteBuffer& out) {
  const std::string_view token = value.raw_json_token();
  const size_t inside = out.size() + 1;
  const auto separate = [&] { out.Append(out.size() > inside ? "," : ""); };
  if (token.front() == '{') {
    out.AppendByte('{');
    const bool sound =
        ForEachField(value, depth + 1, [&](std::string_view name, json::value inner) {
          separate();
          AppendJsonString(name, JsonEscapes::kJackson, out);
          out.AppendByte(':');
          return Respell(inner, depth + 1, out);
        });
    out.AppendByte('}');
    return sound;
  }
  if (token.front() == '[') {
    if (depth >= kMaxNesting) return FailTooDeep();
    json::array array;
    if (const auto code = value.get_array().get(array)) return Fail(code);
    out.AppendByte('[');
    for (auto element : array) {
      if (element.error() != simdjson::SUCCESS) return Fail(element.error());
      separate();
      if (!Respell(element.value_unsafe(), depth + 1, out)) return false;
    }
    out.AppendByte(']');
    return true;
  }
  std::string_view text = TrimToken(token);
  if (token.front() == '"') {
    if (!ReadString(value, token, text)) return false;
    AppendJsonString(text, JsonEscapes::kJackson, out);
    return true;
  }
  const bool is_fraction = IsJsonNumber(text) && text.find_first_of(".eE") < text.size();
  const std::optional<double> fraction = is_fraction ? ParseDouble(text) : std::nullopt;
  if (fraction && std::isfinite(*fraction)) {
    AppendDouble(*fraction, out);
  } else {
    out.Append(text);
  }
  return CheckAtom(text, kNoColumn);
}

bool JsonParser::Impl::ReadField(json::value value, const JsonField& node, int depth) {
  if (node.sole_column == kNoColumn) [[unlikely]] {
    return ReadSharedField(value, node, depth);
  }
  return ReadValue(value, node.sole_column, Claim(node.sole_column), depth);
}

bool JsonParser::Impl::ReadObject(json::value value, const JsonField& node, int depth) {
  const std::span<const JsonField> children = node.children;
  size_t expected = 0;
  return ForEachField(value, depth, [&](std::string_view name, json::value inner) {
    if (const JsonField* child = FindChild(children, name, expected)) {
      return ReadField(inner, *child, depth);
    }
    if (unread_looks_left_ > 0 && &node != &nothing_) NoteUnread(node, name);
    return CheckValue(inner, depth);
  });
}

// A field that holds other columns' fields, or that several columns read.
bool JsonParser::Impl::ReadSharedField(json::value value, const JsonField& node, int depth) {
  const std::string_view token = value.raw_json_token();
  const bool is_object = token.front() == '{';
  if (!(is_object ? ReadObject(value, node, depth + 1) : CheckValue(value, depth))) return false;
  const std::string_view text =
      is_object || token.front() == '[' ? TextFrom(token.data()) : TrimToken(token);
  if (node.columns.empty() && !is_object && text != "null") {
    return Fail(kNoColumn, fmt::format("`from` looks inside the field {}, but {} is not an object",
                                       Printable(node.path), Excerpt(text)));
  }
  return std::ranges::all_of(node.columns,
                             [&](int column) { return ReadAgain(text, column, Claim(column)); });
}

bool JsonParser::Impl::ReadAgain(std::string_view text, int column, Column& out) {
  if (!spare_) spare_ = std::make_unique<Impl>(targets_, values_);
  const Record record{text};
  json::value value;
  if (spare_->Load({&record, 1}) && spare_->StartRecord(value) &&
      spare_->ReadValue(value, column, out, 0)) {
    return true;
  }
  error_ = spare_->error_;
  return false;
}

bool JsonParser::Impl::ReadArray(json::value value, int column, Column& out, int depth) {
  if (depth > kMaxNesting) return FailTooDeep();
  json::array array;
  if (const auto code = value.get_array().get(array)) return Fail(code);
  for (auto element : array) {
    if (element.error() != simdjson::SUCCESS) return Fail(element.error());
    if (!ReadValue(element.value_unsafe(), column, out.mutable_elements(), depth)) return false;
  }
  out.EndList();
  return true;
}

bool JsonParser::Impl::ReadAtom(std::string_view token, int column, Column& out) {
  const std::string_view atom = TrimToken(token);
  if (IsJsonNumber(atom)) return Check(column, values_[column].AppendNumber(atom, out));
  if (!CheckAtom(atom, column)) return false;
  if (atom != "null") return Check(column, values_[column].AppendText(atom, out));
  out.AppendNull();
  return true;
}

bool JsonParser::Impl::CheckValue(json::value value, int depth) {
  const std::string_view token = value.raw_json_token();
  if (token.front() == '{') return ReadObject(value, nothing_, depth + 1);
  if (token.front() == '"') {
    std::string_view text;
    return ReadString(value, token, text);
  }
  if (token.front() != '[') return CheckAtom(TrimToken(token), kNoColumn);

  if (depth >= kMaxNesting) return FailTooDeep();
  json::array array;
  if (const auto code = value.get_array().get(array)) return Fail(code);
  for (auto element : array) {
    if (element.error() != simdjson::SUCCESS) return Fail(element.error());
    if (!CheckValue(element.value_unsafe(), depth + 1)) return false;
  }
  return true;
}

bool JsonParser::Impl::CheckAtom(std::string_view atom, int column) {
  if (IsJsonNumber(atom) || atom == "true" || atom == "false" || atom == "null") return true;
  if (atom.find_first_of(",:]}") == 0) return Fail(simdjson::TAPE_ERROR);
  return Fail(column, fmt::format("{} is not valid JSON", Excerpt(atom)));
}

void JsonParser::Impl::NoteUnread(const JsonField& parent, std::string_view name) {
  constexpr size_t kMostNames = 256;
  constexpr size_t kLongestName = 256;
  --unread_looks_left_;
  if (unread_fields_.size() == kMostNames || name.size() > kLongestName) return;
  std::string path = parent.path.empty() ? "" : parent.path + ".";
  path += name;
  if (std::ranges::find(unread_fields_, path) == unread_fields_.end()) {
    unread_fields_.push_back(std::move(path));
  }
}

std::optional<std::string> JsonParser::Impl::NearMiss(int column) const {
  if (HasSeen(column)) return std::nullopt;
  std::string path;
  for (const std::string& name : targets_[column].path) {
    path += (path.empty() ? "" : ".") + name;
    if (std::optional<std::string> nearest = Nearest(path, unread_fields_)) return nearest;
  }
  return std::nullopt;
}

bool JsonParser::Impl::Fail(int column, std::string_view message) {
  error_ = column == kNoColumn
               ? std::string(message)
               : fmt::format("column {}: {}", Printable(targets_[column].column_name), message);
  return false;
}

bool JsonParser::Impl::FailNoObject() {
  const std::string_view text = records_.front().text;
  const bool like_csv = text.find_first_of("[{") == std::string_view::npos &&
                        text.find_first_of(",;\t") != std::string_view::npos;
  return Fail(kNoColumn, fmt::format("the record is not a JSON object{}",
                                     !like_csv            ? ""
                                     : table() != nullptr ? "; for CSV, set the format to 'csv'"
                                                          : "; for CSV, set `format: csv`"));
}

bool JsonParser::Impl::FailMissing(int column, std::string_view field) {
  return Fail(column, fmt::format("the field {} is missing, and fail-on-missing-field is set",
                                  Printable(field)));
}

bool JsonParser::Impl::FailTooDeep() {
  return Fail(kNoColumn,
              fmt::format("the record is nested deeper than the limit of {} levels", kMaxNesting));
}

bool JsonParser::Impl::Fail(simdjson::error_code code) {
  const auto invalid = [&](std::string_view reason) {
    return Fail(kNoColumn, fmt::format("not valid JSON: {}", reason));
  };
  switch (code) {
    case simdjson::UTF8_ERROR:
      return Fail(kNoColumn, kNotUtf8);
    case simdjson::UNCLOSED_STRING:
      return invalid("a string has no closing quote");
    case simdjson::UNESCAPED_CHARS:
      return invalid("a string holds a control character that is not escaped");
    case simdjson::STRING_ERROR:
      return invalid("a string holds a wrong escape");
    case simdjson::TRAILING_CONTENT:
      return invalid("more text follows the closing bracket");
    case simdjson::MEMALLOC:
      return Fail(kNoColumn, "there is not enough memory to parse the record");
    default:
      return invalid(TrimToken(records_.front().text).ends_with('}')
                         ? "a comma, colon, quote or bracket is missing or out of place"
                         : "it does not end with a closing brace");
  }
}

std::string EscapeControlsInStrings(std::string_view text) {
  std::string escaped;
  bool in_string = false;
  bool after_backslash = false;
  for (const char byte : text) {
    if (in_string && static_cast<uint8_t>(byte) < ' ') {
      escaped += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      escaped += byte;
    }
    if (byte == '"' && !after_backslash) in_string = !in_string;
    after_backslash = byte == '\\' && !after_backslash;
  }
  return escaped;
}

JsonParser::JsonParser(std::vector<JsonTarget> targets, std::span<ValueParser> values)
    : impl_(std::make_unique<Impl>(std::move(targets), values)) {}

JsonParser::~JsonParser() = default;

bool JsonParser::Load(std::span<const Record> records) { return impl_->Load(records); }

bool JsonParser::Next(std::span<Column> columns, size_t row) { return impl_->Next(columns, row); }

bool JsonParser::AppendNested(std::string_view text, int column, Column& out) {
  return impl_->AppendNested(text, column, out);
}

const std::string& JsonParser::error() const { return impl_->error(); }

bool JsonParser::HasSeen(int column) const { return impl_->HasSeen(column); }

std::optional<std::string> JsonParser::NearMiss(int column) const {
  return impl_->NearMiss(column);
}

std::optional<std::string> JsonParser::FirstUnreadField() const {
  if (impl_->unread_fields().empty()) return std::nullopt;
  return impl_->unread_fields().front();
}

}  // namespace weir
