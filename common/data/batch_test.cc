#include "common/data/batch.h"

#include <gmock/gmock.h>

#include "common/data/batch_codec.h"
#include "common/data/key.h"
#include "common/data/value_codec.h"
#include "common/testing/rows.h"
#include "common/testing/status.h"

namespace weir {
namespace {

using ::testing::ElementsAre;

const Schema kSchema = {{"k", Type::kString}, {"v", Type::kDouble}, {"ts", Type::kTimestampLtz}};

Batch Sample() {
  Batch batch = MakeBatch(kSchema, {{"a", 1.5, 10}, {kNull, 2.5, 20}, {"", kNull, 30}});
  batch.times = batch.columns[2];
  batch.watermarks = {{1, 9}, {2, 19}, {3, 29}};
  return batch;
}

TEST(Batch, TakenRowsMeetTheWatermarkThatTheyMetBefore) {
  Batch taken = Sample().Take(RowList{2});
  EXPECT_THAT(Spell(taken), ElementsAre("|null|30"));
  EXPECT_THAT(taken.watermarks, ElementsAre(WatermarkAdvance{0, 9}, WatermarkAdvance{0, 19},
                                            WatermarkAdvance{1, 29}));
  EXPECT_EQ(taken.times, taken.columns[2]);
  taken.CoalesceWatermarks();
  EXPECT_THAT(taken.watermarks, ElementsAre(WatermarkAdvance{0, 19}, WatermarkAdvance{1, 29}));
}

TEST(Batch, SurvivesEncoding) {
  ByteBuffer bytes;
  EncodeBatch(Sample(), bytes);
  ASSERT_OK_AND_ASSIGN(const Batch decoded, DecodeBatch(kSchema, bytes.view()));
  EXPECT_EQ(Spell(decoded), Spell(Sample()));
  EXPECT_EQ(decoded.watermarks, Sample().watermarks);
  EXPECT_EQ(decoded.times, decoded.columns[2]);
}

TEST(Batch, EveryTruncationIsRefused) {
  ByteBuffer bytes;
  EncodeBatch(Sample(), bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(DecodeBatch(kSchema, bytes.view().substr(0, size)), FailsWith("malformed"));
  }
}

TEST(Column, TruncationForgetsNulls) {
  Column column(Type::kString);
  column.AppendString("a");
  column.AppendNull();
  column.Truncate(1);
  column.AppendString("b");
  EXPECT_FALSE(column.may_have_nulls());
  EXPECT_EQ(column.String(1), "b");
}

TEST(ValueCodec, ListsRoundTrip) {
  Column lists(Type::ArrayOf(Type::kString));
  lists.mutable_elements().AppendString("x");
  lists.mutable_elements().AppendNull();
  lists.EndList();
  ByteBuffer bytes;
  EncodeValue(lists, 0, bytes);
  ByteReader in(bytes.view());
  DecodeValue(in, lists);
  EXPECT_EQ(Spell(lists, 1), "[x,null]");
}

TEST(Key, RangesAgreeWithRouting) {
  for (int parallelism = 1; parallelism <= 128; ++parallelism) {
    int next = 0;
    for (int index = 0; index < parallelism; ++index) {
      const KeyGroupRange range = KeyGroupRange::Of({index, parallelism}, 128);
      ASSERT_EQ(range.first, next);
      for (; next < range.end; ++next) ASSERT_EQ(SubtaskOf(next, 128, parallelism), index);
    }
    ASSERT_EQ(next, 128);
  }
}

TEST(Key, TheHashIsPartOfTheCheckpointFormat) { EXPECT_EQ(HashBytes(""), 0x2d06800538d394c2U); }

}  // namespace
}  // namespace weir
