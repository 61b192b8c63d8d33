#include "connectors/format/json_parser.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/base/text.h"
#include "connectors/format/json_walker.h"
#include "connectors/format/numbers.h"
#include "connectors/format/unread_fields.h"

namespace weir {
namespace {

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

}  // namespace

class JsonParser::Impl {
 public:
  Impl(std::vector<JsonTarget> targets, std::span<ValueParser> values);

  bool Load(std::span<const Record> records) { return walker_.Load(records); }
  // Flattened, so that the loop over a flat record makes no calls; the rare steps are kept out.
  [[gnu::flatten]] bool Next(std::span<Column> columns, size_t row);
  bool AppendNested(std::string_view text, int column, Column& out);

  const std::string& error() const { return walker_.error(); }
  bool HasSeen(int column) const { return filled_by_[column] != 0; }
  std::optional<std::string> NearMiss(int column) const {
    return HasSeen(column) ? std::nullopt : unread_.NearestTo(targets_[column]);
  }
  const UnreadFields& unread() const { return unread_; }

 private:
  using Value = JsonWalker::Value;

  // From the fields of a record to its columns.
  bool ReadObject(Value value, const JsonField& node, int depth);
  bool ReadField(Value value, const JsonField& node, int depth);
  [[gnu::noinline]] bool ReadSharedField(Value value, const JsonField& node, int depth);

  // These append one value to `out`, which is the column or a part of it.
  bool ReadValue(Value value, int column, Column& out, int depth);
  [[gnu::noinline]] bool ReadAtom(std::string_view token, int column, Column& out);
  [[gnu::noinline]] bool ReadNested(Value value, int column, Column& out, int depth);
  bool ReadArray(Value value, int column, Column& out, int depth);
  bool ReadRow(Value value, int column, Column& out, int depth);
  bool ReadMap(Value value, int column, Column& out, int depth);
  // The value that is all of `text`, while the run in hand stays loaded.
  [[gnu::noinline]] bool ReadAgain(std::string_view text, int column, Column& out);

  const TableValues* table() const { return values_.empty() ? nullptr : values_.front().table(); }

  // The column to append this record's value to.
  Column& Claim(int column);

  std::string ContextOf(int column) const;
  [[gnu::noinline]] bool Fail(int column, std::string_view message);
  [[gnu::noinline]] bool FailNoObject();
  [[gnu::noinline]] bool FailMissing(int column, std::string_view field);
  bool Check(int column, const absl::Status& status) {
    return status.ok() || Fail(column, {status.message().data(), status.message().size()});
  }

  std::vector<JsonTarget> targets_;
  std::span<ValueParser> values_;
  const JsonField root_;
  size_t payload_columns_ = 0;
  JsonWalker walker_;

  std::span<Column> columns_;
  size_t row_ = 0;
  uint64_t serial_ = 0;              // Counts the records begun.
  std::vector<uint64_t> filled_by_;  // For each column, the last record that had its field.
  size_t filled_ = 0;

