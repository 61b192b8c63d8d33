#include "taskmanager/exchange/input_gate.h"

#include <array>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "common/testing/rows.h"
#include "taskmanager/exchange/output_channel.h"

namespace weir::taskmanager {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Batch Rows(const std::vector<int>& values, std::vector<WatermarkAdvance> watermarks = {}) {
  std::vector<TestRow> rows;
  rows.reserve(values.size());
  for (const int value : values) rows.push_back({value});
  Batch batch = MakeBatch({{"v", Type::kInt}}, rows);
  batch.watermarks = std::move(watermarks);
  return batch;
}

operators::Barrier BarrierOf(int id) { return {CheckpointId(id), {}}; }

class Gate : public ::testing::Test {
 protected:
  explicit Gate(const Origin& first = {{0, 0}}, const Origin& second = {{0, 1}})
      : gate_({[this](Credit credit) { sender_.OnCredit(credit); }, [](Credit) {}},
              {&first, &second}, 64 << 20, clock_, [] {}) {}

  void OpenBoth() {
    for (const size_t channel : {0, 1}) gate_.Deliver(channel, operators::Activity::kActive);
    ASSERT_THAT(Drain(), ElementsAre("active"));
  }

  // Rows, watermarks such as "w5", and the other events, in order.
  std::vector<std::string> Drain() {
    std::vector<std::string> seen;
    while (const std::optional<Event> event = gate_.Next()) {
      if (const auto* batch = std::get_if<Batch>(&*event)) {
        size_t first = seen.size();
        for (const std::string& row : Spell(*batch)) seen.push_back(row);
        for (const WatermarkAdvance& advance : batch->watermarks) {
          seen.insert(
              seen.begin() + static_cast<int>(first++ + advance.rows),
              advance.watermark == kMaxTime ? "wmax" : fmt::format("w{}", advance.watermark));
        }
      } else if (const auto* barrier = std::get_if<operators::Barrier>(&*event)) {
        seen.push_back(fmt::format("barrier {}", barrier->id));
      } else if (const auto* activity = std::get_if<operators::Activity>(&*event)) {
        seen.emplace_back(
            std::array{"active", "idle", "by clock", "ended"}[static_cast<int>(*activity)]);
      } else {
        seen.emplace_back("end");
      }
    }
    return seen;
  }

