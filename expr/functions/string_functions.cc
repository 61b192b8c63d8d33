// Functions of text. Lengths and positions count code points, from 1.
#include <algorithm>
#include <bit>
#include <climits>
#include <clocale>
#include <cwctype>

#include <absl/strings/ascii.h>

#include "common/base/check.h"
#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/value_text.h"
#include "expr/kernel.h"

namespace weir::expr {
namespace {

using Text = std::string_view;
using utf8::Left;
using utf8::Length;
using utf8::Skip;
using utf8::StartsCharacter;

std::optional<Text> Substring(Text text, int64_t start, int64_t length) {
  if (length < 0) return std::nullopt;
  const int64_t skipped = start < 0 ? Length(text) + start : std::max<int64_t>(start - 1, 0);
  return skipped < 0 ? Text() : Left(Skip(text, skipped), length);
}

// Like text.find(sought), but faster for the usual separator: one byte, found soon.
size_t FindNear(Text text, Text sought) {
  if (sought.size() != 1) return text.find(sought);
  constexpr uint64_t kOnes = 0x0101010101010101;
  size_t at = 0;
  for (; at < 32 && at + 8 <= text.size(); at += 8) {
    const uint64_t word =
        LoadWord<uint64_t>(text.data() + at) ^ kOnes * static_cast<uint8_t>(sought[0]);
    if (const uint64_t zeros = (word - kOnes) & ~word & kOnes << 7; zeros != 0) {
      return at + std::countr_zero(zeros) / 8;
    }
  }
  return text.find(sought[0], at);
}

int32_t Position(Text sought, Text text) {
  const size_t found = text.find(sought);
  return found == Text::npos ? 0 : Length(text.substr(0, found)) + 1;
}

Text TrimLeft(Text text, Text characters) {
  while (!text.empty()) {
    const Text first = Left(text, 1);
    if (characters.find(first) == Text::npos) break;
    text.remove_prefix(first.size());
  }
  return text;
}

Text TrimRight(Text text, Text characters) {
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && !StartsCharacter(text[last])) --last;
    if (characters.find(text.substr(last)) == Text::npos) break;
    text = text.substr(0, last);
  }
  return text;
}

Text Trim(Text text, Text characters) { return TrimLeft(TrimRight(text, characters), characters); }

locale_t Unicode() {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  WEIR_CHECK(kUtf8 != nullptr);
  return kUtf8;
}

void ChangeCase(ByteBuffer& out, Text text, bool upper) {
  const size_t start = out.size();
  char* to = out.Extend(text.size());
  const char first = upper ? 'a' : 'A';
  uint8_t bits = 0;
  for (const char c : text) {
    bits |= c;
    *to++ = static_cast<char>(c ^ (static_cast<uint8_t>(c - first) < 26 ? 0x20 : 0));
  }
  if (bits < 0x80) return;
  out.Truncate(start);
  while (!text.empty()) {
    const char32_t code = utf8::TakeCode(text);
    if (upper && code == U'ß') {
      out.Append("SS");
    } else {
      utf8::AppendCode(upper ? towupper_l(code, Unicode()) : towlower_l(code, Unicode()), out);
    }
  }
}

// A word is a run of ASCII letters and digits.
void Capitalize(ByteBuffer& out, Text text) {
  bool within = false;
  for (const char c : text) {
    out.AppendByte(within ? absl::ascii_tolower(c) : absl::ascii_toupper(c));
    within = absl::ascii_isalnum(c);
  }
}

void Replace(ByteBuffer& out, Text text, Text sought, Text replacement) {
  // As in Java, the empty string is found before each character, and at the end.
  for (size_t found = text.find(sought); found != Text::npos; found = text.find(sought)) {
    out.Append(text.substr(0, found));
    out.Append(replacement);
    if (text.empty()) return;
    text.remove_prefix(found + sought.size());
    if (sought.empty()) out.Append(utf8::Take(text));
  }
  out.Append(text);
}

