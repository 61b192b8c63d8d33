// What SQL's functions mean is tested from their text, in planner/binder/expression_test.cc.
#include "expr/evaluator.h"

#include "common/testing/rows.h"
#include "common/testing/status.h"
#include "expr/kernel.h"
#include "proto/expression.pb.h"

namespace weir::expr {
namespace {

proto::Expression ColumnOf(int index, Type::Kind kind) {
  proto::Expression column;
  *column.mutable_type() = ToProto(Type(kind));
  column.set_column(index);
  return column;
}

proto::Expression CallOf(const std::string& name, Type::Kind kind, proto::Expression argument) {
  proto::Expression call;
  *call.mutable_type() = ToProto(Type(kind));
  call.mutable_call()->set_function(name);
  *call.mutable_call()->add_arguments() = std::move(argument);
  return call;
}

TEST(Evaluator, SharesABareColumn) {
  const Batch batch = MakeBatch({{"k", Type::kString}}, {{"a"}, {"b"}});
  ASSERT_OK_AND_ASSIGN(const auto evaluator, Evaluator::Compile(ColumnOf(0, Type::kString)));
  EXPECT_EQ(*evaluator->Evaluate(batch), batch.columns[0]);
}

TEST(Evaluator, SelectsTrueRowsAndNotUnknownOnes) {
  const Batch batch = MakeBatch({{"b", Type::kBoolean}}, {{false}, {kNull}, {true}, {false}});
  ASSERT_OK_AND_ASSIGN(
      const auto evaluator,
      Evaluator::Compile(CallOf("not", Type::kBoolean, ColumnOf(0, Type::kBoolean))));
  EXPECT_EQ(TrueRows(**evaluator->Evaluate(batch)), (RowList{0, 3}));
}

TEST(Evaluator, RefusesAPlanThatItCannotRun) {
  EXPECT_THAT(Evaluator::Compile(CallOf("soundex", Type::kString, ColumnOf(0, Type::kString))),
              FailsWith("this release has no function soundex(string)"));
  // Conversions are the planner's to add.
  EXPECT_THAT(Evaluator::Compile(CallOf("sqrt", Type::kDouble, ColumnOf(0, Type::kInt))),
              FailsWith("no function sqrt(int)"));

  ASSERT_OK_AND_ASSIGN(const auto evaluator, Evaluator::Compile(ColumnOf(0, Type::kString)));
  EXPECT_THAT(evaluator->Evaluate(MakeBatch({{"v", Type::kInt}}, {{1}})),
              FailsWith("no such column"));
}

TEST(Evaluator, CallsAFunctionThatWasRegisteredLater) {
  RegisterFunction({"twice", {Type::kBigint}, Type::kBigint, [](const Call& call) {
                      return MapRows<int64_t>(call, [](int64_t x) { return 2 * x; });
                    }});
  ASSERT_OK_AND_ASSIGN(
      const auto evaluator,
      Evaluator::Compile(CallOf("twice", Type::kBigint, ColumnOf(0, Type::kBigint))));
  EXPECT_EQ((*evaluator->Evaluate(MakeBatch({{"v", Type::kBigint}}, {{21}})))->Int(0), 42);
}

}  // namespace
}  // namespace weir::expr
