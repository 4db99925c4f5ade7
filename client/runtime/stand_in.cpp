#include "client/runtime/stand_in.hpp"

#include <linux/futex.h>

#include <algorithm>

#include "client/session/session.hpp"
#include "shm/breaking.hpp"

namespace evring::client {

StandIn::StandIn(Hold& hold, pid_t worker) : hold_(hold), worker_(worker) {
  hold_.session->holds.retain(hold_);
  hold_.session->holds.add_producer(hold_);
}

StandIn::~StandIn() {
  hold_.session->holds.remove_producer(hold_, own_departure_);
  hold_.session->holds.release(hold_);
}

bool StandIn::is_relieved() {
  // The state comes first. Otherwise the worker could declare itself and end between the two looks.
  const WatchedProcess::State state = worker_.state();
  if (hold_.ring->cause.load() == 0 && !has_worker_declared()) {
    if (state == WatchedProcess::State::kRunning) {
      return false;
    }
    shm::note_departure(hold_.ring, worker_.identity(),
                        state == WatchedProcess::State::kFailed ? base::Code::kProducerLost
                                                                : base::Code::kProducerClosed);
  }
  own_departure_ = shm::kNoDeparture;
  return true;
}

bool StandIn::is_news_announced() const noexcept {
  return worker_.fd() >= 0 && hold_.ring.arena().do_all_leave_hints();
}

bool StandIn::has_worker_declared() const {
  // The producers come first, since one that leaves notes its departure and then clears its bit.
  bool is_producer = false;
  hold_.ring.producers().for_each(
      [&](std::uint32_t client) { is_producer = is_producer || is_worker(client); });
  return is_producer || was_worker_last_to_leave() ||
         std::ranges::any_of(shm::leavers_of(hold_.ring),
                             [&](std::uint32_t client) { return is_worker(client); });
}

bool StandIn::was_worker_last_to_leave() const {
  const std::uint32_t departure = hold_.ring->departure.load();
  const std::uint32_t client = departure >> shm::kLeaverShift;
  if (departure == 0 || !is_worker(client)) {
    return false;
  }
  // The worker may merely have the slot of a leaver that has exited. The daemon notes who a leaver
  // was before it frees the slot.
  const shm::Notes* notes = shm::notes_with(hold_.ring, shm::kHasLeaver);
  const bool has_slot_passed_on =
      notes != nullptr &&
      notes->leaver.pid.load() != hold_.ring.arena().client(client).identity.pid.load();
  return !has_slot_passed_on && hold_.ring->departure.load() == departure;
}

bool StandIn::is_worker(std::uint32_t client) const {
  const ClientSlot& own = hold_.session->slot;
  if (client == own.client || client >= own.arena.geometry().clients.count) {
    return false;
  }
  const shm::Client& other = own.arena.client(client);
  if (other.pid_namespace.load() != own.shared().pid_namespace.load()) {
    return false;
  }
  // The pid in a slot outlasts its process. It is the daemon's number, though, and so of use only
  // if the daemon knows this process by the number that it has for itself.
  const auto shown_pid = [](const shm::Client& of) {
    return static_cast<pid_t>(of.identity.pid.load());
  };
  if (shown_pid(other) == worker_.pid() && shown_pid(own.shared()) == getpid()) {
    return true;
  }
  const auto liveness_thread = static_cast<pid_t>(other.life.load() & FUTEX_TID_MASK);
  return liveness_thread != 0 && is_or_started(worker_.pid(), liveness_thread);
}

}  // namespace evring::client
