#include "python/binding/fence.hpp"

#include "python/binding/errors.hpp"

namespace evring::python {

Fence::Object Fence::into_object() && {
  nb::object object = nb::inst_alloc(fence_type);
  new (nb::inst_ptr<Fence>(object)) Fence(std::move(*this));
  nb::inst_mark_ready(object);
  return object;
}

evring_fence Fence::get() const {
  if (failed_import) [[unlikely]] {
    failed_import->raise();
  }
  if (is_captured) [[unlikely]] {
    raise_error(EVRING_UNSUPPORTED,
                "this record was captured in a graph, so each replay makes it anew; use "
                "event.fence(k) for replay k");
  }
  Importer::reopen_if_inherited(native.event);
  return native;
}

bool Fence::query() const {
  bool completed = false;
  check(evring_fence_query_inline(get(), &completed), native.event);
  return completed;
}

void Fence::synchronize(Seconds timeout) const {
  const std::int64_t timeout_ns = nanoseconds_of(timeout);
  if (!query()) {
    check(without_gil([&] { return evring_fence_synchronize(native, timeout_ns); }), native.event);
  }
}

double Fence::elapsed_time(const Fence& last) const {
  evring_elapsed elapsed;
  const evring_status status = evring_fence_elapsed(get(), last.get(), &elapsed);
  if (is_break(status)) {  // Raise it with the fence that failed.
    static_cast<void>(query());
    static_cast<void>(last.query());
  }
  check(status);
  return static_cast<double>(elapsed.ns) / 1e6;
}

Awaiter awaiter_of(nb::handle fence) {
  static constinit PythonFunction await_fence("evring._asyncio", "await_fence");
  return Awaiter(await_fence(fence));
}

}  // namespace evring::python
