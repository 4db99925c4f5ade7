#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/append_list.hpp"
#include "client/session/session.hpp"
#include "gpu/context.hpp"

namespace evring::client {

// Finds the GPU contexts that have faulted or been destroyed, and breaks the events that they were
// to record. Their process lives on, so the daemon would never know.
class FaultDetector {
 public:
  // Something that needs a context although it has no record pending there.
  class Dependent {
   public:
    virtual ~Dependent() = default;
    virtual void on_fault(const std::string& fault) = 0;
  };

  explicit FaultDetector(const base::AppendList<Session>& sessions) : sessions_(sessions) {}

  void add_dependent(gpu::Context& context, std::weak_ptr<Dependent> dependent);

  // It calls the driver, which may block. One thread at a time. Returns whether a later fault
  // would matter to anything that it has found.
  bool look();

 private:
  void look_for_recorders();
  bool look_for_dependents();

  const base::AppendList<Session>& sessions_;
  std::set<gpu::Context*> had_pending_records_;
  std::mutex mutex_;
  std::multimap<gpu::Context*, std::weak_ptr<Dependent>> dependents_;
};

}  // namespace evring::client
