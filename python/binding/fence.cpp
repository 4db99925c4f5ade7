#include "python/binding/fence.hpp"

#include <array>

#include "python/binding/errors.hpp"
#include "python/binding/event.hpp"
#include "python/binding/pickling.hpp"
#include "python/binding/pooled_event.hpp"
#include "python/binding/wait.hpp"

namespace evring::python {
namespace {

EVRING_ANNOTATED(Callback, "evring._types.Callback");

constinit Helper await_fence("evring._asyncio", "await_fence");
constinit Helper call_when_done("evring._callbacks", "call_when_done");
constinit Helper describe_fence("evring._repr", "of_fence");

nb::handle fence_type;

Fence::Object wait_for_fence(nb::pointer_and_handle<Fence> self, const StreamLike& where,
                             Seconds timeout, const Flag& ahead, const BreakAfter& break_after,
                             const StatusWord& status, const Flag& checked) {
  self.p->wait(Wait(where, timeout, ahead, break_after, status, checked));
  return nb::borrow(self.h);
}

nb::bytes export_fence(const Fence& fence) {
  if (fence.unopened) {
    return bytes_of(fence.unopened->handle);
  }
  evring_handle handle;
  check(evring_fence_export(fence.get(), &handle));
  return bytes_of(handle);
}

std::optional<Fence> try_import_fence(const evring_handle& handle) {
  evring_fence opened{};
  const evring_status status = Opening::import(
      handle, [&] { return evring_fence_import(handle.bytes, sizeof handle.bytes, &opened); });
  if (status != EVRING_OK) {
    return std::nullopt;
  }
  Fence fence(opened);
  evring_event_close(opened.event);
  return fence;
}

Fence import_fence(nb::handle /*type*/, const HandleLike& given) {
  std::optional<Fence> fence = try_import_fence(handle_of(given));
  if (!fence) {
    raise_last_error(nullptr);
  }
  return *std::move(fence);
}

Fence unpickle_fence(nb::handle /*type*/, const HandleLike& given) {
  const evring_handle handle = handle_of(given);
  std::optional<Fence> fence = try_import_fence(handle);
  return fence ? *std::move(fence) : Fence(Unopened::from_last_error(handle));
}

std::uint64_t sequence_of(const Fence& fence) {
  if (fence.unopened) {
    fence.unopened->raise();
  }
  return fence.native.sequence;
}

// Equal for one record, however its event was opened. An event with no handle is opened once.
nb::tuple identity_of(const Fence& fence) {
  if (fence.unopened) {
    return nb::make_tuple(bytes_of(fence.unopened->handle));
  }
  evring_handle handle;
  return evring_event_export(fence.native.event, &handle) == EVRING_OK
             ? nb::make_tuple(bytes_of(handle), fence.native.sequence)
             : nb::make_tuple(reinterpret_cast<std::uintptr_t>(fence.native.event),
                              fence.native.sequence);
}

}  // namespace

Fence::Object Fence::into_object() && {
  nb::object object = nb::inst_alloc(fence_type);
  new (nb::inst_ptr<Fence>(object)) Fence(std::move(*this));
  nb::inst_mark_ready(object);
  return object;
}

Fence Fence::of(nb::handle item) {
  if (nb::isinstance<Fence>(item)) {
    return nb::cast<const Fence&>(item);
  }
  if (nb::isinstance<Event>(item)) {
    return nb::cast<const Event&>(item).latest();
  }
  if (!nb::isinstance<PooledEvent>(item)) {
    raise_wrong_type("an evring.Event or evring.Fence", item);
  }
  return nb::cast<const PooledEvent&>(item).fence();
}

evring_fence Fence::get() const {
  if (unopened) [[unlikely]] {
    unopened->raise();
  }
  if (is_captured) [[unlikely]] {
    raise_error(EVRING_UNSUPPORTED,
                "this record was captured in a graph, so each replay makes it anew; use "
                "event.fence(k) for replay k");
  }
  if (Opening::may_be_inherited(native.event)) [[unlikely]] {
    Opening::reopen(native.event);
  }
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

void Fence::wait(const Wait& how) {
  const evring_fence fence = get();
  if (how.is_only_for_host() && query()) {
    return;
  }
  check(how.run(std::array{this},
                [&](evring_stream on, const evring_wait_options* options) {
                  return evring_fence_wait(fence, on, options);
                }),
        fence.event);
}

double Fence::elapsed_time(const Waitable& end) const {
  const Fence last = of(end);
  evring_elapsed elapsed;
  const evring_status status = evring_fence_elapsed(get(), last.get(), &elapsed);
  if (is_break(status)) {  // Raise it with the fence that failed.
    static_cast<void>(query());
    static_cast<void>(last.query());
  }
  check(status);
  return static_cast<double>(elapsed.ns) / 1e6;
}

Awaiter Fence::awaiter() const { return Awaiter(await_fence(Fence(*this))); }

void bind_fence(nb::module_& module) {
  nb::class_<Fence> type(
      module, "Fence", nb::is_final(), nb::pooled(),
      "One record of one event, made yet or not. It pickles, and can be awaited.");
  fence_type = type.inc_ref();  // An Event can outlive the module.
  def_class_method(type, "from_ipc_handle", import_fence, "handle"_a,
                   "Open the bytes of Fence.ipc_handle(), or their text.");
  def_class_method(type, "_unpickle", unpickle_fence, "handle"_a);
  type.def("ipc_handle", export_fence, "Return 64 bytes that name this record to another process.")
      .def_prop_ro("sequence", sequence_of,
                   "The record's number, from 1. Fence 0 is always complete.")
      .def("query", &Fence::query, "Return whether the record has completed. Raise if it failed.")
      .def("synchronize", &Fence::synchronize, "timeout"_a = nb::none(),
           "Block until the record has completed, or raise Timeout after `timeout` seconds.")
      .def("wait", wait_for_fence, "stream"_a = nb::none(), "timeout"_a = nb::none(),
           "ahead"_a = false, "break_after"_a.none().sig("...") = nb::ellipsis(),
           "status"_a = nb::none(), nb::kw_only(), "checked"_a = false,
           R"(Make a stream wait for the record, and return this fence.

The host first blocks, for up to `timeout` seconds, until the record has been made; with `ahead`
it does not. The event breaks unless the record completes within `break_after` seconds. By default
only a wait ahead does that, after 600 s and if nobody is left who could make the record.

If the record fails, the work behind the wait runs only if the program has taken charge: it keeps
this fence and checks it, says `checked`, or passes `status`, a 32-bit word that becomes 0 behind
the wait if the record completed and else 1. Otherwise the GPU context fails or the process ends.

With no stream named, another process's pending promise blocks the host too, unless `ahead`.)")
      .def("elapsed_time", &Fence::elapsed_time, "other"_a,
           "Return the milliseconds from this record to another. Both events need enable_timing.")
      .def(
          "on_done",
          // This very object, here and below, so that it goes on holding the fence.
          [](nb::pointer_and_handle<Fence> self, const Callback& callback) {
            call_when_done(self.h, callback);
          },
          "callback"_a,
          R"(Call `callback(error)` once the record has completed, with None, or failed.

Callbacks run one at a time, on a thread that they share.)")
      .def("__await__",
           [](nb::pointer_and_handle<Fence> self) { return Awaiter(await_fence(self.h)); })
      .def(
          "__eq__",
          [](const Fence& self, nb::handle other) {
            return nb::isinstance<Fence>(other) &&
                   identity_of(self).equal(identity_of(nb::cast<const Fence&>(other)));
          },
          "other"_a.none())
      .def("__hash__", [](const Fence& self) { return nb::hash(identity_of(self)); })
      .def("__reduce__",
           [](const Fence& self) { return reduction_of(fence_type, export_fence(self)); })
      .def("__repr__", [](const Fence& self) {
        return nb::str(describe_fence(Fence(self), title_of(self.native.event)));
      });
  module.def(
      "peek", [](const Fence& fence) { return evring_status_name(evring_fence_peek(fence.get())); },
      "fence"_a,
      "Return the name of the record's status, without counting as a check of its fence.");
}

}  // namespace evring::python
