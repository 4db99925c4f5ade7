"""What the arguments may be. Nothing here names a type of PyTorch or CuPy, which may be absent."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

from evring._errors import Error
from evring._native import Stream


class CudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class FrameworkStream(Protocol):
    """PyTorch's or CuPy's, of any version."""

    def wait_event(self, event: Any, /) -> object: ...


class IndexedDevice(Protocol):
    """A torch.device or an evring.Device."""

    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...


class CupyDevice(Protocol):
    @property
    def id(self) -> int: ...


class Process(Protocol):
    """A multiprocessing.Process or a subprocess.Popen."""

    @property
    def pid(self) -> int | None: ...


Kind: TypeAlias = Literal["cuda", "hip", "host"]
WaitPolicy: TypeAlias = Literal["adaptive", "blocking", "spin"]
Mode: TypeAlias = Literal["queue", "broadcast", "latest"]
StreamLike: TypeAlias = Stream | CudaStream | FrameworkStream
DeviceLike: TypeAlias = int | str | IndexedDevice | CupyDevice
ProcessLike: TypeAlias = int | Process
HandleLike: TypeAlias = bytes | bytearray | memoryview | str
Callback: TypeAlias = Callable[[Error | None], object]
# An array with block_until_ready() or __dlpack__(), or lists, tuples and dicts of them.
Arrays: TypeAlias = object
# A tensor, a CuPy array, a writable buffer, or an address on the stream's device.
StatusWord: TypeAlias = object
