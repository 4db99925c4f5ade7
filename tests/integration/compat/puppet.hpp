#pragma once

#include <array>
#include <string>
#include <vector>

#include "tests/integration/compat/release.hpp"
#include "tests/support/channel.hpp"
#include "tests/support/process.hpp"

namespace evring::test {

// A client on either version of libevring that does as it is told. It is attached once constructed.
// programs/puppet.cpp has the commands and their answers.
class Puppet {
 public:
  using Words = std::vector<std::string>;

  Puppet(Version library, const std::string& label) : Puppet(library, label, channel_ends()) {}

  // Runs a command, and returns its answer.
  [[nodiscard]] std::string ask(const Words& command);
  // The same, but throws if the command fails.
  std::string run(const Words& command);

  // For a command that blocks.
  void begin(const Words& command);
  [[nodiscard]] std::string answer();

  void kill() { process_.kill(); }

  // The answer about a record whose failure is blamed on this puppet.
  [[nodiscard]] std::string blamed_for(const std::string& cause) const;

 private:
  Puppet(Version library, std::string label, std::array<int, 2> ends);

  std::string label_;
  Channel channel_;
  Process process_;
};

}  // namespace evring::test
