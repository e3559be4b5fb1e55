"""Small types that the rest of TensorRT's API passes around."""

import math
import numbers
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, TypeVar

from .enums import DataType

T = TypeVar("T")


class Scoped:
    """Works in a `with` block, which frees nothing."""

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *exception: object) -> None:
        return None


class Settings(Scoped):
    """Like TensorRT's classes, it refuses attributes that it does not know, so that no setting is lost in silence."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"Ingot's {type(self).__name__} has no setting {name!r}")
        super().__setattr__(name, value)


class Flagged:
    """Keeps one bit for each member of an enumeration."""

    flags = 0

    def set_flag(self, flag: Any) -> None:
        self.flags |= 1 << int(flag)

    def clear_flag(self, flag: Any) -> None:
        self.flags &= ~(1 << int(flag))

    def get_flag(self, flag: Any) -> bool:
        return bool(self.flags >> int(flag) & 1)


def address_of(memory: Any) -> int:
    """An array of one element would convert to an int too, and its value be taken for an address."""
    if hasattr(memory, "shape") and not isinstance(memory, numbers.Integral):
        raise TypeError(
            "TensorRT's API takes addresses, not arrays: give tensor.data_ptr() in PyTorch, array.data.ptr in CuPy, "
            "or, without a GPU, array.ctypes.data in NumPy"
        )
    return 0 if memory is None else int(memory)


def bytes_of(data: Any, what: str) -> memoryview:
    if data is None or isinstance(data, str | os.PathLike):
        instead = "the step that made it has failed; see its log" if data is None else "read the file in mode 'rb'"
        raise TypeError(f"{what} is given as bytes, not as {type(data).__name__}: {instead}")
    return memoryview(data)


def item_or_none(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None


def left_out(what: str, instead: str) -> NoReturn:
    raise NotImplementedError(f"Ingot does not offer {what}; {instead}")


class Dims(list[int]):
    """Prints and slices as a tuple does, and equals both lists and tuples."""

    MAX_DIMS = 8

    def __init__(self, extents: Iterable[int] = ()) -> None:
        super().__init__(map(operator.index, extents))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __add__(self, other: Iterable[int]) -> Any:  # type: ignore[override]
        return Dims([*self, *other])

    def __radd__(self, other: Iterable[int]) -> Any:
        return Dims([*other, *self])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(tuple(self))


class Dims4(Dims):
    """Takes its extents one by one, or as a sequence."""

    def __init__(self, *extents: Any) -> None:
        super().__init__(extents[0] if len(extents) == 1 else extents)


def volume(extents: Iterable[int]) -> int:
    return math.prod(extents)


class IHostMemory(bytes, Scoped):
    dtype = DataType.INT8

    @property
    def nbytes(self) -> int:
        return len(self)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"these are serialized bytes, which have no {name!r}; "
            "to get an engine, call trt.Runtime(logger).deserialize_cuda_engine(serialized)"
        )
