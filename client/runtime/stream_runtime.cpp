#include "client/runtime/stream_runtime.hpp"

#include "base/environment.hpp"

namespace evring::client {

StreamRuntime::StreamRuntime(const base::AppendList<Session>& sessions, Watcher& its_watcher,
                             void (*on_start)())
    : may_wait_ahead(!base::environment_switch("EVRING_NO_WAIT_AHEAD")),
      watcher(its_watcher),
      guard(sessions, its_watcher),
      faults(sessions),
      on_start_(on_start),
      maintenance_(sessions, guard, faults) {}

gpu::Driver& StreamRuntime::load_driver(evring_backend kind, gpu::Loading loading) {
  if (kind != EVRING_BACKEND_CUDA && kind != EVRING_BACKEND_HIP) {
    base::fail(base::Code::kInvalidArgument, "kind ", static_cast<int>(kind),
               " is not one that can be used here; see evring_backend");
  }
  const std::scoped_lock lock(loading_);
  std::atomic<gpu::Driver*>& driver = drivers_.at(kind - EVRING_BACKEND_CUDA);
  if (driver.load() == nullptr) {
    driver.store(gpu::load_driver(kind, loading).release());
  }
  return *driver.load();
}

void StreamRuntime::start_once() {
  maintenance_.start();
  if (!has_started_.exchange(true)) {
    on_start_();
  }
}

}  // namespace evring::client
