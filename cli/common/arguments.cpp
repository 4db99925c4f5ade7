#include "cli/common/arguments.hpp"

#include <evring/evring.h>
#include <pwd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <optional>
#include <string_view>

#include "cli/common/table.hpp"

namespace evring::cli {
namespace {

constexpr const char* kFooter =
    "Run `evring COMMAND --help` for a command's options.\n"
    "When a job hangs, start with `evring why`; when nothing works, `evring doctor`.\n"
    "Exit status: 0 success, 1 failure, 2 misuse, 124 timeout or pending record.";

constexpr const char* kRunFooter =
    "The record is pending while the command runs. A command that fails, or the\n"
    "death of evring itself, breaks the event. A new name is created and kept.\n"
    "Runs on one event complete in the order in which they began, so record N says\n"
    "that N of them have succeeded. The exit status is the command's.";

// Where the descriptions start in --help, which leaves them 56 of 80 columns.
constexpr std::size_t kHelpColumn = 24;

// Adds "-- COMMAND..." to the usage line. CLI11 does not know of it: see count_own_words().
class CommandLineFormatter : public CLI::Formatter {
 public:
  CommandLineFormatter() { column_width(kHelpColumn); }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = Formatter::make_usage(app, std::move(name));
    return usage.insert(usage.find_last_not_of('\n') + 1, " -- COMMAND...");
  }
};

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

void add_timeout(CLI::App& app, Arguments& arguments, const char* option, const char* help) {
  const auto store = [&arguments, option](const std::string& text) {
    const std::chrono::duration<double> timeout(parse_number<double>(text).value_or(-1));
    if (std::isnan(timeout.count()) || timeout.count() < 0) {
      throw CLI::ValidationError(option, "must be a number of seconds, 0 or more");
    }
    if (timeout < std::chrono::years(100)) {  // A longer one could overflow, and means never.
      arguments.timeout = std::chrono::ceil<std::chrono::nanoseconds>(timeout);
    }
  };
  app.add_option_function<std::string>(option, store, help)->type_name("SECONDS");
}

void add_interval(CLI::App& app, Arguments& arguments) {
  const auto store = [&arguments](const std::string& text) {
    const double seconds = parse_number<double>(text).value_or(0);
    if (!(seconds >= 0.1 && seconds <= 3600)) {
      throw CLI::ValidationError("--interval", "must be a number of seconds from 0.1 to 3600");
    }
    arguments.interval =
        std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  };
  app.add_option_function<std::string>("--interval", store, "Time between two updates [1]")
      ->type_name("SECONDS");
}

std::string domain_of_user(const std::string& user) {
  if (const auto uid = parse_number<uid_t>(user)) {
    return "user:" + std::to_string(*uid);
  }
  const passwd* entry = getpwnam(user.c_str());
  if (entry == nullptr) {
    throw CLI::ValidationError("--user", "there is no user \"" + user + '"');
  }
  return "user:" + std::to_string(entry->pw_uid);
}

// These options may come before the command's name as well as after it.
void add_common_options(CLI::App& app, unsigned takes, Arguments& arguments) {
  if ((takes & kNoJson) == 0) {
    app.add_flag("--json", arguments.json, "Print JSON, a line for each reply");
  }
  app.add_option("--socket", arguments.socket, "The daemon's socket [the one libevring would use]")
      ->type_name("PATH")
      ->check([](const std::string& path) { return path.empty() ? "must not be empty" : ""; });
  if ((takes & kNoDomain) != 0) {
    return;
  }
  CLI::Option* domain =
      add_text(app, "--domain", arguments.domain, "Another domain, through the admin socket");
  CLI::Option* user = app.add_option_function<std::string>(
      "--user", [&](const std::string& name) { arguments.domain = domain_of_user(name); },
      "A user's domain, through the admin socket");
  user->excludes(domain)->option_text("USER");
  domain->option_text("DOMAIN");
  if ((takes & kAllDomains) != 0) {
    app.add_flag("--all", arguments.all_domains, "Every domain, through the admin socket")
        ->excludes(domain, user)
        ->option_text(" ");
  }
}

void add_event_options(CLI::App& app, unsigned takes, Arguments& arguments) {
  CLI::Option* name = add_text(app, "NAME", arguments.name, "The event's name");
  CLI::Option* handle = add_text(app, "--handle", arguments.handle, "Its handle instead");
  handle->excludes(name)->option_text("TEXT");
  name->option_text("TEXT");
  if ((takes & kPrefix) != 0) {
    app.get_option("--prefix")->excludes(name, handle)->option_text("TEXT");
  }
  if ((takes & kClients) != 0) {
    app.add_option("--client", arguments.clients,
                   "Instead, all that these processes wait for, produce\n"
                   "or owe a record on. That includes an event that one\n"
                   "only holds, if it has no producer and somebody waits\n"
                   "ahead on it. Each is a pid, or an id from\n"
                   "`evring clients`")
        ->excludes(name, handle)
        ->option_text("PID...");
  }
}

void add_relay_options(CLI::App& app, relay::Options& relay) {
  app.add_option("--peer", relay.peers, "Another relay, or a name for many; any number")
      ->option_text("HOST[:PORT]");
  app.add_option("--share", relay.prefixes, "Share the events whose names start with this")
      ->option_text("PREFIX");
  add_text(app, "--cert", relay.certificate, "The certificate of this relay, in PEM")
      ->type_name("FILE");
  add_text(app, "--key", relay.key, "Its key")->type_name("FILE");
  add_text(app, "--ca", relay.authority, "The authority that signs those of the peers")
      ->type_name("FILE");
  add_text(app, "--server-name", relay.server_name, "What their certificates are for [their HOST]");
  add_text(app, "--listen", relay.listen, "Where it listens [[::]:7420]")->type_name("IP:PORT");
  add_text(app, "--job", relay.job, "Refuse peers that give another");
  add_text(app, "--host", relay.host, "What errors call this machine [its host name]");
  app.add_option_function<double>(
         "--silence-limit",
         [&relay](double seconds) {
           relay.silence_limit = std::chrono::duration_cast<std::chrono::nanoseconds>(
               std::chrono::duration<double>(seconds));
         },
         "The longest outage that loses nothing [10]")
      ->check([](const std::string& text) {
        const double seconds = std::strtod(text.c_str(), nullptr);
        return seconds >= 0.1 && seconds <= 86400 ? "" : "must be from 0.1 to 86400";
      })
      ->type_name("SECONDS");
  app.add_flag("--new-credentials", relay.makes_credentials,
               "Print a new certificate with its key, and exit");
  app.add_flag("--driven", relay.is_driven)->group("");  // As evring.torch.Job starts it.
}

// Rejects combinations that CLI11 cannot: to it, --json before the command's name and --json after
// it are unrelated options.
void check_combination(unsigned takes, const Arguments& arguments) {
  if ((takes & kEvent) != 0 && arguments.name.empty() && arguments.handle.empty() &&
      arguments.clients.empty()) {
    throw CLI::RequiredError((takes & kClients) != 0 ? "NAME, --handle or --client"
                                                     : "NAME or --handle");
  }
  if ((takes & kCommandLine) != 0 && arguments.command.empty()) {
    throw CLI::RequiredError("-- COMMAND");
  }
  if ((takes & kNoJson) != 0 && arguments.json) {
    throw CLI::ValidationError("--json", "this command has no JSON form");
  }
  if (((takes & kNoDomain) != 0 || arguments.all_domains) && !arguments.domain.empty()) {
    throw CLI::ValidationError("--domain and --user do not apply here");
  }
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
    add_event_options(app, command.takes, arguments);
  }
  if (takes(kSequence)) {
    add_sequence(app, arguments, "Which record, made yet or not [the latest, or a fence's]");
  }
  if (takes(kNextSequence)) {
    add_sequence(app, arguments, "Refuse unless the record gets this sequence");
  }
  if (takes(kForce)) {
    app.add_flag("--force", arguments.force, "Record although the event has a live producer");
  }
  if (takes(kTimeout)) {
    add_timeout(app, arguments, "--timeout", "Give up after this long [never]");
  }
  if (takes(kTraceFile)) {
    add_timeout(app, arguments, "--duration", "How long to trace [until Ctrl-C]");
    add_text(app, "--output", arguments.output, "The file to write [evring.pftrace]")
        ->type_name("FILE");
  }
  if (takes(kInterval)) {
    add_interval(app, arguments);
  }
  if (takes(kReason)) {
    add_text(app, "--reason", arguments.reason, "What the waiters are told");
  }
  if (takes(kRelay)) {
    add_relay_options(app, arguments.relay);
  }
  if (takes(kCommandLine)) {
    app.formatter(std::make_shared<CommandLineFormatter>())->footer(kRunFooter);
  }
  add_common_options(app, command.takes, arguments);
  app.callback([&] { check_combination(command.takes, arguments); });
}

