// evring.EventPool and evring.PooledEvent as Python sees them.
#include <memory>

#include "python/binding/errors.hpp"
#include "python/binding/event.hpp"
#include "python/binding/pickling.hpp"
#include "python/binding/pooled_event.hpp"

namespace evring::python {
namespace {

class EventPool {
 public:
  explicit EventPool(evring_pool* owned) noexcept : pool_(owned, evring_pool_destroy) {}

  [[nodiscard]] PooledEvent acquire(const StreamLike& where) const {
    return take(evring_pool_acquire, Stream::for_preparing(where));
  }

  [[nodiscard]] PooledEvent record(const StreamLike& where, const Arrays& after) const {
    return take(evring_pool_record, Stream::for_record(where, after));
  }

  [[nodiscard]] std::size_t count_free(const DeviceLike& device) const {
    std::size_t count = 0;
    check(evring_pool_count_free(pool_.get(), device_of(device), &count));
    return count;
  }

 private:
  [[nodiscard]] PooledEvent take(decltype(evring_pool_acquire)& call, const Stream& stream) const {
    start_protecting_tensors();
    PooledEvent::Shared pooled;
    check(stream.call_without_gil([&](evring_stream on) {
      evring_pooled* taken = nullptr;
      const evring_status status = call(pool_.get(), on, &taken);
      pooled.reset(taken, evring_pooled_release);
      return status;
    }));
    return PooledEvent(std::move(pooled));
  }

  std::unique_ptr<evring_pool, void (*)(evring_pool*)> pool_;
};

void create_pool(EventPool* self, const Flag& enable_timing, const Flag& blocking,
                 const Flag& interprocess, const Flag& reuse, const WaitPolicy& policy) {
  evring_pool_options options = EVRING_POOL_OPTIONS_INIT;
  options.flags = (is_set(enable_timing) ? EVRING_EVENT_TIMED : 0) |
                  (is_set(interprocess) ? 0 : EVRING_EVENT_LOCAL);
  options.wait_policy = policy_of(policy, is_set(blocking));
  options.no_reuse = is_set(reuse) ? 0 : 1;
  evring_pool* pool = nullptr;
  check(evring_pool_create(&options, &pool));
  new (self) EventPool(pool);
}

}  // namespace

void bind_pool(nb::module_& module) {
  nb::class_<PooledEvent> pooled(
      module, "PooledEvent", nb::is_final(),
      R"(An event for one record, which goes back to its pool when dropped.

It unpickles as an Event.)");
  forbid_deep_copies(pooled);
  pooled
      .def("record", &PooledEvent::record, "stream"_a = nb::none(), nb::kw_only(),
           "after"_a = nb::none(),
           "Make its one record, which cannot fail for lack of events, and return the fence.")
      .def("wait", &PooledEvent::wait, "stream"_a = nb::none(), nb::kw_only(), "checked"_a = false,
           "Make a stream wait for that record, as Fence.wait() does, and return the fence.")
      .def(
          "query", [](const PooledEvent& self) { return self.fence().query(); },
          "Return whether that record has been made and has completed. Raise if it failed.")
      .def(
          "synchronize",
          [](const PooledEvent& self, Seconds timeout) { self.fence().synchronize(timeout); },
          "timeout"_a = nb::none(),
          "Block until that record has completed, or raise Timeout after `timeout` seconds.")
      .def("__await__",
           [](const PooledEvent& self) { return awaiter_of(self.fence().into_object()); })
      .def_prop_ro("fence", &PooledEvent::fence, "The fence of that record, made yet or not.")
      .def_prop_ro(
          "order", [](const PooledEvent& self) { return evring_pooled_order(self.get().get()); },
          "Counts the pool's records from 1, as they were enqueued; 0 before the record.")
      .def("ipc_handle", &PooledEvent::ipc_handle, "Return a handle for Event.from_ipc_handle().")
      .def("close", &PooledEvent::close, "Give it back. Waits and fences are unaffected.")
      .def("__enter__", [](nb::handle self) { return Self(nb::borrow(self)); })
      .def(
          "__exit__", [](PooledEvent& self, nb::handle, nb::handle, nb::handle) { self.close(); },
          nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def("__reduce__",
           [](const PooledEvent& self) {
             return reduction_of(nb::type<Event>(), self.handle_for_pickle());
           })
      .def("__repr__", [](const PooledEvent& self) {
        return self.is_closed() ? nb::str("<evring.PooledEvent closed>")
                                : nb::str("<evring.PooledEvent of {!r}>").format(self.fence());
      });

  nb::class_<EventPool>(module, "EventPool", nb::is_final(),
                        "Hands out events for one record each, from a free list per device.")
      .def("__init__", create_pool, "enable_timing"_a = false, "blocking"_a = false,
           "interprocess"_a = true, nb::kw_only(), "reuse"_a = true, "wait_policy"_a = nb::none(),
           "The options are Event's. Without `reuse`, events that come back are closed.")
      .def_static(
          "instance", [] { return EventPool(evring_pool_instance()); },
          "Return the process-wide pool.")
      .def("acquire", &EventPool::acquire, "stream"_a = nb::none(),
           "Return a new event with all that a record on the stream needs.")
      .def("record", &EventPool::record, "stream"_a = nb::none(), nb::kw_only(),
           "after"_a = nb::none(), "Acquire an event and record it.")
      .def("count_free", &EventPool::count_free, "device"_a = nb::none(),
           "Count the free events of one GPU, of 'cpu', or by default of all.")
      .def("__repr__", [](const EventPool& self) {
        return nb::str("<evring.EventPool free={}>")
            .format(self.count_free(DeviceLike(nb::none())));
      });
}

}  // namespace evring::python
