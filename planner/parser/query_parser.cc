#include "planner/parser/query_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <utility>

namespace weir::planner {
namespace {

// Keywords that can follow a value or a table. They are an alias only after AS.
constexpr std::array<std::string_view, 30> kClauseWords = {
    "outer",   "from",   "where",  "group",  "having", "order",      "limit",     "offset",
    "fetch",   "union",  "except", "minus",  "window", "on",         "intersect", "using",
    "join",    "inner",  "left",   "right",  "full",   "cross",      "natural",   "match_recognize",
    "qualify", "select", "insert", "create", "for",    "tablesample"};

// Recursive descent.
class QueryParser {
 public:
  explicit QueryParser(TokenStream& tokens) : tokens_(tokens) {}

  Query Whole() {
    const NestingLevel level(tokens_);
    std::vector<NamedQuery> with;
    if (tokens_.Accept("with")) {
      RefuseUnsupported(tokens_, "recursive", "WITH RECURSIVE");
      List([&] { with.push_back(Named()); });
    }
    Query query = Unions();
    query.with = std::move(with);
    if (tokens_.Accept("order")) query.order_by = OrderBy();
    Limits(query);
    return query;
  }

  OverClause Over() {
    OverClause over{.place = Place()};
    if (!tokens_.Accept("(")) {
      over.base = ParseIdentifier(tokens_, "a window in brackets, or its name");
      return over;
    }
    if (AtIdentifier(tokens_) && !tokens_.At("by", 1) && !tokens_.At("rows") &&
        !tokens_.At("range")) {
      over.base = ParseIdentifier(tokens_, "a window's name");
    }
    if (tokens_.Accept("partition")) {
      tokens_.Expect("by");
      over.partition_by = Expressions();
    }
    if (tokens_.Accept("order")) over.order_by = OrderBy();
    if (tokens_.At("rows") || tokens_.At("range")) Frame(over);
    tokens_.Expect(")");
    return over;
  }

 private:
  NamedQuery Named() {
    NamedQuery named{.name = ParseIdentifier(tokens_, "a name for the query")};
    if (tokens_.At("(")) named.columns = ParseColumnList(tokens_);
    tokens_.Expect("as");
    named.query = ParseSubquery(tokens_);
    return named;
  }

  Query Unions() {
    Query left = Intersections();
    for (int depth = 0; tokens_.At("union") || tokens_.At("except") || tokens_.At("minus");) {
      const auto kind = tokens_.At("union") ? Query::Kind::kUnion : Query::Kind::kExcept;
      Combine(kind, &QueryParser::Intersections, left, depth);
    }
    return left;
  }

  Query Intersections() {
    Query left = Term();
    for (int depth = 0; tokens_.At("intersect");) {
      Combine(Query::Kind::kIntersect, &QueryParser::Term, left, depth);
    }
    return left;
  }

  // A run of one kind of UNION is one query, so that a long list is not a deep one.
  void Combine(Query::Kind kind, Query (QueryParser::*operand)(), Query& left, int& depth) {
    Query both{.kind = kind, .place = tokens_.Take().place, .distinct = !tokens_.Accept("all")};
    if (both.distinct) tokens_.Accept("distinct");
    if (kind != Query::Kind::kUnion || left.kind != kind || left.distinct != both.distinct) {
      CheckNesting(tokens_, ++depth);
      both.operands.push_back(std::move(left));
      left = std::move(both);
    }
    left.operands.push_back((this->*operand)());
  }

  Query Term() {
    Query query{.place = Place()};
    if (tokens_.Accept("(")) {
      query.kind = Query::Kind::kNested;
      query.operands.push_back(Whole());
      tokens_.Expect(")");
    } else if (tokens_.Accept("values")) {
      query.kind = Query::Kind::kValues;
      List([&] { query.rows.push_back(Row()); });
    } else if (tokens_.Accept("table")) {
      query.items.push_back({.value = {.kind = Syntax::Kind::kStar, .place = query.place}});
      query.from = ParseNamedTable(tokens_);
    } else if (tokens_.Accept("select")) {
      Select(query);
    } else {
      tokens_.RefuseNext("SELECT");
    }
    return query;
  }

  std::vector<Syntax> Row() {
    if (tokens_.At("(", 1)) tokens_.Accept("row");
    if (!tokens_.Accept("(")) return {ParseExpression(tokens_)};
    std::vector<Syntax> values = Expressions();
    tokens_.Expect(")");
    return values;
  }

  void Select(Query& query) {
    query.state_ttls = ParseHint(tokens_, "state_ttl");
    query.distinct = tokens_.Accept("distinct");
    if (!query.distinct) tokens_.Accept("all");
    List([&] { query.items.push_back(Item()); });
    if (tokens_.Accept("from")) query.from = ParseFrom(tokens_);
    if (tokens_.Accept("where")) query.where = ParseExpression(tokens_);
    if (tokens_.Accept("group")) ParseGroupBy(tokens_, query);
    if (tokens_.Accept("having")) query.having = ParseExpression(tokens_);
    if (tokens_.Accept("window")) {
      List([&] {
        Identifier name = ParseIdentifier(tokens_, "a window's name");
        tokens_.Expect("as");
        query.windows.emplace_back(std::move(name), Over());
      });
    }
    if (tokens_.Accept("qualify")) query.qualify = ParseExpression(tokens_);
  }

