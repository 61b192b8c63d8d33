#include "expr/evaluator.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "common/base/text.h"
#include "common/time/zone.h"
#include "expr/kernel.h"
#include "proto/expression.pb.h"

namespace weir::expr {
namespace {

struct Values {
  Operand operand() const { return {*column, constant}; }

  ColumnPtr column;
  bool constant = false;  // The column has one row, whose value applies to every row.
};

// For common subexpression elimination: the state that identical terms of an expression share.
struct SharedTerm {
  size_t number = 0;
  int terms = 0;
  Values values;  // With several terms: their values for the current batch, once computed.
};
// By a key in which each argument is its SharedTerm::number.
using SharedTerms = std::map<std::string, SharedTerm>;

// A column, a literal or a call.
struct Term {
  Type type;
  int column = -1;
  ColumnPtr literal;
  mutable CallSite site;
  std::vector<Term> arguments;
  SharedTerm* shared = nullptr;  // Null unless it is deterministic.
};

// The rows that a term is evaluated for, such as those of one CASE branch.
struct Rows {
  size_t size() const { return chosen != nullptr ? chosen->size() : batch.rows; }

  const Batch& batch;
  const RowList* chosen = nullptr;  // Null: all.
};

Column LiteralColumn(const proto::Expression::Literal& literal, const Type& type) {
  Column column(type);
  if (literal.has_text() && type == Type::kString) {
    column.AppendString(literal.text());
  } else if (literal.has_data() && type.layout() == Layout::kBytes) {
    column.AppendString(literal.data());
  } else if (literal.has_real() && type.is_floating()) {
    column.AppendDouble(literal.real());
  } else if (literal.has_integer() && type.layout() == Layout::kWord) {
    column.AppendInt(literal.integer());
  } else {
    column.AppendNull();
  }
  return column;
}

SharedTerm* ShareTerm(std::string spelling, SharedTerms& shared_terms) {
  SharedTerm& shared =
      shared_terms.try_emplace(std::move(spelling), SharedTerm{shared_terms.size()}).first->second;
  ++shared.terms;
  return &shared;
}

// Makes a call that parses a timestamp return the type of the cast around it, where the
// intermediate type would lose something. CAST(TO_TIMESTAMP(s) AS TIMESTAMP(6)) would lose the
// digits after the third, and text cast to TIMESTAMP and then to TIMESTAMP_LTZ its offset. The
// planner cannot do this, because stored plans and state signatures hold both calls.
void ReadTimeDirectly(Term& cast) {
  const std::string& name = cast.site.function->name;
  if ((name != "cast" && name != "try_cast") || !cast.type.is_timestamp()) return;
  Term& reader = cast.arguments[0];
  if (reader.site.function == nullptr || !reader.type.is_timestamp()) return;
  if (reader.site.function->name.starts_with("to_timestamp") &&
      cast.type.precision() > reader.type.precision()) {
    reader.type = Type::WithPrecision(reader.type.kind(), cast.type.precision());
    reader.shared = nullptr;
  } else if (reader.site.function == cast.site.function &&
             reader.arguments[0].type == Type::kString && cast.type.kind() == Type::kTimestampLtz &&
             reader.type == Type::WithPrecision(Type::kTimestamp, cast.type.precision())) {
    cast.arguments = std::exchange(reader.arguments, {});
  }
}

absl::StatusOr<Term> CompileTerm(const proto::Expression& expression, SharedTerms& shared_terms) {
  Term term{.type = FromProto(expression.type())};
  if (!expression.has_call())
    term.shared = ShareTerm("=" + expression.SerializeAsString(), shared_terms);
  if (expression.has_column() && expression.column() >= 0) {
    term.column = expression.column();
    return term;
  }
  if (expression.has_literal()) {
    term.literal = Share(LiteralColumn(expression.literal(), term.type));
    return term;
  }
  const proto::Expression::Call& call = expression.call();
  std::vector<Argument> given;
  std::string spelled;
  for (const proto::Expression& argument : call.arguments()) {
    WEIR_ASSIGN_OR_RETURN(term.arguments.emplace_back(), CompileTerm(argument, shared_terms));
    given.push_back(ArgumentOf(argument));
    spelled += (spelled.empty() ? "" : ", ") + given.back().type.ToString();
  }
  const std::optional<Overload> overload = Resolve(call.function(), given, term.type);
  if (!overload || !std::ranges::equal(overload->parameters, given, {}, {}, &Argument::type)) {
    return Invalid("this release has no function {}({}) that gives {}", Excerpt(call.function()),
                   spelled, term.type.ToString());
  }
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(call.timezone()));
  term.site = {.function = overload->function, .zone = zone};
  if (overload->function->deterministic && std::ranges::all_of(term.arguments, &Term::shared)) {
    std::string spelling = fmt::format("{} {} ", call.function(), call.timezone());
    for (const Term& argument : term.arguments)
      spelling += fmt::format("{},", argument.shared->number);
    term.shared = ShareTerm(spelling + " " + expression.type().SerializeAsString(), shared_terms);
  }
  ReadTimeDirectly(term);
  return term;
}

absl::StatusOr<Values> EvaluateTerm(const Term& term, const Rows& rows);

// For the rows at the `positions` in `rows`, of which there is at least one.
absl::StatusOr<Values> EvaluateAt(const Term& term, const Rows& rows, const RowList& positions) {
  if (positions.size() == rows.size()) return EvaluateTerm(term, rows);
  if (rows.chosen == nullptr) return EvaluateTerm(term, {rows.batch, &positions});
  RowList chosen(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) chosen[i] = (*rows.chosen)[positions[i]];
  return EvaluateTerm(term, {rows.batch, &chosen});
}

RowList AllPositions(size_t count) {
  RowList positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// Puts together a column whose rows come from several branches.
class Merger {
 public:
  explicit Merger(size_t rows) : origins_(rows) {}

  // The value at `positions[i]` is row i of `values`, unless a later branch has it too.
  void Add(Values values, const RowList& positions) {
    const Operand operand = values.operand();
    for (size_t i = 0; i < positions.size(); ++i) {
      origins_[positions[i]] = {values.column.get(), operand.IndexOf(i)};
    }
    branches_.push_back(std::move(values));
  }

  // Every position has been added.
  absl::StatusOr<Values> Finish(const Type& type) const {
    size_t text_bytes = 0;
    if (type.layout() == Layout::kBytes) {
      for (const auto& [column, row] : origins_) text_bytes += column->String(row).size();
      if (text_bytes > kMaxTextBytes) return TooMuchText();
    }
    Column merged(type);
    merged.Reserve(origins_.size(), text_bytes);
    const bool nested = type.is_nested();
    for (const auto& [column, row] : origins_) {
      merged.AppendFrom(*column, row);
      if (nested && merged.memory_bytes() > kMaxTextBytes) return TooMuchText();
    }
    return Values{Share(std::move(merged))};
  }

 private:
  std::vector<std::pair<const Column*, size_t>> origins_;
  std::vector<Values> branches_;
};

absl::StatusOr<Values> EvaluateKernel(const Term& term, const Rows& rows) {
  std::vector<Values> arguments;
  std::vector<Operand> operands;
  arguments.reserve(term.arguments.size());
  operands.reserve(term.arguments.size());
  for (const Term& argument : term.arguments) {
    WEIR_ASSIGN_OR_RETURN(arguments.emplace_back(), EvaluateTerm(argument, rows));
    operands.push_back(arguments.back().operand());
  }
  const Function& function = *term.site.function;
  const bool constant = function.deterministic && std::ranges::all_of(arguments, &Values::constant);
  WEIR_ASSIGN_OR_RETURN(
      Column column, function.kernel({operands, constant ? 1 : rows.size(), term.type, term.site}));
  return Values{Share(std::move(column)), constant};
}

// Shares the field's column, which holds a null wherever the row is one.
absl::StatusOr<Values> EvaluateField(const Term& term, const Rows& rows) {
  WEIR_ASSIGN_OR_RETURN(const Values row, EvaluateTerm(term.arguments[0], rows));
  const Column& field = row.column->fields()[term.arguments[1].literal->Int(0)];
  return Values{ColumnPtr(row.column, &field), row.constant};
}

// AND and OR. One argument with the value `decisive` settles the result: false for AND, true for
// OR.
absl::StatusOr<Values> EvaluateConnective(const Term& term, const Rows& rows, int64_t decisive) {
  std::vector<int64_t> words(rows.size(), decisive);
  std::vector<bool> unknown(rows.size());
  RowList open = AllPositions(rows.size());
  for (const Term& argument : term.arguments) {
    if (open.empty()) break;
    WEIR_ASSIGN_OR_RETURN(const Values values, EvaluateAt(argument, rows, open));
    const Operand operand = values.operand();
    size_t kept = 0;
    for (size_t i = 0; i < open.size(); ++i) {
      const bool null = operand.IsNull(i);
      if (null) unknown[open[i]] = true;
      open[kept] = open[i];
      kept += static_cast<size_t>(null || operand.Word(i) != decisive);
    }
    open.resize(kept);
  }
  for (const uint32_t position : open) words[position] = 1 - decisive;
  Column column(Type::kBoolean, std::move(words));
  for (const uint32_t position : open) {
    if (unknown[position]) column.SetNull(position);
  }
  return Values{Share(std::move(column))};
}

absl::StatusOr<Values> EvaluateCoalesce(const Term& term, const Rows& rows) {
  Merger merger(rows.size());
  RowList open = AllPositions(rows.size());
  for (const Term& argument : term.arguments) {
    if (open.empty()) break;
    WEIR_ASSIGN_OR_RETURN(const Values values, EvaluateAt(argument, rows, open));
    if (open.size() == rows.size() && !values.column->may_have_nulls()) return values;
    merger.Add(values, open);
    const Operand operand = values.operand();
    size_t kept = 0;
    for (size_t i = 0; i < open.size(); ++i) {
      if (operand.IsNull(i)) open[kept++] = open[i];
    }
    open.resize(kept);
  }
  return merger.Finish(term.type);
}

absl::StatusOr<Values> EvaluateCase(const Term& term, const Rows& rows) {
  Merger merger(rows.size());
  RowList open = AllPositions(rows.size());
  for (size_t when = 0; when + 1 < term.arguments.size() && !open.empty(); when += 2) {
    WEIR_ASSIGN_OR_RETURN(const Values condition, EvaluateAt(term.arguments[when], rows, open));
    const Operand operand = condition.operand();
    RowList taken;
    RowList rest;
    for (size_t i = 0; i < open.size(); ++i)
      (operand.Word(i) != 0 ? taken : rest).push_back(open[i]);
    open = std::move(rest);
    if (taken.empty()) continue;
    WEIR_ASSIGN_OR_RETURN(Values values, EvaluateAt(term.arguments[when + 1], rows, taken));
    merger.Add(std::move(values), taken);
  }
  if (!open.empty()) {
    WEIR_ASSIGN_OR_RETURN(Values values, EvaluateAt(term.arguments.back(), rows, open));
    merger.Add(std::move(values), open);
  }
  return merger.Finish(term.type);
}

absl::StatusOr<Values> EvaluateColumn(const Term& term, const Rows& rows) {
  const std::vector<ColumnPtr>& columns = rows.batch.columns;
  if (term.column >= std::ssize(columns) || columns[term.column]->type() != term.type) {
    return Invalid("an expression reads column {} as {}, and its input has no such column",
                   term.column, term.type.ToString());
  }
  const ColumnPtr& column = columns[term.column];
  return Values{rows.chosen != nullptr ? Share(column->Take(*rows.chosen)) : column};
}

absl::StatusOr<Values> EvaluateCall(const Term& term, const Rows& rows) {
  switch (term.site.function->form) {
    case Function::Form::kAnd:
      return EvaluateConnective(term, rows, 0);
    case Function::Form::kOr:
      return EvaluateConnective(term, rows, 1);
    case Function::Form::kCoalesce:
      return EvaluateCoalesce(term, rows);
    case Function::Form::kCase:
      return EvaluateCase(term, rows);
    case Function::Form::kField:
      return EvaluateField(term, rows);
    case Function::Form::kKernel:
      break;
  }
  return EvaluateKernel(term, rows);
}

absl::StatusOr<Values> EvaluateTerm(const Term& term, const Rows& rows) {
  if (term.literal) return Values{term.literal, true};
  if (term.site.function == nullptr) return EvaluateColumn(term, rows);
  if (term.shared == nullptr || term.shared->terms == 1) return EvaluateCall(term, rows);
  Values& known = term.shared->values;
  if (!known.column) {
    if (rows.chosen != nullptr) return EvaluateCall(term, rows);
    WEIR_ASSIGN_OR_RETURN(known, EvaluateCall(term, rows));
  }
  if (known.constant || rows.chosen == nullptr) return known;
  return Values{Share(known.column->Take(*rows.chosen))};
}

class TermEvaluator final : public Evaluator {
 public:
  TermEvaluator(Term term, SharedTerms shared_terms)
      : term_(std::move(term)), kinships_(std::move(shared_terms)) {}

  absl::StatusOr<ColumnPtr> Evaluate(const Batch& batch) const override {
    absl::StatusOr<Values> evaluated = EvaluateTerm(term_, {batch});
    for (auto& [spelling, shared] : kinships_) shared.values = {};
    WEIR_ASSIGN_OR_RETURN(Values values, std::move(evaluated));
    if (values.constant && batch.rows != 1) {
      if (values.column->memory_bytes() * batch.rows > kMaxTextBytes) return TooMuchText();
      Merger merger(batch.rows);
      merger.Add(std::move(values), AllPositions(batch.rows));
      WEIR_ASSIGN_OR_RETURN(values, merger.Finish(term_.type));
    }
    return std::move(values.column);
  }

 private:
  Term term_;
  mutable SharedTerms kinships_;
};

}  // namespace

Argument ArgumentOf(const proto::Expression& expression) {
  Argument argument{.type = FromProto(expression.type())};
  if (expression.literal().has_integer()) argument.integer = expression.literal().integer();
  if (expression.literal().has_text()) argument.text = expression.literal().text();
  return argument;
}

absl::StatusOr<std::unique_ptr<Evaluator>> Evaluator::Compile(const proto::Expression& expression) {
  SharedTerms shared_terms;
  WEIR_ASSIGN_OR_RETURN(Term term, CompileTerm(expression, shared_terms));
  return std::make_unique<TermEvaluator>(std::move(term), std::move(shared_terms));
}

RowList TrueRows(const Column& truths) {
  const std::span<const int64_t> words = truths.words();
  RowList rows(words.size());
  size_t count = 0;
  for (uint32_t row = 0; row < words.size(); ++row) {
    rows[count] = row;
    count += static_cast<size_t>(words[row] != 0);
  }
  rows.resize(count);
  return rows;
}

}  // namespace weir::expr
