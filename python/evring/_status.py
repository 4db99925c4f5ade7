"""Status words. A wrong address would crash the process or fault the GPU, so each is checked."""

import ctypes
import math
import sys
from typing import Any

from evring._errors import InvalidArgument


def address_of(word: Any, is_for_host: bool) -> int:
    torch = sys.modules.get("torch")
    if torch and isinstance(word, torch.Tensor):
        is_integer = not word.is_floating_point()
        _require_word(is_integer and word.element_size() == 4, word.numel())
        if is_for_host:
            _require_reach(word.device.type == "cpu", is_for_host)
        else:
            _require_reach(word.is_cuda or word.is_pinned(), is_for_host)
        return int(word.data_ptr())
    if (array := getattr(word, "__cuda_array_interface__", None)) is not None:
        _require_word(array["typestr"][1:] in ("i4", "u4"), math.prod(array["shape"]))
        address, is_read_only = array["data"]
        _require_reach(not is_for_host and not is_read_only, is_for_host)
        return int(address)
    if isinstance(word, int):
        if is_for_host or not 0 < word < 2**64 or word % 4:
            raise InvalidArgument("a raw status word must be an aligned address on a stream's GPU")
        return word
    try:
        view = memoryview(word)
    except TypeError:
        raise TypeError(
            f"expected a tensor, array or buffer as the status word, not {type(word).__name__}"
        ) from None
    _require_word(view.itemsize == 4 and view.format[-1] in "iIlL", view.nbytes // 4)
    _require_reach(is_for_host and not view.readonly, is_for_host)
    return ctypes.addressof(ctypes.c_uint32.from_buffer(view))


def _require_word(is_int32: bool, count: int) -> None:
    if not is_int32 or count != 1:
        raise InvalidArgument("the status word must be one 32-bit integer")


def _require_reach(is_writable: bool, is_for_host: bool) -> None:
    if not is_writable:
        writer = "the host" if is_for_host else "the stream's GPU"
        raise InvalidArgument(f"the status word must be in memory that {writer} can write")