  SelectItem Item() {
    Syntax star{.kind = Syntax::Kind::kStar, .place = Place()};
    if (AtIdentifier(tokens_) && tokens_.At(".", 1) && tokens_.At("*", 2)) {
      star.qualifier = tokens_.Take().text;
      tokens_.Take();
    }
    if (tokens_.Accept("*")) return {.value = std::move(star)};
    if (tokens_.At("from")) tokens_.RefuseNext("a value");
    return {.value = ParseExpression(tokens_), .alias = ParseAlias(tokens_)};
  }

  std::vector<OrderItem> OrderBy() {
    tokens_.Expect("by");
    std::vector<OrderItem> items;
    List([&] {
      OrderItem& item = items.emplace_back(OrderItem{.value = Value()});
      item.descending = tokens_.Accept("desc");
      if (!item.descending) tokens_.Accept("asc");
      if (!tokens_.Accept("nulls")) return;
      item.nulls_first = tokens_.Accept("first");
      if (!*item.nulls_first) tokens_.Expect("last");
    });
    return items;
  }

  void Frame(OverClause& over) {
    over.framed = true;
    over.range = tokens_.At("range");
    tokens_.Take();
    const bool between = tokens_.Accept("between");
    if (tokens_.At("current")) {
      over.preceding = Syntax{.kind = Syntax::Kind::kNumber, .place = Place(), .text = "0"};
      CurrentRow();
    } else {
      if (!tokens_.Accept("unbounded")) over.preceding = Value();
      tokens_.Expect("preceding");
    }
    if (!between) return;
    tokens_.Expect("and");
    CurrentRow();
  }

  void CurrentRow() {
    if (!tokens_.Accept("current")) {
      diagnostics().Refuse(Place(), "on a stream, a frame ends at CURRENT ROW");
    }
    tokens_.Expect("row");
  }

  void Limits(Query& query) {
    const auto rows = [this] { return tokens_.Accept("rows") || tokens_.Accept("row"); };
    if (tokens_.Accept("limit") && !tokens_.Accept("all")) query.limit = Count();
    if (tokens_.Accept("offset")) {
      query.offset = Count();
      rows();
    }
    if (!tokens_.Accept("fetch")) return;
    if (!tokens_.Accept("first")) tokens_.Expect("next");
    query.limit = tokens_.Peek().kind == Token::Kind::kNumber ? Count() : 1;
    if (!rows()) tokens_.RefuseNext("ROWS");
    tokens_.Expect("only");
  }

  int64_t Count() {
    const std::string_view text = tokens_.Peek().text;
    int32_t count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (tokens_.Peek().kind != Token::Kind::kNumber || end != text.end() || error != std::errc()) {
      tokens_.RefuseNext("a number of rows");
    }
    tokens_.Take();
    return count;
  }

  Syntax Value() { return ParseExpression(tokens_); }

  std::vector<Syntax> Expressions() {
    std::vector<Syntax> values;
    List([&] { values.push_back(Value()); });
    return values;
  }

  void List(const std::function<void()>& item) { ParseList(tokens_, item); }
  size_t Place() const { return tokens_.Peek().place; }
  Diagnostics& diagnostics() const { return tokens_.diagnostics(); }

  TokenStream& tokens_;
};

}  // namespace

Query ParseQuery(TokenStream& tokens) { return QueryParser(tokens).Whole(); }

bool AtSubquery(const TokenStream& tokens, size_t ahead) {
  return tokens.At("(", ahead) && (tokens.At("select", ahead + 1) || tokens.At("with", ahead + 1) ||
                                   tokens.At("values", ahead + 1));
}

std::shared_ptr<const Query> ParseSubquery(TokenStream& tokens) {
  tokens.Expect("(");
  auto query = std::make_shared<const Query>(ParseQuery(tokens));
  tokens.Expect(")");
  return query;
}

std::shared_ptr<const OverClause> ParseOver(TokenStream& tokens) {
  return std::make_shared<const OverClause>(QueryParser(tokens).Over());
}

std::optional<Identifier> ParseAlias(TokenStream& tokens) {
  const auto at = [&](std::string_view word) { return tokens.At(word); };
  if (tokens.Accept("as") || (AtIdentifier(tokens) && std::ranges::none_of(kClauseWords, at))) {
    return ParseIdentifier(tokens, "a name");
  }
  return std::nullopt;
}

void RefuseUnsupported(const TokenStream& tokens, std::string_view word, std::string_view name) {
  if (tokens.At(word))
    tokens.diagnostics().Refuse(tokens.Peek().place, "{} is not supported", name);
}

void CheckNesting(TokenStream& tokens, int levels) {
  if (tokens.nesting() + levels <= kMaxExpressionDepth) return;
  tokens.diagnostics().Refuse(tokens.Peek().place,
                              "queries, joins and expressions nest at most {} deep",
                              kMaxExpressionDepth);
}

}  // namespace weir::planner
