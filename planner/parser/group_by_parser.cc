// GROUP BY, with ROLLUP, CUBE and GROUPING SETS expanded into a list of grouping sets.
#include <utility>
#include <vector>

#include "planner/parser/query_parser.h"

namespace weir::planner {
namespace {

using GroupingSets = std::vector<std::vector<int>>;

constexpr size_t kMaxGroupingSets = 64;

void RefuseSets(const TokenStream& tokens, size_t place) {
  tokens.diagnostics().Refuse(place, "a query has at most {} grouping sets", kMaxGroupingSets);
}

GroupingSets Product(const GroupingSets& left, const GroupingSets& right) {
  GroupingSets product;
  for (const std::vector<int>& first : left) {
    for (const std::vector<int>& second : right) {
      std::vector<int>& both = product.emplace_back(first);
      both.insert(both.end(), second.begin(), second.end());
    }
  }
  return product;
}

// `a`, `(a, b)` or `()`.
std::vector<int> ParseGroupKeys(TokenStream& tokens, Query& query) {
  if (tokens.At(")", 1) && tokens.Accept("(") && tokens.Accept(")")) return {};
  const bool bracketed = tokens.At("(");
  Syntax value = ParseExpression(tokens);
  const bool several = bracketed && value.kind == Syntax::Kind::kCall && value.text == "row";
  std::vector<int> keys;
  for (Syntax& key : several ? std::move(value.arguments) : std::vector{value}) {
    keys.push_back(static_cast<int>(query.group_by.size()));
    query.group_by.push_back(std::move(key));
  }
  return keys;
}

GroupingSets ParseGroupingItem(TokenStream& tokens, Query& query) {
  const NestingLevel level(tokens);
  const bool listed = tokens.At("sets", 1) && tokens.Accept("grouping");
  const bool cube = tokens.At("cube");
  if (!listed && !((cube || tokens.At("rollup")) && tokens.At("(", 1)))
    return {ParseGroupKeys(tokens, query)};
  const size_t place = tokens.Take().place;
  tokens.Expect("(");
  GroupingSets sets = listed ? GroupingSets() : GroupingSets{{}};
  ParseList(tokens, [&] {
    GroupingSets more;
    if (listed) {
      more = ParseGroupingItem(tokens, query);
    } else {
      more = Product(cube ? sets : GroupingSets{sets.back()}, {ParseGroupKeys(tokens, query)});
    }
    sets.insert(sets.end(), more.begin(), more.end());
    if (sets.size() > kMaxGroupingSets) RefuseSets(tokens, place);
  });
  tokens.Expect(")");
  return sets;
}

}  // namespace

// Several items give the cross product of their grouping sets.
void ParseGroupBy(TokenStream& tokens, Query& query) {
  tokens.Expect("by");
  query.grouping_sets = {{}};
  ParseList(tokens, [&] {
    const size_t place = tokens.Peek().place;
    const GroupingSets sets = ParseGroupingItem(tokens, query);
    if (sets.size() * query.grouping_sets.size() > kMaxGroupingSets)
      return RefuseSets(tokens, place);
    query.grouping_sets = Product(query.grouping_sets, sets);
  });
}

}  // namespace weir::planner
