#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/futex.hpp"
#include "daemon/runtime/death_watch.hpp"
#include "daemon/runtime/domain.hpp"

namespace evring::daemon {

// Runs a Domain on a thread of its own, so that whatever a domain's clients make it do, they delay
// only each other.
class DomainThread {
 public:
  using Job = std::function<void(Domain&)>;

  // The thread calls `on_idle` whenever it goes to sleep with the domain idle.
  explicit DomainThread(DomainEnvironment environment, std::function<void()> on_idle = [] {});
  DomainThread(const DomainThread&) = delete;
  DomainThread& operator=(const DomainThread&) = delete;
  // Finishes the jobs that have been posted.
  ~DomainThread();

  // Jobs run in order, each after the deaths and deadlines before it have taken effect.
  void post(Job job);

  // Throws kQuotaExceeded if the domain has too many jobs waiting to be given another.
  void require_room() const;

  [[nodiscard]] const DomainEnvironment& environment() const noexcept {
    return domain_.environment();
  }
  [[nodiscard]] bool is_idle() const noexcept { return queued_.load() == 0 && idle_.load(); }

  std::atomic<std::uint64_t> library_calls = 0;  // How many libevring has made, for GetStatus.

 private:
  void run();
  Job take_job();
  Instant step(const Job& job);
  std::vector<base::FutexValue> wake_up_words();
  void update_death_watches();

  Domain domain_;
  const std::function<void()> on_idle_;
  std::map<const shm::Arena*, std::list<DeathWatch>> death_watches_;
  std::mutex jobs_mutex_;
  std::deque<Job> jobs_;
  std::atomic<std::size_t> queued_ = 0;  // Counts the running job too.
  std::atomic<bool> idle_ = true;
  std::atomic<bool> stopping_ = false;
  base::Futex wake_ = 0;
  std::jthread thread_;
};

}  // namespace evring::daemon
