"""Checks and converts arrays in host memory. Nothing is ever reinterpreted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidArgumentError
from .tensors import TensorInfo

Array = NDArray[Any]


def library_of(value: object) -> str:
    """Of the type or of a base, so that no library need be imported to recognise its arrays."""
    names = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((name for name in names if name in ("torch", "cupy")), "")


def by_name(inputs: Any, signature: Mapping[str, TensorInfo]) -> dict[str, Any]:
    """A model with one input also takes a bare array."""
    names = ", ".join(map(repr, signature))
    if not isinstance(inputs, Mapping):
        if len(signature) != 1:
            raise InvalidArgumentError(f"give a dict with an array for each of the model's inputs: {names}")
        return dict.fromkeys(signature, inputs)
    for name in inputs:
        if name not in signature:
            raise InvalidArgumentError(f"the model has no input {name!r}; its inputs are {names}")
    for name in signature:
        if name not in inputs:
            raise InvalidArgumentError(f"input {name!r} is missing; the model's inputs are {names}")
    return dict(inputs)


def to_numpy(value: Any) -> Array:
    """Dense, aligned and in native byte order. It copies only if it must, from the GPU too."""
    if library_of(value) == "torch":
        value = value.detach().cpu()
        value = (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    elif library_of(value) == "cupy":
        value = value.get()
    elif not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    array = np.asarray(value)
    native = np.dtype(np.float32) if array.dtype.name == "bfloat16" else array.dtype.newbyteorder("=")
    return np.require(array, native, ["C_CONTIGUOUS", "ALIGNED"])


def conform(value: Any, info: TensorInfo) -> Array:
    """Converts among floating-point types, and among integer types, where every value fits."""
    array = to_numpy(value)
    wanted = np.dtype("float32" if info.dtype == "bfloat16" else info.dtype)
    if array.dtype == wanted:
        return array
    kinds = {array.dtype.kind, wanted.kind}
    if not (kinds == {"f"} or kinds <= {"i", "u"}):
        raise InvalidArgumentError(
            f"input {info.name!r} is {array.dtype}, but the model takes {info.dtype}; "
            f"if the values are as they should be, convert them with .astype({wanted.name!r})"
        )
    with np.errstate(over="ignore"):
        converted = array.astype(wanted)
    lost = np.isinf(converted) & ~np.isinf(array) if kinds == {"f"} else converted != array
    if lost.any():
        raise InvalidArgumentError(f"input {info.name!r} holds {array[lost][0]}, which the model's {info.dtype} cannot")
    return converted


def conform_all(inputs: Any, signature: Mapping[str, TensorInfo]) -> dict[str, Array]:
    return {name: conform(value, signature[name]) for name, value in by_name(inputs, signature).items()}
