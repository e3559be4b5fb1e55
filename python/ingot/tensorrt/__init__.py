"""TensorRT's Python API, in its 8.x and 10.x styles, over Ingot: `import ingot.tensorrt as trt`."""

import re
import sys
from typing import NoReturn

from .basics import Dims, Dims4, IHostMemory, volume
from .builder import Builder
from .calibration import (
    IInt8Calibrator,
    IInt8EntropyCalibrator,
    IInt8EntropyCalibrator2,
    IInt8LegacyCalibrator,
    IInt8MinMaxCalibrator,
)
from .config import IBuilderConfig, IOptimizationProfile, ITimingCache
from .context import IExecutionContext, IOutputAllocator, IProfiler, Profiler
from .engine import EngineInspector, ICudaEngine, Runtime
from .enums import (
    BuilderFlag,
    CalibrationAlgoType,
    DataType,
    DeviceType,
    EngineCapability,
    ErrorCode,
    ExecutionContextAllocationStrategy,
    HardwareCompatibilityLevel,
    LayerInformationFormat,
    LayerType,
    MemoryPoolType,
    NetworkDefinitionCreationFlag,
    OnnxParserFlag,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    TacticSource,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
    nptype,
)
from .layers import LAYER_CLASSES, ILayer, ITensor
from .logger import ILogger, Logger
from .network import INetworkDefinition
from .parser import OnnxParser, ParserError
from .plugins import get_plugin_registry, init_libnvinfer_plugins, refuse_plugin

__version__ = "10.3.0"
"""The release of TensorRT that is presented, for scripts that branch on it. Ingot's own is `ingot.__version__`."""

float32, float16, int8, int32, bool, uint8, fp8, bfloat16, int64, int4 = DataType
Dims2 = Dims3 = DimsHW = Dims4
PluginField = PluginFieldCollection = refuse_plugin
globals().update(LAYER_CLASSES)


def install(version: str = __version__) -> None:
    """From now on, `import tensorrt` in this process gives this module, which presents that version."""
    global __version__
    if not re.fullmatch(r"(8|10)(\.\d+){1,3}", version):
        raise ValueError(f"the version to present is like 8.6.1 or 10.3.0, not {version!r}")
    __version__ = version
    sys.modules["tensorrt"] = sys.modules[__name__]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"Ingot's form of TensorRT's API has no {name!r}. It builds and runs ONNX models; plugins, refitting and "
        "building a network layer by layer are left out."
    )