// Counting the matches costs as much as replacing them, so it is done only for a result that may
// be long.
Int128 LeastReplacedBytes(Text text, Text sought, Text replacement) {
  constexpr size_t kShortBytes = 4096;
  if (replacement.size() <= sought.size() || text.size() * replacement.size() < kShortBytes) {
    return 0;
  }
  if (sought.empty()) return Int128{Length(text)} * replacement.size();
  size_t count = 0;
  for (size_t at = 0; (at = text.find(sought, at)) != Text::npos; at += sought.size()) ++count;
  return Int128{count} * replacement.size();
}

absl::StatusOr<Column> ReplaceAll(const Call& call) {
  WEIR_RETURN_IF_ERROR((CheckTextFits<Text, Text, Text>(call, LeastReplacedBytes)));
  return MapToText<Text, Text, Text>(
      call, [](ByteBuffer& out, Text s, Text sought, Text with) { Replace(out, s, sought, with); });
}

void Repeat(ByteBuffer& out, Text text, int64_t count) {
  for (; count > 0 && !text.empty(); --count) out.Append(text);
}

absl::StatusOr<Column> RepeatAll(const Call& call) {
  WEIR_RETURN_IF_ERROR((CheckTextFits<Text, int64_t>(
      call, [](Text s, int64_t count) { return Int128{count} * std::ssize(s); })));
  return MapToText<Text, int64_t>(call, Repeat);
}

bool Pad(ByteBuffer& out, Text text, int64_t length, Text padding, bool before) {
  if (length < 0 || padding.empty()) return false;
  const int64_t missing = std::max<int64_t>(length - Length(text), 0);
  const int64_t each = std::max(Length(padding), 1);
  if (!before) out.Append(Left(text, length));
  Repeat(out, padding, missing / each);
  out.Append(Left(padding, missing % each));
  if (before) out.Append(Left(text, length));
  return true;
}

template <bool kBefore>
absl::StatusOr<Column> PadAll(const Call& call) {
  const auto least_bytes = [](Text s, int64_t length, Text padding) {
    const int64_t missing = std::max<int64_t>(length, 0) - std::ssize(s);
    return Int128{missing / std::max(Length(padding), 1)} * std::ssize(padding);
  };
  WEIR_RETURN_IF_ERROR((CheckTextFits<Text, int64_t, Text>(call, least_bytes)));
  return MapToText<Text, int64_t, Text>(call,
                                        [](ByteBuffer& out, Text s, int64_t length, Text with) {
                                          return Pad(out, s, length, with, kBefore);
                                        });
}

void Reverse(ByteBuffer& out, Text text) {
  char* end = out.Extend(text.size()) + text.size();
  while (!text.empty()) {
    const Text character = utf8::Take(text);
    end -= character.size();
    std::ranges::copy(character, end);
  }
}

// As in Flink, a start outside the text changes nothing, and with no length the rest is dropped.
void Overlay(ByteBuffer& out, Text text, Text part, int64_t start, int64_t length) {
  if (start <= 0 || start > Length(text)) return out.Append(text);
  out.Append(Left(text, start - 1));
  out.Append(part);
  if (length > 0 && start + length <= Length(text)) out.Append(Skip(text, start - 1 + length));
}

// A character of `from` that has no partner in `to` is dropped.
void TranslateCharacters(ByteBuffer& out, Text text, Text from, Text to) {
  while (!text.empty()) {
    const Text character = utf8::Take(text);
    const int32_t position = Position(character, from);
    out.Append(position == 0 ? character : Left(Skip(to, position - 1), 1));
  }
}

int32_t Locate(Text sought, Text text, int64_t start) {
  if (sought.empty()) return 1;
  const int64_t skipped = std::max<int64_t>(start, 1) - 1;
  const int32_t position = Position(sought, Skip(text, skipped));
  return position == 0 ? 0 : static_cast<int32_t>(position + skipped);
}

absl::Status CheckOccurrence(int64_t count) {
  if (count > 0) return absl::OkStatus();
  return Invalid("instr counts occurrences from 1, not from {}", count);
}

