"""The simulated CUDA driver of tests/support/sim, and as much of PyTorch and CuPy on it as evring uses."""

import ctypes
import os
import sys
import threading
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import evring
import pytest
from harness import PROGRAMS


class Cuda:
    def __init__(self):
        folder = os.environ.get("EVRING_SIM_DIR", PROGRAMS.resolve().parent / "lib" / "sim")
        if not os.path.exists(path := f"{folder}/libcuda.so.1"):
            pytest.skip("the simulated driver is not here; set EVRING_SIM_DIR")
        self._driver = ctypes.CDLL(path)
        self._call("cuInit", 0)
        self._kept = []

    def _call(self, name, *arguments):
        assert getattr(self._driver, name)(*arguments) == 0, name

    def use(self, device):
        context = ctypes.c_void_p()
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self._call("cuCtxSetCurrent", context)

    def current_device(self):
        device = ctypes.c_int()
        return device.value if self._driver.cuCtxGetDevice(ctypes.byref(device)) == 0 else None

    @contextmanager
    def capturing(self, stream):
        pointer = ctypes.c_void_p(stream.pointer)
        self._call("cuStreamBeginCapture_v2", pointer, 0)
        yield
        self._call("cuStreamEndCapture", pointer, ctypes.byref(ctypes.c_void_p()))

    def finishes(self, stream):
        """Waits for the stream, and returns whether its context is still sound."""
        return self._driver.cuStreamSynchronize(ctypes.c_void_p(stream.pointer)) == 0

    def enqueue(self, stream, work):
        """Has the stream call `work` behind all that it has been given so far."""
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: work())
        self._kept.append(function)
        self._call("cuLaunchHostFunc", ctypes.c_void_p(stream.pointer), function, None)

    def new_stream(self):
        stream = ctypes.c_void_p()
        self._call("cuStreamCreate", ctypes.byref(stream), 1)
        return stream.value


def use_gpu():
    cuda = Cuda()
    cuda.use(0)
    return cuda, evring.Stream("cuda", cuda.new_stream())


def install_module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    return module


def install_torch(offers="C"):
    """Its current stream is `torch.local.stream`, through "public", "private" or "C" calls."""

    class Stream:
        device = SimpleNamespace(type="cuda")

        def __init__(self, stream_id=0, device_index=0, device_type=None):
            self.cuda_stream, self.device_index = stream_id, device_index

    class GenericStream:
        def __init__(self, stream_id, kind="cuda"):
            self.stream_id, self.device_index, self.device_type = stream_id, 0, kind
            self.device = SimpleNamespace(type=kind)

    class Local(threading.local):
        stream = Stream()

    local = Local()
    private = SimpleNamespace(
        _cuda_getDeviceCount=lambda: 2,
        _cuda_getDevice=lambda: local.stream.device_index,
        _cuda_getCurrentRawStream=lambda device: local.stream.cuda_stream,
    )
    pid = os.getpid()
    torch = install_module(
        "torch",
        local=local,
        Stream=GenericStream,
        Tensor=(),
        cpu=SimpleNamespace(Stream=()),
        version=SimpleNamespace(hip=None),
        device=lambda kind, index: f"torch.device({kind}:{index})",
        _C=None if offers == "public" else private,
        cuda=SimpleNamespace(
            Stream=Stream,
            is_initialized=lambda: os.getpid() == pid,
            current_device=private._cuda_getDevice,
            current_stream=lambda device: local.stream,
            is_current_stream_capturing=lambda: False,
        ),
    )

    @ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_void_p))
    def get_current_stream(device, result):
        result[0] = local.stream.cuda_stream if device in (-1, local.stream.device_index) else 0
        return 0

    if offers == "C":
        address = ctypes.cast(get_current_stream, ctypes.c_void_p).value
        torch.keeps_alive = get_current_stream
        evring._streams._find_current_stream_in_c = lambda _: address
    return torch


def install_cupy(pointer):
    """With that current stream. It has allocated `cupy.allocated` bytes and compiled no kernel."""

    class Stream:
        ptr, device_id = pointer, -1

        def is_capturing(self):
            return False

    cupy = install_module(
        "cupy",
        allocated=0,
        get_default_memory_pool=lambda: SimpleNamespace(total_bytes=lambda: cupy.allocated),
        cuda=SimpleNamespace(
            Stream=Stream,
            ExternalStream=Stream,
            get_current_stream=Stream,
            runtime=SimpleNamespace(is_hip=False, getDevice=lambda: 0),
            compiler=SimpleNamespace(_empty_file_preprocess_cache={}),
        ),
    )
    return cupy


def install_jax(*platforms):
    """With those back ends started."""
    install_module("jax")
    backends = {name: SimpleNamespace(platform=name) for name in platforms}
    install_module("jax._src.xla_bridge", _backends=backends)
