// Savepoints, updates and rescaling, event by event.

#include <filesystem>

#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "jobmanager/store/savepoint.h"
#include "jobmanager/testing/test_world.h"

namespace weir::jobmanager {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Words = std::vector<std::string>;

// Lets the deployment that is on its way to tm-1 begin.
void StopAndRun(TestWorld& world) {
  world.Say("tm-1", "stopped {}");
  world.AllTasksSay("running {}");
}

void Commit(TestWorld& world, int64_t id, const std::string& file = "") {
  world.Acknowledge(id, /*offset=*/id * 10, file);
  world.AllTasksSay(fmt::format("committed {{ checkpoint: {} }}", id));
}

const proto::JobGraph& Deployed(TestWorld& world) { return world["tm-1"].deploy.graph(); }

proto::JobGraph WithLargerWindow() {
  proto::JobGraph graph = PageUvGraph();
  graph.mutable_nodes(1)->mutable_window()->set_size_ms(600'000);
  return graph;
}

// The job runs at parallelism 1 on tm-1, which has two slots.
class JobChangeTest : public testing::Test {
 protected:
  JobChangeTest() {
    world_.Join("tm-1", 2);
    EXPECT_TRUE(world_.Submit(PageUvGraph()).ok());
    world_.AllTasksSay("running {}");
    world_.Heard("tm-1");
  }

  void Cancel() {
    world_.Cancel();
    world_.Say("tm-1", "stopped {}");
  }

  TestWorld world_;
};

TEST_F(JobChangeTest, CheckpointsGoOnBesideASavepointsCopyAndSpareItsFiles) {
  world_.StallCopies(true);
  const auto savepoint = world_.Savepoint();
  Commit(world_, 1, "a1-c1-x.sst");
  for (int id = 2; id <= 4; ++id) {
    world_.Trigger();
    Commit(world_, id, fmt::format("a1-c{}-x.sst", id));
  }
  EXPECT_EQ(world_.Status().checkpoints().latest(), 4);
  world_.StallCopies(false);
  ASSERT_OK(savepoint->value());
  EXPECT_THAT(*world_.storage().List(world_.JobPath("state")), Not(Contains("a1-c1-x.sst")));

  ASSERT_OK_AND_ASSIGN(const RestorePoint point, OpenRestorePoint(savepoint->value()->path()));
  ASSERT_OK(VerifyState(point, PageUvGraph()));
  EXPECT_THAT(point.contents.states(2).sink().GetRepeatedExtension(proto::PendingFile::files),
              IsEmpty());
}

TEST_F(JobChangeTest, AStopHaltsAndFinishesOnlyWithItsSavepoint) {
  const auto failed = world_.Savepoint(/*stop=*/true);
  world_.Acknowledge(1, 0, "a1-c1-x.sst");
  std::filesystem::resize_file(world_.storage().UrlOf(world_.JobPath("state/a1-c1-x.sst")), 1);
  world_.Pass(20'000);
  world_.AllTasksSay("committed { checkpoint: 1 }");
  EXPECT_THAT(failed->value(), FailsWith("a1-c1-x.sst is damaged"));
  EXPECT_EQ(world_.Heard("tm-1"),
            (Words{"trigger 1 on 0 and halt", "complete 1", "abort 1", "trigger 2 on 1"}));
  EXPECT_THAT(*world_.storage().List("savepoints"), IsEmpty());

  const auto stopped = world_.Savepoint(/*stop=*/true);
  Commit(world_, 2);
  Commit(world_, 3);
  EXPECT_EQ(world_.Status().state(), proto::FINISHED);
  EXPECT_EQ(world_.Status().savepoint(), stopped->value()->path());
}

TEST_F(JobChangeTest, AJobThatRestartsWhileItsStopIsCopiedGoesOn) {
  world_.StallCopies(true);
  const auto answer = world_.Savepoint(/*stop=*/true);
  Commit(world_, 1);
  world_.Join("tm-1", 2);
  world_.AllTasksSay("running {}");
  world_.StallCopies(false);
  EXPECT_THAT(answer->value(), FailsWith("was not stopped"));
  EXPECT_EQ(world_.Status().state(), proto::RUNNING);
}

TEST_F(JobChangeTest, AnOlderCheckpointNeedsConsentAndBringsItsPendingFiles) {
  const auto older = world_.Trigger();
  Commit(world_, 1, "a1-c1-x.sst");
  world_.Trigger();
  Commit(world_, 2);
  Cancel();
  const std::string path = older->value()->path();
  proto::JobGraph graph = PageUvGraph();
  EXPECT_THAT(world_.Submit(graph, path), FailsWith("--allow-duplicates"));
  graph.set_allow_duplicates(true);
  graph.mutable_nodes(2)->set_state_name("renamed");
  EXPECT_THAT(world_.Submit(graph, path), FailsWith("may not be committed yet"));
  graph.mutable_nodes(2)->set_state_name("out");
  ASSERT_OK(world_.Submit(graph, path));

  const proto::ToTaskManager::Deploy& deploy = world_["tm-1"].deploy;
  EXPECT_EQ(deploy.states(2).sink().GetExtension(proto::PendingFile::files, 0).final_path(),
            "part-1");
  const std::string copy = world_.JobPath(deploy.states(1).keyed().files(0).path());
  EXPECT_EQ(*world_.storage().ReadFile(copy), "rows");
}

TEST_F(JobChangeTest, AnUpdateThatIsRefusedNeverDisturbsTheTasks) {
  EXPECT_THAT(world_.Update(WithLargerWindow())->value(), FailsWith("--allow-dropped-state"));
  proto::JobGraph graph = PageUvGraph();
  graph.set_key_groups(64);
  EXPECT_THAT(world_.Update(graph, true)->value(),
              FailsWith("128 key groups, and the job now has 64"));
  EXPECT_THAT(world_.Rescale(5)->value(), FailsWith("need 5 slots, and can have 2"));
  EXPECT_THAT(world_.Rescale(129)->value(), FailsWith("128, not to 129"));
  world_.planning = Unavailable("no broker answers");
  EXPECT_THAT(world_.Update(PageUvGraph())->value(), FailsWith("no broker answers"));
  EXPECT_THAT(world_.Heard("tm-1"), IsEmpty());
}

TEST_F(JobChangeTest, AnUpdateThatFailsOnTrialGetsItsDroppedStateBack) {
  for (const bool crash : {false, true}) {
    const auto answer = world_.Update(WithLargerWindow(), /*allow_dropped_state=*/true);
    Commit(world_, crash ? 2 : 1);
    StopAndRun(world_);
    if (crash) {
      world_.RestartJobManager();
      world_.Join("tm-1", 2);
    }
    EXPECT_EQ(Deployed(world_).nodes(1).window().size_ms(), 600'000);
    EXPECT_EQ(world_["tm-1"].deploy.states_size(), 2);
    world_.Say("tm-1", kBadRow);
    StopAndRun(world_);
    if (!crash) {
      EXPECT_THAT(answer->value(), FailsWith("goes on unchanged"));
    }
    EXPECT_EQ(Deployed(world_).nodes(1).window().size_ms(), 300'000);
    EXPECT_EQ(world_["tm-1"].deploy.states_size(), 3);
    EXPECT_THAT(world_.Status().warnings(), Contains(HasSubstr("rolled back: bad row")));
    EXPECT_EQ(world_.Status().restarts(), 0);
  }
}

TEST_F(JobChangeTest, AfterItsFirstCheckpointAnUpdateIsFinal) {
  const auto answer = world_.Update(WithLargerWindow(), /*allow_dropped_state=*/true);
  Commit(world_, 1);
  StopAndRun(world_);
  EXPECT_THAT(world_.Rescale(2)->value(), FailsWith("is being updated"));
  world_.Pass(1'000);
  EXPECT_FALSE(answer->has_value());
  world_.Acknowledge(2);
  ASSERT_OK(answer->value());
  world_.Say("tm-1", kBadRow);
  world_.Say("tm-1", "stopped {}");
  EXPECT_EQ(world_.Status().state(), proto::FAILED);
}

TEST_F(JobChangeTest, ASinkThatMovesIsCommittedUnderItsOldIndexBeforeTheNewPlanRuns) {
  proto::JobGraph graph = PageUvGraph();
  *graph.add_nodes() = graph.nodes(2);
  graph.mutable_nodes(2)->set_name("added");
  graph.mutable_nodes(2)->set_state_name("added");
  world_.Update(graph);
  Commit(world_, 1);
  EXPECT_THAT(world_.settled, IsEmpty());
  world_.Say("tm-1", "stopped {}");
  ASSERT_EQ(world_.settled.size(), 1);
  EXPECT_EQ(world_.settled[0].node, 2);
  EXPECT_EQ(world_.settled[0].attempt.value(), world_["tm-1"].execution.attempt());
  EXPECT_EQ(
      world_.settled[0].restored.at(0).GetExtension(proto::PendingFile::files, 0).final_path(),
      "part-1");
}

TEST_F(JobChangeTest, ARescaleIsDurableAndANewJobManagerWaitsBeforeScalingDown) {
  const auto answer = world_.Rescale(2);
  Commit(world_, 1);
  StopAndRun(world_);
  world_.Pass(1'000);
  world_.Acknowledge(2);
  EXPECT_EQ(answer->value()->parallelism(), 2);

  world_.RestartJobManager();
  world_.Join("tm-1", 1);
  world_.Pass(2'999);
  EXPECT_THAT(world_.Heard("tm-1"), IsEmpty());
  world_.Pass(1);
  EXPECT_EQ(Deployed(world_).parallelism(), 1);
  EXPECT_EQ(world_.Status().wanted_parallelism(), 2);
  EXPECT_EQ(world_.Status().restarts(), 0);
}

TEST(ScalerTest, AJobShrinksAtOnceWaitsBelowItsMinimumAndGrowsOnceSlotsAreStable) {
  TestWorld world;
  for (const char* id : {"tm-1", "tm-2", "tm-3"}) world.Join(id, 1);
  proto::JobGraph graph = PageUvGraph(3);
  graph.set_min_parallelism(2);
  ASSERT_OK(world.Submit(graph));
  world.AllTasksSay("running {}");
  world.Kill("tm-3");
  EXPECT_EQ(Deployed(world).nodes(1).parallelism(), 2);
  world.AllTasksSay("running {}");
  EXPECT_THAT(world.Status().warnings(), Contains(HasSubstr("is 1 short")));
  world.Kill("tm-2");
  EXPECT_THAT(world.Status().why(), HasSubstr("needs 2 slots, and the cluster has 1 free"));

  world.Join("tm-4", 1);
  world.AllTasksSay("running {}");
  world.Heard("tm-1");
  world.Join("tm-5", 1);
  world.Pass(1'999);
  EXPECT_THAT(world.Heard("tm-1"), IsEmpty());
  world.Pass(1);
  Commit(world, 1);
  EXPECT_EQ(world.Heard("tm-1"),
            (Words{"trigger 1 on 0 and halt", "complete 1", "stop", "deploy 4"}));
  EXPECT_EQ(world.Status().parallelism(), 3);
  EXPECT_EQ(world.Status().restarts(), 2);
}

}  // namespace
}  // namespace weir::jobmanager
