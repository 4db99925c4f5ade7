#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "base/append_list.hpp"
#include "base/futex.hpp"
#include "client/session/session.hpp"
#include "gpu/context.hpp"

namespace evring::client {

// The library's second thread, for all that may block: the application's callbacks, and calls into
// GPU drivers, which can last as long as a stream waits. It notices contexts that have faulted or
// been destroyed, lets go of finished deadlines, and shows stream waits that last.
class MaintenanceThread {
 public:
  // Something that needs a context although it has no record pending there.
  class Dependent {
   public:
    virtual ~Dependent() = default;
    virtual void on_fault(const std::string& fault) = 0;
  };

  // Never destroyed.
  explicit MaintenanceThread(const base::AppendList<Session>& sessions);

  void post(std::function<void()> callback);
  void add_dependent(gpu::Context& context, std::weak_ptr<Dependent> dependent);

  // At exit, before the driver tears itself down.
  void stop();

 private:
  void run();
  void run_callbacks();
  void do_chores();
  void probe_contexts();
  void probe_for_dependents();

  const base::AppendList<Session>& sessions_;
  std::set<gpu::Context*> had_debts_;
  base::Futex posted_ = 0;
  std::mutex mutex_;
  std::multimap<gpu::Context*, std::weak_ptr<Dependent>> dependents_;
  std::vector<std::function<void()>> callbacks_;
  std::timed_mutex doing_chores_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace evring::client
