// Parses the command line. The man page and the completions in deploy/ list the same options, and
// tests/system/packages fails if they differ.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "relay/options.hpp"

namespace evring::cli {

// `run` also passes on any status of its command.
enum class ExitCode : std::uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kMisuse = 2,
  kPending = 124,  // As timeout(1) has it.
};

// Text and numbers that were not given are empty or zero, as in the daemon's requests.
struct Arguments {
  std::string socket;
  std::string domain;  // Also from --user.
  bool all_domains = false;
  bool json = false;

  std::string name;
  std::string handle;
  std::string group;
  std::string label;
  std::string reason;
  std::string prefix;
  std::string output = "evring.pftrace";
  std::vector<std::string> clients;
  std::vector<std::string> command;  // What follows "--".
  relay::Options relay;
  bool force = false;
  std::uint64_t sequence = 0;
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max();  // Also from --duration.
};

// What a command takes besides --socket, --domain, --user and --json.
enum Takes : std::uint32_t {
  kNothing = 0,
  kEvent = 1 << 0,         // NAME or --handle.
  kEventOrAll = 1 << 1,    // The same, or neither.
  kNewEvent = 1 << 2,      // NAME if any, --group and --label.
  kSequence = 1 << 3,      // --sequence, to pick a record.
  kNextSequence = 1 << 4,  // --sequence, to check a new record's.
  kTimeout = 1 << 5,
  kReason = 1 << 6,
  kPrefix = 1 << 7,
  kClients = 1 << 8,  // With kEvent: --client instead of an event.
  kForce = 1 << 9,
  kAllDomains = 1 << 10,
  kInterval = 1 << 11,
  kNoJson = 1 << 12,
  kNoDomain = 1 << 13,
  kTraceFile = 1 << 14,    // --duration and --output.
  kCommandLine = 1 << 15,  // "-- COMMAND...", after all else.
  kRelay = 1 << 16,
};

struct Command {
  const char* name;
  const char* summary;  // Short enough for a terminal of 80 columns.
  unsigned takes;
  ExitCode (*run)(const Arguments&);
};

struct Invocation {
  const Command* command;
  Arguments arguments;
};

// Returns an ExitCode if there is nothing to run, having printed the help, the version or an error.
std::variant<Invocation, ExitCode> parse(std::span<const Command> commands, int argc,
                                         const char* const* argv);

}  // namespace evring::cli
