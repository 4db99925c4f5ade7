#include "base/nap_schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>

namespace evring::base {
namespace {

using namespace std::chrono_literals;

struct Wait {
  Nanos lateness{};
  int looks = 0;
};

// On a clock on which each nap is exact, but no shorter than the look that follows it.
Wait wait_for(NapSchedule& naps, Nanos length) {
  Wait wait;
  Nanos waited{};
  for (; waited < length; ++wait.looks) {
    waited += std::max<Nanos>(naps.nap_after(waited), 5us);
  }
  naps.note_finished_wait(waited);
  wait.lateness = waited - length;
  return wait;
}

NapSchedule after(std::initializer_list<Nanos> lengths, int times = 3) {
  NapSchedule naps;
  for (int i = 0; i < times; ++i) {
    for (const Nanos length : lengths) {
      wait_for(naps, length);
    }
  }
  return naps;
}

TEST(NapSchedule, EndsASteadyWaitOnTimeWithFewLooks) {
  for (const Nanos length : {Nanos(10ms), Nanos(100ms)}) {
    NapSchedule naps = after({length}, 5);
    for (const int permille : {1000, 1011, 993, 1017, 989, 1004}) {
      const Wait wait = wait_for(naps, length * permille / 1000);
      EXPECT_LT(wait.lateness, 5us);
      EXPECT_LT(wait.looks, length / 30us);
    }
  }
}

TEST(NapSchedule, FollowsSeveralWaitsInAStep) {
  NapSchedule naps = after({3ms, 11ms, 7ms}, 4);
  for (const Nanos length : {3011us, 10970us, 7023us}) {
    EXPECT_LT(wait_for(naps, length).lateness, 10us);
  }
}

TEST(NapSchedule, AWrongForecastMakesNoWaitLater) {
  for (Nanos length = 10us; length < 20ms; length += 997us) {
    for (const Nanos usual : {Nanos(1ms), Nanos(10ms), Nanos(2s)}) {
      NapSchedule naps = after({usual});
      EXPECT_LT(wait_for(naps, length).lateness, 60us);
    }
  }
}

TEST(NapSchedule, OneShortWaitBringsBackShortNaps) {
  NapSchedule naps = after({10ms});
  EXPECT_TRUE(naps.expects_long_wait());
  wait_for(naps, 100us);
  EXPECT_FALSE(naps.expects_long_wait());
  EXPECT_LT(wait_for(naps, 100us).lateness, 10us);
}

TEST(NapSchedule, AVeryLongWaitLooksOnceAMillisecond) {
  NapSchedule naps;
  EXPECT_LT(wait_for(naps, 100s).looks, 102'000);
}

}  // namespace
}  // namespace evring::base
