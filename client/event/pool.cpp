#include "client/event/pool.hpp"

#include "client/event/streams.hpp"

namespace evring::client {
namespace {

const gpu::Device* device_of(evring_stream stream) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    return nullptr;
  }
  gpu::Driver& driver = Process::current().driver(stream.kind);
  if (driver.is_capturing(stream.pointer)) {
    base::fail(base::Code::kUnsupported,
               "the stream is being captured into a graph, and a pool's event is for one record");
  }
  return &driver.context_of(stream.pointer).device();
}

}  // namespace

Pool::State& Pool::state() {
  State* state = state_.load();
  if (state != nullptr && state->generation == Process::generation()) {
    return *state;
  }
  std::unique_ptr<State> made(new State{state});
  return state_.compare_exchange_strong(state, made.get()) ? *made.release() : *state;
}

void Pool::close() noexcept {
  if (State* own = state_.load(); own != nullptr && own->generation == Process::generation()) {
    const std::scoped_lock lock(own->mutex);
    own->is_closed = true;
    own->free.clear();
  }
  release();
}

void Pool::release() noexcept {
  if (references_.fetch_sub(1) == 1) {
    if (const State* own = state_.load();
        own != nullptr && own->generation == Process::generation()) {
      delete own;
    }
    delete this;
  }
}

std::unique_ptr<Pooled> Pool::acquire(evring_stream stream) {
  const gpu::Device* device = device_of(stream);
  {
    State& own = state();
    const std::scoped_lock lock(own.mutex);
    if (std::vector<Event::Owned>& free = own.free[device]; !free.empty()) {
      free.pop_back();
    }
  }
  std::unique_ptr<Pooled> pooled(new Pooled{
      this, Event::create({.open = {options_.wait_policy, device}, .flags = options_.flags}),
      device});
  prepare_record(*pooled->event, stream);
  ++references_;
  return pooled;
}

void Pool::record(Pooled& pooled, evring_stream stream) {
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
  client::record(*pooled.event, stream, 1);
  pooled.order.store(++records_);
}

void Pool::give_back(std::unique_ptr<Pooled> pooled) noexcept {
  Pool& pool = *pooled->pool;
  try {
    if (pool.options_.reuse && pooled->generation == Process::generation()) {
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
