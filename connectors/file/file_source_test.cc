#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"
#include "connectors/file/spec.h"
#include "connectors/source_harness.h"

namespace weir::connectors {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Supply = SplitReader::Supply;

std::string Rows(int first, int end) {
  std::string text;
  for (int n = first; n < end; ++n) text += fmt::format("{{\"n\":{}}}\n", n);
  return text;
}

class FileSourceTest : public testing::Test {
 protected:
  FileSourceTest() {
    source_.schema = {{"n", Type::kInt}};
    MutableFileOf(source_.spec).set_path(folder_.path());
  }

  Lines Names(std::string_view pattern) {
    MutableFileOf(source_.spec).set_path(folder_ / pattern);
    const auto splits = PlanSplits(source_.spec, 1, source_.clock);
    if (!splits.ok()) return {MessageOf(splits.status())};
    Lines names;
    for (const proto::Split& split : *splits) {
      EXPECT_EQ(split.ordinal(), names.size());
      names.push_back(split.name());
    }
    return names;
  }

  ScratchFolder folder_;
  SourceHarness source_;
};

TEST_F(FileSourceTest, FindsFilesByNameFolderOrGlob) {
  for (const char* name : {"d[1]/b.json", "d[1]/a.json", "d[1]/x/c.json", "d[1]/x/d.csv",
                           "d[1]/_SUCCESS", "d[1]/.tmp/e.json", "d[1]/\xff\n"}) {
    folder_.Write(name, "");
  }
  std::filesystem::create_directory_symlink(folder_ / "d[1]", folder_ / "d[1]/x/loop");
  EXPECT_THAT(Names("d[1]/"), ElementsAre("a.json", "b.json", "x/c.json", "x/d.csv", "\\xff\\n"));
  EXPECT_THAT(Names("d[1]/x/d.csv"), ElementsAre("d.csv"));
  EXPECT_THAT(Names("d[1]/[a-c].js?n"), ElementsAre("a.json", "b.json"));
  EXPECT_THAT(Names("d[1]/*/*.json"), ElementsAre("x/c.json"));
  EXPECT_THAT(Names("d[1]/**/*.json"), ElementsAre("a.json", "b.json", "x/c.json"));
  EXPECT_THAT(Names("d[1]/_*"), ElementsAre("_SUCCESS"));
  EXPECT_THAT(Names("*.txt"), ElementsAre(HasSubstr("no file at " + folder_ / "*.txt")));
}

TEST_F(FileSourceTest, RefusesWhatItCannotRead) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(Names("pipe"), ElementsAre(HasSubstr("is a pipe or a device")));

  MutableFileOf(source_.spec).set_path(folder_.Write("in", "PK\x03\x04"));
  EXPECT_THAT(source_.ReadAll(), ElementsAre(HasSubstr("is a zip archive")));
  std::string packed = Gzip(Rows(0, 100));
  folder_.Write("in", packed.substr(0, packed.size() - 1));
  EXPECT_THAT(source_.ReadAll(), ElementsAre(HasSubstr("ends in the middle of its gzip data")));
  packed[packed.size() - 6] ^= 1;
  folder_.Write("in", packed);
  EXPECT_THAT(source_.ReadAll(), ElementsAre(HasSubstr("is damaged")));
}

TEST_F(FileSourceTest, ResumesAMendedFileButNotAnotherOne) {
  folder_.Write("in", Rows(0, 1000) + "oops\n");
  ASSERT_OK(source_.Start());
  ASSERT_OK(source_.ReadRound(999));
  const std::vector<proto::Split> checkpoint = source_.Snapshot();
  const auto resume = [&](const std::string& contents) {
    folder_.Write("in", contents);
    EXPECT_OK(source_.Restore(checkpoint));
    return source_.Drain();
  };
  EXPECT_THAT(resume(Rows(0, 1001) + "!").value(),
              ElementsAre("999", "1000", StartsWith("! in line 1002:")));
  EXPECT_THAT(resume(Rows(0, 998)), FailsWith("has shrunk since it was read up to line 1000"));
  EXPECT_THAT(resume(Rows(0, 500)), FailsWith("has shrunk"));
  EXPECT_THAT(resume(Rows(1, 2000)), FailsWith("has been replaced"));
  EXPECT_THAT(resume(Rows(0, 500) + Rows(501, 2000)), FailsWith("has been replaced"));
}

TEST_F(FileSourceTest, InterleavesMoreFilesThanItCanKeepOpen) {
  constexpr int kFiles = 100;
  for (int i = 0; i < kFiles; ++i) {
    const std::string text = Rows(i, i + 1) + Rows(kFiles + i, kFiles + i + 1);
    folder_.Write(fmt::format("{:03}", i), i % 2 == 0 ? text : Gzip(text));
  }
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto descriptors_before = descriptors();
  source_.buffer_bytes = 1;
  ASSERT_OK(source_.Start());
  for (const int first : {0, kFiles}) {
    ASSERT_OK_AND_ASSIGN(const Lines rows, source_.ReadRound(1));
    ASSERT_EQ(rows.size(), kFiles);
    for (int i = 0; i < kFiles; ++i) EXPECT_EQ(rows[i], std::to_string(first + i));
    EXPECT_EQ(descriptors(), descriptors_before);
  }
  EXPECT_THAT(source_.Drain().value(), IsEmpty());
}

