"""Small types that the rest of TensorRT's API passes around."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from .enums import DataType

T = TypeVar("T")


class Scoped:
    """Works in a `with` block, which frees nothing."""

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *exception: object) -> None:
        return None


def left_out(what: str, instead: str) -> NoReturn:
    raise NotImplementedError(f"Ingot does not offer {what}; {instead}")


class Dims(list[int]):
    """Prints and slices as a tuple does, and equals both lists and tuples."""

    MAX_DIMS = 8

    def __init__(self, extents: Iterable[int] = ()) -> None:
        super().__init__(map(operator.index, extents))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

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
