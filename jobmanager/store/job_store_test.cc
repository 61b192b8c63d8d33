#include "jobmanager/store/job_store.h"

#include <xxhash.h>

#include "common/base/bytes.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"

namespace weir::jobmanager {
namespace {

class JobStoreTest : public testing::Test {
 protected:
  static proto::JobRecord Record(int64_t attempt) {
    proto::JobRecord record;
    record.set_attempt(attempt);
    return record;
  }
  JobStore Open() const { return {*OpenStorage(folder_.path()), ""}; }

  ScratchFolder folder_;
};

TEST_F(JobStoreTest, LoadsTheNewestRecordAndIgnoresUnfinishedOnes) {
  JobStore store = Open();
  EXPECT_TRUE(absl::IsNotFound(store.Load().status()));
  for (int attempt = 1; attempt <= 12; ++attempt) ASSERT_OK(store.Append(Record(attempt)));
  folder_.Write("log/00000000000000000013.draft-1", "half");
  EXPECT_EQ(Open().Load()->attempt(), 12);
}

TEST_F(JobStoreTest, OfTwoWritersTheSecondLosesEvenWithAnEqualRecord) {
  JobStore first = Open();
  JobStore second = Open();
  ASSERT_OK(first.Append(Record(1)));
  EXPECT_TRUE(absl::IsAborted(second.Append(Record(1))));
}

TEST_F(JobStoreTest, AZombieLosesAlsoWhenItsNumberHasBeenTrimmed) {
  JobStore zombie = Open();
  ASSERT_OK(zombie.Append(Record(1)));
  JobStore successor = Open();
  ASSERT_OK(successor.Load());
  for (int attempt = 2; attempt <= 9; ++attempt) ASSERT_OK(successor.Append(Record(attempt)));
  EXPECT_TRUE(absl::IsAborted(zombie.Append(Record(2))));
  EXPECT_OK(successor.Append(Record(10)));
  EXPECT_EQ(Open().Load()->attempt(), 10);
}

TEST_F(JobStoreTest, TheSweepOfAnEndedJobMakesRoomForItsLastRecord) {
  JobStore store = Open();
  proto::JobRecord ended;
  ended.set_state(proto::CANCELED);
  for (int count = 0; count < 5; ++count) ASSERT_OK(store.Append(ended));
  ASSERT_OK(store.Sweep(ended));
  EXPECT_THAT(*(*OpenStorage(folder_.path()))->List("log"),
              testing::ElementsAre("00000000000000000004", "00000000000000000005"));
}

TEST_F(JobStoreTest, APlanOfAnEarlierReleaseGetsItsExecutionFlags) {
  proto::JobPlan plan;
  proto::Node& source = *plan.mutable_graph()->add_nodes();
  source.set_parallelism(2);
  source.mutable_source()->set_pace_group(1);
  const absl::StatusOr<std::string> name = Open().WritePlan(plan, 1, {});
  ASSERT_OK(name);
  EXPECT_TRUE(Open().ReadPlan(*name)->graph().nodes(0).aligns_watermarks());
}

TEST_F(JobStoreTest, AFolderThatHasVanishedIsNoticed) {
  JobStore store = Open();
  ASSERT_OK(store.Append(Record(1)));
  ASSERT_OK(store.RemoveAll());
  EXPECT_THAT(store.Append(Record(2)), FailsWith("vanished from " + folder_.path()));
}

TEST_F(JobStoreTest, EveryCutAndEveryChangedByteIsNamed) {
  proto::Checkpoint checkpoint;
  checkpoint.set_id(7);
  checkpoint.set_job_id("0123456789abcdef");
  JobStore store = Open();
  ASSERT_OK(store.WriteCheckpoint(checkpoint));
  EXPECT_EQ(store.ReadCheckpoint(CheckpointId(7))->job_id(), checkpoint.job_id());

  const std::string sound = folder_.Read("chk-7/_metadata");
  for (size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] ^= 1;
    for (const std::string& bytes : {changed, sound.substr(0, at)}) {
      const std::string path = folder_.Write("chk-7/_metadata", bytes);
      EXPECT_THAT(store.ReadCheckpoint(CheckpointId(7)), FailsWith(path + " is damaged")) << at;
    }
  }
}

TEST_F(JobStoreTest, AFormatOfALaterReleaseIsRefused) {
  ByteBuffer file;
  file.Append("WEIRCHKP");
  file.AppendFixed(uint32_t{1000});
  file.AppendFixed(XXH3_64bits(file.view().data(), file.view().size()));
  const std::string path = folder_.Write("chk-7/_metadata", file.view());
  EXPECT_THAT(Open().ReadCheckpoint(CheckpointId(7)), FailsWith(path + " has format version 1000"));
}

}  // namespace
}  // namespace weir::jobmanager
