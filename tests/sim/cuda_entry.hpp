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

#include "tests/sim/machine.hpp"
#include "tests/sim/refusal.hpp"

namespace evring::sim {

CUresult result_of(Refusal refusal);

template <class Body>
CUresult entry(Body body) {
  try {
    body(Machine::get());
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return result_of(refusal);
  }
}

inline Handle handle_of(const void* pointer) { return reinterpret_cast<Handle>(pointer); }

std::shared_ptr<Context> current_context();

// For calls that a capture on any stream forbids, unless this thread's capture mode is relaxed.
void forbid_captures();

}  // namespace evring::sim
