// The functions of regular expressions. A bad pattern is refused if it is a literal. One that comes
// from a row gives NULL or false, as in Flink.
#include <algorithm>

#include <absl/strings/ascii.h>

#include "common/base/utf8.h"
#include "expr/functions/regex.h"
#include "expr/kernel.h"

namespace weir::expr {
namespace {

using enum Type::Kind;
using Text = std::string_view;
using Regexes = CompiledCache<JavaRegex>;

// Searches the first operand by the second. `function` takes the row's number, the regex and
// whether it has matched.
template <typename Result>
absl::StatusOr<Column> Search(const Call& call, auto function,
                              std::optional<Result> if_malformed = std::nullopt) {
  auto& regexes = call.site.Cached<Regexes>();
  return ForRows(call, [&](size_t row) -> absl::StatusOr<std::optional<Result>> {
    absl::StatusOr<JavaRegex>& regex = regexes.Get(call.operands[1].String(row));
    if (!regex.ok()) return if_malformed;
    const std::optional<Result> result =
        function(row, *regex, regex->Find(call.operands[0].String(row)));
    WEIR_RETURN_IF_ERROR(regex->status());
    return result;
  });
}

Text Before(Text part, Text text) { return text.substr(0, part.data() - text.data()); }
Text After(Text part, Text text) { return text.substr(Before(part, text).size() + part.size()); }

absl::StatusOr<Column> Matches(const Call& call) {
  const auto matches = [&](size_t row, JavaRegex& /*regex*/, bool found) {
    return found && !call.operands[1].String(row).empty();
  };
  return Search<bool>(call, matches, false);
}

absl::StatusOr<Column> ExtractMatch(const Call& call) {
  return Search<Text>(call, [&](size_t row, JavaRegex& regex, bool /*found*/) {
    return regex.Group(call.operands.size() > 2 ? call.operands[2].Word(row) : 0);
  });
}

absl::StatusOr<Column> Count(const Call& call) {
  return Search<int32_t>(call, [](size_t /*row*/, JavaRegex& regex, bool found) {
    int32_t count = 0;
    for (; found; found = regex.FindNext()) ++count;
    return count;
  });
}

absl::StatusOr<Column> MatchPosition(const Call& call) {
  return Search<int32_t>(call, [&](size_t row, JavaRegex& regex, bool found) {
    const Text text = call.operands[0].String(row);
    if (!found || text.empty()) return found ? 1 : 0;
    return utf8::Length(Before(*regex.Group(0), text)) + 1;
  });
}

// The replacement is taken as it is: $1 means nothing.
absl::StatusOr<Column> ReplaceMatches(const Call& call) {
  // Counting the matches costs as much as replacing them, so it is done only for a result that may
  // be long.
  const auto least_bytes = [&](Text text, Text pattern, Text replacement) {
    constexpr size_t kShortBytes = 64 << 10;
    size_t bytes = 0;
    if (text.size() * replacement.size() < kShortBytes) return bytes;
    absl::StatusOr<JavaRegex>& regex = call.site.Cached<Regexes>().Get(pattern);
    for (bool found = regex.ok() && regex->Find(text); found; found = regex->FindNext()) {
      bytes += replacement.size();
    }
    return bytes;
  };
  WEIR_RETURN_IF_ERROR((CheckTextFits<Text, Text, Text>(call, least_bytes)));
  ByteBuffer out;
  return Search<Text>(call, [&](size_t row, JavaRegex& regex, bool found) {
    Text rest = call.operands[0].String(row);
    const Text replacement = call.operands[2].String(row);
    if (rest.empty()) return found ? replacement : rest;
    for (out.Clear(); found; found = regex.FindNext()) {
      out.Append(Before(*regex.Group(0), rest));
      out.Append(replacement);
      rest = After(*regex.Group(0), rest);
    }
    out.Append(rest);
    return out.view();
  });
}

absl::StatusOr<Column> ExtractAll(const Call& call) {
  Column lists(call.result);
  Column& elements = lists.mutable_elements();
  for (size_t row = 0; row < call.rows; ++row) {
    absl::StatusOr<JavaRegex>& regex =
        call.site.Cached<Regexes>().Get(call.operands[1].String(row));
    const int64_t index = call.operands.size() > 2 ? call.operands[2].Word(row) : 1;
    if (HasNull(call, row) || !regex.ok() || index < 0 || index > regex->group_count()) {
      lists.AppendNull();
      continue;
    }
    for (bool found = regex->Find(call.operands[0].String(row)); found; found = regex->FindNext()) {
      const std::optional<Text> group = regex->Group(index);
      group ? elements.AppendString(*group) : elements.AppendNull();
      if (elements.memory_bytes() > kMaxTextBytes) return TooMuchText();
    }
    WEIR_RETURN_IF_ERROR(regex->status());
    lists.EndList();
  }
  return lists;
}

using Entry = std::pair<Text, std::optional<Text>>;

// As Java's split, which drops the empty parts at the end.
absl::Status SplitEntries(Text text, JavaRegex& between, JavaRegex& within,
                          std::vector<Entry>& entries) {
  entries.clear();
  if (text.empty()) return absl::OkStatus();
  for (bool found = between.Find(text); found; found = between.FindNext()) {
    entries.emplace_back(Before(*between.Group(0), text), std::nullopt);
    text = After(*between.Group(0), text);
  }
  entries.emplace_back(text, std::nullopt);
  while (!entries.empty() && entries.back().first.empty()) entries.pop_back();
  for (auto& [key, value] : entries) {
    if (within.Find(key)) {
      value = After(*within.Group(0), key);
      key = Before(*within.Group(0), key);
    }
    WEIR_RETURN_IF_ERROR(within.status());
  }
  return between.status();
}

absl::StatusOr<Column> StringToMap(const Call& call) {
  auto& [outer, inner] = call.site.Cached<std::pair<Regexes, Regexes>>();
  const bool given = call.operands.size() > 1;
  Column maps(call.result);
  const std::span<Column> fields = maps.mutable_elements().mutable_fields();
  std::vector<Entry> entries;
  for (size_t row = 0; row < call.rows; ++row) {
    if (HasNull(call, row)) {
      maps.AppendNull();
      continue;
    }
    absl::StatusOr<JavaRegex>& between = outer.Get(given ? call.operands[1].String(row) : ",");
    absl::StatusOr<JavaRegex>& within = inner.Get(given ? call.operands[2].String(row) : "=");
    WEIR_RETURN_IF_ERROR(between.ok() ? within.status() : between.status());
    WEIR_RETURN_IF_ERROR(SplitEntries(call.operands[0].String(row), *between, *within, entries));
    // Of equal keys the last counts.
    std::ranges::stable_sort(entries, {}, &Entry::first);
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto& [key, value] = entries[i];
      if (i + 1 < entries.size() && entries[i + 1].first == key) continue;
      fields[0].AppendString(key);
      value ? fields[1].AppendString(*value) : fields[1].AppendNull();
    }
    maps.EndList();
  }
  return maps;
}

// SQL's pattern for SIMILAR TO, as a regular expression.
void AppendSimilar(Text pattern, Text escape, ByteBuffer& out) {
  out.Append("(?s)\\A(?:");
  for (bool in_brackets = false; !pattern.empty();) {
    Text character = utf8::Take(pattern);
    const bool escaped = character == escape && !pattern.empty();
    if (escaped) character = utf8::Take(pattern);
    if (escaped || character == "\\" || character == "$" || character == ".") {
      if (absl::ascii_ispunct(character[0])) out.AppendByte('\\');
    } else if (character == "[" && pattern.starts_with(':') && pattern.find(":]") != Text::npos) {
      // [:ALPHA:] is \p{Alpha}.
      std::string name =
          absl::AsciiStrToLower(std::string(pattern.substr(1, pattern.find(":]") - 1)));
      name[0] = absl::ascii_toupper(name[0]);
      out.Append(name == "Whitespace" ? "\\s" : "\\p{" + name + "}");
      pattern.remove_prefix(pattern.find(":]") + 2);
      continue;
    } else if (character == "[" || character == "]") {
      in_brackets = character == "[";
    } else if (!in_brackets && (character == "%" || character == "_")) {
      character = character == "%" ? ".*" : ".";
    }
    out.Append(character);
  }
  out.Append(")\\z");
}

absl::StatusOr<Column> Similar(const Call& call) {
  ByteBuffer pattern;
  return ForRows(call, [&](size_t row) -> absl::StatusOr<bool> {
    if (pattern.empty() || !call.operands[1].constant() || !call.operands.back().constant()) {
      pattern.Clear();
      AppendSimilar(call.operands[1].String(row),
                    call.operands.size() > 2 ? call.operands[2].String(row) : "", pattern);
    }
    absl::StatusOr<JavaRegex>& regex = call.site.Cached<Regexes>().Get(pattern.view());
    WEIR_RETURN_IF_ERROR(regex.status());
    const bool found = regex->Find(call.operands[0].String(row));
    WEIR_RETURN_IF_ERROR(regex->status());
    return found;
  });
}

absl::Status CheckSimilar(std::span<const Argument> arguments) {
  if (!arguments[1].text || !arguments.back().text) return absl::OkStatus();
  ByteBuffer pattern;
  AppendSimilar(*arguments[1].text, arguments.size() > 2 ? *arguments[2].text : "", pattern);
  return JavaRegex::Compile(pattern.view()).status();
}

}  // namespace

