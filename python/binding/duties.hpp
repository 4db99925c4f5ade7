// What this process owes to others: its producer roles and its open promises.
//
// A producer that Python drops counts as lost, because an exception frees the objects of its frames
// just as a return does. Only one that goes because the process is ending is left for the exit
// status to decide. evring/_exit.py is the other half of this.
#pragma once

#include <functional>

#include "python/binding/binding.hpp"

namespace evring::python {

// `end` may be called by end_duties(), and is then forgotten.
void add_duty(const void* owner, std::function<void(bool is_failing)> end);
void remove_duty(const void* owner) noexcept;

// Whether the object that is being freed goes because the process is ending.
bool is_dropped_by_exit() noexcept;

// The owner has been dropped by the exit. Its duty stays, though nobody can work on it any more.
void orphan_duty(const void* owner) noexcept;

// In a multiprocessing.Process, keeps the local variables of its target until the exit has begun,
// so that a producer among them is still held then. Call it for each new producer.
void hold_target_frame() noexcept;

void forget_inherited_duties() noexcept;

// Whether the innermost Python frame is that method of multiprocessing.Process.
bool is_in_process_method(const char* name) noexcept;

}  // namespace evring::python
