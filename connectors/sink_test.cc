#include "connectors/sink.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <set>

#include "common/testing/rows.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "connectors/stdout/stdout_sink.h"

namespace weir::connectors {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

SinkContext CsvContext() {
  SinkContext context{
      .schema = {{"s", Type::kString}}, .job = JobId("ab12"), .attempt = Attempt(1)};
  context.spec.mutable_format()->set_name("csv");
  return context;
}

Batch Row(const std::string& text) { return MakeBatch({{"s", Type::kString}}, {{text}}); }

class FileSinkTest : public testing::Test {
 protected:
  FileSinkTest() {
    MutableFileOf(context_.spec).set_path(folder_ / "out");
    context_.spec.mutable_format()->set_header(false);
  }

  std::unique_ptr<SinkWriter> Open() { return OpenSink(context_).value(); }

  // Writes one row and takes a checkpoint.
  static proto::SinkState Checkpoint(SinkWriter& writer, const std::string& row, int64_t id) {
    EXPECT_OK(writer.Write(Row(row)));
    const PreparedSink prepared = writer.Prepare(CheckpointId(id)).value();
    EXPECT_OK(prepared.make_durable());
    return prepared.state;
  }

  // The contents of the files, in the order of their names.
  std::vector<std::string> Files(bool hidden) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_ / "out")) {
      names.insert(entry.path().filename());
    }
    std::vector<std::string> contents;
    for (const std::string& name : names) {
      if (name.starts_with('.') == hidden) contents.push_back(folder_.Read("out/" + name));
    }
    return contents;
  }
  std::vector<std::string> Committed() { return Files(false); }
  std::vector<std::string> Pending() { return Files(true); }

  ScratchFolder folder_;
  SinkContext context_ = CsvContext();
};

TEST_F(FileSinkTest, ANoticeCommitsAllUpToItsCheckpoint) {
  std::unique_ptr<SinkWriter> writer = Open();
  Checkpoint(*writer, "a", 9);
  EXPECT_EQ(Checkpoint(*writer, "b", 10).ExtensionSize(proto::PendingFile::files), 2);
  ASSERT_OK(writer->Prepare(CheckpointId(11)));
  Checkpoint(*writer, "c", 12);
  ASSERT_OK(writer->Write(Row("d")));
  EXPECT_THAT(Committed(), IsEmpty());

  ASSERT_OK(writer->Commit(CheckpointId(11)));
  ASSERT_OK(writer->Commit(CheckpointId(10)));
  writer.reset();
  EXPECT_THAT(Committed(), ElementsAre("a\n", "b\n"));
  EXPECT_THAT(Pending(), ElementsAre("c\n"));
}

TEST_F(FileSinkTest, EveryCsvPartHasTheHeader) {
  context_.spec.mutable_format()->clear_header();
  const std::unique_ptr<SinkWriter> writer = Open();
  Checkpoint(*writer, "a", 1);
  Checkpoint(*writer, "b", 2);
  ASSERT_OK(writer->Commit(CheckpointId(2)));
  EXPECT_THAT(Committed(), ElementsAre("s\na\n", "s\nb\n"));
}

TEST_F(FileSinkTest, ARestoreCommitsItsCheckpointAndAZombieChangesNothing) {
  context_.subtask = {1, 2};
  const std::unique_ptr<SinkWriter> zombie = Open();
  const SinkContext zombie_context = context_;
  context_.restored = {{}, Checkpoint(*zombie, "kept", 1)};
  Checkpoint(*zombie, "replayed", 2);
  ASSERT_OK(zombie->Write(Row("replayed too")));

  context_.subtask = {};
  context_.attempt = Attempt(2);
  const std::unique_ptr<SinkWriter> writer = Open();
  EXPECT_THAT(Committed(), ElementsAre("kept\n"));
  EXPECT_THAT(Pending(), IsEmpty());
  Checkpoint(*writer, "new", 3);

  EXPECT_OK(zombie->Commit(CheckpointId(1)));
  EXPECT_FALSE(zombie->Prepare(CheckpointId(3)).ok());
  EXPECT_OK(RecoverSink(zombie_context));
  EXPECT_OK(RecoverSink(context_));
  ASSERT_OK(writer->Commit(CheckpointId(3)));
  EXPECT_THAT(Committed(), ElementsAre("kept\n", "new\n"));
}

TEST_F(FileSinkTest, SinksAndJobsThatShareAFolderLeaveEachOtherAlone) {
  context_.node = 11;
  Checkpoint(*Open(), "other sink", 1);
  context_.node = 1;
  context_.job = JobId("cd34");
  Checkpoint(*Open(), "other job", 1);
  context_.job = JobId("ab12");
  Checkpoint(*Open(), "leftover", 1);

  context_.attempt = Attempt(10);
  ASSERT_OK(RecoverSink(context_));
  EXPECT_THAT(Pending(), UnorderedElementsAre("other sink\n", "other job\n"));
}

TEST_F(FileSinkTest, AReaderMayTakeCommittedFilesAway) {
  const std::unique_ptr<SinkWriter> writer = Open();
  context_.restored = {Checkpoint(*writer, "a", 1)};
  ASSERT_OK(writer->Commit(CheckpointId(1)));
  std::filesystem::remove_all(folder_ / "out");
  context_.attempt = Attempt(2);
  EXPECT_OK(RecoverSink(context_));
}

TEST_F(FileSinkTest, ACommitNeitherOverwritesNorPassesOverALoss) {
  const std::unique_ptr<SinkWriter> writer = Open();
  const proto::PendingFile file =
      Checkpoint(*writer, "a", 1).GetExtension(proto::PendingFile::files, 0);
  folder_.Write(file.final_path().substr(folder_.path().size() + 1), "theirs");
  EXPECT_THAT(writer->Commit(CheckpointId(1)), FailsWith("another file is already named"));
  EXPECT_THAT(Committed(), ElementsAre("theirs"));

  std::filesystem::remove(file.final_path());
  std::filesystem::remove(file.pending_path());
  EXPECT_THAT(writer->Commit(CheckpointId(1)), FailsWith("was removed before it was committed"));
}

TEST_F(FileSinkTest, TheCheckNamesWhatIsInTheWayAndLeavesNoTrace) {
  EXPECT_OK(CheckSink(context_.spec));
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  MutableFileOf(context_.spec).set_path(folder_.Write("file", "") + "/out");
  EXPECT_THAT(CheckSink(context_.spec), FailsWith(folder_ / "file is a file"));
}

TEST(StdoutSinkTest, PrintsAtOnceUnderOneHeaderUntilTheReaderGoes) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const std::unique_ptr<SinkWriter> first = OpenStdoutSink(CsvContext(), ends[1]).value();
  const std::unique_ptr<SinkWriter> second = OpenStdoutSink(CsvContext(), ends[1]).value();
  ASSERT_OK(second->Write(Row("a")));
  ASSERT_OK(first->Write(Row("b")));
  std::string text(100, '\0');
  text.resize(read(ends[0], text.data(), text.size()));
  EXPECT_EQ(text, "s\na\nb\n");

  close(ends[0]);
  const auto handler = std::signal(SIGPIPE, SIG_IGN);
  EXPECT_TRUE(IsPermanent(first->Write(Row("c"))));
  std::signal(SIGPIPE, handler);
  close(ends[1]);
}

}  // namespace
}  // namespace weir::connectors
