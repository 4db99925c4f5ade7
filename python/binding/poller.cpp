#include "python/binding/poller.hpp"

#include <nanobind/stl/vector.h>

#include "python/binding/fence.hpp"
#include "python/binding/gil.hpp"

namespace evring::python {

void bind_poller(nb::module_& module) {
  nb::class_<Poller>(module, "Poller", nb::is_final(),
                     "A descriptor that is readable while any of its fences is done.")
      .def(nb::init<bool>(), "is_blocking"_a, "A blocking one is for wait(), and not for fileno().")
      .def("wait",
           [](const Poller& self) {
             check(without_gil([&] { return evring_poller_wait(self.native.get()); }));
           })
      .def("wake", [](const Poller& self) { check(evring_poller_wake(self.native.get())); })
      .def("fileno", [](const Poller& self) { return evring_poller_fd(self.native.get()); })
      .def(
          "add",
          [](const Poller& self, const Fence& fence, std::uint64_t tag) {
            check(evring_poller_add(self.native.get(), fence.get(), tag), fence.native.event);
          },
          "fence"_a, "tag"_a)
      .def(
          "remove",
          [](const Poller& self, std::uint64_t tag) {
            check(evring_poller_remove(self.native.get(), tag));
          },
          "tag"_a)
      .def("take", &Poller::take, "Return the tags of the fences that are done. Never blocks.");
}

}  // namespace evring::python
