// Checks what a peer has sent. Each function throws kInvalidArgument, and the peer loses its
// connection.
#pragma once

#include "relay/local_event.hpp"

namespace evring::relay {

inline constexpr int kMaxMessageBytes = 1 << 20;
// The longest state takes under 1.5 KiB, so this many always fit into a message.
inline constexpr int kMostPerMessage = 512;

void validate(const wire::Hello& hello);
void validate(const wire::Failure& failure);
void validate(const wire::State& state);

}  // namespace evring::relay
