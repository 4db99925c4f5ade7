#include "client/event/pool.hpp"

#include "client/event/streams.hpp"

namespace evring::client {
namespace {

const gpu::Device* device_of(StreamRuntime& runtime, evring_stream stream) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    return nullptr;
  }
  const GpuStream on(runtime, stream);
  if (on.is_capturing()) {
    base::fail(base::Code::kUnsupported,
               "the stream is being captured into a graph, and a pool's event is for one record");
  }
  return &on.context().device();
}

}  // namespace

Pool::State& Pool::state() {
  State* state = state_.load();
  if (state != nullptr && state->generation == base::Generation::current()) {
    return *state;
  }
  std::unique_ptr<State> made(new State{state});
  return state_.compare_exchange_strong(state, made.get()) ? *made.release() : *state;
}

void Pool::close() noexcept {
  if (State* own = state_.load();
      own != nullptr && own->generation == base::Generation::current()) {
    const std::scoped_lock lock(own->mutex);
    own->is_closed = true;
    own->free.clear();
  }
  release();
}

void Pool::release() noexcept {
  if (references_.fetch_sub(1) == 1) {
    if (const State* own = state_.load();
        own != nullptr && own->generation == base::Generation::current()) {
      delete own;
    }
    delete this;
  }
}

std::unique_ptr<Pooled> Pool::acquire(Sessions& sessions, StreamRuntime& runtime,
                                      evring_stream stream) {
  const gpu::Device* device = device_of(runtime, stream);
  {
    State& own = state();
    const std::scoped_lock lock(own.mutex);
    if (std::vector<Event::Owned>& free = own.free[device]; !free.empty()) {
      free.pop_back();
    }
  }
  std::unique_ptr<Pooled> pooled(new Pooled{
      this,
      Event::create(sessions, {.open = {options_.wait_policy, device}, .flags = options_.flags}),
      device});
  prepare_record(runtime, *pooled->event, stream);
  ++references_;
  return pooled;
}

void Pool::record(StreamRuntime& runtime, Pooled& pooled, evring_stream stream) {
  // One lock over the record and its number, so that a stream's records are numbered in its order.
  // Each stream has its own, since a record can block on a full stream.
  State& own = state();
  std::unique_lock table(own.mutex);
  std::mutex& order_mutex = own.streams[stream.kind == EVRING_BACKEND_HOST ? &own : stream.pointer];
  table.unlock();
  const std::scoped_lock lock(order_mutex);
  if (pooled.order.load() != 0) {
    base::fail(base::Code::kInvalidArgument, "a pool's event is for one record, and has had it");
  }
  client::record(runtime, *pooled.event, stream, 1);
  pooled.order.store(++records_);
}

void Pool::give_back(std::unique_ptr<Pooled> pooled) noexcept {
  Pool& pool = *pooled->pool;
  try {
    if (pool.options_.reuse && pooled->generation == base::Generation::current()) {
      State& own = pool.state();
      const std::scoped_lock lock(own.mutex);
      if (!own.is_closed) {
        own.free[pooled->device].push_back(std::move(pooled->event));
      }
    }
  } catch (const std::bad_alloc&) {
    pooled->event.reset();
  }
  pool.release();
}

std::size_t Pool::count_free(std::optional<const gpu::Device*> device) {
  State& own = state();
  const std::scoped_lock lock(own.mutex);
  std::size_t count = 0;
  for (const auto& [each, free] : own.free) {
    count += each == device.value_or(each) ? free.size() : 0;
  }
  return count;
}

}  // namespace evring::client
