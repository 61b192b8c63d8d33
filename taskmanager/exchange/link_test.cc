#include "taskmanager/exchange/link.h"

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

namespace weir::taskmanager {
namespace {

using ::testing::HasSubstr;

// A peer that sends one bundle, and then disconnects.
class ScriptedPeer final : public FrameStream {
 public:
  explicit ScriptedPeer(const std::vector<std::string>& frames) {
    for (const std::string& text : frames) {
      EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
          text, bundle_.mutable_bundle()->add_frames()));
    }
  }

  bool Read(proto::Frame& frame) override {
    frame = std::move(bundle_);
    bundle_ = {};
    return frame.has_bundle();
  }
  bool Write(const proto::Frame& /*frame*/) override { return true; }
  void Cancel() override {}

 private:
  proto::Frame bundle_;
};

std::string FailureAfter(const std::vector<std::string>& frames) {
  std::string failure;
  Link link("peer", [&](const absl::Status& status) { failure = MessageOf(status); });
  link.AddIncoming(0, {}, [](const Event&) {});
  link.AddOutgoing(1, [](Credit) {});
  ScriptedPeer peer(frames);
  link.Run(peer);
  return failure;
}

TEST(Link, APeerThatBreaksTheProtocolFailsTheLink) {
  const std::string open = "activity: ACTIVE";
  const std::string barrier = "barrier {checkpoint: 1}";
  const std::string credit = "channel: 1 credit {limit_rows: 100 window_rows: 64}";
  EXPECT_THAT(FailureAfter({open, credit, "end {}", barrier}), HasSubstr("no connection"));
  EXPECT_THAT(FailureAfter({barrier}), HasSubstr("out of order"));
  EXPECT_THAT(FailureAfter({open, "end {}", "end {}"}), HasSubstr("out of order"));
  EXPECT_THAT(FailureAfter({credit, credit}), HasSubstr("does not increase"));
}

}  // namespace
}  // namespace weir::taskmanager
