#include "cli/top/top.hpp"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "cli/common/cycles.hpp"
#include "cli/common/processes.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/top/picture.hpp"

namespace evring::cli {
namespace {

using namespace std::chrono_literals;

// How many pages of each list are read, so that watching a large domain stays cheap for the daemon.
constexpr std::size_t kPagesPerSample = 5;
constexpr std::size_t kRowsWithoutTerminal = 100;
// How long the daemon may take before the picture is marked as old.
constexpr auto kLateAfter = 1s;

Sample take_sample(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  Sample sample;
  sample.status = daemon.call(make_request<v1::GetStatusRequest>(arguments));
  // Each further domain takes a page, however little it has.
  const std::size_t pages = kPagesPerSample + std::max(sample.status.domains_size(), 1) - 1;
  sample.waits = read_list<v1::ListWaitsRequest>(daemon, arguments, pages);
  sample.clients = read_list<v1::ListClientsRequest>(daemon, arguments);
  sample.taken = base::Clock::now();
  sample.events = read_list<v1::ListEventsRequest>(daemon, arguments, pages);
  ProcessTable processes;
  processes.fill_in_states(sample.waits);
  processes.fill_in_states(sample.clients);
  sort_longest_first(*sample.waits.mutable_waits());
  return sample;
}

// Adds what takes two samples to see: cycles that last, and the rates of records.
void compare(Sample& sample, const Sample& earlier) {
  sample.cycles = find_cycles(stuck_waits(earlier.waits.waits(), sample.waits.waits()));
  std::map<std::string_view, std::uint64_t> sequences;
  for (const v1::Event& event : earlier.events.events()) {
    sequences[event.handle()] = event.sequence();
  }
  const std::chrono::duration<double> elapsed = sample.taken - earlier.taken;
  for (const v1::Event& event : sample.events.events()) {
    if (const auto before = sequences.find(event.handle());
        before != sequences.end() && before->second <= event.sequence()) {
      sample.records_per_second[event.handle()] =
          static_cast<double>(event.sequence() - before->second) / elapsed.count();
    }
  }
}

// The calls run on another thread, so that a daemon that hangs cannot stop `q` from quitting.
class LiveView {
 public:
  explicit LiveView(const Arguments& arguments) : arguments_(arguments) {}

  void run() {
    const Terminal terminal;
    for (Terminal::Input input{}; input != Terminal::Input::kQuit;) {
      if (advance() || input == Terminal::Input::kRedraw) {
        draw();
      }
      input = terminal.wait(next_.valid() ? base::Deadline::after(10ms) : base::Deadline(due_));
    }
  }

  [[nodiscard]] bool is_calling() const noexcept { return next_.valid(); }

 private:
  // Returns whether there is something new to show.
  bool advance() {
    const base::Instant now = base::Clock::now();
    if (!next_.valid()) {
      if (now >= due_) {
        next_ = std::async(std::launch::async, take_sample, std::cref(arguments_));
        due_ = now + arguments_.interval;
        late_at_ = now + kLateAfter;
      }
      return false;
    }
    if (next_.wait_for(0s) == std::future_status::ready) {
      collect();
      return true;
    }
    if (now >= late_at_ && trouble_.empty()) {
      trouble_ = "The daemon has not answered yet.";
      return true;
    }
    return false;
  }

  void collect() {
    try {
      Sample sample = next_.get();
      if (shown_) {
        compare(sample, *shown_);
      }
      shown_ = std::move(sample);
      trouble_.clear();
    } catch (const base::Error& error) {
      if (!shown_) {
        throw;
      }
      trouble_ = base::concat(base::name_of(error.code()), ": ", error.what());
    }
  }

  void draw() const {
    std::vector<Line> lines =
        shown_ ? picture_of(*shown_, Terminal::size().rows) : std::vector<Line>(1);
    lines.front() =
        trouble_.empty() ? Line{lines.front().text + "   (q quits)"} : Line{trouble_, Line::kAlert};
    Terminal::draw(lines);
  }

  const Arguments& arguments_;
  std::optional<Sample> shown_;
  std::string trouble_;
  base::Instant due_;
  base::Instant late_at_;
  std::future<Sample> next_;
};

}  // namespace

ExitCode top(const Arguments& arguments) {
  if (Terminal::is_available()) {
    LiveView view(arguments);
    view.run();
    if (view.is_calling()) {
      std::_Exit(0);  // A daemon that hangs must not keep the prompt from coming back.
    }
  } else {
    const Sample earlier = take_sample(arguments);
    std::this_thread::sleep_for(kStuckAfter);
    Sample sample = take_sample(arguments);
    compare(sample, earlier);
    for (const Line& line : picture_of(sample, kRowsWithoutTerminal)) {
      write_out(printable(line.text) + "\n");
    }
  }
  return ExitCode::kSuccess;
}

}  // namespace evring::cli
