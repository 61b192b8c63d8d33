// FROM: tables, joins, subqueries and table functions.
#include <algorithm>
#include <array>
#include <utility>

#include "planner/parser/query_parser.h"

namespace weir::planner {
namespace {

using TableKind = TableSyntax::Kind;
using JoinType = TableSyntax::JoinType;

class FromParser {
 public:
  explicit FromParser(TokenStream& tokens) : tokens_(tokens) {}

  TableSyntax From() {
    TableSyntax left = Aliased();
    for (int depth = 1;; ++depth) {
      TableSyntax join{.kind = TableKind::kJoin, .place = Place()};
      const bool listed = tokens_.Accept(",");
      const bool cross = listed || tokens_.Accept("cross");
      if (!cross && !JoinWords(join)) return left;
      if (!listed) tokens_.Expect("join");
      CheckNesting(tokens_, depth);
      join.inputs.push_back(std::move(left));
      join.inputs.push_back(Aliased());
      if (!cross && !join.natural) JoinCondition(join);
      left = std::move(join);
    }
  }

 private:
  // Consumes keywords such as LEFT OUTER, up to JOIN. False if no join follows.
  bool JoinWords(TableSyntax& join) {
    join.natural = tokens_.Accept("natural");
    if (tokens_.Accept("left")) {
      join.join_type = JoinType::kLeft;
    } else if (tokens_.Accept("right")) {
      join.join_type = JoinType::kRight;
    } else if (tokens_.Accept("full")) {
      join.join_type = JoinType::kFull;
    } else {
      return tokens_.Accept("inner") || join.natural || tokens_.At("join");
    }
    tokens_.Accept("outer");
    return true;
  }

  void JoinCondition(TableSyntax& join) {
    if (tokens_.Accept("using")) {
      join.using_columns = ParseColumnList(tokens_);
    } else if (tokens_.Accept("on")) {
      join.condition = ParseExpression(tokens_);
    } else {
      tokens_.RefuseNext("ON or USING");
    }
  }

  TableSyntax Aliased() {
    TableSyntax table = Primary();
    if (tokens_.Accept("for")) {
      for (const std::string_view word : {"system_time", "as", "of"}) tokens_.Expect(word);
      table.as_of = ParseExpression(tokens_);
    }
    if (std::optional<Identifier> alias = ParseAlias(tokens_)) {
      table.alias = std::move(alias);
      if (tokens_.At("(")) table.columns = ParseColumnList(tokens_);
    }
    RefuseUnsupported(tokens_, "match_recognize", "MATCH_RECOGNIZE");
    RefuseUnsupported(tokens_, "tablesample", "TABLESAMPLE");
    return table;
  }

  TableSyntax Primary() {
    const NestingLevel level(tokens_);
    const size_t place = Place();
    if (tokens_.At("lateral") && tokens_.At("(", 1))
      RefuseUnsupported(tokens_, "lateral", "a LATERAL subquery");
    if (tokens_.At("table", 1) || tokens_.At("unnest", 1)) tokens_.Accept("lateral");
    if (AtQueryInBrackets()) {
      return {.kind = TableKind::kQuery, .place = place, .query = ParseSubquery(tokens_)};
    }
    const bool wrapped = tokens_.At("(", 1) && tokens_.Accept("table");
    if (!tokens_.Accept("(")) return tokens_.At("(", 1) ? Function() : ParseNamedTable(tokens_);
    TableSyntax table = wrapped ? Function() : From();
    tokens_.Expect(")");
    return table;
  }

  // `((SELECT ...) UNION ...)` is a query, and `((SELECT ...) a JOIN ...)` is not.
  bool AtQueryInBrackets() const {
    if (AtSubquery(tokens_) || (tokens_.At("(") && tokens_.At("table", 1) && !tokens_.At("(", 2))) {
      return true;
    }
    if (!tokens_.At("(") || !tokens_.At("(", 1)) return false;
    size_t ahead = 2;
    for (int open = 1; open > 0 && tokens_.Peek(ahead).kind != Token::Kind::kEnd; ++ahead) {
      open += static_cast<int>(tokens_.At("(", ahead)) - static_cast<int>(tokens_.At(")", ahead));
    }
    constexpr std::array kWords = {"union", "except", "intersect", "order", "limit", ")"};
    return std::ranges::any_of(kWords, [&](const char* word) { return tokens_.At(word, ahead); });
  }

