#include "cli/trace/trace.hpp"

#include <google/protobuf/util/time_util.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/common/wording.hpp"
#include "cli/trace/perfetto.hpp"
#include "evring/internal/v1/trace_file.pb.h"

namespace evring::cli {
namespace {

// Every step is kept in memory, first here and then in the viewer's browser.
constexpr std::size_t kMaxTraceSteps = 2'000'000;

std::atomic<std::int64_t> interrupted_at = INT64_MAX;

void note_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int) {
    std::int64_t never = INT64_MAX;
    interrupted_at.compare_exchange_strong(never, base::to_ns(base::Clock::now()));
  };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) {  // Under nohup it outlasts the login.
      sigaction(signal, &action, nullptr);
    }
  }
}

// Opens the file only once tracing is on, so that a refusal leaves an older trace as it is.
Capture take_capture(const Arguments& arguments, std::ofstream& file) {
  auto request = make_request<v1::TraceRequest>(arguments);
  if (arguments.timeout != base::Nanos::max()) {
    *request.mutable_duration() =
        google::protobuf::util::TimeUtil::NanosecondsToDuration(arguments.timeout.count());
  }
  Capture capture;
  const auto on_batch = [&](const v1::TraceBatch& batch) {
    if (!capture.has_begun()) {
      file.open(arguments.output, std::ios::binary);
      if (!file) {
        const int error = errno;
        base::fail_system(error, "write " + arguments.output);
      }
      note_interruptions();
      std::cerr << "Tracing " << printable(batch.domain()) << "; Ctrl-C ends it.\n";
    }
    capture.add(batch);
    if (capture.steps.size() >= kMaxTraceSteps) {
      capture.cut_short = base::concat("a trace has room for ", kMaxTraceSteps, " steps");
    }
    // What happened before the signal may still be on its way.
    return capture.cut_short.empty() && capture.end < interrupted_at.load();
  };
  try {
    connect(arguments).trace(request, on_batch);
  } catch (const base::Error& error) {
    if (!capture.has_begun()) {
      throw;
    }
    capture.cut_short = error.what();
  }
  return capture;
}

internal::v1::TraceSummary summary_of(const Capture& capture, const Timeline& timeline) {
  internal::v1::TraceSummary summary;
  summary.set_domain(capture.domain);
  const auto whole_ms = (capture.end - capture.begin) / 1'000'000;
  summary.set_seconds(static_cast<double>(whole_ms) / 1000);
  summary.set_processes(static_cast<std::uint32_t>(capture.processes.size()));
  summary.set_records(static_cast<std::uint32_t>(timeline.records.size()));
  summary.set_waits(static_cast<std::uint32_t>(timeline.waits.size()));
  for (const Span& record : timeline.records) {
    summary.set_arrows(summary.arrows() + static_cast<std::uint32_t>(record.waiters.size()));
  }
  summary.set_dropped(capture.dropped());
  summary.set_cut_short(capture.cut_short);
  return summary;
}

std::string text_of(const internal::v1::TraceSummary& summary) {
  return base::concat("Wrote ", summary.output(), ": ", count_of(summary.records(), "record"),
                      " and ", count_of(summary.waits(), "wait"), " in ",
                      base::seconds_text(std::chrono::round<base::Nanos>(
                          std::chrono::duration<double>(summary.seconds()))),
                      ". Open it at https://ui.perfetto.dev\n");
}

bool is_standard_output(const std::string& path) {
  struct stat file{};
  struct stat out{};
  return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
         file.st_dev == out.st_dev && file.st_ino == out.st_ino;
}

}  // namespace

ExitCode trace(const Arguments& arguments) {
  std::ofstream file;
  const Capture capture = take_capture(arguments, file);
  const Timeline timeline = make_timeline(capture);
  write_perfetto(capture, timeline, file);
  file.close();
  if (!file) {
    const int error = errno;
    base::fail_system(error, "write " + arguments.output);
  }
  internal::v1::TraceSummary summary = summary_of(capture, timeline);
  summary.set_output(printable(arguments.output));
  const std::string text = arguments.json ? to_json(summary) : text_of(summary);
  if (is_standard_output(arguments.output)) {
    std::cerr << text;  // It would make the trace unreadable.
  } else {
    write_out(text);
  }
  if (const std::string shortfall = capture.shortfall(); !shortfall.empty()) {
    std::cerr << "evring: the trace is incomplete: " << printable(shortfall) << '\n';
  }
  return capture.cut_short.empty() ? ExitCode::kSuccess : ExitCode::kFailure;
}

}  // namespace evring::cli
