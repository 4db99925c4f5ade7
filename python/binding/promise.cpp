#include "python/binding/promise.hpp"

#include "python/binding/errors.hpp"
#include "python/binding/exit_obligations.hpp"

namespace evring::python {
namespace {

constinit PythonFunction describe_exception("evring._errors", "reason_for");

void leave_promise(Promise& self, nb::handle /*type*/, nb::handle error, nb::handle /*traceback*/) {
  if (!self.is_open()) {
    return;
  }
  if (error.is_none()) {
    self.complete();
  } else {
    self.fail(nb::cast<std::string>(describe_exception(error)));
  }
}

}  // namespace

Promise::Promise(evring_promise* owned) : promise_(owned), fence_(evring_promise_fence(owned)) {
  add_obligation(this, [this](bool /*is_failing*/) { drop(); });
}

evring_promise* Promise::take() noexcept {
  remove_obligation(this);
  return std::exchange(promise_, nullptr);
}

void Promise::require_open() const {
  if (!is_open()) {
    raise_invalid("the promise has been completed or failed already");
  }
}

void Promise::complete() {
  require_open();
  check(evring_promise_complete(take()), fence_.native.event);
}

void Promise::fail(const Text& reason) {
  require_open();
  const char* text = c_string_of(reason, "reason");
  evring_promise* promise = take();
  check(without_gil([&] { return evring_promise_fail(promise, text); }), fence_.native.event);
}

void bind_promise(nb::module_& module) {
  nb::class_<Promise>(module, "Promise", nb::is_final(),
                      R"(A record that host code has begun. Dropping it breaks the event.

A `with` block completes it, or fails it with the exception that ends the block.)")
      .def_prop_ro(
          "fence", [](const Promise& self) { return self.fence(); }, "The fence of its record.")
      .def("complete", &Promise::complete,
           "Complete the record. Raise if the event has broken first.")
      .def("fail", &Promise::fail, "reason"_a = nb::none(),
           "Break the event. Its waiters get Aborted, with the reason.")
      .def("__enter__", [](nb::handle self) { return Self(nb::borrow(self)); })
      .def("__exit__", leave_promise, nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def(
          "__reduce__",
          [](const Promise& /*self*/) {
            throw nb::type_error("a promise stays in its process; send its fence");
          },
          nb::sig("def __reduce__(self) -> typing.NoReturn"))
      .def("__repr__", [](const Promise& self) {
        return nb::str("<evring.Promise of {!r}>").format(self.fence());
      });
}

}  // namespace evring::python
