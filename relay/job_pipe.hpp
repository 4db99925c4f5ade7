// How a job's process drives `evring relay --driven`: by lines on the relay's standard input and
// output. python/evring/_relay.py is the other end.
//
// The first input is the text of --new-credentials and an empty line, and its result is the relay's
// ADDRESS:PORT. After that each line is a command. Each answer is "ok", with any results, or
// "error" with the reason.
//
//   peers ADDRESS:PORT...   follow these
//   share HANDLE...         let the peers follow these events of this host
//   mirror HANDLE...        answer with the handles of the mirrors of these events of the peers'
//   release                 those mirrors have been opened
#pragma once

#include <iosfwd>
#include <string>

#include "relay/relay.hpp"

namespace evring::relay {

Credentials read_credentials(std::istream& input);

// Returns at the end of the input.
void obey(Relay& relay, std::istream& input, std::ostream& output);

}  // namespace evring::relay
