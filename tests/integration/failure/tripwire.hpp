// Kills or stops a process at an exact step of the real code, which needs no hooks for it.
//
// A step is an instruction that changes an arena. No other process can tell apart two deaths
// between the same two steps, system calls aside, so trying each step tries them all.
#pragma once

#include <functional>

namespace evring::test {

// It needs x86-64's trap flag: a load-linked store never succeeds when it is single-stepped.
#ifdef __x86_64__
inline constexpr bool kHasTripwire = true;
#else
inline constexpr bool kHasTripwire = false;
#endif

// Runs `work`, and raises `signal` right after its step number `step`, counted from 1. False if
// there is no such step. Only arenas that are mapped beforehand count, and no other thread of the
// process may write to them.
bool run_tripwired(int step, int signal, const std::function<void()>& work);

}  // namespace evring::test