  ManualClock clock_;
  OutputChannel sender_{[this](Event event) { gate_.Deliver(0, std::move(event)); }, [] {}};
  InputGate gate_;
};

TEST_F(Gate, NoRowPassesUntilEveryChannelHasSentItsActivity) {
  gate_.Deliver(0, operators::Activity::kActive);
  gate_.Deliver(0, Rows({1, 2}, {{1, 10}}));
  EXPECT_THAT(Drain(), IsEmpty());
  gate_.Deliver(1, operators::Activity::kIdle);
  EXPECT_THAT(Drain(), ElementsAre("active", "1", "w10", "2"));
}

TEST_F(Gate, TheWatermarkIsTheMinimumAtEveryRow) {
  OpenBoth();
  gate_.Deliver(1, Batch::OfWatermark(15));
  EXPECT_THAT(Drain(), IsEmpty());
  gate_.Deliver(0, Rows({1, 2, 3}, {{1, 10}, {2, 20}, {3, 30}}));
  EXPECT_THAT(Drain(), ElementsAre("1", "w10", "2", "w15", "3"));
}

TEST_F(Gate, ItDoesNotMatterWhichChannelFallsIdleLast) {
  OpenBoth();
  gate_.Deliver(0, Batch::OfWatermark(25));
  gate_.Deliver(0, operators::Activity::kIdle);
  EXPECT_THAT(Drain(), IsEmpty());
  gate_.Deliver(1, operators::Activity::kIdle);
  EXPECT_THAT(Drain(), ElementsAre("w25", "idle"));
}

TEST_F(Gate, AnIdleChannelHoldsBackTheFinalWatermark) {
  OpenBoth();
  gate_.Deliver(1, operators::Activity::kIdle);
  gate_.Deliver(0, Rows({1}, {{0, 5}, {1, kMaxTime}}));
  gate_.Deliver(0, EndOfRows{});
  EXPECT_THAT(Drain(), ElementsAre("w5", "1", "idle"));
  gate_.Deliver(1, EndOfRows{});
  EXPECT_THAT(Drain(), ElementsAre("ended", "wmax", "end"));
}

TEST_F(Gate, ATaskWhoseOtherChannelNeverHadRowsEndsWithoutBeingIdle) {
  gate_.Deliver(0, operators::Activity::kActive);
  gate_.Deliver(1, operators::Activity::kEnded);
  gate_.Deliver(0, Rows({1}, {{0, 5}, {1, kMaxTime}}));
  gate_.Deliver(0, EndOfRows{});
  EXPECT_THAT(Drain(), ElementsAre("active", "w5", "1", "wmax", "ended"));
}

TEST_F(Gate, IdlenessEndsBeforeTheWatermarkThatComesWithIt) {
  OpenBoth();
  for (const size_t channel : {0, 1}) gate_.Deliver(channel, operators::Activity::kIdle);
  ASSERT_THAT(Drain(), ElementsAre("idle"));
  for (const size_t channel : {0, 1}) gate_.Deliver(channel, operators::Activity::kEnded);
  EXPECT_THAT(Drain(), ElementsAre("ended", "wmax"));
}

TEST_F(Gate, AClockDrivenWatermarkKeepsItsActivity) {
  gate_.Deliver(0, operators::Activity::kIdle);
  gate_.Deliver(1, operators::Activity::kByClock);
  gate_.Deliver(1, Batch::OfWatermark(5));
  EXPECT_THAT(Drain(), ElementsAre("by clock", "w5"));
}

// The second channel's sender is fed by the first's source, and in one case by another as well.
class RelatedChannels : public Gate, public testing::WithParamInterface<Origin> {
 protected:
  RelatedChannels() : Gate({{0, 0}}, GetParam()) {
    for (const size_t channel : {0, 1}) gate_.Deliver(channel, operators::Activity::kIdle);
    EXPECT_THAT(Drain(), ElementsAre("idle"));
  }
};

INSTANTIATE_TEST_SUITE_P(Gate, RelatedChannels,
                         testing::Values(Origin{{0, 0}}, Origin{{0, 0}, {0, 1}}));

TEST_P(RelatedChannels, TheFirstToWakeWaitsForTheOther) {
  gate_.Deliver(0, operators::Activity::kActive);
  gate_.Deliver(0, Rows({1}, {{1, 10}}));
  EXPECT_THAT(Drain(), ElementsAre("active", "1"));
  gate_.Deliver(1, operators::Activity::kActive);
  gate_.Deliver(1, Rows({2}, {{1, 10}}));
  EXPECT_THAT(Drain(), ElementsAre("2", "w10"));
}

TEST_F(Gate, RowsBehindABarrierWaitForTheOtherChannels) {
  OpenBoth();
  gate_.Deliver(0, BarrierOf(1));
  gate_.Deliver(0, Rows({2}));
  gate_.Deliver(1, Rows({1}));
  EXPECT_THAT(Drain(), ElementsAre("1"));
  gate_.Deliver(1, BarrierOf(1));
  EXPECT_THAT(Drain(), ElementsAre("barrier 1", "2"));
}

TEST_F(Gate, AnAbortUnblocksAndItsLateBarrierIsIgnored) {
  OpenBoth();
  gate_.Deliver(0, BarrierOf(1));
  gate_.Deliver(0, Rows({1}));
  EXPECT_THAT(Drain(), IsEmpty());
  gate_.AbortCheckpoint(CheckpointId(1));
  EXPECT_THAT(Drain(), ElementsAre("1"));
  gate_.Deliver(1, BarrierOf(1));
  gate_.Deliver(1, Rows({2}));
  EXPECT_THAT(Drain(), ElementsAre("2"));
}

TEST_F(Gate, ANewerBarrierAbandonsThePendingOne) {
  OpenBoth();
  gate_.Deliver(0, BarrierOf(1));
  gate_.Deliver(0, Rows({1}));
  gate_.Deliver(0, BarrierOf(2));
  EXPECT_THAT(Drain(), IsEmpty());
  gate_.Deliver(1, BarrierOf(2));
  EXPECT_THAT(Drain(), ElementsAre("1", "barrier 2"));
}

TEST_F(Gate, CreditCovers200MillisecondsOfWork) {
  OpenBoth();
  const auto run = [&](int64_t ms_per_batch) {
    for (int round = 0; round < 300; ++round) {
      while (sender_.has_credit()) sender_.Send(Rows(std::vector<int>(10)));
      if (gate_.Next()) clock_.Advance(ms_per_batch);
    }
  };
  run(10);  // 1,000 rows a second, over two channels.
  EXPECT_NEAR(static_cast<double>(sender_.window_rows()), 100, 10);
  run(100);
  EXPECT_NEAR(static_cast<double>(sender_.window_rows()), 10, 2);
}

}  // namespace
}  // namespace weir::taskmanager
