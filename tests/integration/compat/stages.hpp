// A fixture for what must hold at each stage of an upgrade.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "tests/integration/compat/deployment.hpp"
#include "tests/integration/compat/puppet.hpp"
#include "tests/integration/compat/release.hpp"

namespace evring::test {

enum class Stage : std::uint8_t {
  kOldDaemon,
  kNewDaemonOnOldArena,
  kNewDaemonOnNewArena,
};

inline std::string name_of_stage(const testing::TestParamInfo<Stage>& stage) {
  constexpr std::array kNames = {"old_daemon", "new_daemon_on_old_arena",
                                 "new_daemon_on_new_arena"};
  return kNames.at(static_cast<std::size_t>(stage.param));
}

class AtEachStage : public NeedsRelease, public testing::WithParamInterface<Stage> {
 protected:
  void SetUp() override {
    NeedsRelease::SetUp();
    if (IsSkipped()) {
      return;
    }
    deployment_.emplace(GetParam() == Stage::kNewDaemonOnNewArena ? Version::kCurrent
                                                                  : Version::kReleased);
    if (GetParam() == Stage::kNewDaemonOnOldArena) {
      arena_holder_.emplace(Version::kReleased, "holder");
      deployment_->upgrade();
    }
  }

  // A second arena would mean that some client could not use the one that the stage is about.
  void TearDown() override {
    if (!IsSkipped()) {
      EXPECT_EQ(deployment().status().arenas(), 1);
    }
  }

  Deployment& deployment() { return deployment_.value(); }

 private:
  std::optional<Deployment> deployment_;
  std::optional<Puppet> arena_holder_;
};

}  // namespace evring::test

#define EVRING_AT_EACH_STAGE(suite)                                                        \
  INSTANTIATE_TEST_SUITE_P(, suite,                                                        \
                           testing::Values(Stage::kOldDaemon, Stage::kNewDaemonOnOldArena, \
                                           Stage::kNewDaemonOnNewArena),                   \
                           name_of_stage)
