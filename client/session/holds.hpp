#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/light_mutex.hpp"
#include "client/session/client_slot.hpp"
#include "client/session/ledgers.hpp"
#include "client/session/reuse_queue.hpp"
#include "shm/handle.hpp"
#include "shm/tenancy.hpp"

namespace evring::client {

class Session;

// This process's state for one ring, however often it has opened the ring's event. It is never
// freed, and `ring` and `session` never change, so even a forked child can read them.
struct alignas(64) Hold {
  [[no_unique_address]] shm::RingRef ring;
  // The low half of the id of the last graph capture that has recorded on the ring.
  std::atomic<std::uint32_t> last_capture = ~std::uint32_t{0};
  Session* session = nullptr;

  // Under the mutex of Holds. The client's bit is set while there are references.
  std::uint64_t base = 0;
  std::uint32_t references = 0;
  std::uint32_t producers : 31 = 0;
  bool is_queued : 1 = false;

  // Held from a claim until its record has been enqueued, so that this process's records reach the
  // driver in the order of their positions.
  base::LightMutex record_mutex;
  RecorderState* recorders = nullptr;  // Under record_mutex.
};

static_assert(sizeof(Hold) == 64, "a process may have a million");

// The rings of one arena that this process holds, and those it may create events on.
class Holds {
 public:
  Holds(Session& session, const ClientSlot& slot, Ledgers& ledgers);

  // The result has one reference, and its base is the new event's.
  Hold& create(const shm::NewEvent& event);

  struct Opened {
    Hold* hold;
    // If so, the caller has a reference. If not, the event is finished.
    bool is_live;
    // The handle is of a fence that completed, but a later record of its event failed.
    bool has_failed_since = false;
  };
  Opened open(const shm::Handle& handle);

  // Null if the event is gone, and else with a reference.
  Hold* open_if_live(std::uint32_t ring, std::uint64_t base);

  // Under the hold's record_mutex. `context` is null for the host.
  RecorderState& recorder_for(Hold& hold, gpu::Context* context) {
    for (RecorderState* recorder = hold.recorders; recorder != nullptr; recorder = recorder->next) {
      if (recorder->context == context) [[likely]] {
        return *recorder;
      }
    }
    return open_recorder(hold, context);
  }

  // For a timed event: its block's stamps get their pages.
  void reserve_stamps(const Hold& hold);

  void retain(Hold& hold);
  void release(Hold& hold) noexcept;

  void add_producer(Hold& hold);
  void remove_producer(Hold& hold, base::Code departure) noexcept;

 private:
  using Attempt = ReuseQueue<Hold>::Attempt;

  [[gnu::noinline]] RecorderState& open_recorder(Hold& hold, gpu::Context* context);
  // If it throws, the lock is not held.
  void lease_more(std::unique_lock<base::LightMutex>& lock);
  Hold& at(std::uint32_t ring);
  [[nodiscard]] bool is_leased(const Hold& hold) const noexcept;
  void prefetch_next() const noexcept;
  Attempt try_create(Hold& hold, const shm::NewEvent& event) noexcept;

  Session& session_;
  const ClientSlot& slot_;
  Ledgers& ledgers_;
  base::LightMutex mutex_;
  std::vector<std::unique_ptr<std::array<Hold, shm::kBlockSize>>> blocks_;
  std::vector<bool> has_stamps_;
  ReuseQueue<Hold> vacant_;
  std::size_t rings_leased_ = 0;
};

}  // namespace evring::client
