"""How put() lays an item out in a slot, and get() rebuilds it.

The item is pickled without its arrays. That pickle and the arrays' descriptions are its outline,
which goes into the slot's note. The arrays' bytes go into the slot's data, and so does an outline
that is too long for the note. NumPy and JAX hand their bytes over by pickle protocol 5.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from evring import _native, _pieces
from evring._native import Slot, Stream
from evring._pieces import Description, Piece

# A note starts with one of these. The outline follows, or else its offset in the data.
_OUTLINE, _OFFSET = b"\0evring1", b"\0evring2"
# In the place of the pickle, for an item that is just its one piece.
_IS_ARRAY, _IS_BYTES = range(2)


class Message(NamedTuple):
    note: bytes
    pieces: list[Piece]
    offsets: list[int]
    nbytes: int


class _Pickler(pickle.Pickler):
    """Each array leaves an empty buffer in the pickle, which unpickling replaces with its copy."""

    def __init__(self, file: io.BytesIO, pieces: list[Piece], stream: Stream | None) -> None:
        arrays: list[Piece] = []

        def take(buffer: pickle.PickleBuffer) -> None:
            pieces.append(arrays.pop() if arrays else _pieces.of_buffer(buffer.raw()))

        super().__init__(file, 5, buffer_callback=take)
        self._arrays, self._stream = arrays, stream
        self._seen: dict[tuple[int, Description], Any] = {}

    def reducer_override(self, item: Any) -> Any:
        if piece := _pieces.of_array(item, self._stream):
            # Tied weights are different tensors in the same memory, and are sent once.
            first = self._seen.setdefault((piece.address, piece.description), item)
            if first is not item and piece.address:
                return _itself, (first,)
            self._arrays.append(piece)
            array = (pickle.PickleBuffer(bytearray()),)
            return _itself, array, _attributes_of(item) or None, None, None, _set_attributes
        if isinstance(item, memoryview):
            return bytes, (item.tobytes(),)
        return NotImplemented


def _itself(array: object) -> object:
    return array


def _attributes_of(array: object) -> object:
    return getattr(array, "__dict__", None)


def _set_attributes(array: object, attributes: dict[str, Any]) -> None:
    vars(array).update(attributes)


def pack(item: object, stream: Stream | None) -> Message:
    body: bytes | int
    if not _attributes_of(item) and (piece := _pieces.of_array(item, stream)):
        pieces, body = [piece], _IS_ARRAY
    elif type(item) is bytes:
        pieces, body = [_pieces.of_buffer(item)], _IS_BYTES
    else:
        pieces, file = [], io.BytesIO()
        _Pickler(file, pieces, stream).dump(item)
        body = file.getvalue()
    descriptions = [each.description for each in pieces]
    offsets, nbytes = lay_out(descriptions)
    outline = pickle.dumps((descriptions, body), 5)
    if len(_OUTLINE) + len(outline) > _native.NOTE_SIZE:
        pieces.append(_pieces.of_buffer(outline))
        return Message(_OFFSET + b"%d" % nbytes, pieces, [*offsets, nbytes], nbytes + len(outline))
    # An item with no array counts in full, so that the slot's size is its limit too.
    if isinstance(body, bytes) and not pieces:
        nbytes = len(body)
    return Message(_OUTLINE + outline, pieces, offsets, nbytes)


def lay_out(descriptions: list[Description]) -> tuple[list[int], int]:
    """Their offsets and their end. The best aligned sizes come first, so none needs padding."""
    if len(descriptions) == 1:
        return [0], descriptions[0][1]
    sizes = [each[1] for each in descriptions]
    offsets, end = [0] * len(sizes), 0
    for index in sorted(range(len(sizes)), key=lambda each: -(sizes[each] & -sizes[each])):
        offsets[index] = end
        end += sizes[index]
    return offsets, end


def outline_of(slot: Slot, read: Callable[[Slot, int], bytearray]) -> tuple[list[Description], Any]:
    """`read` copies the slot's data from an offset on. What write() has sent is taken as bytes."""
    note = slot.note
    if note.startswith(_OUTLINE):
        return pickle.loads(note[len(_OUTLINE) :])  # type: ignore[no-any-return]
    if note.startswith(_OFFSET):
        return pickle.loads(read(slot, int(note[len(_OFFSET) :])))  # type: ignore[no-any-return]
    return [("", slot.nbytes, False, None)], _IS_BYTES


def unpack(body: bytes | int, pieces: list[Piece]) -> Any:
    if isinstance(body, bytes):
        return pickle.loads(body, buffers=[each.owner for each in pieces])
    return pieces[0].owner if body == _IS_ARRAY else bytes(pieces[0].owner)
