// The compiled half's side of evring/_pickling.py.
#pragma once

#include "python/binding/arguments.hpp"

namespace evring::python {

// What __reduce__ returns for an object that `type._unpickle(handle)` opens again.
inline Reduction reduction_of(nb::handle type, const nb::bytes& handle,
                              nb::handle state = nb::none()) {
  static constinit PythonFunction reduction("evring._pickling", "reduction");
  return nb::tuple(reduction(type, handle, state));
}

void forbid_deep_copies(auto& type) {
  static constinit PythonFunction refuse("evring._pickling", "refuse_deep_copy");
  type.def(
      "__deepcopy__", [](nb::handle /*self*/, nb::handle /*memo*/) { refuse(); }, "memo"_a.none(),
      nb::sig("def __deepcopy__(self, memo: object) -> typing.NoReturn"));
}

}  // namespace evring::python
