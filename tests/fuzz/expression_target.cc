// An expression is parsed, bound and evaluated over the edge rows, in each of the two languages.
#include <algorithm>
#include <sstream>

#include "expr/evaluator.h"
#include "expr/function.h"
#include "planner/binder/expression_binder.h"
#include "planner/plan/spelling.h"
#include "tests/fuzz/mutations.h"
#include "tests/fuzz/promises.h"
#include "tests/fuzz/samples.h"

namespace weir::fuzz {
namespace {

const std::vector<Batch>& EachEdgeRow() {
  static const std::vector<Batch> kBatches = [] {
    std::vector<Batch> batches;
    batches.reserve(EdgeRows().rows);
    for (uint32_t row = 0; row < EdgeRows().rows; ++row) {
      batches.push_back(EdgeRows().Take({&row, 1}));
    }
    return batches;
  }();
  return kBatches;
}

void Evaluate(const proto::Expression& expression) {
  const auto evaluator = expr::Evaluator::Compile(expression);
  RequireOk(evaluator.status(), "what was bound compiles");
  const absl::StatusOr<ColumnPtr> together = (*evaluator)->Evaluate(EdgeRows());
  const bool comparable = together.ok() && expr::IsDeterministic(expression);
  // One row that fails, as an edge row often does, would hide the values of the others.
  for (size_t row = 0; row < EdgeRows().rows; ++row) {
    const absl::StatusOr<ColumnPtr> alone = (*evaluator)->Evaluate(EachEdgeRow()[row]);
    if (comparable) RequireOk(alone.status(), "a row that succeeds in a batch does so alone");
    if (!alone.ok()) {
      RequirePrintable(alone.status());
      continue;
    }
    Require((*alone)->type() == planner::TypeOf(expression),
            "a result has the type that was bound");
    RequireValuesOfItsType(**alone);
    if (!comparable) continue;
    RequireSame(Show(**alone, 0), Show(**together, row), "a value does not depend on its batch");
  }
  if (!together.ok() || expr::Involves(planner::TypeOf(expression), Type::kNull)) return;
  UseEveryValue({{"value", planner::TypeOf(expression)}},
                {.rows = EdgeRows().rows, .columns = {*together}});
}

void RunExpression(std::string_view text) {
  const planner::PlanOptions options;
  for (const Language language : {Language::kJobFile, Language::kScript}) {
    Diagnostics diagnostics("sql", std::string(text));
    planner::TokenStream tokens(text, [](size_t offset) { return offset; }, diagnostics, language);
    const planner::Syntax syntax = planner::ParseExpression(tokens);
    tokens.ExpectEnd();
    if (!diagnostics.ok()) return RequirePrintable(diagnostics.status());
    planner::PlanContext context(diagnostics, options);
    planner::Scope scope = planner::ScopeOf(EdgeSchema(), context);
    scope.language = language;
    if (language == Language::kScript) scope.timezone = "Europe/Berlin";
    const proto::Expression expression = planner::Bind(syntax, scope);
    if (!diagnostics.ok()) {
      RequirePrintable(diagnostics.status());
      continue;
    }
    planner::SpellExpression(expression, planner::NamesOf(EdgeSchema()));
    Evaluate(expression);
  }
}

// A column that can be passed for `kind`, and another one for each `turn` if there are several.
std::string ColumnFor(Type::Kind kind, size_t turn) {
  if (kind == Type::kInterval) return "(big * interval '1' second)";
  if (kind == Type::kMonths) return "(n * interval '1' month)";
  std::vector<std::string> names;
  for (const Field& field : EdgeSchema()) {
    if (field.type.kind() == kind) names.push_back(field.name);
  }
  return names.empty() ? "n" : names[turn % names.size()];
}

// The table of expected results, every overload over columns, and every cast.
Inputs ExpressionSeeds() {
  Inputs seeds;
  std::istringstream table(ReadProjectFile("planner/binder/expression_cases.txt"));
  for (std::string line; std::getline(table, line);) {
    if (!line.empty() && !line.starts_with('#')) seeds.push_back(line.substr(0, line.find("  =>")));
  }
  for (const std::string& name : expr::FunctionNames()) {
    for (const expr::Function* function : expr::OverloadsOf(name)) {
      std::vector<std::string> arguments;
      arguments.reserve(function->parameters.size());
      for (const Type::Kind kind : function->parameters) {
        arguments.push_back(ColumnFor(kind, arguments.size()));
      }
      const bool infix = arguments.size() == 2 && (name[0] < 'a' || name[0] > 'z');
      seeds.push_back(infix ? Joined(arguments, " " + name + " ")
                            : fmt::format("{}({})", name, Joined(arguments)));
    }
  }
  for (const Field& from : EdgeSchema()) {
    for (const Field& to : EdgeSchema()) {
      if (from.type == to.type || !expr::IsCastable(from.type, to.type)) continue;
      seeds.push_back(fmt::format("try_cast({} as {})", from.name, to.type.ToSql()));
    }
  }
  return seeds;
}

// Also puts a whole expression in the place of a column, so that one function gets what another
// gives.
std::string MutateExpression(const std::string& text, Chance& chance, ByteMutator bytes) {
  static const Inputs kSeeds = ExpressionSeeds();
  if (!chance.OneIn(3)) return MutateWords<ExpressionSeeds>(text, chance, bytes);
  std::string outer = kSeeds[chance.Between(0, std::ssize(kSeeds) - 1)];
  const size_t open = outer.find('(');
  const size_t start = open == std::string::npos ? 0 : open + 1;
  return outer.replace(start, outer.find_first_of(" ,)", start) - start, "(" + text + ")");
}

}  // namespace

Target ExpressionTarget() {
  return {"expression", RunExpression, ExpressionSeeds, MutateExpression};
}

}  // namespace weir::fuzz