void AddRegexFunctions(FunctionTable& table) {
  const size_t first = table.size();
  AddFunction(table, "regexp", {kString, kString}, kBoolean, Matches);
  AddFunction(table, "regexp_count", {kString, kString}, kInt, Count);
  AddFunction(table, "regexp_instr", {kString, kString}, kInt, MatchPosition);
  AddFunction(table, "regexp_substr", {kString, kString}, kString, ExtractMatch);
  AddFunction(table, "regexp_replace", {kString, kString, kString}, kString, ReplaceMatches);
  AddFunction(table, "regexp_extract", {kString, kString, kBigint}, kString, ExtractMatch);
  AddShorter(table);
  AddFunction(table, "regexp_extract_all", {kString, kString, kBigint}, kOwnType, ExtractAll).rule =
      GivesStrings;
  AddShorter(table);
  const auto gives_map = [](std::span<const Argument> /*arguments*/, Overload& overload) {
    overload.result = Type::MapOf(kString, kString);
    return true;
  };
  AddFunction(table, "str_to_map", {kString}, kOwnType, StringToMap).rule = gives_map;
  AddFunction(table, "str_to_map", {kString, kString, kString}, kOwnType, StringToMap).rule =
      gives_map;
  for (size_t i = first; i < table.size(); ++i) table[i].check = CheckCompiles<JavaRegex, 1>;
  table.back().check = [](std::span<const Argument> arguments) {
    WEIR_RETURN_IF_ERROR((CheckCompiles<JavaRegex, 1>(arguments)));
    return CheckCompiles<JavaRegex, 2>(arguments);
  };

  AddFunction(table, "similar to", {kString, kString, kString}, kBoolean, Similar).check =
      CheckSimilar;
  AddShorter(table);
}

}  // namespace weir::expr