// How many words come before the "--" of `evring run`. CLI11 must not see the rest: after --handle
// it would take the next word for NAME, and it would split a word such as "[a,b]" into a list.
std::size_t count_own_words(std::span<const Command> commands, std::span<const char* const> words) {
  const auto is_same = [](std::string_view a, std::string_view b) { return a == b; };
  const auto chosen = std::ranges::find_first_of(words, commands, is_same, {}, &Command::name);
  const bool takes_command_line =
      chosen != words.end() && std::ranges::any_of(commands, [&](const Command& command) {
        return is_same(command.name, *chosen) && (command.takes & kCommandLine) != 0;
      });
  return takes_command_line ? std::find(chosen, words.end(), std::string_view("--")) - words.begin()
                            : words.size();
}

}  // namespace

std::variant<Invocation, ExitCode> parse(std::span<const Command> commands, int argc,
                                         const char* const* argv) {
  Arguments arguments;
  CLI::App app("Creates, signals and inspects the events that evringd shares.", "evring");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("evring ") + evring_version());
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->column_width(kHelpColumn);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return "evring: " + printable(error.what()) + "\nRun with --help for more information.\n";
  });
  add_common_options(app, kNothing, arguments);
  for (const Command& command : commands) {
    add_command(app, command, arguments);
  }
  app.footer(kFooter);  // Last, or the commands would inherit it.

  const std::span words(argv, argc);
  const std::size_t own_words = count_own_words(commands, words);
  if (own_words < words.size()) {
    arguments.command.assign(&words[own_words] + 1, argv + argc);
  }
  try {
    app.parse(static_cast<int>(own_words), argv);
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
