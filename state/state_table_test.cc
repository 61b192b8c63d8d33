#include "state/state_table.h"

#include <map>

#include <gmock/gmock.h>

#include "common/testing/chance.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "state/memory_budget.h"
#include "state/sorted_map.h"

namespace weir::state {
namespace {

class Table : public ::testing::Test {
 protected:
  ScratchFolder folder_;
  MemoryBudget memory_{64 << 20, 1};
  std::atomic<bool> stopping_ = false;
  std::unique_ptr<StateStore> store_ = *StateStore::Open({.folder = folder_ / "state",
                                                          .key_groups = {0, 1},
                                                          .cache = memory_.block_cache(),
                                                          .stopping = &stopping_},
                                                         {}, CheckpointId());
};

TEST_F(Table, ARecordThatIsPinnedDuringASpillReachesTheNextCheckpoint) {
  {
    StateTable table(*store_, 1 << 20);
    StateRecord pinned = table.Open({.bytes = "a"}, {});
    int64_t& value = pinned.Edit<int64_t>();
    table.SetLimit(0);
    value = 7;
    pinned = {};
    table.WriteBack();
  }
  EXPECT_EQ(StateTable(*store_, 1 << 20).Find({.bytes = "a"}, {}).Read<int64_t>(), 7);
}

TEST_F(Table, AChangedRecordThatIsPinnedAtABarrierIsFatal) {
  StateTable table(*store_, 1 << 20);
  StateRecord pinned = table.Open({.bytes = "a"}, {});
  table.WriteBack();
  pinned.Edit<int64_t>() = 7;
  EXPECT_DEATH(table.WriteBack(), "no_changed_record_is_pinned");
}

TEST_F(Table, ASortedMapAgreesWithAModelBeyondMemory) {
  StateTable table(*store_, 200'000);
  Chance chance(1);
  std::map<std::string, std::string> model;
  const auto same = [&](const SortedMap::Cursor& cursor, auto entry) {
    return entry == model.end()
               ? !cursor
               : cursor && cursor.key() == entry->first && cursor.value() == entry->second;
  };
  for (int step = 0; step < 12'000; ++step) {
    SortedMap map(table, {}, 0);
    const std::string key =
        std::to_string(chance.Between(0, 4000)) + std::string(chance.Between(0, 1) * 200, 'k');
    const auto from = model.lower_bound(key);
    ASSERT_TRUE(same(map.Before(key), from == model.begin() ? model.end() : std::prev(from)))
        << step;
    SortedMap::Cursor cursor = map.From(key);
    ASSERT_TRUE(same(cursor, from)) << step;
    if (chance.Between(0, 12'000) > step) {
      map.Put(key,
              model[key] = std::string(chance.OneIn(100) ? 5000 : chance.Between(0, 200), 'v'));
    } else if (cursor) {
      cursor.Erase();
      ASSERT_TRUE(same(cursor, model.erase(from))) << step;
    }
    ASSERT_LT(table.memory_bytes(), 250'000);
  }
  SortedMap map(table, {}, 0);
  auto entry = model.begin();
  for (auto cursor = map.First(); cursor; cursor.Erase()) ASSERT_TRUE(same(cursor, entry++));
  EXPECT_TRUE(entry == model.end() && map.empty());
  EXPECT_FALSE(store_->untouched());
  EXPECT_OK(table.status());
}

}  // namespace
}  // namespace weir::state