// The third operand is where to begin, from the end if negative, and the fourth which occurrence.
absl::StatusOr<Column> Instr(const Call& call) {
  return ForRows(call, [&](size_t row) -> absl::StatusOr<int32_t> {
    const Text text = call.operands[0].String(row);
    const Text sought = call.operands[1].String(row);
    const int64_t start = call.operands.size() > 2 ? call.operands[2].Word(row) : 1;
    int64_t count = call.operands.size() > 3 ? call.operands[3].Word(row) : 1;
    WEIR_RETURN_IF_ERROR(CheckOccurrence(count));
    if (start == 0) return 0;
    if (sought.empty()) return 1;
    const Text part = start > 0 ? Skip(text, start - 1) : Left(text, Length(text) + start + 1);
    size_t found = start > 0 ? part.find(sought) : part.rfind(sought);
    for (; count > 1 && found != Text::npos; --count) {
      found = start > 0 ? part.find(sought, found + 1)
                        : part.substr(0, found + sought.size() - 1).rfind(sought);
    }
    return found == Text::npos ? 0 : Length({text.data(), part.data() + found}) + 1;
  });
}

// Without a separator, into characters.
absl::StatusOr<Column> Split(const Call& call) {
  Column lists(call.result);
  for (size_t row = 0; row < call.rows; ++row) {
    if (HasNull(call, row)) {
      lists.AppendNull();
      continue;
    }
    Text text = call.operands[0].String(row);
    const Text separator = call.operands[1].String(row);
    for (bool more = !text.empty(); more;) {
      const size_t end = separator.empty() ? Left(text, 1).size() : FindNear(text, separator);
      lists.mutable_elements().AppendString(text.substr(0, end));
      more = end < text.size();
      if (more) text.remove_prefix(end + separator.size());
    }
    lists.EndList();
    if (lists.memory_bytes() > kMaxTextBytes) return TooMuchText();
  }
  return lists;
}

absl::StatusOr<Column> Choose(const Call& call) {
  return ForRows(call.With(1), [&](size_t row) -> std::optional<Cell> {
    const int64_t chosen = call.operands[0].Word(row);
    if (chosen < 1 || chosen >= std::ssize(call.operands)) return std::nullopt;
    return ValueAt<Cell>(call.operands[chosen], row);
  });
}

// False for NULL and for empty text.
template <bool kTest(Text)>
absl::StatusOr<Column> Consists(const Call& call) {
  ResultWriter out(call);
  for (size_t row = 0; row < call.rows; ++row) {
    const Text text = call.operands[0].String(row);
    out.Put(row, !text.empty() && kTest(text));
  }
  return out.Finish();
}

bool OfDigits(Text text) { return std::ranges::all_of(text, absl::ascii_isdigit); }
bool OfNumber(Text text) { return ParseDouble(utf8::Trimmed(text)).has_value(); }
bool OfLetters(Text text) {
  while (!text.empty()) {
    if (iswalpha_l(utf8::TakeCode(text), Unicode()) == 0) return false;
  }
  return true;
}

std::optional<Text> SplitIndex(Text text, Text separator, int64_t index) {
  if (text.empty() || index < 0) return std::nullopt;
  // As in Flink, no separator means white space.
  const auto find = [&] {
    return separator.empty() ? text.find_first_of(" \t\n\r\f") : FindNear(text, separator);
  };
  for (; index > 0; --index) {
    const size_t found = find();
    if (found == Text::npos) return std::nullopt;
    text.remove_prefix(found + std::max<size_t>(separator.size(), 1));
  }
  return text.substr(0, find());
}

absl::StatusOr<Column> Concat(const Call& call) {
  if (OperandBytes(call) > kMaxTextBytes) return TooMuchText();
  ResultWriter out(call);
  std::string text;
  for (size_t row = 0; row < call.rows; ++row) {
    text.clear();
    bool null = false;
    for (const Operand& operand : call.operands) {
      null |= operand.IsNull(row);
      text += operand.String(row);
    }
    if (!(null ? out.PutNull(row) : out.Put(row, Text(text)))) break;
  }
  return out.Finish();
}

