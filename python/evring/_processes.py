"""Python's ways to name a process."""

import operator
from typing import Any

from evring._errors import InvalidArgument


def pid_of(process: Any) -> int:
    given = getattr(process, "pid", process)
    if given is None and process is not None:
        raise InvalidArgument(f"{process!r} has no pid yet; start it first")
    try:
        pid = operator.index(given)
    except TypeError:
        raise TypeError(
            "expected a pid, a multiprocessing.Process or a subprocess.Popen, "
            f"not {type(process).__name__}"
        ) from None
    if not 0 < pid < 2**31:
        raise InvalidArgument(f"{pid} is not a pid")
    return pid
