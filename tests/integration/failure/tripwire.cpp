// The arenas are made read-only. A store then faults, and is let through for one instruction.
// That costs microseconds a store and nothing for other instructions, so sanitizers do not slow it.
#include "tests/integration/failure/tripwire.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

constexpr std::uintptr_t kPageBytes = 4096;

struct {
  std::vector<std::span<char>> arenas;
  int steps_left = 0;
  int signal = 0;
  const volatile std::uint64_t* word = nullptr;  // The one that is being stored to.
  std::uint64_t old_value = 0;
} wire;

std::vector<std::span<char>> find_arenas() {
  std::vector<std::span<char>> arenas;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:evring-arena") != std::string::npos) {
      const auto address_at = [&](std::size_t at) {
        return reinterpret_cast<char*>(std::stoull(line.substr(at), nullptr, 16));
      };
      arenas.emplace_back(address_at(0), address_at(line.find('-') + 1));
    }
  }
  return arenas;
}

void protect_arenas(int protection) {
  for (const std::span<char> arena : wire.arenas) {
    checked(mprotect(arena.data(), arena.size(), protection), "mprotect");
  }
}

void protect_page_of_word(int protection) {
  const auto page = reinterpret_cast<std::uintptr_t>(wire.word) & ~(kPageBytes - 1);
  mprotect(reinterpret_cast<void*>(page), kPageBytes, protection);
}

void set_trap_flag([[maybe_unused]] void* context, [[maybe_unused]] bool on) {
#ifdef __x86_64__
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
#endif
}

void before_store(int /*signal*/, siginfo_t* fault, void* context) {
  const auto* address = static_cast<const char*>(fault->si_addr);
  if (std::ranges::none_of(wire.arenas, [&](std::span<char> arena) {
        return address >= arena.data() && address < arena.data() + arena.size();
      })) {
    std::abort();
  }
  wire.word = reinterpret_cast<std::uint64_t*>(reinterpret_cast<std::uintptr_t>(address) & ~7UL);
  wire.old_value = *wire.word;
  protect_page_of_word(PROT_READ | PROT_WRITE);
  set_trap_flag(context, true);
}

void after_store(int /*signal*/, siginfo_t* /*trap*/, void* context) {
  set_trap_flag(context, false);
  if (*wire.word != wire.old_value && --wire.steps_left == 0) {
    protect_arenas(PROT_READ | PROT_WRITE);  // The kernel marks the death through this mapping.
    raise(wire.signal);
  } else {
    protect_page_of_word(PROT_READ);
  }
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  checked(sigaction(signal, &action, nullptr), "sigaction");
}

}  // namespace

bool run_tripwired(int step, int signal, const std::function<void()>& work) {
  wire.arenas = find_arenas();
  wire.steps_left = step;
  wire.signal = signal;
  handle(SIGSEGV, before_store);
  handle(SIGTRAP, after_store);
  protect_arenas(PROT_READ);
  work();
  protect_arenas(PROT_READ | PROT_WRITE);
  return wire.steps_left == 0;
}

}  // namespace evring::test
