#include "planner/yaml/setting.h"

#include <algorithm>

namespace weir::planner {
namespace {

template <typename Result, typename Parse>
Result ParseScalar(const Setting& setting, Result fallback, Parse parse) {
  const PlacedText* scalar = setting.Scalar();
  if (scalar == nullptr) return fallback;
  TokenStream tokens(
      scalar->text, [&](size_t offset) { return scalar->places[offset]; }, setting.diagnostics());
  Result result = parse(tokens);
  tokens.ExpectEnd();
  return result;
}

}  // namespace

Syntax ExpressionOf(const Setting& setting) {
  if (const PlacedText* scalar = setting.Scalar()) {
    Diagnostics& diagnostics = setting.diagnostics();
    const size_t end = scalar->places.back();
    if (std::ranges::count(scalar->text, '\'') % 2 == 1 &&
        diagnostics.text().compare(end, 2, " #") == 0) {
      diagnostics.Refuse(end + 1,
                         "YAML starts a comment here; put the expression in double quotes");
    }
  }
  return ParseScalar(setting, Syntax(),
                     [](TokenStream& tokens) { return ParseExpression(tokens); });
}

Query QueryOf(const Setting& setting) {
  return ParseScalar(setting, Query(), [](TokenStream& tokens) {
    Query query = ParseQuery(tokens);
    tokens.Accept(";");
    return query;
  });
}

Type ColumnTypeOf(const Setting& setting) {
  return ParseScalar(setting, Type(Type::kString),
                     [](TokenStream& tokens) { return ParseType(tokens); });
}

}  // namespace weir::planner
