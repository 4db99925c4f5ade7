#include "client/api/boundary.hpp"

using namespace evring;
using namespace evring::client;

evring_status evring_event_expect_producer(evring_event* event, int32_t pid) {
  return guarded([&] {
    Event& expecting = event_of(event);
    if (pid == getpid()) {
      expecting.declare_producer();
      return;
    }
    expecting.require_exportable();
    Hold& hold = expecting.require_live();
    hold.session->slot.keeper.expected_producers().add(hold, pid);
  });
}
