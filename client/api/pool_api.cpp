#include "client/api/boundary.hpp"
#include "client/event/pool.hpp"

using namespace evring;
using namespace evring::client;

namespace {

// Its first reference is never given up.
constinit Pool process_pool({});

evring_pool* to_c(Pool* pool) noexcept { return reinterpret_cast<evring_pool*>(pool); }
evring_pooled* to_c(Pooled* pooled) noexcept { return reinterpret_cast<evring_pooled*>(pooled); }

Pool& pool_of(evring_pool* pool) { return required(reinterpret_cast<Pool*>(pool), "pool"); }

}  // namespace

evring_status evring_pool_create(const evring_pool_options* options, evring_pool** pool) {
  return as_status([&] {
    evring_pool*& result = required(pool, "place for the pool");
    const evring_pool_options given =
        read_options(options, EVRING_POOL_OPTIONS_INIT, EVRING_EVENT_TIMED | EVRING_EVENT_LOCAL);
    result = to_c(
        new Pool({ring_flags_of(given.flags), policy_of(given.wait_policy), given.no_reuse == 0}));
  });
}

void evring_pool_destroy(evring_pool* pool) {
  if (pool != nullptr && pool != evring_pool_instance()) {
    pool_of(pool).close();
  }
}

evring_pool* evring_pool_instance() { return to_c(&process_pool); }

evring_status evring_pool_acquire(evring_pool* pool, evring_stream stream, evring_pooled** pooled) {
  return as_status([&] {
    evring_pooled*& result = required(pooled, "place for the event");
    result = to_c(pool_of(pool).acquire(sessions(), streams(), stream).release());
  });
}

evring_status evring_pooled_record(evring_pooled* pooled, evring_stream stream) {
  return as_status([&] {
    Pooled& own = required(reinterpret_cast<Pooled*>(pooled), "pooled event");
    own.pool->record(streams(), own, stream);
  });
}

evring_status evring_pool_record(evring_pool* pool, evring_stream stream, evring_pooled** pooled) {
  return as_status([&] {
    evring_pooled*& result = required(pooled, "place for the event");
    const auto give_back = [](Pooled* unrecorded) { evring_pooled_release(to_c(unrecorded)); };
    std::unique_ptr<Pooled, decltype(give_back)> own(
        pool_of(pool).acquire(sessions(), streams(), stream).release());
    own->pool->record(streams(), *own, stream);
    result = to_c(own.release());
  });
}

evring_fence evring_pooled_fence(const evring_pooled* pooled) {
  const auto* own = reinterpret_cast<const Pooled*>(pooled);
  return own != nullptr ? evring_fence{client::to_c(own->event.get()), 1} : evring_fence{};
}

uint64_t evring_pooled_order(const evring_pooled* pooled) {
  return pooled != nullptr ? reinterpret_cast<const Pooled*>(pooled)->order.load() : 0;
}

void evring_pooled_release(evring_pooled* pooled) {
  if (pooled != nullptr) {
    Pool::give_back(std::unique_ptr<Pooled>(reinterpret_cast<Pooled*>(pooled)));
  }
}

evring_status evring_pool_count_free(evring_pool* pool, evring_device device, size_t* count) {
  return as_status([&] {
    std::size_t& result = required(count, "place for the count");
    result = pool_of(pool).count_free(
        device.kind != EVRING_BACKEND_NONE ? std::optional(device_of(device)) : std::nullopt);
  });
}
