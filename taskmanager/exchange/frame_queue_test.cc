#include "taskmanager/exchange/frame_queue.h"

#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace weir::taskmanager {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A test that waited this out would be stopped first.
constexpr std::chrono::hours kEndlessLinger{1};

proto::Frame FrameOn(int channel, size_t bytes) {
  proto::Frame frame;
  frame.set_channel(channel);
  frame.set_batch(std::string(bytes, 'x'));
  return frame;
}

std::vector<int> PopChannels(FrameQueue& queue) {
  const proto::Frame next = queue.Pop().value_or(proto::Frame());
  std::vector<int> channels;
  for (const proto::Frame& frame : next.bundle().frames()) channels.push_back(frame.channel());
  return channels;
}

TEST(FrameQueue, LightTrafficNeverWaits) {
  FrameQueue queue(kEndlessLinger);
  queue.Push(FrameOn(1, 100));
  queue.Push(FrameOn(2, 100));
  EXPECT_THAT(PopChannels(queue), ElementsAre(1, 2));
  queue.Push(FrameOn(3, 100));
  EXPECT_THAT(PopChannels(queue), ElementsAre(3));
}

TEST(FrameQueue, UnderHeavyTrafficABundleWaitsUntilItIsFull) {
  FrameQueue queue(kEndlessLinger);
  queue.Push(FrameOn(1, FrameQueue::kHeavyBytes));
  EXPECT_THAT(PopChannels(queue), ElementsAre(1));
  queue.Push(FrameOn(2, 100));
  const std::jthread task([&] {
    queue.Push(FrameOn(3, 100));
    queue.Push(FrameOn(4, 2 * FrameQueue::kFullBytes));
  });
  EXPECT_THAT(PopChannels(queue), ElementsAre(2, 3));
  EXPECT_THAT(PopChannels(queue), ElementsAre(4));
}

TEST(FrameQueue, TheLastFrameOfHeavyTrafficIsSentToo) {
  FrameQueue queue;
  queue.Push(FrameOn(1, FrameQueue::kHeavyBytes));
  EXPECT_THAT(PopChannels(queue), ElementsAre(1));
  const std::jthread task([&] { queue.Push(FrameOn(2, 100)); });
  EXPECT_THAT(PopChannels(queue), ElementsAre(2));
}

TEST(FrameQueue, ClosingEndsTheWaitAndKeepsWhatCameBefore) {
  FrameQueue queue(kEndlessLinger);
  queue.Push(FrameOn(1, FrameQueue::kHeavyBytes));
  EXPECT_THAT(PopChannels(queue), ElementsAre(1));
  queue.Push(FrameOn(2, 100));
  queue.Close();
  queue.Push(FrameOn(3, 100));
  EXPECT_THAT(PopChannels(queue), ElementsAre(2));
  EXPECT_THAT(PopChannels(queue), IsEmpty());
}

}  // namespace
}  // namespace weir::taskmanager
