// A link is one contestant's way to signal between the processes of a Pair, in both directions.
// Rows are written once against these calls, of which each link has those it can:
//
//   record(n)       make this side's nth record
//   announce(n)     tell the other side that it has been made, if it cannot wait ahead
//   synchronize(n)  block the host until the other side's nth record, made yet or not, completes
//   wait_ahead(n)   make the stream wait likewise
//   wait(n)         make the stream wait for the other side's latest record, which is its nth
//   query()         whether that record has completed
#pragma once

#include <cstdint>
#include <evring/evring.hpp>
#include <string_view>

#include "bench/harness/pair.hpp"

namespace evring::bench {

class EvringLink {
 public:
  static constexpr std::string_view kName = kEvring;

  EvringLink(Pair& pair, Stream stream, WaitPolicy policy = WaitPolicy::kDefault)
      : stream_(stream),
        mine_(EventOptions{.wait_policy = policy}),
        theirs_(Event::from_ipc_handle(pair.trade(mine_.ipc_handle()))) {}

  void record(std::uint64_t /*n*/) { mine_.record(stream_); }
  void announce(std::uint64_t /*n*/) {}
  void synchronize(std::uint64_t n) { theirs_.fence(n).synchronize(); }
  void wait_ahead(std::uint64_t n) { theirs_.fence(n).wait(stream_, {.ahead = true}); }
  void wait(std::uint64_t /*n*/) { theirs_.wait(stream_); }
  [[nodiscard]] bool query() const { return theirs_.query(); }

 private:
  Stream stream_;
  Event mine_;
  Event theirs_;
};

}  // namespace evring::bench
