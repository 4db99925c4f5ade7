#include "tests/integration/compat/puppet.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "base/error.hpp"
#include "tests/support/files.hpp"

namespace evring::test {

Puppet::Puppet(Version library, std::string label, std::array<int, 2> ends)
    : label_(std::move(label)), channel_(ends[0]), process_([&] {
        dup2(ends[1], STDIN_FILENO);
        test::apply(running_on(library));
        test::apply({{"EVRING_LABEL", label_}});
        return exec({program_path("compat-puppet")});
      }) {
  close(ends[1]);
  EXPECT_EQ(run({"attach"}), number_of(library));
}

std::string Puppet::ask(const Words& command) {
  begin(command);
  return answer();
}

std::string Puppet::run(const Words& command) {
  std::string result = ask(command);
  if (result.starts_with("error: ")) {
    throw std::runtime_error(base::concat(label_, ": ", command.front(), ": ", result));
  }
  return result;
}

void Puppet::begin(const Words& command) {
  channel_.send(command.size());
  for (const std::string& word : command) {
    channel_.send(word);
  }
}

std::string Puppet::answer() { return channel_.receive<std::string>(); }

std::string Puppet::blamed_for(const std::string& cause) const {
  return base::concat("error: ", cause, " by ", process_.pid(), ", compat-puppet, ", label_);
}

}  // namespace evring::test
