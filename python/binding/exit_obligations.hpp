// What this process must settle when it exits, because others may be waiting on it: its producer
// roles and its open promises.
//
// A producer that Python drops counts as lost, because an exception frees the objects of its frames
// just as a return does. Only one that goes because the process is ending is left for the exit
// status to decide. evring/_exit.py is the other half of this.
#pragma once

#include <functional>

#include "python/binding/binding.hpp"

namespace evring::python {

// If the obligation is still there when the exit settles them, `end` is called once.
void add_obligation(const void* owner, std::function<void(bool is_failing)> end);
void remove_obligation(const void* owner) noexcept;

// Whether the object that is being freed goes because the process is ending.
bool is_dropped_by_exit() noexcept;

// Call when the exit has freed the owner. The obligation stays until the exit status is known, as
// an orphan: one that no thread can fulfil any more.
void orphan_obligation(const void* owner) noexcept;

// In a multiprocessing.Process, keeps the local variables of its target until the exit has begun,
// so that a producer among them is still held then. Call it for each new producer.
void hold_target_frame() noexcept;

// Call in a forked child.
void forget_inherited_obligations() noexcept;

// Whether the innermost Python frame is that method of multiprocessing.Process.
bool is_in_process_method(const char* name) noexcept;

}  // namespace evring::python
