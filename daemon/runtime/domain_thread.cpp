#include "daemon/runtime/domain_thread.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxQueuedJobs = 8192;

base::Nanos thread_cpu_time() noexcept {
  timespec clock{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
  return std::chrono::seconds(clock.tv_sec) + base::Nanos(clock.tv_nsec);
}

// Holds the work that clients cause through their arena, as by ringing its doorbell in a loop, to a
// quarter of a core after a burst. Jobs are not paced, since each has a caller that waits for it.
class Pacer {
 public:
  // Returns the earliest start of the next round.
  Instant charge() noexcept {
    const base::Nanos before = std::exchange(used_, thread_cpu_time());
    paid_until_ = std::max(paid_until_, base::Clock::now() - kBurst) + 4 * (used_ - before);
    return paid_until_;
  }

  // Leaves the CPU time since the last call uncharged.
  void excuse() noexcept { used_ = thread_cpu_time(); }

 private:
  static constexpr auto kBurst = 1s;

  base::Nanos used_{};
  Instant paid_until_;
};

}  // namespace

DomainThread::DomainThread(DomainEnvironment environment, std::function<void()> on_idle)
    : domain_(std::move(environment)), on_idle_(std::move(on_idle)), thread_([this] { run(); }) {}

DomainThread::~DomainThread() {
  stopping_.store(true);
  base::futex_ring(wake_);
}

void DomainThread::post(Job job) {
  {
    const std::scoped_lock lock(jobs_mutex_);
    jobs_.push_back(std::move(job));
    ++queued_;
  }
  base::futex_ring(wake_);
}

void DomainThread::require_room() const {
  if (queued_.load() >= kMaxQueuedJobs) {
    base::fail(base::Code::kQuotaExceeded, "the domain has ", kMaxQueuedJobs,
               " calls waiting to be served");
  }
}

void DomainThread::run() {
  pthread_setname_np(pthread_self(), "domain");
  Pacer pacer;
  for (;;) {
    // Read before the work, so that a change during it cuts the sleep short.
    const std::vector<base::FutexValue> words = wake_up_words();
    const bool stopping = stopping_.load();
    const Job job = take_job();
    const Instant next = step(job);
    if (job) {
      --queued_;
      pacer.excuse();
    } else if (stopping) {
      return;
    } else {
      if (is_idle()) {
        on_idle_();
      }
      if (const Instant resume = pacer.charge(); resume > base::Clock::now()) {
        base::futex_wait(wake_, words.front().expected, resume);
      }
      base::futex_wait_any(words, next);
    }
  }
}

DomainThread::Job DomainThread::take_job() {
  const std::scoped_lock lock(jobs_mutex_);
  Job job;
  if (!jobs_.empty()) {
    job = std::move(jobs_.front());
    jobs_.pop_front();
  }
  return job;
}

Instant DomainThread::step(const Job& job) {
  const auto attempt = [this](const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      domain_.log().write(Severity::kError, error.what());
    }
  };
  Instant next = base::Clock::now() + 100ms;
  attempt([&] { next = domain_.tick(); });
  if (job) {
    attempt([&] { job(domain_); });
  }
  attempt([&] { update_death_watches(); });
  idle_.store(domain_.is_idle());
  return next;
}

std::vector<base::FutexValue> DomainThread::wake_up_words() {
  std::vector<base::FutexValue> words = {{&wake_, wake_.load()}};
  for (const HostedArena& arena : domain_.arenas()) {
    const shm::Header& header = arena.memory->header();
    words.push_back({&header.doorbell, header.doorbell.load()});
    words.push_back({&header.activity, header.activity.load()});
    if (const shm::Inbox* inbox = arena.memory->daemon_inbox()) {
      words.push_back({&inbox->bell, inbox->bell.load()});
    }
  }
  return words;
}

void DomainThread::update_death_watches() {
  std::erase_if(death_watches_,
                [&](const auto& entry) { return !domain_.arenas().contains(entry.first); });
  for (const HostedArena& arena : domain_.arenas()) {
    std::list<DeathWatch>& watches = death_watches_[arena.memory.get()];
    while (watches.size() * DeathWatch::kClients < arena.clients.end()) {
      watches.emplace_back(arena.memory,
                           static_cast<std::uint32_t>(watches.size() * DeathWatch::kClients));
    }
  }
}

}  // namespace evring::daemon
