"""Ingot turns an ONNX model into a tuned engine, and runs it on the GPU or the CPU.

engine = ingot.build("model.onnx", precision="fp16")
logits = engine.run({"input": images})["output"]
engine.save("model.engine")
"""

from . import errors
from ._native import machine_info
from ._native import version as _version
from .builder import build, compare, inspect
from .context import Context, LayerTime, Timing
from .engine import Engine, deserialize, load
from .errors import Error
from .tensors import ShapeRange, TensorInfo

__version__ = _version()
__all__ = [
    "Context",
    "Engine",
    "Error",
    "LayerTime",
    "ShapeRange",
    "TensorInfo",
    "Timing",
    "build",
    "compare",
    "deserialize",
    "errors",
    "inspect",
    "load",
    "machine_info",
]
