#include <gmock/gmock.h>

#include "operators/testing/pairs.h"

namespace weir::operators {
namespace {

using ::testing::ElementsAre;

TEST(Unnest, NumbersElementsAndPadsEmptyLists) {
  const Schema input = {{"list", Type::ArrayOf(Type::kBigint)}};
  OperatorHarness unnest(
      PlanOf("unnest {outer: true ordinality: true collection " + ColumnText(input, 0) + "}", input,
             Concatenated(input, kPairs)),
      kPlannedNode, 1 << 20);
  std::vector<Column> columns = MakeColumns(input);
  for (const int value : {7, 8}) columns[0].mutable_elements().AppendInt(value);
  columns[0].EndList();
  columns[0].EndList();
  columns[0].AppendNull();
  Batch batch = Batch::Of(std::move(columns), 3);
  batch.kinds = {RowKind::kDelete, RowKind::kInsert, RowKind::kInsert};
  unnest.Send(batch);
  EXPECT_THAT(unnest.output().rows,
              ElementsAre("[7,8]|7|1", "[7,8]|8|2", "[]|null|null", "null|null|null"));
  EXPECT_EQ(unnest.output().kinds[1], RowKind::kDelete);
}

}  // namespace
}  // namespace weir::operators
