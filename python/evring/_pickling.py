"""What the compiled half needs to pickle as classes and functions written in Python do."""

import copyreg
import operator
from typing import Any, NoReturn

from evring import _native


def reduction(kind: type, handle: bytes, state: object = None) -> tuple[Any, ...]:
    """A pickle that calls `kind._unpickle(handle)`.

    It names nothing but the class and the standard library, so any pickler can write it. Given the
    bound method itself, cloudpickle would try to pickle the compiled function behind it.
    """
    return operator.methodcaller("_unpickle", handle), (kind,), state


def refuse_deep_copy() -> NoReturn:
    raise TypeError(
        "an evring event cannot be deep-copied, because a record on the copy would release the "
        "original's waiters; give the copy a new evring.Event(), or share this one by passing "
        "{id(event): event} as deepcopy's memo"
    )


def state_of(event: Any) -> object:
    if get_state := getattr(event, "__getstate__", None):
        return get_state()
    # Before 3.11, `object` has none.
    names: list[str] = copyreg._slotnames(type(event))  # type: ignore[attr-defined]
    slots = {name: getattr(event, name) for name in names if hasattr(event, name)}
    return (vars(event), slots) if slots else vars(event)


def register() -> None:
    """Lets compiled functions and methods be a Process's target."""
    # The module has a nanobind domain of its own, so these types are no other library's.
    function: Any = type(_native.flush)
    method: Any = type(_native.Stream.__repr__)
    bound_method: Any = type(_native.Stream("host").__repr__)
    copyreg.pickle(function, lambda each: each.__name__)
    copyreg.pickle(method, lambda each: each.__qualname__)
    copyreg.pickle(bound_method, lambda each: (getattr, (each.__self__, each.__name__)))
