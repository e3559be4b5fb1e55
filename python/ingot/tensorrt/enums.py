"""TensorRT's enumerations. Members from 8.x and 10.x are both here."""

import enum
from typing import Any

import numpy as np


class _Numbered(enum.Enum):
    """Converts to an int, as scripts expect, without being one: members of two enumerations are never equal."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count

    def __int__(self) -> int:
        return int(self.value)

    __index__ = __int__


def _numbered(name: str, members: str) -> Any:
    kind: Any = _Numbered
    return kind(name, members, module=__name__)


class DataType(_Numbered):
    FLOAT = 0
    HALF = 1
    INT8 = 2
    INT32 = 3
    BOOL = 4
    UINT8 = 5
    FP8 = 6
    BF16 = 7
    INT64 = 8
    INT4 = 9

    @property
    def itemsize(self) -> float:
        return (4, 2, 1, 4, 1, 1, 1, 2, 8, 0.5)[self.value]


TYPE_NAMES = {
    DataType.FLOAT: "float32",
    DataType.HALF: "float16",
    DataType.INT8: "int8",
    DataType.INT32: "int32",
    DataType.BOOL: "bool",
    DataType.UINT8: "uint8",
    DataType.BF16: "bfloat16",
    DataType.INT64: "int64",
}


def data_type(name: str) -> DataType:
    for kind, known in TYPE_NAMES.items():
        if known == name:
            return kind
    raise TypeError(
        f"TensorRT's API has no name for {name}; set the tensor's dtype before building, or use ingot.build"
    )


def nptype(dtype: DataType) -> type[np.generic]:
    if dtype not in TYPE_NAMES or dtype is DataType.BF16:
        raise TypeError(f"NumPy has no type for {dtype}")
    return np.dtype(TYPE_NAMES[dtype]).type


BuilderFlag = _numbered(
    "BuilderFlag",
    "FP16 INT8 DEBUG GPU_FALLBACK REFIT DISABLE_TIMING_CACHE TF32 SPARSE_WEIGHTS SAFETY_SCOPE "
    "OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS DIRECT_IO REJECT_EMPTY_ALGORITHMS VERSION_COMPATIBLE "
    "EXCLUDE_LEAN_RUNTIME FP8 ERROR_ON_TIMING_CACHE_MISS BF16 DISABLE_COMPILATION_CACHE STRIP_PLAN REFIT_IDENTICAL "
    "WEIGHT_STREAMING INT4 STRICT_TYPES",
)
CalibrationAlgoType = _numbered(
    "CalibrationAlgoType", "LEGACY_CALIBRATION ENTROPY_CALIBRATION ENTROPY_CALIBRATION_2 MINMAX_CALIBRATION"
)
DeviceType = _numbered("DeviceType", "GPU DLA")
EngineCapability = _numbered("EngineCapability", "STANDARD SAFETY DLA_STANDALONE")
ErrorCode = _numbered(
    "ErrorCode",
    "SUCCESS INTERNAL_ERROR MEM_ALLOC_FAILED MODEL_DESERIALIZE_FAILED INVALID_VALUE INVALID_GRAPH INVALID_NODE "
    "UNSUPPORTED_GRAPH UNSUPPORTED_NODE",
)
ExecutionContextAllocationStrategy = _numbered(
    "ExecutionContextAllocationStrategy", "STATIC ON_PROFILE_CHANGE USER_MANAGED"
)
HardwareCompatibilityLevel = _numbered("HardwareCompatibilityLevel", "NONE AMPERE_PLUS SAME_COMPUTE_CAPABILITY")
LayerInformationFormat = _numbered("LayerInformationFormat", "ONELINE JSON")
LayerType = _numbered(
    "LayerType",
    "CONVOLUTION CAST ACTIVATION POOLING LRN SCALE SOFTMAX DECONVOLUTION CONCATENATION ELEMENTWISE PLUGIN UNARY "
    "PADDING SHUFFLE REDUCE TOPK GATHER MATRIX_MULTIPLY RAGGED_SOFTMAX CONSTANT IDENTITY PLUGIN_V2 SLICE SHAPE "
    "PARAMETRIC_RELU RESIZE TRIP_LIMIT RECURRENCE ITERATOR LOOP_OUTPUT SELECT FILL QUANTIZE DEQUANTIZE CONDITION "
    "CONDITIONAL_INPUT CONDITIONAL_OUTPUT SCATTER EINSUM ASSERTION ONE_HOT NON_ZERO GRID_SAMPLE NMS REVERSE_SEQUENCE "
    "NORMALIZATION PLUGIN_V3 FULLY_CONNECTED",
)
MemoryPoolType = _numbered(
    "MemoryPoolType", "WORKSPACE DLA_MANAGED_SRAM DLA_LOCAL_DRAM DLA_GLOBAL_DRAM TACTIC_DRAM TACTIC_SHARED_MEMORY"
)
OnnxParserFlag = _numbered("OnnxParserFlag", "NATIVE_INSTANCENORM")
PreviewFeature = _numbered(
    "PreviewFeature", "PROFILE_SHARING_0806 FASTER_DYNAMIC_SHAPES_0805 DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805"
)
ProfilingVerbosity = _numbered("ProfilingVerbosity", "LAYER_NAMES_ONLY NONE DETAILED")
QuantizationFlag = _numbered("QuantizationFlag", "CALIBRATE_BEFORE_FUSION")
Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)
TacticSource = _numbered("TacticSource", "CUBLAS CUBLAS_LT CUDNN EDGE_MASK_CONVOLUTIONS JIT_CONVOLUTIONS")
TensorFormat = _numbered(
    "TensorFormat", "LINEAR CHW2 HWC8 CHW4 CHW16 CHW32 DHWC8 CDHW32 HWC DLA_LINEAR DLA_HWC4 HWC16 DHWC"
)
TensorIOMode = _numbered("TensorIOMode", "NONE INPUT OUTPUT")
TensorLocation = _numbered("TensorLocation", "DEVICE HOST")


class NetworkDefinitionCreationFlag(_Numbered):
    EXPLICIT_BATCH = 0
    STRONGLY_TYPED = 1
    EXPLICIT_PRECISION = 2  # Of 8.x, where it has no effect. Its number there would mean STRONGLY_TYPED here.
