// usage: compat-traffic serve|return|name SCOREBOARD
//
// Keeps a daemon's events busy until the scoreboard says that it is over, and fails at the first
// error or wrong value. One process serves and another returns a ball, through the events "ping"
// and "pong"; they need no daemon for that. A third makes and looks up names, which does need one.
#include <cstdint>
#include <evring/evring.hpp>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tests/integration/compat/programs/scoreboard.hpp"

namespace {

using evring::Event;
using evring::test::Scoreboard;

// The record is pending while the ball is being written.
void hit(Scoreboard& board, std::uint64_t expected_ball, Event& event, std::uint64_t rally) {
  evring::Promise promise = event.begin(rally);
  if (board.ball++ != expected_ball) {
    throw std::runtime_error("a wait ended early in rally " + std::to_string(rally));
  }
  promise.complete();
}

void serve(Scoreboard& board) {
  Event ping({.name = "ping", .producer = true});
  const Event pong = Event::open("pong", evring::kForever);
  for (std::uint64_t rally = 1; !board.is_over; ++rally) {
    hit(board, 2 * rally - 2, ping, rally);
    pong.fence(rally).synchronize();
    board.rallies = rally;
  }
}

void return_balls(Scoreboard& board) {
  Event pong({.name = "pong", .producer = true});
  const Event ping = Event::open("ping", evring::kForever);
  try {
    for (std::uint64_t rally = 1;; ++rally) {
      ping.fence(rally).synchronize();
      hit(board, 2 * rally - 1, pong, rally);
    }
  } catch (const evring::ProducerClosed&) {
    if (!board.is_over) {
      throw;
    }
  }
}

void make_names(Scoreboard& board) {
  while (!board.is_over) {
    const std::string name = "name " + std::to_string(board.names);
    const Event created({.name = name});
    if (Event::open(name).ipc_handle() != created.ipc_handle()) {
      throw std::runtime_error(name + " opened another event");
    }
    ++board.names;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    return 2;
  }
  try {
    const std::string_view role = argv[1];
    const auto board = Scoreboard::map(argv[2]);
    if (role == "serve") {
      serve(*board);
    } else if (role == "return") {
      return_balls(*board);
    } else {
      make_names(*board);
    }
    std::cout << evring_version() << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
