#include "daemon/failure/desertion_check.hpp"

#include "daemon/arena/wait_table.hpp"
#include "shm/ring.hpp"

namespace evring::daemon {

bool DesertionCheck::is_deserted(const shm::WaitEntry& wait) {
  const shm::RingRef ring = arena_.ring(wait.ring);
  // If the last producer has left, the event breaks anyway, with an error that names the producer.
  // If the daemon keeps the event, a RecordEvent call may still come from a process that is no
  // holder.
  if (wait.position <= shm::last_claimed(*ring) || !ring.producers().empty() ||
      ring->departure.load() != 0 || (ring->daemon_holds.load() & shm::kKept) != 0) {
    return false;
  }
  // A dead holder counts until it is reclaimed, since its death may break the event with an error
  // that says more.
  bool are_all_waiting = true;
  ring.holders().for_each([&](std::uint32_t client) {
    are_all_waiting = are_all_waiting && waiting_ahead().contains({wait.ring, client});
  });
  return are_all_waiting;
}

const DesertionCheck::RingsAndClients& DesertionCheck::waiting_ahead() {
  if (waiting_ahead_) {
    return *waiting_ahead_;
  }
  RingsAndClients& found = waiting_ahead_.emplace();
  for_each_wait(arena_, [&](std::uint32_t client, std::uint32_t, const shm::WaitEntry& wait) {
    // A client that waits for any one of several records may yet go on to make this one.
    if (wait.position > shm::last_claimed(*arena_.ring(wait.ring)) &&
        (wait.flags & shm::kOneOfSeveral) == 0) {
      found.emplace(wait.ring, client);
    }
  });
  return found;
}

}  // namespace evring::daemon
