// What really happened in one round, in memory that evring knows nothing of. Every step has a
// payload of its own, so the oracle can tell afterwards what each kernel found.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <evring/evring.hpp>

#include "tests/support/board.hpp"
#include "tests/system/chaos/chain/plan.hpp"

namespace evring::chaos::chain {

template <class T>
using PerLane = std::array<T, kMaxLanes>;
template <class T>
using PerStep = std::array<T, kMaxSteps + 1>;

// A failure as evring reported it. Its status is EVRING_OK if there was none.
struct Blame {
  static Blame of(const Broken& broken) { return {broken.status(), broken.culprit().pid}; }

  explicit operator bool() const { return status != EVRING_OK; }
  friend bool operator==(const Blame&, const Blame&) = default;

  evring_status status = EVRING_OK;
  pid_t culprit = 0;
};

enum class Outcome : std::uint8_t { kPending, kCompleted, kFailed };

// One lane from one stage to the next.
struct Link {
  Handle event;
  // Filled by the sender's stream, and checked by the receiver's.
  PerStep<test::Payload> payloads;

  // The sender's last step whose record call has returned.
  Step recorded;

  // The receiver: which record it made its stream wait for in each step, or 0.
  PerStep<Step> awaited;
  // Its stream: the last step that it has checked.
  std::atomic<Step> checked;
  // The receiver: `checked`, from before the call that told it of a failure.
  Step checked_untold;
  // The sink: the last step whose result it has taken for good.
  Step accepted;

  // The witness, at the end.
  PerStep<Outcome> outcomes;
  Blame blame;
};

// Written by the stage, unless it says otherwise.
struct Conduct {
  std::atomic<bool> has_exported;
  std::atomic<bool> is_ready;
  std::atomic<Step> enqueued;    // In every lane. The next stage takes it for a message.
  std::atomic<bool> has_left;    // It makes no more steps. The supervisor, if it has died.
  std::atomic<bool> is_settled;  // Its streams have finished or failed.
  std::atomic<bool> is_in_call;  // Of evring's.
  std::atomic<bool> is_synchronizing;
  Blame told;
  bool has_failed_stream;

  // The supervisor.
  pid_t pid;
  bool was_synchronizing_at_kill;
};

// Whole pages, as a GPU registers them.
struct alignas(4096) History {
  // The links that leave each stage.
  std::array<PerLane<Link>, kStages - 1> links;
  std::array<Conduct, kStages> stages;

  // The source's streams wait for this to reach each step, which keeps its records pending.
  std::atomic<Step> valve;

  std::atomic<bool> has_started;       // Supervisor.
  std::atomic<bool> is_victim_due;     // Victim: it has come to its fatal step.
  std::atomic<bool> may_victim_go_on;  // Supervisor, after the plan's rest.
  std::atomic<bool> is_fuse_lit;       // Victim.
  std::atomic<bool> is_over;           // Supervisor: every stage has settled or ended.

  // The witness. Its own event has nothing to do with the chain, and no failure may touch it.
  Handle bystander;
  std::atomic<bool> is_witness_ready;
  // Whether its stream, which waits for the same event as the stopped stage, has been released.
  std::atomic<bool> is_witness_released;
};

}  // namespace evring::chaos::chain
