#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"
#include "common/options/diagnostics.h"
#include "common/options/language.h"

namespace weir::planner {

struct Token {
  enum class Kind {
    kWord,        // A keyword or a name.
    kQuotedName,  // `order`
    kNumber,
    kString,
    kSymbol,
    kEnd,
  };

  Kind kind = Kind::kEnd;
  std::string text;  // Without quotes.
  size_t place = 0;
  // The text of a hint comment, /*+ ... */, just before this token.
  std::string hints;
  size_t hints_place = 0;
};

// The tokens of SQL text, and a position in them. After any error the position is the end, so that
// every loop of a parser stops.
class TokenStream {
 public:
  // `place_of` turns an offset into `sql` into a place in the job's text.
  TokenStream(std::string_view sql, const std::function<size_t(size_t)>& place_of,
              Diagnostics& diagnostics, Language language = Language::kJobFile);

  Diagnostics& diagnostics() const { return diagnostics_; }
  Language language() const { return language_; }

  // The current recursion depth of the expression and query parsers together.
  int& nesting() { return nesting_; }

  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();

  // `word` is a symbol, or a keyword in lower case.
  bool At(std::string_view word, size_t ahead = 0) const;
  bool Accept(std::string_view word);
  void Expect(std::string_view word);
  void ExpectEnd();

  // Refuses the next token: "expected `what`, found ...".
  void RefuseNext(std::string_view what);

 private:
  Diagnostics& diagnostics_;
  Language language_;
  int nesting_ = 0;
  std::vector<Token> tokens_;  // The last is kEnd.
  size_t next_ = 0;
};

}  // namespace weir::planner
