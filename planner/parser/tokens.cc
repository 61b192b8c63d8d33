#include "planner/parser/tokens.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <absl/strings/ascii.h>

#include "common/base/utf8.h"
#include "formats/utf8.h"

namespace weir::planner {
namespace {

constexpr size_t kMaxTokens = 200'000;

bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool IsWordByte(char c) { return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c); }

// Splits text into tokens.
class Scanner {
 public:
  Scanner(std::string_view sql, const std::function<size_t(size_t)>& place_of,
          Diagnostics& diagnostics)
      : sql_(sql), place_of_(place_of), diagnostics_(diagnostics) {}

  Token Next() {
    const std::string_view hints = SkipBlanks();
    Token token = Cut();
    if (!formats::IsUtf8(token.text) || !formats::IsUtf8(hints)) {
      diagnostics_.Refuse(token.place, "this is not UTF-8 text; save the file as UTF-8");
    }
    if (hints.empty()) return token;
    token.hints = hints;
    token.hints_place = place_of_(hints.data() - sql_.data());
    return token;
  }

 private:
  Token Cut() {
    const size_t place = place_of_(at_);
    if (at_ == sql_.size()) return {Token::Kind::kEnd, "", place};
    if (At("‘") || At("’") || At("“") || At("\u00a0")) {
      diagnostics_.Refuse(place, "this is a word processor's quote or space; type a plain one");
    }
    if (Byte() == '\'') return {Token::Kind::kString, InQuotes(), place};
    if (At("U&'") || At("u&'")) return {Token::Kind::kString, WithCodePoints(), place};
    if (Byte() == '`') return {Token::Kind::kQuotedName, InQuotes(), place};
    if (IsDigit(Byte()) || (Byte() == '.' && IsDigit(Byte(1)))) {
      return {Token::Kind::kNumber, Number(), place};
    }
    if (IsWordByte(Byte())) return {Token::Kind::kWord, While(IsWordByte), place};
    return {Token::Kind::kSymbol, Symbol(), place};
  }

  char Byte(size_t ahead = 0) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  bool At(std::string_view text) const { return sql_.substr(at_).starts_with(text); }

  std::string While(bool (*test)(char)) {
    const size_t start = at_;
    while (test(Byte()) && !At("\u00a0")) ++at_;
    return std::string(sql_.substr(start, at_ - start));
  }

  // Skips white space and comments, and returns any hints in the comments.
  std::string_view SkipBlanks() {
    std::string_view hints;
    while (true) {
      While([](char c) { return absl::ascii_isspace(c); });
      if (!At("--") && !At("/*")) return hints;
      const bool block = At("/*");
      const size_t end = sql_.find(block ? "*/" : "\n", at_ + 2);
      if (block && end == std::string_view::npos) {
        diagnostics_.Refuse(place_of_(at_), "this comment is not closed");
      }
      if (At("/*+")) hints = sql_.substr(at_ + 3, end - at_ - 3);
      at_ = end == std::string_view::npos ? sql_.size() : end + (block ? 2 : 1);
    }
  }

  // A doubled quote stands for one.
  std::string InQuotes() {
    const size_t start = at_++;
    std::string text;
    while (at_ < sql_.size()) {
      const char c = sql_[at_++];
      if (c == sql_[start] && Byte() != c) return text;
      if (c == sql_[start]) ++at_;
      text += c;
    }
    diagnostics_.Refuse(place_of_(start), "this {} is not closed", sql_[start]);
    return text;
  }

  // U&'caf\00e9' or U&'\+01f642'.
  std::string WithCodePoints() {
    const size_t place = place_of_(at_);
    at_ += 2;
    const std::string quoted = InQuotes();
    ByteBuffer text;
    for (std::string_view rest = quoted; !rest.empty();) {
      if (!rest.starts_with('\\') || rest.starts_with("\\\\")) {
        text.AppendByte(rest[0]);
        rest.remove_prefix(rest[0] == '\\' ? 2 : 1);
        continue;
      }
      const size_t count = rest.starts_with("\\+") ? 6 : 4;
      const std::string_view digits = rest.substr(count == 6 ? 2 : 1, count);
      uint32_t code = 0;
      if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end() ||
          digits.size() != count || code > 0x10ffff || code >> 11 == 0x1b) {
        diagnostics_.Refuse(place, "write a character's code as in U&'\\00e9' or U&'\\+01f642'");
        break;
      }
      utf8::AppendCode(code, text);
      rest = {digits.end(), rest.end()};
    }
    return std::string(text.view());
  }

  std::string Number() {
    const size_t start = at_;
    While([](char c) { return IsDigit(c) || c == '.'; });
    if ((Byte() == 'e' || Byte() == 'E') && (Byte(1) == '-' || Byte(1) == '+')) at_ += 2;
    While(IsWordByte);
    return std::string(sql_.substr(start, at_ - start));
  }

  std::string Symbol() {
    const size_t place = place_of_(at_);
    if (At("==")) diagnostics_.Refuse(place, "SQL compares with =, not ==");
    if (At("&&")) diagnostics_.Refuse(place, "write AND, not &&");
    if (At("\"")) diagnostics_.Refuse(place, "SQL puts text in 'quotes', and names in `backticks`");
    constexpr std::array<std::string_view, 6> kPairs = {"<>", "!=", "<=", ">=", "||", "=>"};
    const size_t size = std::ranges::count(kPairs, sql_.substr(at_, 2)) > 0 ? 2 : 1;
    at_ += size;
    return std::string(sql_.substr(at_ - size, size));
  }

  std::string_view sql_;
  const std::function<size_t(size_t)>& place_of_;
  Diagnostics& diagnostics_;
  size_t at_ = 0;
};

}  // namespace

TokenStream::TokenStream(std::string_view sql, const std::function<size_t(size_t)>& place_of,
                         Diagnostics& diagnostics, Language language)
    : diagnostics_(diagnostics), language_(language) {
  Scanner scanner(sql, place_of, diagnostics);
  do {
    tokens_.push_back(scanner.Next());
    if (tokens_.size() > kMaxTokens) {
      diagnostics.Refuse(tokens_.back().place, "this has more than 200,000 words and symbols");
    }
    if (!diagnostics.ok()) tokens_.back().kind = Token::Kind::kEnd;
  } while (tokens_.back().kind != Token::Kind::kEnd);
}

const Token& TokenStream::Peek(size_t ahead) const {
  return diagnostics_.ok() && next_ + ahead < tokens_.size() ? tokens_[next_ + ahead]
                                                             : tokens_.back();
}

const Token& TokenStream::Take() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool TokenStream::At(std::string_view word, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol) &&
         std::ranges::equal(token.text, word, {}, absl::ascii_tolower);
}

bool TokenStream::Accept(std::string_view word) {
  if (!At(word)) return false;
  ++next_;
  return true;
}

void TokenStream::Expect(std::string_view word) {
  if (!Accept(word)) RefuseNext(Quoted(word));
}

void TokenStream::ExpectEnd() {
  if (Peek().kind != Token::Kind::kEnd) RefuseNext("nothing more");
}

void TokenStream::RefuseNext(std::string_view what) {
  const Token& token = Peek();
  std::string found = token.kind == Token::Kind::kEnd ? "the end" : Quoted(token.text);
  if (token.kind == Token::Kind::kString) found = "a string";  // It may be a password.
  diagnostics_.Refuse(token.place, "expected {}, found {}", what, found);
}

}  // namespace weir::planner
