"""Running an engine."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _device_arrays as device
from . import _host_arrays as host
from . import _native
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from .engine import Engine


@dataclass(frozen=True)
class Timing:
    """One inference, with its data resident on the device."""

    median_ms: float
    min_ms: float
    max_ms: float
    enqueue_ms: float


@dataclass(frozen=True)
class LayerTime:
    name: str
    microseconds: float


class Context:
    """The working memory of one inference at a time. Contexts of an engine share its weights.

    threads: for the stages on the CPU. Zero means all that the process may use.
    device_memory: bounds the working memory on the GPU, in bytes or as text such as "512M".
    """

    def __init__(
        self,
        engine: "Engine",
        *,
        threads: int = 0,
        device_memory: int | str | None = None,
        dependent_launch: bool = True,
        nvtx_ranges: bool = False,
    ) -> None:
        self.engine = engine
        budget = _native.parse_bytes(device_memory) if isinstance(device_memory, str) else device_memory or 0
        self._native = _native.Context(engine._native, threads, budget, dependent_launch, nvtx_ranges)
        self._lock = threading.Lock()
        self._own_stream: _native.Stream | None = None
        self._pending_stream: int | None = None

    @property
    def working_bytes(self) -> int:
        return self._native.working_bytes

    def run(self, inputs: Any, *, outputs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Takes arrays by input name, or one array, and gives the outputs by name, in the model's order.

        Host arrays give NumPy arrays. Arrays on the GPU are read in place, and the outputs stay there, in `outputs`
        where it names them. PyTorch's and CuPy's are computed on that library's current stream, without waiting, and
        come back as its own kind of array. Other DLPack arrays give finished DLPack arrays.
        """
        named = host.by_name(inputs, self.engine.inputs)
        like = next(filter(device.is_on_device, named.values()), None)
        with self._lock:
            if like is not None:
                return self._run_on_device(named, outputs or {}, like)
            if outputs:
                raise InvalidArgumentError("outputs= is for arrays on the GPU, but all the inputs are on the host")
            self._move_to_stream(None)
            results = self._native.run(host.conform_all(named, self.engine.inputs))
            return {name: results[name] for name in self.engine.outputs}

    def benchmark(self, inputs: Any = None, *, seconds: float = 1.0) -> Timing:
        """Without inputs, it uses synthetic ones of the tuned shapes."""
        with self._lock:
            return Timing(*self._native.benchmark(self._timed_inputs(inputs), seconds))

    def profile(self, inputs: Any = None, *, runs: int = 10) -> list[LayerTime]:
        """Each layer's median time, by the names of its nodes in the model."""
        with self._lock:
            return [LayerTime(*layer) for layer in self._native.profile(self._timed_inputs(inputs), runs)]

    def _timed_inputs(self, inputs: Any) -> dict[str, host.Array]:
        self._move_to_stream(None)
        return self.engine.synthetic_inputs() if inputs is None else host.conform_all(inputs, self.engine.inputs)

    def _move_to_stream(self, stream: int | None) -> None:
        """Work on another stream may still be using the working memory."""
        if self._pending_stream not in (None, stream):
            self._native.synchronize()
        self._pending_stream = stream

    def _bind_inputs(self, inputs: Mapping[str, Any], stream: int) -> list[_native.ArrayView]:
        views = []
        for name, value in inputs.items():
            info, on_device = self.engine.inputs[name], device.is_on_device(value)
            if on_device:
                view = device.view(device.densified(value), info, stream)
            elif info.dtype == "bfloat16":
                raise InvalidArgumentError(f"input {name!r} is bfloat16, so it must be on the GPU if others are")
            else:
                view = _native.ArrayView(host.conform(value, info))
            self._native.set_input_shape(name, view.shape)
            self._native.bind_input(name, view.address, on_device, view.nbytes)
            views.append(view)
        return views

    def _bind_outputs(self, given: Mapping[str, Any], like: Any, stream: int) -> dict[str, Any]:
        fixed = {name: info for name, info in self.engine.outputs.items() if not info.data_dependent}
        if unknown := given.keys() - fixed.keys():
            raise InvalidArgumentError(f"outputs= names {sorted(unknown)}, but it can take only {list(fixed)}")
        arrays = dict(given)
        for name, info in fixed.items():
            shape = self._native.output_shape(name)
            if name in given:
                view = device.view(given[name], info, stream)
                if view.shape != shape:
                    raise InvalidArgumentError(f"output {name!r} has shape {shape}, but its array has {view.shape}")
                address = view.address
            else:
                arrays[name], address = device.allocate(like, info.dtype, shape)
            self._native.bind_output(name, address, True, _native.UNKNOWN_SIZE)
        return arrays

    def _run_on_device(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any], like: Any) -> dict[str, Any]:
        stream = device.current_stream(like)
        # Only a library whose stream this is will keep an array's memory until the work on it has ended.
        arrays = [*inputs.values(), *outputs.values()]
        must_wait = stream is None or any(
            not device.is_on_device(array) or host.library_of(array) != host.library_of(like) for array in arrays
        )
        if stream is None:
            self._own_stream = self._own_stream or _native.Stream()
            stream = self._own_stream.handle
        self._move_to_stream(stream)

        views = self._bind_inputs(inputs, stream)
        results = self._bind_outputs(outputs, like, stream)
        self._native.enqueue(stream)
        late = [info for info in self.engine.outputs.values() if info.data_dependent]
        if must_wait or late:
            self._native.synchronize()
        del views
        for info in late:
            results[info.name], address = device.allocate(like, info.dtype, self._native.output_shape(info.name))
            self._native.store_late_output(info.name, address, stream)
        return {name: results[name] for name in self.engine.outputs}