class WatchTest : public FileSourceTest {
 protected:
  WatchTest() { MutableFileOf(source_.spec).set_watch(true); }

  void Append(std::string_view name, std::string_view text) {
    std::ofstream(folder_ / name, std::ios::app | std::ios::binary) << text;
  }

  Lines After(int64_t span_ms) {
    source_.clock.Advance(span_ms);
    const absl::StatusOr<Lines> lines = source_.Drain();
    return lines.ok() ? *lines : Lines{"!! " + MessageOf(lines.status())};
  }

  // What comes of a file that grows a byte at a time, with a restore now and then.
  Lines Trickle(std::string_view contents) {
    std::filesystem::remove(folder_ / "in");
    EXPECT_OK(source_.Start());
    Lines lines;
    for (size_t i = 0; i < contents.size(); ++i) {
      Append("in", contents.substr(i, 1));
      if (i % 5 == 0) {
        EXPECT_OK(source_.Restore(source_.Snapshot()));
      }
      std::ranges::move(After(1000), std::back_inserter(lines));
    }
    return lines;
  }
};

TEST_F(WatchTest, AFileThatIsStillBeingWrittenLosesAndSplitsNothing) {
  for (const std::string& contents :
       {std::string("{\"n\":12}\r\n{\"x\":{},\"n\":34}"), Gzip("{\"n\":12}\n") + Gzip("{\"n\":34}"),
        std::string("\ufeff[\n{\"n\":12},\n{\"n\":34}\n]\n"),
        std::string("{\n \"n\": 12\n}\n{\n \"n\": 34\n}")}) {
    EXPECT_THAT(Trickle(contents), ElementsAre("12", "34")) << contents;
  }
  source_.spec.mutable_format()->set_name("csv");
  EXPECT_THAT(Trickle("Title\r\nx;n\r\n\"a\nb\";12\r\n;34\r\n"), ElementsAre("12", "34"));
}

TEST_F(WatchTest, AFileThatLiesStillIsDormantUntilItGrows) {
  ASSERT_OK(source_.Start());
  EXPECT_THAT(source_.Warnings(), ElementsAre(HasSubstr("There is no file at")));
  Append("a", Rows(0, 1) + "{\"n\":");
  EXPECT_THAT(After(1000), ElementsAre("0"));
  EXPECT_EQ(source_.splits()[0]->supply(), Supply::kCaughtUp);
  EXPECT_THAT(After(5000), IsEmpty());
  EXPECT_EQ(source_.splits()[0]->supply(), Supply::kDormant);
  EXPECT_THAT(source_.Warnings(),
              ElementsAre("Waiting for more of a: the record on line 2 has no end yet."));
  Append("a", "1}\n");
  EXPECT_THAT(After(1000), ElementsAre("1"));
  EXPECT_THAT(source_.Warnings(), IsEmpty());
}

TEST_F(WatchTest, EachNewFileGoesToOneSubtask) {
  for (int i = 0; i < 20; ++i) Append(std::to_string(i), Rows(i, i + 1));
  std::vector<proto::Split> checkpoint;
  size_t rows = 0;
  for (int index = 0; index < 3; ++index) {
    source_.subtask = {index, 3};
    ASSERT_OK(source_.Restore({}));
    rows += After(0).size();
    std::ranges::move(source_.Snapshot(), std::back_inserter(checkpoint));
  }
  EXPECT_EQ(rows, 20);
  EXPECT_EQ(checkpoint.size(), 20);

  source_.subtask = {};
  Append("7", Rows(20, 21));
  ASSERT_OK(source_.Restore(checkpoint));
  EXPECT_THAT(After(0), ElementsAre("20"));
}

TEST_F(WatchTest, AFileMayBeRemovedOnlyOnceItIsRead) {
  Append("a", Rows(0, 3));
  ASSERT_OK(source_.Start());
  ASSERT_OK(source_.ReadRound(1));
  const std::vector<proto::Split> midway = source_.Snapshot();
  EXPECT_THAT(After(0), ElementsAre("1", "2"));
  std::filesystem::remove(folder_ / "a");
  EXPECT_THAT(After(1000), IsEmpty());
  ASSERT_OK(source_.Restore(source_.Snapshot()));
  EXPECT_THAT(After(1000), IsEmpty());

  EXPECT_THAT(source_.Restore(midway), FailsWith("is gone, but had been read only up to line 2"));
}

