#include <gmock/gmock.h>

#include "common/data/value_text.h"
#include "expr/aggregates/fixed_width_aggregate.h"

namespace weir::expr {
namespace {

TEST(AggregateFunctions, AreInTheOrderOfTheirNumbers) {
  for (int i = 0; i < proto::Aggregate::PLUGIN; ++i) {
    std::string name(AggregateFunctions()[i].name);
    for (char& letter : name)
      letter = letter == ' ' ? '_' : static_cast<char>(std::toupper(letter));
    EXPECT_EQ(name, proto::Aggregate::Function_Name(static_cast<proto::Aggregate::Function>(i)));
  }
}

TEST(FixedWidthAggregate, OnlyItsResultCanOverflow) {
  const auto of = [](proto::Aggregate::Function function, const Type& input, const Type& output,
                     const std::vector<Int128>& values) {
    AggregateSpecs specs;
    proto::Aggregate& spec = *specs.Add();
    spec.set_function(function);
    *spec.add_arguments()->mutable_type() = ToProto(input);
    *spec.mutable_type() = ToProto(output);
    const FixedWidthAggregate::Layout layout(specs, FixedWidthAggregate::Use::kWindows);
    const FixedWidthAggregate& aggregate = *layout.slots[0].aggregate;
    std::vector<int64_t> state(layout.words);
    Column column(input);
    for (const Int128 value : values) {
      column.AppendDecimal(value);
      aggregate.Add(state.data(), &column, column.size() - 1);
    }
    Column result(output);
    const absl::Status status = aggregate.AppendResult(state.data(), result);
    if (!status.ok()) return MessageOf(status).substr(0, MessageOf(status).find(','));
    ByteBuffer text;
    AppendAsPrinted(result, 0, text);
    return std::string(text.view());
  };
  using Spec = proto::Aggregate;
  EXPECT_EQ(of(Spec::SUM, Type::kTinyint, Type::kTinyint, {100, 100}), "overflow: 200");
  EXPECT_EQ(of(Spec::AVG, Type::kTinyint, Type::kTinyint, {100, 101}), "100");
  EXPECT_EQ(of(Spec::SUM, Type::kSmallint, Type::kSmallint, {32'767, 1, -2}), "32766");
  EXPECT_EQ(of(Spec::SUM, Type::kBigint, Type::kBigint, {INT64_MIN, -1}),
            "overflow: -9223372036854775809");
  EXPECT_EQ(of(Spec::AVG, Type::kBigint, Type::kBigint, std::vector<Int128>(100'000, INT64_MIN)),
            "-9223372036854775808");
  EXPECT_EQ(of(Spec::AVG, Type::Decimal(6, 2), Type::Decimal(38, 6), {100, 100, 0}), "0.666667");
  EXPECT_EQ(of(Spec::AVG, Type::Decimal(9, 6), Type::Decimal(38, 6), {-1'000'001, 0}), "-0.500001");
  const Type wide = Type::Decimal(38, 0);
  const Int128 most = PowerOfTen(38) - 1;
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, 1}), "overflow: 1" + std::string(38, '0'));
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, most, most}), "overflow: 3e+38");
  EXPECT_EQ(of(Spec::SUM, wide, wide, {most, most, -most, -most, 7}), "7");
  EXPECT_EQ(of(Spec::AVG, wide, wide, std::vector(200'000, most)), std::string(38, '9'));
}

}  // namespace
}  // namespace weir::expr
