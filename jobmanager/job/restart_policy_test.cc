#include "jobmanager/job/restart_policy.h"

#include <gtest/gtest.h>

namespace weir::jobmanager {
namespace {

constexpr int64_t kTwoHoursMs = 7'200'000;

TEST(CrashCountTest, GivesUpAtTheThirdAttemptHoweverManyTaskManagersEachTook) {
  proto::JobRecord::Crashes crashes;
  for (const int attempt : {1, 1, 1, 2, 2, 1})
    EXPECT_FALSE(CountCrash(attempt, true, 0, 0, crashes));
  EXPECT_EQ(CountCrash(3, true, 0, 0, crashes), 3);
}

TEST(CrashCountTest, ASuspectGetsTenAttempts) {
  proto::JobRecord::Crashes crashes;
  for (int attempt = 1; attempt < 10; ++attempt)
    EXPECT_FALSE(CountCrash(attempt, false, 0, 0, crashes));
  EXPECT_EQ(CountCrash(10, false, 0, 0, crashes), 10);
}

TEST(CrashCountTest, ResetsOnlyAfterBothAnHourAndACheckpoint) {
  for (const bool time : {false, true}) {
    for (const bool progress : {false, true}) {
      proto::JobRecord::Crashes crashes;
      std::optional<int> given_up;
      for (int attempt = 1; attempt <= 3; ++attempt) {
        given_up = CountCrash(attempt, true, time ? attempt * kTwoHoursMs : 0,
                              progress ? attempt : 0, crashes);
      }
      EXPECT_EQ(given_up.has_value(), !(time && progress));
    }
  }
}

}  // namespace
}  // namespace weir::jobmanager
