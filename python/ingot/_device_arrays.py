"""Arrays on the GPU, which are used in place through DLPack."""

import sys
from collections.abc import Sequence
from typing import Any

from . import _native
from ._host_arrays import library_of
from .errors import InvalidArgumentError
from .tensors import TensorInfo

DLPACK_CUDA, DLPACK_CUDA_MANAGED = 2, 13
DLPACK_DEFAULT_STREAM = 1  # The protocol forbids the driver's own spelling, 0.


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in (DLPACK_CUDA, DLPACK_CUDA_MANAGED)


def handle_of(stream: Any) -> int:
    """From an address, or from a stream of PyTorch, CuPy, PyCUDA or cuda-python."""
    for attribute in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, attribute):
            return int(getattr(stream, attribute))
    return int(stream)


def current_stream(like: Any) -> int | None:
    """The stream that the array's library is working on, if it tells."""
    if library_of(like) == "torch":
        return handle_of(sys.modules["torch"].cuda.current_stream(like.device))
    if library_of(like) == "cupy":
        return handle_of(sys.modules["cupy"].cuda.get_current_stream())
    return None


def is_dense(value: Any) -> bool:
    """As far as the array's library tells."""
    library = library_of(value)
    return value.is_contiguous() if library == "torch" else value.flags.c_contiguous if library == "cupy" else True


def densified(value: Any) -> Any:
    if is_dense(value):
        return value
    return value.contiguous() if library_of(value) == "torch" else value.copy(order="C")


def view(value: Any, info: TensorInfo, stream: int) -> _native.ArrayView:
    """Work on `stream` will wait for whatever the array's library has pending."""
    if not is_on_device(value):
        raise InvalidArgumentError(f"{info.name!r} must be an array on the GPU, as the inputs are")
    if (ordinal := value.__dlpack_device__()[1]) != 0:
        raise InvalidArgumentError(
            f"{info.name!r} is on GPU {ordinal}, but Ingot uses GPU 0; choose it with CUDA_VISIBLE_DEVICES"
        )
    if library_of(value) == "torch":
        value = value.detach()
    array = _native.ArrayView(value.__dlpack__(stream=stream or DLPACK_DEFAULT_STREAM))
    if array.dtype != info.dtype:
        raise InvalidArgumentError(f"{info.name!r} is {array.dtype} on the GPU, but the model's type is {info.dtype}")
    if not array.dense:
        raise InvalidArgumentError(f"{info.name!r} is not dense and row-major; make a contiguous copy")
    return array


def allocate(like: Any, dtype: str, shape: Sequence[int]) -> tuple[Any, int]:
    """An array of the same library where that is possible, and its address."""
    if library_of(like) == "torch":
        tensor = like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
        return tensor, tensor.data_ptr()
    if library_of(like) == "cupy" and dtype != "bfloat16":
        array = sys.modules["cupy"].empty(shape, dtype)
        return array, array.data.ptr
    return _native.allocate_on_device(dtype, shape)
