"""Execution on raw addresses.

An engine on the GPU takes addresses of GPU memory, and refuses what the driver knows to be host memory or too small.
Where there is no GPU, the same calls take host addresses, such as `array.ctypes.data`.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import Context, TensorInfo, _native
from ..errors import InvalidArgumentError
from .basics import Dims, Scoped, address_of, left_out, volume
from .enums import data_type
from .logger import or_logged

if TYPE_CHECKING:
    from .engine import ICudaEngine

ALIGNMENT = 256


class IProfiler:
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        raise NotImplementedError("a subclass of IProfiler must define report_layer_time(layer_name, ms)")


class Profiler(IProfiler):
    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms:g}ms")


class IOutputAllocator:
    def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int:
        raise NotImplementedError("a subclass of IOutputAllocator must define reallocate_output")

    def reallocate_output_async(self, tensor_name: str, memory: int, size: int, alignment: int, stream: int) -> int:
        return self.reallocate_output(tensor_name, memory, size, alignment)

    def notify_shape(self, tensor_name: str, shape: Dims) -> None:
        return None


def _bytes_of(tensor: TensorInfo, shape: Sequence[int]) -> int:
    return math.ceil(volume(shape) * data_type(tensor.dtype).itemsize)


class IExecutionContext(Scoped):
    all_shape_inputs_specified = True

    def __init__(self, engine: "ICudaEngine") -> None:
        self.engine, self.logger = engine, engine.logger
        self.name = ""
        self.profiler: IProfiler | None = None
        self.debug_sync = False
        # Ingot takes any shape that fits some profile, so this only counts bindings.
        self.active_optimization_profile = 0
        self._native = Context(engine.ingot_engine)._native
        self._inputs, self._outputs = engine.ingot_engine.inputs, engine.ingot_engine.outputs
        self._addresses: dict[str, int] = {}
        self._allocators: dict[str, IOutputAllocator] = {}

    @or_logged(False)
    def set_optimization_profile_async(self, profile_index: int, stream_handle: int) -> bool:
        if not 0 <= profile_index < self.engine.num_optimization_profiles:
            raise InvalidArgumentError(f"the engine has no profile {profile_index}")
        self.active_optimization_profile = profile_index
        return True

    # Shapes.

    @or_logged(False)
    def set_input_shape(self, name: str, shape: Sequence[int]) -> bool:
        self._native.set_input_shape(name, list(shape))
        return True

    @or_logged(False)
    def set_binding_shape(self, binding: int, shape: Sequence[int]) -> bool:
        return self.set_input_shape(self.engine._tensor(binding).name, shape)

    @property
    def all_binding_shapes_specified(self) -> bool:
        return self._native.all_shapes_set()

    def infer_shapes(self) -> list[str]:
        """The inputs that still need a shape."""
        return [name for name in self._inputs if -1 in self._native.input_shape(name)]

    @or_logged(None)
    def get_tensor_shape(self, name: int | str) -> Dims:
        tensor = self.engine._tensor(name)
        if tensor.name in self._inputs:
            return Dims(self._native.input_shape(tensor.name))
        return Dims(self._native.output_shape(tensor.name) if self._native.all_shapes_set() else tensor.dims)

    def get_binding_shape(self, binding: int | str) -> Dims:
        return self.get_tensor_shape(binding)

    @or_logged(None)
    def get_tensor_strides(self, name: int | str) -> Dims:
        shape = self.get_tensor_shape(self.engine._tensor(name).name)
        return Dims(max(volume(shape[axis + 1 :]), -1) for axis in range(len(shape)))

    get_strides = get_tensor_strides

    @or_logged(-1)
    def get_max_output_size(self, name: str) -> int:
        return _bytes_of(self.engine._tensor(name), self._native.max_output_shape(name))

    # Memory.

    def update_device_memory_size_for_shapes(self) -> int:
        """A context finds its own working memory, so the caller need set none aside."""
        return 0

    def _bind(self, name: str, address: int) -> None:
        if self._addresses.get(name) == address and name not in self._allocators:
            return
        on_device = self._native.on_gpu or _native.is_device_memory(address)
        bind = self._native.bind_input if name in self._inputs else self._native.bind_output
        bind(name, 0 if self._is_allocated_late(name) else address, on_device, _native.UNKNOWN_SIZE)
        self._addresses[name] = address

    def _is_allocated_late(self, name: str) -> bool:
        """Such an output is copied after the run, when its size is known, so no buffer of the caller's can overflow."""
        return name in self._allocators and self._outputs[name].data_dependent

    @or_logged(False)
    def set_tensor_address(self, name: str, memory: int | None) -> bool:
        self._bind(self.engine._tensor(name).name, address_of(memory))
        return True

    def get_tensor_address(self, name: str) -> int:
        return self._addresses.get(name, 0)

    @or_logged(False)
    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        if name not in self._outputs:
            raise InvalidArgumentError(f"the engine has no output {name!r}; it has {list(self._outputs)}")
        self._allocators.pop(name, None)
        if output_allocator is not None:
            self._allocators[name] = output_allocator
        self._bind(name, self._addresses.pop(name, 0))
        return True

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._allocators.get(name)

    def _allocate(self, name: str, stream: int) -> int:
        allocator, shape = self._allocators[name], self._native.output_shape(name)
        size = max(_bytes_of(self._outputs[name], shape), 1)
        address = allocator.reallocate_output_async(name, self.get_tensor_address(name), size, ALIGNMENT, stream)
        allocator.notify_shape(name, Dims(shape))
        return address_of(address)

    # Execution.

    def _enqueue(self, stream: int, wait: bool) -> None:
        late = [name for name in self._allocators if self._is_allocated_late(name)]
        for name in self._allocators:
            if name not in late:
                self._bind(name, self._allocate(name, stream))
        if self.profiler is None:
            self._native.enqueue(stream)
        else:
            for layer, microseconds in self._native.profile_bound(stream):
                self.profiler.report_layer_time(layer, microseconds / 1000)
        if wait or late or self.debug_sync:
            self._native.synchronize()
        for name in late:
            self._native.store_late_output(name, self._allocate(name, stream), stream)

    def _bind_all(self, bindings: Sequence[int]) -> None:
        count = self.engine.num_io_tensors
        if len(bindings) < count:
            raise InvalidArgumentError(f"{len(bindings)} bindings are given for {list(self.engine)}")
        first = self.active_optimization_profile * count
        own = bindings[first : first + count] if len(bindings) >= first + count else bindings
        for name, address in zip(self.engine, own, strict=False):
            self._bind(name, address_of(address))

    @or_logged(False)
    def execute_async_v3(self, stream_handle: int) -> bool:
        self._enqueue(int(stream_handle or 0), wait=False)
        return True

    @or_logged(False)
    def execute_async_v2(self, bindings: Sequence[int], stream_handle: int, input_consumed: object = None) -> bool:
        if input_consumed is not None:
            left_out("the input_consumed event", "record an event of your own after the call")
        self._bind_all(bindings)
        self._enqueue(int(stream_handle or 0), wait=False)
        return True

    @or_logged(False)
    def execute_v2(self, bindings: Sequence[int]) -> bool:
        self._bind_all(bindings)
        self._enqueue(0, wait=True)
        return True

    # An ONNX model's batch is in its shapes, so these two ignore `batch_size`, as TensorRT does.

    def execute(self, batch_size: int = 1, bindings: Sequence[int] = ()) -> bool:
        return self.execute_v2(bindings)

    def execute_async(
        self, batch_size: int = 1, bindings: Sequence[int] = (), stream_handle: int = 0, input_consumed: Any = None
    ) -> bool:
        return self.execute_async_v2(bindings, stream_handle, input_consumed)
