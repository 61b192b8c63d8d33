#include "formats/json/json_walker.h"

#include <cstring>

#include "common/base/text.h"
#include "common/data/json_string.h"
#include "formats/numbers.h"
#include "formats/utf8.h"

namespace weir::formats {
namespace {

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

bool JsonWalker::Load(std::span<const Record> records) {
  run_.Clear();
  run_.AppendByte('[');
  JoinWithCommas(records, run_);
  run_.Append(",]");  // Two commas stop a record that is still open before it reaches the end.
  const size_t length = run_.size();
  std::memset(run_.Extend(simdjson::SIMDJSON_PADDING), 0, simdjson::SIMDJSON_PADDING);
  run_has_escapes_ = run_.view().find('\\') != std::string_view::npos;
  records_ = records;
  record_start_ = run_.data() + 1;

  // This would close the array that holds the run, and simdjson would not notice the mistake.
  if (run_.view()[run_.view().find_first_not_of(" \t\r\n", 1)] == ']') {
    return Fail(simdjson::TAPE_ERROR);
  }
  simdjson::ondemand::array array;
  simdjson::error_code code = parser_.iterate(run_.data(), length, run_.size()).get(document_);
  if (code == simdjson::SUCCESS) code = document_.get_array().get(array);
  if (code != simdjson::SUCCESS) return Fail(code);
  element_ = array.begin();
  return true;
}

bool JsonWalker::Skip(Value value, int depth) {
  const std::string_view token = value.raw_json_token();
  const auto skip = [&](Value inner) { return Skip(inner, depth + 1); };
  if (token.front() == '{') {
    return ForEachField(value, depth + 1,
                        [&](std::string_view /*name*/, Value inner) { return skip(inner); });
  }
  if (token.front() == '[') return ForEachElement(value, depth + 1, skip);
  std::string_view text;
  return token.front() == '"' ? ReadString(value, token, text) : CheckAtom(Trim(token));
}

bool JsonWalker::Respell(Value value, int depth, ByteBuffer& out) {
  const std::string_view token = value.raw_json_token();
  const size_t inside = out.size() + 1;
  const auto separate = [&] { out.Append(out.size() > inside ? "," : ""); };
  if (token.front() == '{') {
    out.AppendByte('{');
    const bool sound = ForEachField(value, depth + 1, [&](std::string_view name, Value inner) {
      separate();
      AppendJsonString(name, JsonEscapes::kJackson, out);
      out.AppendByte(':');
      return Respell(inner, depth + 1, out);
    });
    out.AppendByte('}');
    return sound;
  }
  if (token.front() == '[') {
    out.AppendByte('[');
    const bool sound = ForEachElement(value, depth + 1, [&](Value inner) {
      separate();
      return Respell(inner, depth + 1, out);
    });
    out.AppendByte(']');
    return sound;
  }
  std::string_view text = Trim(token);
  if (token.front() == '"') {
    if (!ReadString(value, token, text)) return false;
    AppendJsonString(text, JsonEscapes::kJackson, out);
    return true;
  }
  out.Append(text);
  return CheckAtom(text);
}

bool JsonWalker::CheckAtom(std::string_view atom) {
  return IsJsonNumber(atom) || atom == "true" || atom == "false" || atom == "null" ||
         FailAtom(atom);
}

bool JsonWalker::Fail(std::string_view message) {
  error_ = message;
  return false;
}

bool JsonWalker::FailAtom(std::string_view atom, std::string_view context) {
  if (atom.find_first_of(",:]}") == 0) return Fail(simdjson::TAPE_ERROR);
  return Fail(fmt::format("{}{} is not valid JSON", context, Excerpt(atom)));
}

bool JsonWalker::FailTooDeep() {
  return Fail(fmt::format("the record is nested deeper than the limit of {} levels", kMaxNesting));
}

bool JsonWalker::Fail(simdjson::error_code code) {
  const auto invalid = [&](std::string_view reason) {
    return Fail(fmt::format("not valid JSON: {}", reason));
  };
  switch (code) {
    case simdjson::UTF8_ERROR:
      return Fail(kNotUtf8);
    case simdjson::UNCLOSED_STRING:
      return invalid("a string has no closing quote");
    case simdjson::UNESCAPED_CHARS:
      return invalid("a string holds a control character that is not escaped");
    case simdjson::STRING_ERROR:
      return invalid("a string holds a wrong escape");
    case simdjson::TRAILING_CONTENT:
      return invalid("more text follows the closing bracket");
    case simdjson::MEMALLOC:
      return Fail("there is not enough memory to parse the record");
    default:
      return invalid(Trim(record()).ends_with('}')
                         ? "a comma, colon, quote or bracket is missing or out of place"
                         : "it does not end with a closing brace");
  }
}

}  // namespace weir::formats
