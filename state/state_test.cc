#include <filesystem>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "common/data/key_table.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "state/memory_budget.h"
#include "state/state_store.h"
#include "state/store/work_folder.h"
#include "state/timer_queue.h"

namespace weir::state {
namespace {

std::string Key(int group, std::string_view name) {
  return std::string(StatePrefix(group, StateTag::kWindows).view()).append(name);
}

class Store : public ::testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<StateStore>> Open(
      KeyGroupRange groups, const std::vector<proto::KeyedState>& from = {}) {
    return StateStore::Open({.folder = folder_ / fmt::format("local-{}", ++opened_),
                             .key_groups = groups,
                             .cache = memory_.block_cache(),
                             .recovery_cache = recovery_cache_,
                             .attempt = Attempt(opened_),
                             .stopping = &stopping_},
                            from, CheckpointId(1));
  }

  static void Put(StateStore& store, const std::string& key, std::string_view value) {
    ChangeSet changes;
    changes.Put(key, "overwritten");
    changes.Put(key, value);
    ASSERT_OK(store.Write(std::move(changes)));
  }

  static proto::KeyedState Snapshot(StateStore& store, int64_t id, int64_t base) {
    proto::KeyedState state;
    EXPECT_OK((*store.Snapshot(CheckpointId(id), CheckpointId(base), absl::OkStatus))(state));
    return state;
  }

  static std::set<std::string> Paths(const proto::KeyedState& state) {
    std::set<std::string> paths;
    for (const proto::StateFile& file : state.files()) paths.insert(file.path());
    return paths;
  }

  ScratchFolder folder_;
  std::shared_ptr<Storage> storage_ = *OpenStorage(folder_ / "storage");
  std::shared_ptr<LocalRecoveryCache> recovery_cache_ =
      std::make_shared<LocalRecoveryCache>(folder_ / "cache", storage_);
  MemoryBudget memory_{64 << 20, 1};
  std::atomic<bool> stopping_ = false;
  int opened_ = 0;
};

TEST_F(Store, ASnapshotHoldsExactlyTheWritesBeforeIt) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open({0, 4}));
  Put(*store, Key(1, "a"), "before");
  const StateStore::Upload upload = *store->Snapshot(CheckpointId(1), {}, absl::OkStatus);
  Put(*store, Key(1, "a"), "after");
  EXPECT_EQ(*store->Get(Key(1, "a")), "after");
  proto::KeyedState state;
  ASSERT_OK(upload(state));

  ASSERT_OK_AND_ASSIGN(const auto restored, Open({0, 4}, {state}));
  EXPECT_EQ(*restored->Get(Key(1, "a")), "before");
}

TEST_F(Store, ABarrierDoesNotWaitForTheWriteBeforeIt) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open({0, 4}));
  std::promise<void> barrier_has_passed;
  ASSERT_OK(store->Write({}, [&](ChangeSet& changes) {
    barrier_has_passed.get_future().wait();
    changes.Put(Key(1, "a"), "spilled");
    changes.Put(Key(1, "b"), "spilled");
  }));
  const StateStore::Upload upload = *store->Snapshot(CheckpointId(1), {}, [&] {
    Put(*store, Key(1, "b"), "at the barrier");
    return absl::OkStatus();
  });
  barrier_has_passed.set_value();
  proto::KeyedState state;
  ASSERT_OK(upload(state));

  ASSERT_OK_AND_ASSIGN(const auto restored, Open({0, 4}, {state}));
  EXPECT_EQ(*restored->Get(Key(1, "a")), "spilled");
  EXPECT_EQ(*restored->Get(Key(1, "b")), "at the barrier");
}

TEST_F(Store, OnlyTheFilesOfTheNamedBaseAreShared) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open({0, 4}));
  Put(*store, Key(1, "a"), "1");
  const proto::KeyedState first = Snapshot(*store, 1, 0);
  Put(*store, Key(2, "b"), "2");
  const proto::KeyedState failed = Snapshot(*store, 2, 1);
  const proto::KeyedState third = Snapshot(*store, 3, 1);

  ASSERT_EQ(third.files_size(), 2);
  EXPECT_THAT(Paths(third), ::testing::IsSupersetOf(Paths(first)));
  EXPECT_NE(Paths(third), Paths(failed));

  ASSERT_OK_AND_ASSIGN(const auto restored, Open({0, 4}, {first}));
  EXPECT_EQ(Paths(Snapshot(*restored, 4, 1)), Paths(first));
}

TEST_F(Store, RescalingTakesOnlyItsOwnKeyGroups) {
  std::vector<proto::KeyedState> states;
  for (const int first : {0, 2}) {
    ASSERT_OK_AND_ASSIGN(const auto store, Open({first, first + 2}));
    for (const int group : {first, first + 1}) Put(*store, Key(group, "k"), "v");
    states.push_back(Snapshot(*store, 1, 0));
  }
  ASSERT_OK_AND_ASSIGN(const auto middle, Open({1, 3}, states));
  for (int group = 0; group < 4; ++group) {
    EXPECT_EQ(middle->Get(Key(group, "k"))->has_value(), group == 1 || group == 2) << group;
  }
}

