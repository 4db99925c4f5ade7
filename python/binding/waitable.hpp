// Arguments that may be a fence or an event.
#pragma once

#include "python/binding/errors.hpp"
#include "python/binding/event.hpp"
#include "python/binding/pooled_event.hpp"

namespace evring::python {

EVRING_ANNOTATED(Waitable, "Event | Fence | PooledEvent");

// A fence, an event's latest record, or a pooled event's only one.
inline Fence fence_of(nb::handle item) {
  if (nb::isinstance<Fence>(item)) {
    return nb::cast<const Fence&>(item);
  }
  if (nb::isinstance<Event>(item)) {
    return nb::cast<const Event&>(item).latest();
  }
  if (!nb::isinstance<PooledEvent>(item)) {
    raise_wrong_type("an evring.Event or evring.Fence", item);
  }
  return nb::cast<const PooledEvent&>(item).fence();
}

}  // namespace evring::python