TEST_F(WatchTest, AFileThatGrowsAndGoesBetweenTwoScansFailsTheJob) {
  Append("a", Rows(0, 1));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0"));
  Append("a", Rows(1, 2));
  std::filesystem::remove(folder_ / "a");
  EXPECT_THAT(After(1000), ElementsAre(HasSubstr("is gone, but had been read only up to line 2")));
}

TEST_F(WatchTest, AFileThatGrewWhileTheJobWasStoppedIsNotYetRead) {
  Append("a", Rows(0, 1));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0"));
  Append("a", Rows(1, 2));
  ASSERT_OK(source_.Restore(source_.Snapshot()));
  std::filesystem::remove(folder_ / "a");
  EXPECT_THAT(After(1000), ElementsAre(HasSubstr("is gone, but had been read only up to line 2")));
}

TEST_F(WatchTest, AFileThatIsReadBeyondItsScannedSizeMayBeRemoved) {
  Append("a", Rows(0, 1));
  ASSERT_OK(source_.Start());
  Append("a", Rows(1, 2));
  EXPECT_THAT(After(0), ElementsAre("0", "1"));
  std::filesystem::remove(folder_ / "a");
  EXPECT_THAT(After(1000), IsEmpty());
}

TEST_F(WatchTest, ARotationBetweenAScanAndAReadIsFollowed) {
  Append("a", Rows(0, 3));
  ASSERT_OK(source_.Start());
  ASSERT_OK(source_.ReadRound(1));
  ASSERT_OK(source_.Restore(source_.Snapshot()));
  std::filesystem::rename(folder_ / "a", folder_ / "a.1");
  Append("a", Rows(3, 5));
  EXPECT_THAT(After(0), testing::UnorderedElementsAre("1", "2", "3", "4"));
}

TEST_F(WatchTest, ACopyWaitsToSeeWhatBecomesOfItsOriginal) {
  Append("a", Rows(0, 2));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0", "1"));
  Append("a.1", Rows(0, 2));
  Append("a", Rows(2, 3));
  EXPECT_THAT(After(1000), ElementsAre("2"));
  folder_.Write("a", Rows(3, 4));
  EXPECT_THAT(After(500), ElementsAre("3"));
  EXPECT_THAT(After(5000), IsEmpty());

  Append("b", Rows(3, 4));
  EXPECT_THAT(After(1000), IsEmpty());
  EXPECT_THAT(After(2000), ElementsAre("3"));
}

TEST_F(WatchTest, AFileThatComesBackGoesOnWhereItWas) {
  Append("a", Rows(0, 2));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0", "1"));
  std::filesystem::remove(folder_ / "a");
  EXPECT_THAT(After(1000), IsEmpty());
  ASSERT_OK(source_.Restore(source_.Snapshot()));
  Append("a", Rows(0, 3));
  EXPECT_THAT(After(1000), ElementsAre("2"));
}

TEST_F(WatchTest, ASplitOfFormatOneLearnsWhatItsFileIs) {
  Append("a", Rows(0, 2));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0", "1"));
  std::vector<proto::Split> checkpoint = source_.Snapshot();
  MutableFileOf(checkpoint[0]).clear_file_id();
  MutableFileOf(checkpoint[0]).clear_head_bytes();
  MutableFileOf(checkpoint[0]).clear_head_fingerprint();
  checkpoint[0].set_ordinal(1);
  for (const int index : {0, 1}) {
    source_.subtask = {index, 2};
    ASSERT_OK(source_.Restore(checkpoint));
    std::filesystem::rename(folder_ / "a", folder_ / "b");
    EXPECT_THAT(After(1000), IsEmpty());
    EXPECT_THAT(After(5000), IsEmpty());
    std::filesystem::rename(folder_ / "b", folder_ / "a");
  }
}

TEST_F(WatchTest, EachSkippedFileIsCountedOnceByOneSubtask) {
  for (const char* name : {"a.json", "_b.json", "_SUCCESS", ".tmp/c", ".tmp/d"}) {
    folder_.Write(name, Rows(0, 1));
  }
  for (const int index : {1, 0}) {
    source_.subtask = {index, 2};
    ASSERT_OK(source_.Start());
    After(1000);
    EXPECT_EQ(source_.skipped_files(), index == 0 ? 3 : 0);
  }
  EXPECT_THAT(source_.Warnings(), IsEmpty());
  Append("_e", "");
  After(5000);
  EXPECT_EQ(source_.skipped_files(), 4);
  EXPECT_THAT(source_.Warnings(), ElementsAre(HasSubstr("such as _b.json")));
}

TEST_F(WatchTest, AFileThatIsOverwrittenIsNotReadFromItsMiddle) {
  Append("a", Rows(0, 2));
  ASSERT_OK(source_.Start());
  EXPECT_THAT(After(0), ElementsAre("0", "1"));
  folder_.Write("a", Rows(5, 9));
  EXPECT_THAT(After(1000), ElementsAre(HasSubstr("has been replaced")));
}

}  // namespace
}  // namespace weir::connectors
