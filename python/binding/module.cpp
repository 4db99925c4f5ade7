// The extension module evring._native.
#include "python/binding/binding.hpp"

namespace evring::python {
namespace {

// For evring/_compiling.py. It changes only the type's dictionary, which torch.compile inspects,
// and not the tp_descr_get slot, which Python itself calls. So ordinary calls cost no more.
void replace_getter(nb::type_object type, nb::handle getter) {
  auto* raw = reinterpret_cast<PyTypeObject*>(type.ptr());
  PyType_Modified(raw);  // Its cache may point to the entry that is about to go.
  nb::borrow<nb::dict>(raw->tp_dict)["__get__"] = getter;
}

}  // namespace
}  // namespace evring::python

NB_MODULE(_native, module) {
  using namespace evring::python;
  // Python does not promise to free what is alive at exit, and a library must not print.
  nb::set_leak_warnings(false);
  // Does what run_python() does, for Python code that runs implicitly, such as a finalizer.
  nb::register_exception_translator([](const std::exception_ptr& caught, void* /*payload*/) {
    sleep_if_thread_exits(caught);
    std::rethrow_exception(caught);
  });
  module.doc() = "The compiled half of evring. Use the names in `evring` itself.";
  bind_streams(module);
  bind_fence(module);
  bind_promise(module);
  bind_event(module);
  bind_batches(module);
  bind_pool(module);
  bind_poller(module);
  bind_buffer(module);
  bind_slot(module);
  bind_channel(module);
  bind_obligations(module);
  bind_process(module);
  module.def("show_getter", replace_getter, "type"_a, "getter"_a,
             "Replace the __get__ that inspecting a type finds.");
}
