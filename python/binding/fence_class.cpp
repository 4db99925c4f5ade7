// evring.Fence as Python sees it.
#include "python/binding/errors.hpp"
#include "python/binding/pickling.hpp"
#include "python/binding/wait.hpp"
#include "python/binding/waitable.hpp"

namespace evring::python {
namespace {

EVRING_ANNOTATED(Callback, "evring._types.Callback");

constinit PythonFunction call_when_done("evring._callbacks", "call_when_done");
constinit PythonFunction describe_fence("evring._repr", "of_fence");

Fence::Object wait_for_fence(nb::pointer_and_handle<Fence> self, const StreamLike& where,
                             Seconds timeout, const Flag& ahead, const BreakAfter& break_after,
                             const StatusWord& status, const Flag& checked) {
  Wait(where, timeout, ahead, break_after, status, checked).run(*self.p);
  return nb::borrow(self.h);
}

nb::bytes export_fence(const Fence& fence) {
  if (fence.failed_import) {
    return bytes_of(fence.failed_import->handle);
  }
  evring_handle handle;
  check(evring_fence_export(fence.get(), &handle));
  return bytes_of(handle);
}

Fence unpickle_fence(nb::handle /*type*/, const HandleLike& given) {
  const evring_handle handle = handle_of(given);
  evring_fence opened{};
  const evring_status status = Importer::import(
      handle, [&] { return evring_fence_import(handle.bytes, sizeof handle.bytes, &opened); });
  if (status != EVRING_OK) {
    return Fence(FailedImport::from_last_error(handle));
  }
  Fence fence(opened);
  evring_event_close(opened.event);
  return fence;
}

Fence import_fence(nb::handle type, const HandleLike& given) {
  Fence fence = unpickle_fence(type, given);
  if (fence.failed_import) {
    raise_last_error(nullptr);
  }
  return fence;
}

std::uint64_t sequence_of(const Fence& fence) {
  if (fence.failed_import) {
    fence.failed_import->raise();
  }
  return fence.native.sequence;
}

// Equal for the same record, however often its event was opened. An event that has no handle cannot
// be opened twice, so its address will do.
nb::tuple identity_of(const Fence& fence) {
  if (fence.failed_import) {
    return nb::make_tuple(bytes_of(fence.failed_import->handle));
  }
  const auto handle = try_export(fence.native.event);
  return handle ? nb::make_tuple(bytes_of(*handle), fence.native.sequence)
                : nb::make_tuple(reinterpret_cast<std::uintptr_t>(fence.native.event),
                                 fence.native.sequence);
}

}  // namespace

void bind_fence(nb::module_& module) {
  nb::class_<Fence> type(
      module, "Fence", nb::is_final(), nb::pooled(),
      "One record of one event, made yet or not. It pickles, and can be awaited.");
  fence_type = type.inc_ref();  // An Event can outlive the module.
  make_fence_object = [](evring_fence fence) { return nb::cast(Fence(fence)); };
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
      .def(
          "elapsed_time",
          [](const Fence& self, const Waitable& end) { return self.elapsed_time(fence_of(end)); },
          "other"_a,
          "Return the milliseconds from this record to another. Both events need enable_timing.")
      .def(
          "on_done",
          // This and __await__ pass on the object itself. A copy would not hold the fence.
          [](nb::pointer_and_handle<Fence> self, const Callback& callback) {
            call_when_done(self.h, callback);
          },
          "callback"_a,
          R"(Call `callback(error)` once the record has completed, with None, or failed.

Callbacks run one at a time, on a thread that they share.)")
      .def("__await__", [](nb::pointer_and_handle<Fence> self) { return awaiter_of(self.h); })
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