absl::StatusOr<Column> ConcatWithSeparator(const Call& call) {
  const Operand& separator = call.operands[0];
  const size_t separator_bytes = OperandBytes(call.With(1)) * (call.operands.size() - 2);
  if (separator_bytes + OperandBytes(call.Without(1)) > kMaxTextBytes) return TooMuchText();
  ResultWriter out(call);
  std::string text;
  for (size_t row = 0; row < call.rows; ++row) {
    text.clear();
    Text before;
    for (const Operand& operand : call.operands.subspan(1)) {
      if (operand.IsNull(row)) continue;
      text.append(before).append(operand.String(row));
      before = separator.String(row);
    }
    if (!(separator.IsNull(row) ? out.PutNull(row) : out.Put(row, Text(text)))) break;
  }
  return out.Finish();
}

// Backtracks only to the latest %, so the time is at most the product of the two lengths.
bool Like(Text text, Text pattern, Text escape) {
  std::optional<Text> retry_pattern;
  Text retry_text;
  while (!text.empty() || !pattern.empty()) {
    const bool escaped = !escape.empty() && pattern.starts_with(escape);
    if (escaped) pattern.remove_prefix(escape.size());
    if (!escaped && pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) return true;
      retry_pattern = pattern;
      retry_text = text;
    } else if (!escaped && pattern.starts_with('_') && !text.empty()) {
      pattern.remove_prefix(1);
      text = Skip(text, 1);
    } else if (!pattern.empty() && text.starts_with(pattern.front())) {
      pattern.remove_prefix(1);
      text.remove_prefix(1);
    } else if (retry_pattern && !retry_text.empty()) {
      pattern = *retry_pattern;
      text = retry_text = Skip(retry_text, 1);
    } else {
      return false;
    }
  }
  return true;
}

absl::StatusOr<bool> LikeWithEscape(Text text, Text pattern, Text escape) {
  if (Length(escape) != 1) return Invalid("ESCAPE takes one character, not '{}'", Excerpt(escape));
  for (size_t at = pattern.find(escape); at != Text::npos; at = pattern.find(escape, at)) {
    const Text next = Left(pattern.substr(at + escape.size()), 1);
    if (next != "%" && next != "_" && next != escape) {
      return Invalid("in the pattern '{}', {} must come before %, _ or itself", Excerpt(pattern),
                     Printable(escape));
    }
    at += escape.size() + next.size();
  }
  return Like(text, pattern, escape);
}

void AddSlicing(FunctionTable& table) {
  AddScalar(table, "substring", [](Text s, int64_t start) { return Substring(s, start, INT_MAX); });
  AddScalar(table, "substring",
            [](Text s, int64_t start, int64_t length) { return Substring(s, start, length); });
  AddAlias(table, "substr", "substring");
  AddScalar(table, "left", [](Text s, int64_t count) { return Left(s, count); });
  AddScalar(table, "right",
            [](Text s, int64_t count) { return Skip(s, Length(s) - std::max<int64_t>(count, 0)); });
  AddScalar(table, "split_index",
            [](Text s, Text separator, int64_t index) { return SplitIndex(s, separator, index); });
  AddScalar(table, "split_index", [](Text s, int32_t code, int64_t index) {
    const auto separator = static_cast<char>(code);
    return code > 0 && code < 128 ? SplitIndex(s, {&separator, 1}, index) : std::nullopt;
  });
  AddScalar(table, "trim", [](Text s) { return Trim(s, " "); });
  AddScalar(table, "ltrim", [](Text s) { return TrimLeft(s, " "); });
  AddScalar(table, "rtrim", [](Text s) { return TrimRight(s, " "); });
  AddScalar(table, "trim", [](Text s, Text characters) { return Trim(s, characters); });
  AddScalar(table, "ltrim", [](Text s, Text characters) { return TrimLeft(s, characters); });
  AddScalar(table, "rtrim", [](Text s, Text characters) { return TrimRight(s, characters); });
}

