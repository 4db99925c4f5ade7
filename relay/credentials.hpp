#pragma once

#include <string>

#include "relay/options.hpp"

namespace evring::relay {

// PEM text.
struct Credentials {
  std::string certificate;
  std::string key;
  std::string authority;
};

inline constexpr const char* kThrowAwayName = "evring-relay";

// A new key, and a certificate for kThrowAwayName that is its own authority, in one text. Whoever
// has that text can join the relays that use it, and nobody else can.
std::string make_throw_away_credentials();

// Throws, naming the file, if one cannot be read or is not what it should be.
Credentials read_credentials(const Options& options);

}  // namespace evring::relay
