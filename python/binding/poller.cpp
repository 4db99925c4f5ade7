// What asyncio and callbacks wait on: see evring/_watch.py.
#include <nanobind/stl/vector.h>

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "python/binding/errors.hpp"
#include "python/binding/fence.hpp"

namespace evring::python {
namespace {

struct Poller {
  Poller() {
    evring_poller* made = nullptr;
    check(evring_poller_create(&made));
    native.reset(made);
  }

  [[nodiscard]] std::vector<std::uint64_t> take() const {
    std::vector<std::uint64_t> tags;
    std::array<evring_completion, 64> completions{};
    for (std::size_t count = completions.size(); count == completions.size();) {
      check(evring_poller_take(native.get(), completions.data(), completions.size(), &count));
      for (const evring_completion& completion : std::span(completions).first(count)) {
        tags.push_back(completion.tag);
      }
    }
    return tags;
  }

  std::unique_ptr<evring_poller, void (*)(evring_poller*)> native{nullptr, evring_poller_destroy};
};

}  // namespace

void bind_poller(nb::module_& module) {
  nb::class_<Poller>(module, "Poller", nb::is_final(),
                     "A descriptor that is readable while any of its fences is done.")
      .def(nb::init<>())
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