void AddSearching(FunctionTable& table) {
  using enum Type::Kind;
  AddScalar(table, "position", [](Text sought, Text s) { return Position(sought, s); });
  AddScalar(table, "position",
            [](Text sought, Text s, int64_t start) { return Locate(sought, s, start); });
  AddAlias(table, "locate", "position");
  AddFunction(table, "instr", {kString, kString, kInt, kInt}, kInt, Instr).check =
      CheckInteger<CheckOccurrence, 3>;
  AddShorter(table, 2);
  for (const Type::Kind kind : {kString, kBytes}) {
    AddScalar(table, "startswith", [](Text s, Text start) {
      return s.starts_with(start);
    }).parameters = {kind, kind};
    AddScalar(table, "endswith", [](Text s, Text end) { return s.ends_with(end); }).parameters = {
        kind, kind};
  }
  AddFunction(table, "is_alpha", {kString}, kBoolean, Consists<OfLetters>);
  AddFunction(table, "is_digit", {kString}, kBoolean, Consists<OfDigits>);
  AddFunction(table, "is_decimal", {kString}, kBoolean, Consists<OfNumber>);
}

void AddShaping(FunctionTable& table) {
  AddScalar(table, "initcap", [](ByteBuffer& out, Text s) { Capitalize(out, s); });
  AddScalar(table, "reverse", [](ByteBuffer& out, Text s) { Reverse(out, s); });
  AddFunction(table, "repeat", {Type::kString, Type::kBigint}, Type::kString, RepeatAll);
  for (const auto& [name, kernel] : {std::pair("lpad", &PadAll<true>), {"rpad", &PadAll<false>}}) {
    AddFunction(table, name, {Type::kString, Type::kBigint, Type::kString}, Type::kString, kernel);
  }
  AddScalar(table, "overlay", [](ByteBuffer& out, Text s, Text part, int32_t start) {
    Overlay(out, s, part, start, Length(part));
  });
  AddScalar(table, "overlay", [](ByteBuffer& out, Text s, Text part, int32_t start, int32_t size) {
    Overlay(out, s, part, start, size);
  });
  // A null for `from` or `to` counts as empty.
  AddFunction(table, "translate", {Type::kString, Type::kString, Type::kString}, Type::kString,
              [](const Call& call) {
                ByteBuffer out;
                return ForRows(call.With(1), [&](size_t row) {
                  out.Clear();
                  TranslateCharacters(out, call.operands[0].String(row),
                                      call.operands[1].String(row), call.operands[2].String(row));
                  return out.view();
                });
              });
  AddFunction(table, "split", {Type::kString, Type::kString}, kOwnType, Split).rule = GivesStrings;
  AddVariadic(table, "elt", {Type::kBigint, kAnyType}, kAnyType, Choose);
}

}  // namespace

void AddStringFunctions(FunctionTable& table) {
  AddSlicing(table);
  AddSearching(table);
  AddShaping(table);
  AddAlias(table, "btrim", "trim");
  AddScalar(table, "char_length", [](Text s) { return Length(s); });
  AddAlias(table, "character_length", "char_length");
  AddScalar(table, "like", [](Text s, Text pattern) { return Like(s, pattern, {}); });
  AddScalar(table, "like", [](Text s, Text pattern, Text escape) {
    return LikeWithEscape(s, pattern, escape);
  }).check = [](std::span<const Argument> arguments) {
    if (!arguments[2].text) return absl::OkStatus();
    return LikeWithEscape("", arguments[1].text.value_or(""), *arguments[2].text).status();
  };
  AddScalar(table, "lower", [](ByteBuffer& out, Text s) { ChangeCase(out, s, false); });
  AddScalar(table, "upper", [](ByteBuffer& out, Text s) { ChangeCase(out, s, true); });
  AddFunction(table, "replace", {Type::kString, Type::kString, Type::kString}, Type::kString,
              ReplaceAll);
  AddVariadic(table, "concat", {Type::kString}, Type::kString, Concat);
  AddVariadic(table, "||", {Type::kString, Type::kString}, Type::kString, Concat);
  AddVariadic(table, "||", {Type::kBytes, Type::kBytes}, Type::kBytes, Concat);
  AddVariadic(table, "concat_ws", {Type::kString, Type::kString}, Type::kString,
              ConcatWithSeparator);
}

}  // namespace weir::expr
