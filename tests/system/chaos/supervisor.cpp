#include "tests/system/chaos/supervisor.hpp"

#include <csignal>
#include <iostream>
#include <optional>
#include <random>
#include <thread>

#include "base/clock.hpp"
#include "tests/support/daemon.hpp"
#include "tests/system/chaos/leak_check.hpp"
#include "tests/system/chaos/worker.hpp"

namespace evring::chaos {
namespace {

using namespace std::chrono_literals;
using base::Clock;
using base::concat;
using base::Instant;

// A worker that has got nowhere for this long is spared, or a kill would hide its hang.
constexpr auto kSuspiciousAfter = 10ms;

// A place for one worker after another.
struct Post {
  Role role = Role::kRecorder;
  LifeId life = 0;
  std::optional<test::Process> process;
  std::uint64_t progress = 0;
  Instant progressed_at;
  Instant resume_at = base::kNever;
};

class Supervisor {
 public:
  explicit Supervisor(const Options& options) : options_(options), random_(options.seed) {
    for (std::size_t i = 0; i < posts_.size(); ++i) {
      posts_.at(i).role = i < 5 ? Role::kRecorder : Role::kWaiter;
      start_worker(posts_.at(i));
    }
  }

  Result run() {
    const Instant start = Clock::now();
    // The last daemon lives through the last two fifths: it warms up, and must then stop growing.
    const std::uint32_t fifth = (options_.kills - options_.daemon_kills) / 5;
    disturb_until(options_.kills - 2 * fifth, options_.daemon_kills);
    disturb_until(options_.kills - fifth, 0);
    leak_check_.note_warm_daemon();
    disturb_until(options_.kills, 0);
    for (Post& post : posts_) {
      world_.life(post.life).killed = true;
      post.process.reset();
    }
    const std::string memory = world_.has_violations() ? "" : leak_check_.finish();
    if (world_.has_violations()) {
      std::cerr << "---- evringd's log ----\n" << daemon_.log();
    }
    return {!world_.has_violations(),
            concat(summary(), memory, " in ", (Clock::now() - start) / 1s, " s")};
  }

 private:
  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  base::Nanos up_to(base::Nanos longest) { return base::Nanos(below(longest.count())); }

  // Spreads `daemon_kills` at random, and ends once every worker has shown that it is not stuck.
  void disturb_until(std::uint32_t kills, std::uint32_t daemon_kills) {
    while (kills_ < kills && !world_.has_violations()) {
      std::this_thread::sleep_for(up_to(8ms));
      look_after();
      Post& post = posts_.at(below(posts_.size()));
      if (below(kills - kills_) < daemon_kills) {
        daemon_kills -= kill_daemon() ? 1 : 0;
      } else if (below(8) == 0) {
        stop(post);
      } else if (restart_at_ != base::kNever ||
                 Clock::now() - post.progressed_at < kSuspiciousAfter) {
        kill(post);
      }
    }
    for (const Post& post : posts_) {
      const std::uint64_t progress = world_.life(post.life).progress;
      while ((post.progress <= progress || restart_at_ != base::kNever) &&
             !world_.has_violations()) {
        std::this_thread::sleep_for(1ms);
        look_after();
      }
    }
  }

  // Ends the stops and the gaps that are due, and looks for hangs.
  void look_after() {
    const Instant now = Clock::now();
    if (now >= restart_at_) {
      daemon_.start();
      restart_at_ = base::kNever;
    } else if (now >= daemon_resume_at_) {
      daemon_.resume();
      daemon_resume_at_ = base::kNever;
    }
    for (Post& post : posts_) {
      if (now >= post.resume_at) {
        post.process->resume();
        post.resume_at = base::kNever;
      }
      const std::uint64_t progress = world_.life(post.life).progress;
      if (std::exchange(post.progress, progress) != progress) {
        post.progressed_at = now;
      } else if (!post.process->running()) {
        world_.report(Violation::kFalseFailure, concat("worker ", post.life, " ended by itself"));
      } else if (now - post.progressed_at > std::chrono::seconds(options_.hang_seconds)) {
        world_.report(Violation::kHang, concat("worker ", post.life, " gets nowhere"));
      }
    }
  }

  void start_worker(Post& post) {
    post.life = ++lives_;
    post.process.emplace(
        [&, seed = random_()]() -> int { work(world_, post.life, post.role, seed); });
    post.progress = 0;
    post.progressed_at = Clock::now();
    post.resume_at = base::kNever;
  }

  void kill(Post& post) {
    Life& life = world_.life(post.life);
    life.killed = true;
    post.process->kill();
    ++kills_;
    kills_in_records_ += life.recording != 0 ? 1 : 0;
    start_worker(post);
  }

  // Stops the worker or, now and then, the daemon.
  void stop(Post& post) {
    if (below(8) != 0) {
      post.process->send_signal(SIGSTOP);
      post.resume_at = std::min(post.resume_at, Clock::now() + up_to(30ms));
    } else if (restart_at_ == base::kNever) {
      daemon_.suspend();
      daemon_resume_at_ = std::min(daemon_resume_at_, Clock::now() + up_to(30ms));
    } else {
      return;
    }
    ++stops_;
  }

  bool kill_daemon() {
    if (restart_at_ != base::kNever) {
      return false;
    }
    if (!daemon_.running()) {
      world_.report(Violation::kHang, "the daemon ended by itself");
    }
    daemon_.kill();
    ++kills_;
    ++daemon_kills_;
    restart_at_ = Clock::now() + up_to(40ms);
    daemon_resume_at_ = base::kNever;
    return true;
  }

  [[nodiscard]] std::string summary() const {
    return concat("seed ", options_.seed, ": ", kills_, " kills (", daemon_kills_,
                  " of the daemon, ", kills_in_records_, " inside a record), ", stops_, " stops, ",
                  world_.last_event.load(), " events, ", world_.completions_checked.load(),
                  " completions and ", world_.failures_checked.load(),
                  " failures checked: ", world_.count(Violation::kHang), " hangs, ",
                  world_.count(Violation::kFalseSuccess), " false successes, ",
                  world_.count(Violation::kFalseFailure), " false failures, ",
                  world_.count(Violation::kLeak), " leaks");
  }

  Options options_;
  std::mt19937_64 random_;
  World& world_ = World::create();
  test::Daemon daemon_{{.arguments = {"--log-level", "warning"}}};
  LeakCheck leak_check_{world_, daemon_};
  std::array<Post, 8> posts_;
  Instant restart_at_ = base::kNever;
  Instant daemon_resume_at_ = base::kNever;
  LifeId lives_ = 0;
  std::uint32_t kills_ = 0;
  std::uint32_t daemon_kills_ = 0;
  std::uint32_t kills_in_records_ = 0;
  std::uint32_t stops_ = 0;
};

}  // namespace

Result supervise(const Options& options) { return Supervisor(options).run(); }

}  // namespace evring::chaos
