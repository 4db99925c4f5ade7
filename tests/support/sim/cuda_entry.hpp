// What the entry points of the simulated CUDA driver have in common.
//
// Where the real driver's behaviour is unspecified they take the strict side, so that code which
// passes here relies on as little as possible. The NULL stream's implicit waits are left out.
#pragma once

// Defining a function that cuda.h declares exports it, under its versioned name.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <memory>

#include "tests/support/sim/machine.hpp"
#include "tests/support/sim/refusal.hpp"

namespace evring::sim {

CUresult result_of(Refusal refusal);

// Runs a host function or a destructor, in which a call to the driver aborts the process.
void call_back(CUhostFn function, void* argument);
void forbid_call_from_callback();

template <class Body>
CUresult entry(Body body) {
  forbid_call_from_callback();
  try {
    body(Machine::get());
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return result_of(refusal);
  }
}

inline Handle handle_of(const void* pointer) { return reinterpret_cast<Handle>(pointer); }

std::shared_ptr<Context> current_context();

StreamRef find_stream(CUstream stream);
// Its context must be current.
StreamRef stream_for_work(CUstream stream);

// For calls that a capture on any stream forbids, unless this thread's capture mode is relaxed.
void forbid_captures();

}  // namespace evring::sim
