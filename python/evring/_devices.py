"""Other libraries' ways to name a device."""

import operator
import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from evring import _native, _streams
from evring._errors import InvalidArgument
from evring._types import Kind


@dataclass(frozen=True)
class Device:
    """A GPU as this process numbers it, for programs without PyTorch."""

    type: Kind
    index: int

    def __str__(self) -> str:
        return f"{self.type}:{self.index}"


_SPELLING = re.compile(r"(cuda|hip|cpu|host)(?::([0-9]{1,9}))?")


def parse(device: Any) -> tuple[Kind, int, bool]:
    """Its kind and index, and whether the compiled half may remember them for equal objects."""
    if (cupy := sys.modules.get("cupy")) and isinstance(device, cupy.cuda.Device):
        return _streams.cupy_kind(cupy), device.id, False
    match = _SPELLING.fullmatch(_spell(device))
    if match is None:
        raise InvalidArgument(f"{device!r} is not a device such as 0, 'cuda:0', 'hip:0' or 'cpu'")
    kind = _kind_of(match[1])
    if kind != "host" and match[2] is None:
        return kind, _current_index(), False
    return kind, int(match[2] or 0), isinstance(device, Hashable)


def present(kind: Kind, index: int) -> Any:
    """What Event.device returns."""
    if index < 0:
        return None
    torch = sys.modules.get("torch")
    if torch and _streams.torch_kind(torch) == kind:
        return torch.device("cuda", index)
    return Device(kind, index)


def _spell(device: Any) -> str:
    if isinstance(device, str) or (hasattr(device, "type") and hasattr(device, "index")):
        return str(device)
    try:
        index = operator.index(device)
    except TypeError:
        raise TypeError(f"expected a device, not {type(device).__name__}") from None
    is_amd = _native.device_count("cuda") == 0 and _native.device_count("hip") > 0
    return f"{'hip' if is_amd else 'cuda'}:{index}"


def _kind_of(word: str) -> Kind:
    if word == "cuda":
        torch = sys.modules.get("torch")
        return _streams.torch_kind(torch) if torch else "cuda"
    return "hip" if word == "hip" else "host"


def _current_index() -> int:
    if torch := _streams.torch_with_gpu():
        return int(torch.cuda.current_device())
    cupy = sys.modules.get("cupy")
    return int(cupy.cuda.runtime.getDevice()) if cupy else 0
