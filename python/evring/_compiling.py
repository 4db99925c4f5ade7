"""Lets a function under torch.compile call the compiled half's methods.

Its tracer does not know nanobind's methods, and would call them without `self`. It does follow a
`__get__` that is written in Python. The graph then breaks at the call, which keeps the order.
"""

import functools
from typing import Any

from evring import _native


def _bind(method: Any, instance: object, owner: type | None = None) -> Any:
    return method if instance is None else functools.partial(method, instance)


def register() -> None:
    # The module has a nanobind domain of its own, so this type is no other library's.
    _native.show_getter(type(_native.Event.record), _bind)
