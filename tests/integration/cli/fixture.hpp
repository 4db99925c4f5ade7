// What the tests of the two command-line clients share.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/daemon.hpp"
#include "tests/support/process.hpp"
#include "tests/support/wait.hpp"

namespace evring::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The values of every JSON member called `key`, at any depth. They must be free of escapes.
inline Words json_values(const std::string& json, const std::string& key) {
  Words values;
  const std::string start = '"' + key + "\":";
  for (auto at = json.find(start); at != std::string::npos; at = json.find(start, at)) {
    at = json.find_first_not_of(' ', at + start.size());
    const bool quoted = json.at(at) == '"';
    const auto first = quoted ? at + 1 : at;
    values.push_back(json.substr(first, json.find_first_of(quoted ? "\"" : ",}\n", first) - first));
  }
  return values;
}

inline std::string json_value(const std::string& json, const std::string& key) {
  const Words values = json_values(json, key);
  return values.empty() ? "no " + key + " in " + json : values.front();
}

inline testing::AssertionResult has(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string_view::npos)
         << '"' << part << "\" in:\n"
         << text;
}

// Whether the command exited with `code` and said `part` on standard error.
inline testing::AssertionResult exits(const CommandResult& result, int code,
                                      std::string_view part = "") {
  return testing::AssertionResult(result.exit_code == code && has(result.err, part))
         << "exit code " << result.exit_code << ", output:\n"
         << result.out << result.err;
}

// The output of a command that must succeed.
inline std::string output_of(const CommandResult& result) {
  EXPECT_TRUE(exits(result, 0));
  return result.out;
}

inline bool prints_soon(const Command& command, std::string_view part) {
  return eventually([&] { return static_cast<bool>(has(command.out(), part)); });
}

inline Words cli_words(const Words& arguments) { return Words{program_path("evring")} + arguments; }

inline CommandResult cli(const Words& arguments, const Environment& environment = {}) {
  return run_command(cli_words(arguments), environment);
}

// Returns once the caller's domain has this many waits to show.
inline void await_waits(std::size_t count) {
  ASSERT_TRUE(eventually(
      [&] { return json_values(cli({"why", "--json"}).out, "waited").size() == count; }));
}

// Returns once the daemon has a wait or a watch open.
inline void await_waiter() {
  ASSERT_TRUE(eventually([] { return json_value(cli({"status", "--json"}).out, "waits") == "1"; }));
}

}  // namespace evring::test
