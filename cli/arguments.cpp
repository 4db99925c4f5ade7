#include "cli/arguments.hpp"

#include <evring/evring.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <optional>
#include <string_view>

#include "cli/table.hpp"

namespace evring::cli {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 on success, 1 on failure, 2 on misuse, 124 on a timeout or a pending record.\n"
    "Run `evring COMMAND --help` for a command's options.";

// Stricter than CLI11, which reads "010" as 8 and "-1" as a very late record.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

CLI::Option* add_text(CLI::App& app, const std::string& option, std::string& value,
                      const std::string& help) {
  // An empty value is most often an unset shell variable, and the daemon would take it for none.
  return app.add_option(option, value, help)->check([](const std::string& text) -> std::string {
    if (text.empty()) {
      return "must not be empty";
    }
    return text == printable(text) ? "" : "must be UTF-8 without control characters";
  });
}

void add_sequence(CLI::App& app, Arguments& arguments, const std::string& help) {
  const auto store = [&arguments](const std::string& text) {
    arguments.sequence = parse_number<std::uint64_t>(text).value_or(0);
    if (arguments.sequence == 0) {
      throw CLI::ValidationError("--sequence", "must be a whole number, 1 or more");
    }
  };
  app.add_option_function<std::string>("--sequence", store, help)->type_name("N");
}

void add_timeout(CLI::App& app, Arguments& arguments) {
  const auto store = [&arguments](const std::string& text) {
    const std::chrono::duration<double> timeout(parse_number<double>(text).value_or(-1));
    if (std::isnan(timeout.count()) || timeout.count() < 0) {
      throw CLI::ValidationError("--timeout", "must be a number of seconds, 0 or more");
    }
    if (timeout < std::chrono::years(100)) {  // Longer is for ever, and would overflow a clock.
      arguments.timeout = std::chrono::ceil<std::chrono::nanoseconds>(timeout);
    }
  };
  app.add_option_function<std::string>("--timeout", store, "Give up after this long [never]")
      ->type_name("SECONDS");
}

void add_common_options(CLI::App& app, Arguments& arguments) {
  app.add_flag("--json", arguments.json, "Print the daemon's reply as a line of JSON");
  app.add_option("--socket", arguments.socket, "The daemon's socket [the one libevring would use]")
      ->type_name("PATH")
      ->check([](const std::string& path) { return path.empty() ? "must not be empty" : ""; });
  add_text(app, "--domain", arguments.domain, "Another domain than your own, on the admin socket");
}

void add_command(CLI::App& parent, const Command& command, Arguments& arguments) {
  CLI::App& app = *parent.add_subcommand(command.name, command.summary)->group("Commands");
  const auto takes = [&](unsigned options) { return (command.takes & options) != 0; };

  if (takes(kNewEvent)) {
    add_text(app, "NAME", arguments.name, "Without one, the event is known by its handle alone");
    add_text(app, "--group", arguments.group, "Events of one group break together");
    add_text(app, "--label", arguments.label, "Shown beside the event");
  }
  if (takes(kPrefix)) {
    add_text(app, "--prefix", arguments.prefix, "Only events whose name starts with this");
  }
  if (takes(kEvent | kEventOrAll)) {
    CLI::Option* name = add_text(app, "NAME", arguments.name, "The event's name");
    CLI::Option* handle = add_text(app, "--handle", arguments.handle, "Its handle instead");
    handle->excludes(name)->option_text("TEXT");
    name->option_text("TEXT");
    if (takes(kPrefix)) {
      app.get_option("--prefix")->excludes(name, handle)->option_text("TEXT");
    }
  }
  if (takes(kEvent)) {
    app.callback([&arguments] {
      if (arguments.name.empty() && arguments.handle.empty()) {
        throw CLI::RequiredError("NAME or --handle");
      }
    });
  }
  if (takes(kSequence)) {
    add_sequence(app, arguments, "Which record, made yet or not [the latest, or a fence's own]");
  }
  if (takes(kNextSequence)) {
    add_sequence(app, arguments, "Refuse unless the record gets this sequence");
  }
  if (takes(kTimeout)) {
    add_timeout(app, arguments);
  }
  if (takes(kReason)) {
    add_text(app, "--reason", arguments.reason, "What the waiters are told");
  }
  add_common_options(app, arguments);
}

}  // namespace

std::variant<Invocation, ExitCode> parse(std::span<const Command> commands, int argc,
                                         const char* const* argv) {
  Arguments arguments;
  CLI::App app("Creates, signals and inspects the events that evringd shares.", "evring");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("evring ") + evring_version());
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return "evring: " + printable(error.what()) + "\nRun with --help for more information.\n";
  });
  add_common_options(app, arguments);
  for (const Command& command : commands) {
    add_command(app, command, arguments);
  }
  app.footer(kFooter);  // Last, or the commands would inherit it.

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kSuccess : ExitCode::kMisuse;
  }
  const auto chosen = std::ranges::find_if(
      commands, [&](const Command& command) { return app.got_subcommand(command.name); });
  if (chosen == commands.end()) {
    std::cerr << app.help();
    return ExitCode::kMisuse;
  }
  return Invocation{&*chosen, std::move(arguments)};
}

}  // namespace evring::cli
