// The `evring` command: runs what the command line asks for, and turns errors into exit statuses.
#include <evring/error.hpp>
#include <exception>
#include <iostream>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/common/table.hpp"
#include "relay/grpc_settings.hpp"

namespace evring::cli {
namespace {

ExitCode report(base::Code code, const std::exception& error) {
  std::cerr << "evring: " << base::name_of(code) << ": " << printable(error.what()) << '\n';
  return code == base::Code::kTimeout ? ExitCode::kPending : ExitCode::kFailure;
}

ExitCode run(int argc, const char* const* argv) {
  try {
    base::read_time_namespace();
    relay::silence_grpc_log();
    const auto parsed = parse(commands(), argc, argv);
    if (const auto* invocation = std::get_if<Invocation>(&parsed)) {
      return invocation->command->run(invocation->arguments);
    }
    return std::get<ExitCode>(parsed);
  } catch (const base::Error& error) {
    return report(error.code(), error);
  } catch (const Error& error) {  // From libevring.
    return report(base::code_numbered(error.status()), error);
  } catch (const std::exception& error) {
    return report(base::Code::kUnavailable, error);
  }
}

}  // namespace
}  // namespace evring::cli

int main(int argc, char** argv) { return static_cast<int>(evring::cli::run(argc, argv)); }
