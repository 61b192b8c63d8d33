// The contract of every storage. It runs on a folder, and also below TEST_STORAGE_URL if that is
// set, as tests/storage does for S3 and HDFS.
#include "common/storage/storage.h"

#include <cstdlib>

#include <gmock/gmock.h>

#include "common/base/random.h"
#include "common/storage/job_layout.h"
#include "common/storage/remote_storage.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

std::vector<std::string> RemoteUrls() {
  const char* url = secure_getenv("TEST_STORAGE_URL");
  return url == nullptr ? std::vector<std::string>() : std::vector<std::string>{url};
}

// Longer than one part of an upload to S3, and nowhere repeating.
std::string LargeContents() {
  std::string contents;
  while (contents.size() < (17 << 20)) {
    contents += std::to_string(contents.size()) + std::string(1000, 'x');
  }
  return contents;
}

class AnyStorage : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string root = GetParam().empty() ? folder_.path() : GetParam();
    ASSERT_OK_AND_ASSIGN(storage_, OpenStorage(root + "/" + RandomHex(8)));
  }

  std::string Read(std::string_view path) {
    const absl::StatusOr<std::string> contents = storage_->ReadFile(path);
    return contents.ok() ? *contents : MessageOf(contents.status());
  }

  std::vector<std::string> List(std::string_view folder) {
    const absl::StatusOr<std::vector<std::string>> names = storage_->List(folder);
    return names.ok() ? *names : std::vector{MessageOf(names.status())};
  }

  ScratchFolder folder_;
  std::shared_ptr<Storage> storage_;
};

TEST_P(AnyStorage, TheFirstWriterOfAPathWins) {
  ASSERT_OK(storage_->WriteFile("log/1", "first"));
  EXPECT_TRUE(absl::IsAlreadyExists(storage_->WriteFile("log/1", "second")));
  EXPECT_TRUE(absl::IsAlreadyExists(storage_->WriteFile("log/1", "first")));
  EXPECT_EQ(Read("log/1"), "first");
  EXPECT_THAT(List("log"), ElementsAre("1"));
}

TEST_P(AnyStorage, AnUnpublishedFileLeavesNothing) {
  {
    ASSERT_OK_AND_ASSIGN(const auto writer, storage_->Create("a/b"));
    ASSERT_OK(writer->Append("half"));
    EXPECT_TRUE(absl::IsNotFound(storage_->ReadFile("a/b").status()));
  }
  EXPECT_THAT(List("a"), IsEmpty());
}

TEST_P(AnyStorage, FilesMayBeEmptyOrLarge) {
  ASSERT_OK(storage_->WriteFile("empty", ""));
  EXPECT_EQ(Read("empty"), "");
  const std::string large = LargeContents();
  ASSERT_OK(storage_->WriteFile("large", large));
  EXPECT_TRUE(absl::IsAlreadyExists(storage_->WriteFile("large", large + "!")));
  EXPECT_TRUE(Read("large") == large);
}

TEST_P(AnyStorage, NamesStayAsTheyAreSpelled) {
  for (const std::string name : {"dt=2026", "a b+c", "100%25", "<&amp;'\">", "#?;", "日本語"}) {
    const std::string path = fmt::format("{0}/{0}", name);
    ASSERT_OK(storage_->WriteFile(path, name));
    EXPECT_THAT(List(""), ElementsAre(name));
    EXPECT_THAT(List(name), ElementsAre(name));
    EXPECT_EQ(Read(path), name);
    ASSERT_OK(storage_->Remove(name));
  }
}

TEST_P(AnyStorage, RemovesAFolderButNotItsNamesakes) {
  for (const char* path : {"chk-1/a", "chk-1/b/c", "chk-10/a", "chk-1.old"}) {
    ASSERT_OK(storage_->WriteFile(path, "x"));
  }
  ASSERT_OK(storage_->Remove("chk-1"));
  ASSERT_OK(storage_->Remove("chk-1"));
  EXPECT_THAT(List(""), ElementsAre("chk-1.old", "chk-10"));
  EXPECT_THAT(storage_->ReadFile("chk-1/a"), FailsWith(storage_->UrlOf("chk-1/a")));
}