TEST_F(Store, ADamagedFileIsNamedAndNeverRestored) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open({0, 4}));
  Put(*store, Key(1, "a"), "1");
  const proto::KeyedState state = Snapshot(*store, 1, 0);
  const std::string name = "storage/" + state.files(0).path();
  std::string bytes = folder_.Read(name);

  recovery_cache_->KeepOnly({}, {Attempt(1), CheckpointId(1)});
  bytes[0] ^= 1;
  const std::string path = folder_.Write(name, bytes);
  EXPECT_THAT(Open({0, 4}, {state}), FailsWith(path + " is damaged: its checksum"));
  folder_.Write(name, bytes.substr(1));
  EXPECT_THAT(Open({0, 4}, {state}), FailsWith(path + " is damaged: it has"));
  std::filesystem::remove(path);
  EXPECT_THAT(Open({0, 4}, {state}), FailsWith(path + " is missing"));
}

TEST_F(Store, ARestoreTakesTheFilesThatAreStillHereUnlessTheyAreDamaged) {
  ASSERT_OK_AND_ASSIGN(auto store, Open({0, 4}));
  Put(*store, Key(1, "a"), "1");
  const proto::KeyedState state = Snapshot(*store, 1, 0);
  store.reset();
  recovery_cache_->KeepOnly(Paths(state), {Attempt(1), CheckpointId(1)});

  const std::string path = state.files(0).path();
  std::filesystem::rename(folder_ / "storage", folder_ / "away");
  ASSERT_OK_AND_ASSIGN(store, Open({0, 4}, {state}));
  EXPECT_EQ(*store->Get(Key(1, "a")), "1");
  store.reset();

  std::filesystem::rename(folder_ / "away", folder_ / "storage");
  folder_.Write("cache" + path.substr(path.find('/')), "rotten");
  ASSERT_OK_AND_ASSIGN(store, Open({0, 4}, {state}));
  EXPECT_EQ(*store->Get(Key(1, "a")), "1");
}

TEST_F(Store, TimersComeInOrderHoweverFewStayInMemory) {
  ASSERT_OK_AND_ASSIGN(const auto store, Open({0, 4}));
  ChangeSet changes;
  TimerQueue queue(StateTag::kEventTimer, *store, changes);
  ASSERT_OK(queue.Open());
  std::set<std::pair<int64_t, std::string>> model;
  std::mt19937 random(7);
  for (int step = 0; step < 120'000 || !model.empty(); ++step) {
    if (step < 120'000 && random() % 4 != 0) {
      // Most crowd into two buckets, and some are equal.
      const int64_t range = random() % 4 == 0 ? 20'000 : 100;
      const int64_t time = static_cast<int64_t>(random() % range) - 50;
      const std::string owner =
          Key(static_cast<int>(random() % 4), std::to_string(random() % 1000));
      queue.Add(time, owner);
      model.emplace(time, owner);
    } else if (!model.empty()) {
      ASSERT_OK_AND_ASSIGN(const TimerQueue::Timer timer, queue.Pop());
      const auto [time, owner] = model.extract(model.begin()).value();
      ASSERT_TRUE(timer.time == time && timer.owner == owner) << step;
    }
    if (step % 5000 == 0) {
      queue.WriteBack();
      ASSERT_OK(store->Write(std::exchange(changes, {})));
    }
    if (step % 50'000 == 0) {
      queue.Shrink(1'000);
      ASSERT_LE(queue.memory_bytes(), 1'000);
    }
  }
  EXPECT_EQ(queue.head(), nullptr);
  EXPECT_EQ(queue.memory_bytes(), 0);

  ASSERT_OK(store->Write(std::exchange(changes, {})));
  ASSERT_OK(queue.Open());
  EXPECT_EQ(queue.head(), nullptr) << "a timer that has rung is still stored";
}

TEST(KeyTable, ComparesEntriesWholeWhenHashesCollide) {
  KeyTable table;
  EXPECT_EQ(table.Insert("a", 7).id, 0);
  EXPECT_EQ(table.Insert("b", 7).id, 1);
  EXPECT_EQ(table.Insert("a", 7, /*tag=*/1).id, 2);
  EXPECT_FALSE(table.Insert("b", 7).is_new);
}

TEST(PackedEntries, DropsRepeatsAndKeepsTheOrder) {
  std::mt19937 random(3);
  for (const int kinds : {1, 30, 5000}) {
    PackedEntries entries;
    std::vector<std::pair<uint32_t, std::string>> firsts;
    std::set<std::pair<uint32_t, std::string>> seen;
    for (int i = 0; i < 2000; ++i) {
      const size_t kind = random() % kinds;
      const std::pair<uint32_t, std::string> entry(
          random() % 2, std::string(kind % 23, '.') + std::to_string(kind));
      entries.Add(entry.first, entry.second);
      if (seen.insert(entry).second) firsts.push_back(entry);
    }
    entries.DropRepeats();
    std::vector<std::pair<uint32_t, std::string>> left;
    left.reserve(entries.size());
    for (uint32_t id = 0; id < entries.size(); ++id)
      left.emplace_back(entries.tag(id), entries.at(id));
    EXPECT_EQ(left, firsts);
  }
}

TEST(WorkFolder, RemovesAbandonedOnesAndNothingElse) {
  const ScratchFolder parent;
  const std::string abandoned = parent.Write("weir-work-0123456789abcdef/file", "");
  const std::string foreign = parent.Write("weir-work-notes/file", "");
  ASSERT_OK_AND_ASSIGN(const auto first, WorkFolder::Create(parent.path()));
  ASSERT_OK_AND_ASSIGN(const auto second, WorkFolder::Create(parent.path()));
  EXPECT_FALSE(std::filesystem::exists(abandoned));
  EXPECT_TRUE(std::filesystem::exists(foreign));
  EXPECT_TRUE(std::filesystem::exists(first->path()));
}

}  // namespace
}  // namespace weir::state
