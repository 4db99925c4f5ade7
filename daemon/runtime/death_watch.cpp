#include "daemon/runtime/death_watch.hpp"

#include <linux/futex.h>

#include <vector>

namespace evring::daemon {

DeathWatch::DeathWatch(std::shared_ptr<const shm::Arena> arena, std::uint32_t first_client)
    : arena_(std::move(arena)), thread_([this, first_client] { run(first_client); }) {}

DeathWatch::~DeathWatch() { base::futex_ring(stop_); }

void DeathWatch::run(std::uint32_t first_client) const {
  pthread_setname_np(pthread_self(), "death-watch");
  const std::uint32_t end = std::min(first_client + kClients, arena_->geometry().clients.count);
  std::vector<base::FutexValue> words;
  while (stop_.load() == 0) {
    // A client could otherwise keep this thread spinning by changing or waking the words.
    const base::Instant earliest_repeat = base::Clock::now() + std::chrono::microseconds(500);
    words.assign({{&stop_, 0}});
    bool any_dead = false;
    for (std::uint32_t client = first_client; client < end; ++client) {
      const shm::Word32& life = arena_->client(client).life;
      words.push_back({&life, life.load()});
      any_dead = any_dead || (words.back().expected & FUTEX_OWNER_DIED) != 0;
    }
    if (any_dead) {
      base::futex_ring(arena_->header().doorbell);
    }
    // The timeout is for a client that punches a hole in the arena: the word then gets a new page,
    // while this thread would sleep on the old one for ever.
    base::futex_wait_any(words, base::Clock::now() + std::chrono::seconds(10));
    std::this_thread::sleep_until(earliest_repeat);
  }
}

}  // namespace evring::daemon
