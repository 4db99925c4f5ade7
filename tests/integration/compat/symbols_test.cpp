// What libevring exports, and in which symbol version.
#include <gtest/gtest.h>

#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <string>

#include "tests/integration/compat/release.hpp"

namespace evring::test {
namespace {

// Each symbol, with the version that a program binds to when it is linked; empty if it has none.
std::map<std::string, std::string> exports_of(Version library) {
  const CommandResult nm = run_command({EVRING_NM, "--dynamic", "--defined-only", "--portability",
                                        build_of(library) / "lib/libevring.so"});
  EXPECT_EQ(nm.exit_code, 0) << nm.err;
  std::map<std::string, std::string> exports;
  std::istringstream lines(nm.out);
  for (std::string symbol, type, rest; lines >> symbol >> type && std::getline(lines, rest);) {
    if (type != "A") {  // Those are the versions themselves.
      const std::size_t at = symbol.find("@@");
      exports[symbol.substr(0, at)] = at == std::string::npos ? "" : symbol.substr(at + 2);
    }
  }
  return exports;
}

std::set<std::string> functions_declared_by(Version headers) {
  const char* folder = headers == Version::kReleased ? "client/include" : "include";
  const std::string header = read_file(source_of(headers) / folder / "evring/evring.h");
  const std::regex declaration(R"(\nEVRING_API\s[^(]*\b(evring_\w+)\()");
  return {std::sregex_token_iterator(header.begin(), header.end(), declaration, 1), {}};
}

// Names the difference, which EXPECT_EQ would cut off.
void expect_exported(const std::set<std::string>& exported, const std::set<std::string>& wanted) {
  for (const std::string& symbol : wanted) {
    EXPECT_TRUE(exported.contains(symbol)) << symbol << " is missing";
  }
  for (const std::string& symbol : exported) {
    EXPECT_TRUE(wanted.contains(symbol)) << symbol << " does not belong";
  }
}

TEST(Symbols, AreTheHeadersFunctionsAndEachHasAVersion) {
  std::set<std::string> exported;
  for (const auto& [symbol, version] : exports_of(Version::kCurrent)) {
    if (version != "EVRING_PRIVATE") {
      exported.insert(symbol);
    }
    EXPECT_TRUE(version.starts_with("EVRING_")) << symbol << " has no version";
  }
  EXPECT_TRUE(exported.contains("evring_version"));
  expect_exported(exported, functions_declared_by(Version::kCurrent));
}

class ReleasedSymbols : public NeedsRelease {};

// A later function in this version would let a program start on a library that lacks it.
TEST_F(ReleasedSymbols, AreExactlyThoseOfTheFirstVersion) {
  std::set<std::string> released;
  for (const auto& [symbol, version] : exports_of(Version::kReleased)) {
    released.insert(symbol);
  }
  std::set<std::string> in_first_version;
  for (const auto& [symbol, version] : exports_of(Version::kCurrent)) {
    if (version == "EVRING_0.1") {
      in_first_version.insert(symbol);
    }
  }
  expect_exported(released, functions_declared_by(Version::kReleased));
  expect_exported(in_first_version, released);
}

}  // namespace
}  // namespace evring::test
