// Compares the structures under the store with a plain map.

#include "state/store/mirror.h"

#include <unistd.h>

#include <map>
#include <set>

#include <gmock/gmock.h>

#include "common/testing/chance.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "state/memory_budget.h"
#include "state/pointer_index.h"
#include "state/state_store.h"

namespace weir::state {
namespace {

using StateModel = std::map<std::string, std::optional<std::string>>;

TEST(ChangeSet, SortsKeysWithLongBeginningsInCommon) {
  Chance chance(1);
  ChangeSet changes;
  StateModel model;
  for (int step = 0; step < 20'000; ++step) {
    std::string key(chance.OneIn(20) ? 300 : chance.Between(0, 3) * 7, 'k');
    for (int64_t left = chance.Between(0, 5); left > 0; --left) {
      key += static_cast<char>(chance.Between(-1, 1));
    }
    if (chance.OneIn(4)) {
      changes.Delete(key);
      model[key].reset();
    } else {
      changes.Put(key, model[key].emplace(std::to_string(step)));
    }
  }
  std::vector<StateModel::value_type> visited;
  ASSERT_OK(changes.ForEachSorted([&](std::string_view key, std::optional<std::string_view> value) {
    visited.emplace_back(key, value);
    return absl::OkStatus();
  }));
  EXPECT_TRUE(std::ranges::equal(visited, model));
}

TEST(PointerIndex, FindsWhatItHoldsWhenHashesCollideAndWrap) {
  struct Thing {
    uint32_t hash;
  };
  Chance chance(1);
  std::vector<Thing> things(300);
  for (Thing& thing : things) thing.hash = static_cast<uint32_t>(chance.Between(-40, 40));
  PointerIndex<Thing> index;
  std::set<Thing*> model;
  for (int step = 0; step < 5000; ++step) {
    Thing* const thing = &things[chance.Between(0, std::ssize(things) - 1)];
    ASSERT_EQ(index.Find(thing->hash, [&](const Thing& other) { return &other == thing; }),
              model.contains(thing) ? thing : nullptr);
    model.insert(thing).second ? index.Insert(thing) : (model.erase(thing), index.Erase(thing));
    if (step % 1000 == 999) {
      index.Retain([&](Thing* each) { return chance.OneIn(8) || model.erase(each) == 0; });
      index.Trim();
    }
    ASSERT_EQ(index.size(), model.size());
  }
}

TEST(HashedRun, TellsKeysOfOneHashApartAndNoticesDamage) {
  const ScratchFolder folder;
  ASSERT_OK_AND_ASSIGN(PosixFile file, PosixFile::CreateNameless(folder / "run"));
  const int descriptor = file.descriptor();
  HashedRun run(std::move(file), {2, 4}, 1000);
  ASSERT_OK(run.Append({.hash = 7, .key = "a", .value = "1"}));
  ASSERT_OK(run.Append({.hash = 7, .key = "b", .value = "2"}));
  ASSERT_OK(run.Finish());
  ByteBuffer buffer;
  EXPECT_EQ(run.Find(7, "b", buffer)->value().value, "2");
  EXPECT_FALSE(run.Find(7, "c", buffer)->has_value());

  ASSERT_EQ(pwrite(descriptor, "x", 1, 9), 1);
  EXPECT_THAT(run.Find(7, "a", buffer), FailsWith("does not hold what was written"));
}

TEST(Mirror, AnswersAsTheDatabaseWhileItGrowsAndMerges) {
  constexpr size_t kLimitBytes = 4000;
  const ScratchFolder folder;
  const MemoryBudget memory(8 << 20, 1);
  const std::atomic<bool> stopping = false;
  ASSERT_OK_AND_ASSIGN(const std::unique_ptr<StateStore> store,
                       StateStore::Open({.folder = folder / "state",
                                         .key_groups = {2, 6},
                                         .cache = memory.block_cache(),
                                         .stopping = &stopping},
                                        {}, CheckpointId()));
  store->LimitMemory([] { return kLimitBytes; });
  Chance chance(1);
  const auto some_key = [&] {
    const int64_t number = chance.Between(0, 8000);
    const StateTag tag = number % 50 == 7 ? StateTag::kEventTimer : StateTag::kRecords;
    return fmt::format("{}{:{}}", StatePrefix(2 + static_cast<int>(number % 4), tag).view(), number,
                       number % 500 == 0 ? HashedRun::kMaxBytes : 1);
  };
  StateModel model;
  for (int round = 0; round < 40; ++round) {
    ChangeSet changes;
    for (int64_t left = round == 0 ? 8000 : chance.Between(1, 900); left > 0; --left) {
      const std::string key = some_key();
      if (chance.OneIn(4)) {
        changes.Delete(key);
        model[key].reset();
      } else {
        const size_t size = chance.OneIn(200) ? HashedRun::kMaxBytes + chance.Between(0, 1)
                                              : chance.Between(0, 1200);
        changes.Put(key, model[key].emplace(size, static_cast<char>(left)));
      }
    }
    ASSERT_OK(store->Write(std::move(changes)));
    for (int read = 0; read < 300; ++read) {
      const std::string key = some_key();
      ASSERT_OK_AND_ASSIGN(const std::optional<std::string> value, store->Get(key));
      ASSERT_TRUE(value == model[key]) << "round " << round;
    }
    ASSERT_LT(store->memory_bytes(), 2 * kLimitBytes);
  }
  EXPECT_GT(store->memory_bytes(), 0);
}

}  // namespace
}  // namespace weir::state
