#include "relay/job_pipe.hpp"

#include <iostream>
#include <iterator>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace evring::relay {
namespace {

std::string answer(Relay& relay, const std::string& command,
                   const std::vector<std::string>& words) {
  std::string results;
  if (command == "peers") {
    std::map<std::string, std::string> peers;
    for (const std::string& address : words) {
      peers.emplace(address, kThrowAwayName);
    }
    relay.set_peers(peers);
  } else if (command == "share") {
    for (const std::string& handle : words) {
      if (!relay.share(Handle::from_text(handle))) {
        base::fail(base::Code::kInvalidArgument, "only a live event of this host can be shared");
      }
    }
    relay.expect_end();
  } else if (command == "mirror") {
    for (const std::string& handle : words) {
      results += " " + relay.claim_mirror(Handle::from_text(handle));
    }
  } else if (command == "release") {
    relay.release_mirrors();
  } else {
    base::fail(base::Code::kInvalidArgument, "there is no command \"", command, "\"");
  }
  return results;
}

}  // namespace

Credentials read_credentials(std::istream& input) {
  std::string text;
  for (std::string line; std::getline(input, line) && !line.empty();) {
    text += line + "\n";
  }
  return {text, text, text};
}

void obey(Relay& relay, std::istream& input, std::ostream& output) {
  for (std::string line; std::getline(input, line);) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    try {
      const std::string results =
          answer(relay, command, {std::istream_iterator<std::string>(words), {}});
      output << "ok" << results << std::endl;
    } catch (const std::exception& error) {
      output << "error " << base::make_plain(error.what(), 1024) << std::endl;
    }
  }
  relay.expect_end();
}

}  // namespace evring::relay