TEST_P(AnyStorage, ListsMoreThanAPage) {
  std::vector<std::string> names;
  for (int number = GetParam().starts_with("s3:") ? 1005 : 45; number > 0; --number) {
    names.insert(names.begin(), fmt::format("{:04}", number));
    ASSERT_OK(storage_->WriteFile(names.front(), ""));
  }
  EXPECT_EQ(List(""), names);
}

class ARemoteStorage : public AnyStorage {
 protected:
  RemoteStorage& remote() { return dynamic_cast<RemoteStorage&>(*storage_); }
};

TEST_P(ARemoteStorage, TellsFilesFromFoldersAndReadsRanges) {
  ASSERT_OK(remote().Upload("a/b", "0123456789"));
  ASSERT_OK_AND_ASSIGN(const RemoteStorage::Entry folder, remote().Stat("a"));
  ASSERT_OK_AND_ASSIGN(const RemoteStorage::Entry file, remote().Stat("a/b"));
  EXPECT_TRUE(folder.is_folder && !file.is_folder);
  EXPECT_EQ(file.size_bytes, 10);
  EXPECT_EQ(remote().ReadRange("a/b", 3, 4).value_or(""), "3456");
  EXPECT_TRUE(absl::IsNotFound(remote().Stat("a/c").status()));
}

TEST_P(ARemoteStorage, AMoveHappensOnceAndNeverReplacesAFile) {
  ASSERT_OK(remote().Upload("taken", "theirs"));
  for (const std::string& contents : {std::string("ours"), LargeContents()}) {
    ASSERT_OK(remote().Upload(".from=1", contents));
    EXPECT_TRUE(absl::IsAlreadyExists(remote().Move(".from=1", "taken")));
    ASSERT_OK(remote().Move(".from=1", "to +1"));
    EXPECT_TRUE(Read("to +1") == contents);
    ASSERT_OK(remote().Remove("to +1"));
    ASSERT_OK(remote().Move(".from=1", "to +1"));
    ASSERT_OK(remote().ForgetMove(".from=1"));
    EXPECT_TRUE(absl::IsNotFound(remote().Move(".from=1", "to +1")));
    EXPECT_THAT(List(""), ElementsAre("taken"));
  }
  EXPECT_EQ(Read("taken"), "theirs");
}

INSTANTIATE_TEST_SUITE_P(Local, AnyStorage, ::testing::Values(""));
INSTANTIATE_TEST_SUITE_P(Remote, AnyStorage, ::testing::ValuesIn(RemoteUrls()));
INSTANTIATE_TEST_SUITE_P(Remote, ARemoteStorage, ::testing::ValuesIn(RemoteUrls()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(ARemoteStorage);

TEST(LocalStorage, FailuresNameThePlace) {
  ScratchFolder folder;
  const std::string file = folder.Write("taken", "");
  EXPECT_THAT((*OpenStorage(folder.path()))->WriteFile("taken/x", ""), FailsWith(file));
  EXPECT_THAT(OpenStorage("ftp://host/x"), FailsWith("ftp:// is not supported"));
}

TEST(RemoteUrl, RefusesCredentialsWithoutRepeatingThem) {
  for (const char* url : {"s3://id:hush@b/x", "s3://id:hush/hush@b", "s3://b/x?X-Amz-Token=hush",
                          "webhdfs://me:hush@h:1/x", "webhdfs://h/x?delegation=hush"}) {
    EXPECT_THAT(RemoteUrl::Parse(url), FailsWith("without credentials"));
    EXPECT_THAT(RemoteUrl::Parse(url), Not(FailsWith("hush")));
  }
  EXPECT_EQ(RemoteUrl::Parse("s3://b//dt=202?/./h=1/")->ToString(), "s3://b/dt=202?/h=1");
}

TEST(JobLayout, NamesTellWhoWroteThem) {
  const StateFileOrigin origin{Attempt(2), CheckpointId(13)};
  EXPECT_EQ(ParseStateFileName(NewStateFilePath(origin).substr(kStateFolder.size() + 1)), origin);
  EXPECT_EQ(ParseCheckpointFolder("chk-13"), CheckpointId(13));
  EXPECT_EQ(ParseCheckpointFolder("chk-13.old"), std::nullopt);
}

}  // namespace
}  // namespace weir
