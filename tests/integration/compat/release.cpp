#include "tests/integration/compat/release.hpp"

#include "base/error.hpp"
#include "tests/support/files.hpp"

namespace evring::test {

std::string number_of(Version version) {
  return version == Version::kReleased ? EVRING_RELEASE_VERSION : EVRING_VERSION_TEXT;
}

std::filesystem::path source_of(Version version) {
  return version == Version::kReleased ? build_root() / EVRING_RELEASE_FROM_BUILD / "source"
                                       : EVRING_SOURCE_DIR;
}

std::filesystem::path build_of(Version version) {
  return version == Version::kReleased ? build_root() / EVRING_RELEASE_FROM_BUILD / "build"
                                       : build_root();
}

Environment running_on(Version library) {
  const std::string folder = build_of(library) / "lib";
  return {{"LD_LIBRARY_PATH", folder + ":" + folder + "/sim"},
          // On a loaded machine the next daemon can take longer to start than a client waits.
          {"EVRING_DAEMON_TIMEOUT", base::concat(kHangGuard.count())}};
}

void NeedsRelease::SetUp() {
  if (!std::filesystem::exists(source_of(Version::kReleased))) {
    GTEST_SKIP() << "evring " EVRING_RELEASE_VERSION " is not in this checkout's git history";
  }
}

}  // namespace evring::test
