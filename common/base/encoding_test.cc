#include "common/base/encoding.h"

#include <cstdlib>

#include "common/base/secrets.h"
#include "common/testing/scratch_folder.h"
#include "common/testing/status.h"

namespace weir {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

TEST(Encoding, AByteOrderMarkNamesTheEncodingAndIsDropped) {
  for (const std::string& bytes : {"aé"s, "\ufeffaé"s, "\xff\xfe\x61\0\xe9\0"s,
                                   "\xfe\xff\0\x61\0\xe9"s, "\xff\xfe\0\0a\0\0\0\xe9\0\0\0"s}) {
    EXPECT_EQ(DecodeText(bytes).value_or("failed"), "aé");
  }
  EXPECT_EQ(DecodeText("\xff\xfe").value_or("failed"), "");
}

TEST(Encoding, NothingIsGuessed) {
  EXPECT_THAT(DecodeText("a\0b\0"s), FailsWith("UTF-16 without a byte-order mark"));
  EXPECT_THAT(DecodeText("\0a\0b"s), FailsWith("UTF-16 without a byte-order mark"));
  EXPECT_THAT(DecodeText("\xff\xfe\x61\0\x62"s), FailsWith("save it as UTF-8"));
  EXPECT_THAT(TextDecoder::Open("latin1//IGNORE"), FailsWith("is unknown"));
}

TEST(Encoding, ASecretIsReadAsWindowsSavesIt) {
  const ScratchFolder folder;
  for (const std::string& bytes : {"\ufeffpw\r\n"s, "\xff\xfep\0w\0\r\0\n\0"s}) {
    setenv("ENCODING_TEST_FILE", folder.Write("secret", bytes).c_str(), 1);
    EXPECT_EQ(Secrets().Resolve("${secret:ENCODING_TEST}").value_or("failed"), "pw");
  }
}

TEST(Encoding, AFileThatCannotBeReadIsNamed) {
  const ScratchFolder folder;
  EXPECT_THAT(ReadTextFile(folder / "absent"), FailsWith("absent: No such file"));
  EXPECT_THAT(ReadTextFile(folder / "."), FailsWith("Is a directory"));
  EXPECT_THAT(ReadTextFile(folder.Write("big", std::string(2 << 20, 'x'))), FailsWith("is over"));
}

}  // namespace
}  // namespace weir
