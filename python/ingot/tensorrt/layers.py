"""A network's tensors and layers. Each layer is one node of the ONNX model."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .basics import Dims, item_or_none
from .enums import DataType, LayerType, TensorFormat, TensorLocation, data_type

if TYPE_CHECKING:
    from .network import INetworkDefinition

Node = tuple[str, int, list[str], list[str]]
"""Its name, the number of its LayerType, and the names of its inputs and outputs."""
Describe = Callable[[str], tuple[str, Sequence[int]]]
"""Gives the type and extents of a tensor, by its name in the model."""


class ITensor:
    """Records what is set on it. The network applies that to the model when it is built."""

    is_shape_tensor = False
    is_execution_tensor = True
    location = TensorLocation.DEVICE

    def __init__(self, name: str, describe: Describe) -> None:
        self.name = self.model_name = name
        self._describe = describe
        self.is_network_input = self.is_network_output = False
        self.allowed_formats = 1 << int(TensorFormat.LINEAR)
        self.dynamic_range: tuple[float, float] | None = None
        self.chosen_shape: Dims | None = None
        self.chosen_dtype: DataType | None = None

    @property
    def shape(self) -> Dims:
        return Dims(self._describe(self.model_name)[1] if self.chosen_shape is None else self.chosen_shape)

    @shape.setter
    def shape(self, extents: Sequence[int]) -> None:
        if not self.is_network_input:
            raise ValueError(f"only an input's shape can be set; that of {self.name!r} follows from the inputs")
        self.chosen_shape = Dims(extents)

    @property
    def dtype(self) -> DataType:
        return self.chosen_dtype or data_type(self._describe(self.model_name)[0])

    @dtype.setter
    def dtype(self, dtype: DataType) -> None:
        self.chosen_dtype = dtype

    def set_dynamic_range(self, min: float, max: float) -> bool:
        if not -math.inf < min <= max < math.inf:
            return False
        self.dynamic_range = (min, max)
        return True

    def reset_dynamic_range(self) -> None:
        self.dynamic_range = None


class ILayer:
    """Setting a parameter, such as a stride, raises: it would have no effect."""

    __slots__ = (
        "_index",
        "_inputs",
        "_model_name",
        "_network",
        "_output_types",
        "_outputs",
        "_precision",
        "metadata",
        "name",
        "type",
    )

    def __init__(self, network: "INetworkDefinition", index: int, node: Node) -> None:
        name, kind, inputs, outputs = node
        self.name, self.type, self.metadata = name, LayerType(kind), f"[ONNX Layer: {name}]"
        self._network, self._index, self._model_name = network, index, name
        self._inputs = [network._tensor(name) if name else None for name in inputs]
        self._outputs = [network._tensor(name) if name else None for name in outputs]
        self._precision: DataType | None = None
        self._output_types: dict[int, DataType] = {}

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    def get_input(self, index: int) -> ITensor | None:
        return item_or_none(self._inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return item_or_none(self._outputs, index)

    @property
    def precision(self) -> DataType:
        return self._precision or DataType.FLOAT

    @precision.setter
    def precision(self, dtype: DataType) -> None:
        self._precision = dtype

    @property
    def precision_is_set(self) -> bool:
        return self._precision is not None

    def reset_precision(self) -> None:
        self._precision = None

    def set_output_type(self, index: int, dtype: DataType) -> None:
        self._output_types[index] = dtype

    def get_output_type(self, index: int) -> DataType:
        output = self.get_output(index)
        return self._output_types.get(index) or (output.dtype if output else DataType.FLOAT)

    def output_type_is_set(self, index: int) -> bool:
        return index in self._output_types

    def reset_output_type(self, index: int) -> None:
        self._output_types.pop(index, None)


# Scripts cast a layer by assigning one of these to its __class__. They add nothing.
_KINDS = (
    "Activation Cast Concatenation Constant Convolution Deconvolution Dequantize ElementWise Gather Identity "
    "MatrixMultiply Normalization Pooling Quantize Reduce Resize Scale Shape Shuffle Slice SoftMax TopK Unary"
)
LAYER_CLASSES = {f"I{kind}Layer": type(f"I{kind}Layer", (ILayer,), {"__slots__": ()}) for kind in _KINDS.split()}


def pin_of(layer: ILayer) -> str | None:
    """Ingot has one precision for a node. Integers keep the model's types, so they give none."""
    names = {DataType.FLOAT: "fp32", DataType.HALF: "fp16", DataType.BF16: "bf16", DataType.INT8: "int8"}
    chosen = layer._precision or next(iter(layer._output_types.values()), None)
    return names.get(chosen) if chosen else None
