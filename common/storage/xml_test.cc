#include "common/storage/xml.h"

#include <gmock/gmock.h>

namespace weir {
namespace {

TEST(Xml, KeysStayAsTheyAreSpelled) {
  const Xml page(
      " <?xml version=\"1.0\"?>\n <List xmlns=\"x\"><C><Key> </Key></C><C/>"
      "<C><Key>a\r&amp;&#xe9;&#1;</Key></C></List>");
  EXPECT_THAT(page.TextOfEach("C", "Key"), testing::ElementsAre(" ", "", "a\r&é\x01"));
}

TEST(Xml, AResponseThatIsCutShortHasNoElements) {
  const std::string whole = "<Result><ETag>1</ETag></Result>";
  EXPECT_EQ(Xml(whole).Text("ETag"), "1");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(Xml(whole.substr(0, size)).Has("Result")) << size;
  }
}

}  // namespace
}  // namespace weir
