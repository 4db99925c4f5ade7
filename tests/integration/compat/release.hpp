// The two versions of evring that these tests bring together. Release.cmake builds the older one.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "tests/support/process.hpp"

namespace evring::test {

enum class Version : std::uint8_t { kReleased, kCurrent };

// "0.1.0"
std::string number_of(Version version);
std::filesystem::path source_of(Version version);
// The folder that holds bin/evringd and lib/libevring.so.
std::filesystem::path build_of(Version version);

// Makes one of programs/, all of which were built against the release, run on this version's
// libevring and simulated CUDA driver.
Environment running_on(Version library);

// A test that is skipped if the release could not be built.
class NeedsRelease : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace evring::test