  UnreadFields unread_;
  std::unique_ptr<Impl> spare_;
  ByteBuffer respelled_;
};

JsonParser::Impl::Impl(std::vector<JsonTarget> targets, std::span<ValueParser> values)
    : targets_(std::move(targets)),
      values_(values),
      root_(JsonField::RootOf(targets_)),
      filled_by_(targets_.size()) {
  for (const JsonTarget& target : targets_) payload_columns_ += target.path.empty() ? 0 : 1;
}

bool JsonParser::Impl::Next(std::span<Column> columns, size_t row) {
  columns_ = columns;
  row_ = row;
  filled_ = 0;
  ++serial_;
  Value value;
  if (!walker_.StartRecord(value)) return false;
  if (value.raw_json_token().front() != '{') [[unlikely]] {
    return FailNoObject();
  }
  if (!ReadObject(value, root_, 1) || !walker_.EndRecord()) return false;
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
  Value value;
  const bool is_array = out.type().kind() == Type::kArray;
  if (Load({&record, 1}) && walker_.StartRecord(value) &&
      value.raw_json_token().front() == (is_array ? '[' : '{')) {
    return ReadNested(value, column, out, 0) && walker_.EndRecord();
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

bool JsonParser::Impl::ReadObject(Value value, const JsonField& node, int depth) {
  const std::span<const JsonField> children = node.children;
  size_t expected = 0;
  return walker_.ForEachField(value, depth, [&](std::string_view name, Value inner) {
    if (const JsonField* child = FindChild(children, name, expected)) {
      return ReadField(inner, *child, depth);
    }
    unread_.Note(node, name);
    return walker_.Skip(inner, depth);
  });
}

bool JsonParser::Impl::ReadField(Value value, const JsonField& node, int depth) {
  if (node.sole_column == kNoColumn) [[unlikely]] {
    return ReadSharedField(value, node, depth);
  }
  return ReadValue(value, node.sole_column, Claim(node.sole_column), depth);
}

// A field that holds other columns' fields, or that several columns read.
bool JsonParser::Impl::ReadSharedField(Value value, const JsonField& node, int depth) {
  const std::string_view token = value.raw_json_token();
  const bool is_object = token.front() == '{';
  if (!(is_object ? ReadObject(value, node, depth + 1) : walker_.Skip(value, depth))) return false;
  const std::string_view text =
      is_object || token.front() == '[' ? walker_.TextFrom(token.data()) : JsonWalker::Trim(token);
  if (node.columns.empty() && !is_object && text != "null") {
    return walker_.Fail(fmt::format("`from` looks inside the field {}, but {} is not an object",
                                    Printable(node.path), Excerpt(text)));
  }
  return std::ranges::all_of(node.columns,
                             [&](int column) { return ReadAgain(text, column, Claim(column)); });
}

bool JsonParser::Impl::ReadValue(Value value, int column, Column& out, int depth) {
  const std::string_view token = value.raw_json_token();
  const Type::Kind kind = out.type().kind();
  if (token.front() == '"') {
    std::string_view text;
    if (!walker_.ReadString(value, token, text)) return false;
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

bool JsonParser::Impl::ReadAtom(std::string_view token, int column, Column& out) {
  const std::string_view atom = JsonWalker::Trim(token);
  if (IsJsonNumber(atom)) return Check(column, values_[column].AppendNumber(atom, out));
  if (atom == "true" || atom == "false")
    return Check(column, values_[column].AppendText(atom, out));
  if (atom != "null") return walker_.FailAtom(atom, ContextOf(column));
  out.AppendNull();
  return true;
}

bool JsonParser::Impl::ReadNested(Value value, int column, Column& out, int depth) {
  const char* const begin = value.raw_json_token().data();
  const bool is_array = *begin == '[';
  const Type::Kind kind = out.type().kind();
  if (is_array && kind == Type::kArray) return ReadArray(value, column, out, depth + 1);
  if (!is_array && kind == Type::kRow) return ReadRow(value, column, out, depth + 1);
  if (!is_array && kind == Type::kMap) return ReadMap(value, column, out, depth + 1);
  if (kind == Type::kString && table() != nullptr) {
    respelled_.Clear();
    if (!walker_.Respell(value, depth, respelled_)) return false;
    out.AppendString(respelled_.view());
    return true;
  }
  if (!walker_.Skip(value, depth)) return false;
  const std::string_view text = walker_.TextFrom(begin);
  if (table() != nullptr) return Check(column, table()->AppendMisfit(text, out));
  if (kind == Type::kString) {
    out.AppendString(text);
    return true;
  }
  return Fail(column, fmt::format("{} is not of type {}{}", Excerpt(text), out.type().ToString(),
                                  is_array ? "" : "; `from` can name a field inside it"));
}

bool JsonParser::Impl::ReadArray(Value value, int column, Column& out, int depth) {
  const auto read_element = [&](Value inner) {
    return ReadValue(inner, column, out.mutable_elements(), depth);
  };
  if (!walker_.ForEachElement(value, depth, read_element)) return false;
  out.EndList();
  return true;
}

bool JsonParser::Impl::ReadRow(Value value, int column, Column& out, int depth) {
  const Schema& schema = out.type().fields();
  const std::span<Column> fields = out.mutable_fields();
  const size_t row = out.size();
  const auto read_field = [&](std::string_view name, Value inner) {
    const auto found = std::ranges::find_if(
        schema, [&](const Field& field) { return SameBytes(field.name, name); });
    if (found == schema.end()) return walker_.Skip(inner, depth);
    Column& field = fields[found - schema.begin()];
    if (field.size() > row) field.Truncate(row);
    return ReadValue(inner, column, field, depth);
  };
  if (!walker_.ForEachField(value, depth, read_field)) return false;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].size() > row) continue;
    if (table() != nullptr && table()->requires_fields())
      return FailMissing(column, schema[i].name);
    fields[i].AppendNull();
  }
  return true;
}

bool JsonParser::Impl::ReadMap(Value value, int column, Column& out, int depth) {
  Column& entries = out.mutable_elements();
  const size_t first = entries.size();
  // Names stay where they are until the next run is loaded.
  std::vector<std::string_view> names;
  const auto read_entry = [&](std::string_view name, Value inner) {
    names.push_back(name);
    return Check(column, values_[column].AppendText(name, entries.mutable_fields()[0])) &&
           ReadValue(inner, column, entries.mutable_fields()[1], depth);
  };
  if (!walker_.ForEachField(value, depth, read_entry)) return false;
  DropRepeatedKeys(names, first, entries);
  out.EndList();
  return true;
}

bool JsonParser::Impl::ReadAgain(std::string_view text, int column, Column& out) {
  if (!spare_) spare_ = std::make_unique<Impl>(targets_, values_);
  const Record record{text};
  Value value;
  if (spare_->Load({&record, 1}) && spare_->walker_.StartRecord(value) &&
      spare_->ReadValue(value, column, out, 0)) {
    return true;
  }
  return walker_.Fail(spare_->error());
}

std::string JsonParser::Impl::ContextOf(int column) const {
  return fmt::format("column {}: ", Printable(targets_[column].column_name));
}

bool JsonParser::Impl::Fail(int column, std::string_view message) {
  return walker_.Fail(ContextOf(column).append(message));
}

bool JsonParser::Impl::FailNoObject() {
  const std::string_view text = walker_.record();
  const bool like_csv = text.find_first_of("[{") == std::string_view::npos &&
                        text.find_first_of(",;\t") != std::string_view::npos;
  return walker_.Fail(fmt::format("the record is not a JSON object{}",
                                  !like_csv            ? ""
                                  : table() != nullptr ? "; for CSV, set the format to 'csv'"
                                                       : "; for CSV, set `format: csv`"));
}

bool JsonParser::Impl::FailMissing(int column, std::string_view field) {
  return Fail(column, fmt::format("the field {} is missing, and fail-on-missing-field is set",
                                  Printable(field)));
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

std::optional<std::string> JsonParser::FirstUnreadField() const { return impl_->unread().first(); }

}  // namespace weir
