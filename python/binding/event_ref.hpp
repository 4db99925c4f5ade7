#pragma once

#include <evring/evring.h>

namespace evring::python {

// A reference that keeps an event valid even if another thread closes the Python object. A call
// that lets go of the GIL needs one, or else a Fence.
class EventRef {
 public:
  explicit EventRef(evring_event* event) noexcept : event_(event) { evring_event_retain(event); }
  EventRef(const EventRef& other) noexcept : EventRef(other.event_) {}
  EventRef& operator=(const EventRef&) = delete;
  ~EventRef() { evring_event_release(event_); }

  operator evring_event*() const noexcept { return event_; }

 private:
  evring_event* event_;
};

}  // namespace evring::python
