// Include this only from .cc files, because it includes simdjson.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include <simdjson.h>

#include "common/base/bytes.h"
#include "formats/decoder.h"

namespace weir::formats {

// Walks the JSON of a run of records, and knows nothing of columns. Each value has to be taken
// once, in order, by one of the calls below. Every call returns false once the text proves not to
// be JSON, and error() then says why. `depth` counts the objects and arrays that are open.
//
// A run is parsed as one JSON array, copied together from its records. A record is good only if its
// object ends exactly where the record does, so that a broken one cannot swallow the next.
class JsonWalker {
 public:
  using Value = simdjson::ondemand::value;

  // `records` outlive the walk. Text that is handed out lasts until the next Load.
  bool Load(std::span<const Record> records);

  bool StartRecord(Value& value) { return Check((*element_).get(value)); }
  bool EndRecord();
  std::string_view record() const { return records_.front().text; }

  // These call `visit(name, value)` and `visit(value)` until that returns false. `depth` includes
  // the object or array itself.
  template <typename Visit>
  bool ForEachField(Value object, int depth, const Visit& visit);
  template <typename Visit>
  bool ForEachElement(Value array, int depth, const Visit& visit);

  // `token` is the value's raw token, which starts with a quote.
  bool ReadString(Value value, std::string_view token, std::string_view& text);

  // Checks all of a value that nobody reads.
  [[gnu::noinline]] bool Skip(Value value, int depth);

  // Writes the value without spaces, as Flink reads a nested value into a string.
  bool Respell(Value value, int depth, ByteBuffer& out);

  // simdjson's raw token includes the spaces up to the next token.
  static std::string_view Trim(std::string_view token) {
    return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
  }

  // The whole text of the value that has just been walked, given its raw token.
  std::string_view TextOf(std::string_view token) {
    if (token.front() != '{' && token.front() != '[') return Trim(token);
    return Trim({token.data(), document_.current_location().value_unsafe()});
  }

  // Both return false. The second is for a token that is no number, true, false or null, and puts
  // `context` before a message that quotes it.
  [[gnu::noinline]] bool Fail(std::string_view message);
  [[gnu::noinline]] bool FailAtom(std::string_view atom, std::string_view context = "");
  const std::string& error() const { return error_; }

 private:
  // The text from `begin` to the last quote before `end`.
  static std::string_view UpToQuote(const char* begin, const char* end) {
    do {
      --end;
    } while (*end != '"');
    return {begin, end};
  }

  bool HasEscape(std::string_view text) const {
    return run_has_escapes_ && text.find('\\') != std::string_view::npos;
  }

  bool Check(simdjson::error_code code) { return code == simdjson::SUCCESS || Fail(code); }
  bool CheckAtom(std::string_view atom);
  [[gnu::noinline]] bool Fail(simdjson::error_code code);
  [[gnu::noinline]] bool FailTooDeep();

  simdjson::ondemand::parser parser_;
  ByteBuffer run_;
  bool run_has_escapes_ = false;
  simdjson::ondemand::document document_;
  simdjson::simdjson_result<simdjson::ondemand::array_iterator> element_;
  std::span<const Record> records_;  // The first is being read.
  const char* record_start_ = nullptr;
  std::string error_;
};

inline bool JsonWalker::EndRecord() {
  const char* const end = record_start_ + record().size();
  if (document_.current_location().value_unsafe() != end) [[unlikely]] {
    return Fail(simdjson::TRAILING_CONTENT);
  }
  record_start_ = end + 1;
  records_ = records_.subspan(1);
  ++element_;
  return true;
}

template <typename Visit>
bool JsonWalker::ForEachField(Value object, int depth, const Visit& visit) {
  if (depth > kMaxNesting) return FailTooDeep();
  simdjson::ondemand::object fields;
  if (const auto code = object.get_object().get(fields)) return Fail(code);
  for (auto result : fields) {
    if (result.error() != simdjson::SUCCESS) return Fail(result.error());
    simdjson::ondemand::field& field = result.value_unsafe();
    std::string_view name = UpToQuote(field.key().raw(), field.value().raw_json_token().data());
    if (HasEscape(name)) {
      if (const auto code = field.unescaped_key().get(name)) return Fail(code);
    }
    if (!visit(name, field.value())) return false;
  }
  return true;
}

template <typename Visit>
bool JsonWalker::ForEachElement(Value array, int depth, const Visit& visit) {
  if (depth > kMaxNesting) return FailTooDeep();
  simdjson::ondemand::array elements;
  if (const auto code = array.get_array().get(elements)) return Fail(code);
  for (auto element : elements) {
    if (element.error() != simdjson::SUCCESS) return Fail(element.error());
    if (!visit(element.value_unsafe())) return false;
  }
  return true;
}

inline bool JsonWalker::ReadString(Value value, std::string_view token, std::string_view& text) {
  text = UpToQuote(token.data() + 1, token.data() + token.size());
  // Either call moves the parser on. An unread string before a stray colon would pass as a key.
  return Check(HasEscape(text) ? value.get_string().get(text)
                               : value.get_raw_json_string().error());
}

}  // namespace weir::formats
