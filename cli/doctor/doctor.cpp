#include "cli/doctor/doctor.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "cli/common/output.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/common/wording.hpp"
#include "cli/doctor/daemon_checks.hpp"
#include "cli/doctor/round_trips.hpp"

namespace evring::cli {
namespace {

// Has the probes start an embedded daemon in a folder of their own, and removes both afterwards.
class TrialDaemon {
 public:
  TrialDaemon() {
    if (mkdtemp(folder_.data()) == nullptr) {
      base::fail_system(errno, "create a folder for a trial daemon");
    }
    setenv("EVRING_EMBEDDED_DIR", folder_.c_str(), 1);
  }
  TrialDaemon(const TrialDaemon&) = delete;
  TrialDaemon& operator=(const TrialDaemon&) = delete;

  ~TrialDaemon() {
    try {
      const base::Connection daemon = base::connect_to(base::socket_in(folder_), SOCK_STREAM);
      if (const pid_t pid = base::peer_of(daemon.fd()).pid; pid > 0) {
        kill(pid, SIGKILL);  // It has nothing to keep, and must write no more to the folder.
      }
      std::filesystem::remove_all(folder_);
    } catch (const std::exception&) {
      rmdir(folder_.c_str());  // None started. If it left a log, that stays to be read.
    }
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "evring-XXXXXX";
};

// Wraps at 80 columns, under the column of findings.
std::string check_text(const Check& check) {
  constexpr std::size_t kIndent = 19;
  constexpr std::size_t kWidth = 80;
  const std::string outcome = Check::Outcome_Name(check.outcome());
  std::string line = check.outcome() >= Check::WARNING ? outcome : lower(outcome);
  line.resize(9, ' ');
  line += check.subject();
  std::string text;
  for (const std::string& paragraph : {check.finding(), check.advice()}) {
    std::istringstream words(printable(paragraph));
    line.resize(kIndent - 1, ' ');
    for (std::string word; words >> word; line += ' ' + word) {
      if (line.size() >= kIndent && line.size() + 1 + word.size() > kWidth) {
        text += std::exchange(line, std::string(kIndent - 1, ' ')) + '\n';
      }
    }
    text += paragraph.empty() ? "" : std::exchange(line, "") + '\n';
  }
  return text;
}

}  // namespace

ExitCode doctor(const Arguments& arguments) {
  v1::Checkup checkup;
  bool has_failed = false;
  const CheckSink report = [&](const Check& check) {
    *checkup.add_checks() = check;
    has_failed = has_failed || check.outcome() == Check::FAILED;
    if (!arguments.json) {
      write_out(check_text(check));
    }
  };

  const DaemonHealth health = check_daemon(arguments, report);
  // The probes are forked children, in which the library reads its environment anew.
  unsetenv("EVRING_NO_WAIT_AHEAD");  // It would block the probe, which must record next.
  prepare_library(arguments);
  std::optional<TrialDaemon> trial;
  if (health == DaemonHealth::kOnDemand) {
    trial.emplace();
  }
  if (health == DaemonHealth::kUnusable) {
    report(make_check("host", Check::SKIPPED, "round trips need a socket that serves programs"));
  }
  check_gpus(health != DaemonHealth::kUnusable && check_host(report), report);

  if (arguments.json) {
    write_out(to_json(checkup));
  }
  return has_failed ? ExitCode::kFailure : ExitCode::kSuccess;
}

}  // namespace evring::cli