  TableSyntax Function() {
    TableSyntax table{.kind = TableKind::kWindow, .place = Place()};
    Identifier name = ParseIdentifier(tokens_, "a table function");
    name.text = Lowercase(name.text);
    table.path = {name};
    tokens_.Expect("(");
    const std::vector<std::string> known = {"tumble", "hop", "cumulate", "session", "unnest"};
    if (name.text == "unnest") {
      table.kind = TableKind::kUnnest;
      table.arguments = {ParseExpression(tokens_)};
    } else if (std::ranges::count(known, name.text) > 0) {
      WindowArguments(table);
    } else {
      diagnostics().Refuse(name.place, "the table function {} is not supported{}",
                           Quoted(name.text), Suggestion(name.text, known));
    }
    tokens_.Expect(")");
    if (table.kind == TableKind::kUnnest && tokens_.At("ordinality", 1)) {
      tokens_.Expect("with");
      table.ordinality = tokens_.Accept("ordinality");
    }
    return table;
  }

  // Parses positional or named arguments, and stores them in positional order.
  void WindowArguments(TableSyntax& table) {
    const std::string& function = table.path[0].text;
    std::vector<std::string> names = {"data", "timecol", function == "session" ? "gap" : "size"};
    if (function == "hop") names.insert(names.end() - 1, "slide");
    if (function == "cumulate") names.insert(names.end() - 1, "step");
    const size_t required = names.size();
    if (function != "session") names.emplace_back("offset");

    std::vector<std::optional<Syntax>> given(names.size());
    size_t next = 0;
    ParseList(tokens_, [&] {
      const size_t place = Place();
      const size_t index = tokens_.At("=>", 1) ? ArgumentNamed(names) : next++;
      if (index >= names.size() || given[index]) {
        return diagnostics().Refuse(place, "{} takes, once each: {}", function, Joined(names));
      }
      if (index == 0) {
        given[index] = WindowInput(table);
      } else {
        given[index] = index == 1 ? Descriptor() : ParseExpression(tokens_);
      }
    });
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i] && i > 0) table.arguments.push_back(*std::move(given[i]));
      if (!given[i] && i < required) {
        diagnostics().Refuse(Place(), "{} lacks its {}; it takes {}", function, names[i],
                             Joined(names));
      }
    }
  }

  size_t ArgumentNamed(const std::vector<std::string>& names) {
    const std::string name = Lowercase(tokens_.Take().text);
    tokens_.Take();
    return std::ranges::find(names, name) - names.begin();
  }

  Syntax WindowInput(TableSyntax& window) {
    if (!tokens_.Accept("table") && !tokens_.At("(")) tokens_.RefuseNext("TABLE and its name");
    window.inputs.push_back(tokens_.At("(") ? Primary() : ParseNamedTable(tokens_));
    if (!tokens_.Accept("partition")) return {};
    tokens_.Expect("by");
    const bool bracketed = tokens_.Accept("(");
    do {
      window.partition_by.push_back(ParseExpression(tokens_));
    } while (!tokens_.At("descriptor", 1) && !tokens_.At("=>", 2) && tokens_.Accept(","));
    if (bracketed) tokens_.Expect(")");
    return {};
  }

  Syntax Descriptor() {
    tokens_.Expect("descriptor");
    tokens_.Expect("(");
    Syntax column = ParseExpression(tokens_);
    tokens_.Expect(")");
    return column;
  }

  size_t Place() const { return tokens_.Peek().place; }
  Diagnostics& diagnostics() const { return tokens_.diagnostics(); }

  TokenStream& tokens_;
};

}  // namespace

TableSyntax ParseFrom(TokenStream& tokens) { return FromParser(tokens).From(); }

TableSyntax ParseNamedTable(TokenStream& tokens) {
  return {.place = tokens.Peek().place,
          .path = ParsePath(tokens, "a table's name"),
          .options = ParseHint(tokens, "options")};
}

}  // namespace weir::planner
