"""Engines, queried by name as in 10.x or by binding as in 8.x."""

from collections.abc import Iterator
from typing import Any

from .. import Engine, TensorInfo, deserialize
from ..errors import InvalidArgumentError
from .basics import Dims, IHostMemory, Scoped, bytes_of
from .context import IExecutionContext
from .enums import (
    DataType,
    EngineCapability,
    LayerInformationFormat,
    ProfilingVerbosity,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    data_type,
)
from .logger import ILogger, logging_to, or_logged


class ICudaEngine(Scoped):
    name = "Unnamed Network 0"
    has_implicit_batch_dimension = refittable = False
    max_batch_size = 1
    engine_capability = EngineCapability.STANDARD
    profiling_verbosity = ProfilingVerbosity.DETAILED
    # A context finds its own working memory, so the caller need set none aside.
    device_memory_size = device_memory_size_v2 = 0

    def __init__(self, engine: Engine, logger: ILogger) -> None:
        self.ingot_engine, self.logger = engine, logger
        self._tensors = [*engine.inputs.values(), *engine.outputs.values()]
        self._profiles = engine.profiles
        self.num_io_tensors = len(self._tensors)
        self.num_optimization_profiles = len(self._profiles)
        self.num_bindings = self.num_io_tensors * self.num_optimization_profiles
        self.num_layers = sum(len(stage["layers"]) for stage in engine.report["plans"][0]["stages"])

    @or_logged(None)
    def create_execution_context(self, strategy: Any = None) -> IExecutionContext | None:
        with logging_to(self.logger):
            return IExecutionContext(self)

    create_execution_context_without_device_memory = create_execution_context

    def create_engine_inspector(self) -> "EngineInspector":
        return EngineInspector(self)

    def serialize(self) -> IHostMemory:
        return IHostMemory(self.ingot_engine.serialize())

    def _tensor(self, key: int | str) -> TensorInfo:
        index = self.get_binding_index(key) if isinstance(key, str) else key
        if not 0 <= index < self.num_bindings:
            raise InvalidArgumentError(f"the engine has no tensor {key!r}; it has {[t.name for t in self._tensors]}")
        return self._tensors[index % self.num_io_tensors]

    # By name.

    @or_logged(None)
    def get_tensor_name(self, index: int) -> str:
        return self._tensor(index).name

    def get_tensor_mode(self, name: str) -> Any:
        if name in self.ingot_engine.inputs:
            return TensorIOMode.INPUT
        return TensorIOMode.OUTPUT if name in self.ingot_engine.outputs else TensorIOMode.NONE

    @or_logged(None)
    def get_tensor_shape(self, name: int | str) -> Dims:
        return Dims(self._tensor(name).dims)

    @or_logged(None)
    def get_tensor_dtype(self, name: int | str) -> DataType:
        return data_type(self._tensor(name).dtype)

    @or_logged(None)
    def get_tensor_profile_shape(self, name: int | str, profile_index: int) -> list[Dims]:
        tensor = self._tensor(name)
        if not 0 <= profile_index < len(self._profiles):
            raise InvalidArgumentError(f"the engine has profiles 0 to {len(self._profiles) - 1}, not {profile_index}")
        return [Dims(bound) for bound in self._profiles[profile_index].get(tensor.name, tensor.range)]

    def get_tensor_format(self, name: int | str, profile_index: int = 0) -> Any:
        return TensorFormat.LINEAR

    def get_tensor_format_desc(self, name: int | str, profile_index: int = 0) -> str:
        return f"Row major linear {self._tensor(name).dtype} format (kLINEAR)"

    def get_tensor_location(self, name: int | str) -> Any:
        return TensorLocation.DEVICE

    def get_tensor_vectorized_dim(self, name: int | str, profile_index: int = 0) -> int:
        return -1

    def get_tensor_components_per_element(self, name: int | str, profile_index: int = 0) -> int:
        return 1

    @or_logged(0)
    def get_tensor_bytes_per_component(self, name: int | str, profile_index: int = 0) -> int:
        return int(data_type(self._tensor(name).dtype).itemsize)

    def is_shape_inference_io(self, name: int | str) -> bool:
        return False

    # By binding. Each profile repeats them all.

    get_binding_format = get_tensor_format
    get_binding_vectorized_dim = get_tensor_vectorized_dim
    get_binding_components_per_element = get_tensor_components_per_element
    get_binding_bytes_per_component = get_tensor_bytes_per_component
    get_binding_format_desc = get_tensor_format_desc
    get_location = get_tensor_location
    is_shape_binding = is_shape_inference_io

    def get_binding_shape(self, binding: int | str) -> Dims:
        return self.get_tensor_shape(binding)

    def get_binding_dtype(self, binding: int | str) -> DataType:
        return self.get_tensor_dtype(binding)

    def get_binding_index(self, name: str) -> int:
        return next((index for index in range(self.num_bindings) if self.get_binding_name(index) == name), -1)

    @or_logged(None)
    def get_binding_name(self, index: int) -> str:
        profile = index // self.num_io_tensors
        return self._tensor(index).name + (f" [profile {profile}]" if profile else "")

    def binding_is_input(self, binding: int | str) -> bool:
        index = self.get_binding_index(binding) if isinstance(binding, str) else binding
        return 0 <= index < self.num_bindings and index % self.num_io_tensors < len(self.ingot_engine.inputs)

    def get_profile_shape(self, profile_index: int, binding: int | str) -> list[Dims]:
        return self.get_tensor_profile_shape(binding, profile_index)

    def __len__(self) -> int:
        return self.num_io_tensors

    def __iter__(self) -> Iterator[str]:
        return (tensor.name for tensor in self._tensors)

    def __getitem__(self, key: int | str) -> int | str:
        return self.get_binding_index(key) if isinstance(key, str) else self._tensors[key].name


class EngineInspector(Scoped):
    def __init__(self, engine: ICudaEngine) -> None:
        self._lines, self._objects, self._text, self._json = engine.ingot_engine._native.layer_information()
        self.execution_context: IExecutionContext | None = None  # Shapes are always those that were tuned for.

    def get_layer_information(self, layer_index: int, format: Any) -> str:
        return (self._objects if format is LayerInformationFormat.JSON else self._lines)[layer_index]

    def get_engine_information(self, format: Any) -> str:
        return self._json if format is LayerInformationFormat.JSON else self._text


class Runtime(Scoped):
    num_DLA_cores = 0

    def __init__(self, logger: ILogger) -> None:
        self.logger = logger
        self.DLA_core = -1

    @or_logged(None)
    def deserialize_cuda_engine(self, serialized_engine: bytes | bytearray | memoryview) -> ICudaEngine | None:
        with logging_to(self.logger):
            return ICudaEngine(deserialize(bytes_of(serialized_engine, "an engine")), self.logger)
