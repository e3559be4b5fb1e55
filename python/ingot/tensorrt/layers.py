"""A network's tensors and layers. Each layer is one node of the ONNX model."""

from collections.abc import Callable, Sequence

from .basics import Dims
from .enums import DataType, LayerType, TensorFormat, TensorLocation, data_type

_OPERATORS = {
    "CONVOLUTION": "Conv",
    "DECONVOLUTION": "ConvTranspose",
    "MATRIX_MULTIPLY": "Gemm MatMul",
    "ACTIVATION": "Relu LeakyRelu Clip Elu Selu Gelu Mish Sigmoid HardSigmoid HardSwish Tanh Softplus Softsign",
    "PARAMETRIC_RELU": "PRelu",
    "POOLING": "AveragePool MaxPool LpPool",
    "REDUCE": "GlobalAveragePool GlobalMaxPool ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum",
    "SCALE": "BatchNormalization",
    "NORMALIZATION": "LayerNormalization InstanceNormalization GroupNormalization RMSNormalization",
    "SOFTMAX": "Softmax LogSoftmax",
    "ELEMENTWISE": "Add Sub Mul Div Pow Mod Sum Max Min And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual",
    "UNARY": "Abs Neg Sign Reciprocal Sqrt Exp Log Erf Ceil Floor Round Sin Cos Not",
    "SHUFFLE": "Reshape Transpose Flatten Squeeze Unsqueeze DepthToSpace SpaceToDepth",
    "SLICE": "Slice Split Expand Tile Pad",
    "CONCATENATION": "Concat",
    "GATHER": "Gather GatherElements GatherND",
    "SCATTER": "Scatter ScatterElements ScatterND",
    "TOPK": "TopK ArgMax ArgMin",
    "RESIZE": "Resize Upsample",
    "CONSTANT": "Constant ConstantOfShape",
    "SHAPE": "Shape Size",
    "IDENTITY": "Identity Dropout",
    "CAST": "Cast CastLike",
    "SELECT": "Where",
    "FILL": "Range",
    "QUANTIZE": "QuantizeLinear",
    "DEQUANTIZE": "DequantizeLinear",
    "EINSUM": "Einsum",
    "GRID_SAMPLE": "GridSample",
    "NMS": "NonMaxSuppression",
    "NON_ZERO": "NonZero",
    "ONE_HOT": "OneHot",
    "LRN": "LRN",
}
_LAYER_TYPES = {operator: LayerType[kind] for kind, operators in _OPERATORS.items() for operator in operators.split()}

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
        self.dynamic_range = (min, max)
        return True

    def reset_dynamic_range(self) -> None:
        self.dynamic_range = None


class ILayer:
    metadata = ""

    def __init__(self, name: str, operator: str, inputs: list[ITensor | None], outputs: list[ITensor | None]) -> None:
        self.name = name
        self.type = _LAYER_TYPES.get(operator, LayerType.PLUGIN_V2)  # TensorRT's own name for whatever else there is.
        self._inputs, self._outputs = inputs, outputs
        self._precision: DataType | None = None
        self._output_types: dict[int, DataType] = {}

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    def get_input(self, index: int) -> ITensor | None:
        return self._inputs[index] if 0 <= index < self.num_inputs else None

    def get_output(self, index: int) -> ITensor | None:
        return self._outputs[index] if 0 <= index < self.num_outputs else None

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


def pin_of(layer: ILayer) -> str | None:
    """Ingot has one precision for a node. Integers keep the model's types, so they give none."""
    names = {DataType.FLOAT: "fp32", DataType.HALF: "fp16", DataType.BF16: "bf16", DataType.INT8: "int8"}
    chosen = layer._precision or next(iter(layer._output_types.values()), None)
    return names.get(chosen) if chosen else None
