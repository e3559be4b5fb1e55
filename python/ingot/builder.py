"""Building engines, and holding them against their models."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from . import _log, _native
from ._host_arrays import to_numpy
from ._samples import replayable
from .engine import Engine, Path
from .errors import InvalidArgumentError
from .tensors import ShapeRange, TensorInfo, tensors_by_name

Model = Any
"""A path, the bytes of an ONNX file, or an onnx.ModelProto."""
Shapes = Mapping[str, Sequence[int] | Sequence[Sequence[int]]]
"""For each input, a shape or a (min, opt, max) of shapes."""
Size = int | str
"""Bytes, or text such as "512M"."""


def _opened(model: Model, external_data: Path | None) -> _native.Model:
    if isinstance(model, _native.Model):
        return model
    if isinstance(model, str | os.PathLike):
        return _native.Model.load(os.fspath(model))
    if hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    if not isinstance(model, bytes | bytearray | memoryview):
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    return _native.Model.deserialize(np.frombuffer(model, np.uint8), os.fspath(external_data or ""))


def _range(name: str, given: Sequence[Any]) -> ShapeRange:
    if len(given) == 0 or not isinstance(given[0], Iterable):
        given = [given] * 3
    if isinstance(given, str) or len(given) != 3:
        raise InvalidArgumentError(f"the shape of {name!r} is {given!r}; give a tuple of extents, or (min, opt, max)")
    return ShapeRange(*map(tuple, given))


def _profiles(shapes: Shapes | Sequence[Shapes] | None) -> list[dict[str, ShapeRange]]:
    profiles = [shapes] if isinstance(shapes, Mapping) else shapes or []
    return [{name: _range(name, given) for name, given in profile.items()} for profile in profiles if profile]


def _signature(source: _native.Model, options: dict[str, Any]) -> dict[str, TensorInfo]:
    reading = {"target": "reference", **{key: options[key] for key in ("profiles", "input_values")}}
    with _log.diverted():  # The build that follows says the same things.
        report = json.loads(_native.inspect(source, reading))
        if report["blockers"]:
            _native.build(source, reading)  # For its exception.
    types = options["io_types"]
    inputs = tensors_by_name(report["inputs"]).items()
    return {name: dataclasses.replace(info, dtype=types.get(name, info.dtype)) for name, info in inputs}


def inspect(
    model: Model,
    *,
    shapes: Shapes | Sequence[Shapes] | None = None,
    target: str = "auto",
    precision: str = "fp32",
    external_data: Path | None = None,
) -> dict[str, Any]:
    """What `ingot inspect MODEL --json` prints: tensors, operators, and everything that blocks a build."""
    options = {"target": target, "precision": precision, "profiles": _profiles(shapes)}
    return json.loads(_native.inspect(_opened(model, external_data), options))


def build(
    model: Model,
    *,
    precision: str = "fp32",
    target: str = "auto",
    shapes: Shapes | Sequence[Shapes] | None = None,
    data: Iterable[Any] | None = None,
    tolerance: float | None = None,
    pins: Mapping[str, str] | None = None,
    io_types: Mapping[str, str] | None = None,
    io_formats: Mapping[str, str] | None = None,
    calibrator: str = "auto",
    percentile: float | None = None,
    calibration_cache: Path | None = None,
    write_calibration_cache: Path | None = None,
    dynamic_ranges: Mapping[str, float] | None = None,
    uncalibrated_int8: bool = False,
    input_values: Mapping[str, Any] | None = None,
    optimization_level: int | None = None,
    time_limit: float | None = None,
    gpu_tier: str | None = None,
    fallback: bool = True,
    dla_core: int = 0,
    dla_pools: Mapping[str, int] | None = None,
    node_devices: Mapping[str, str] | None = None,
    export_onnx: Path | None = None,
    host_memory: Size | None = None,
    device_memory: Size | None = None,
    workspace: Size | None = None,
    threads: int = 0,
    cache: bool = True,
    timing_cache: Path | None = None,
    metadata: Mapping[str, str | bytes] | None = None,
    external_data: Path | None = None,
    progress: Callable[[str, int, int], bool | None] | None = None,
) -> Engine:
    """Builds an engine. Most options are the flags of `ingot build`; these are Python's own:

    shapes: one profile, or a list of them.
    data: samples to calibrate and check on, each a dict of arrays or one array. It is walked once.
    io_types: types for inputs and outputs, by name, in place of the model's.
    io_formats: the DLA's formats for them, such as "chw16" or "int8:dla_linear".
    dynamic_ranges: the largest magnitudes of tensors, by name, in place of calibration.
    input_values: values for inputs that decide the graph's structure.
    dla_pools: bytes for "sram", "local_dram" and "global_dram".
    external_data: the folder of the external weights of a model that is in memory.
    progress: called with (stage, done, total). Returning False cancels the build, and so does Ctrl-C.
    """
    source = _opened(model, external_data)
    options: dict[str, Any] = {
        "precision": precision,
        "target": target,
        "profiles": _profiles(shapes),
        "tolerance": tolerance,
        "pins": list((pins or {}).items()),
        "io_types": dict(io_types or {}),
        "io_formats": dict(io_formats or {}),
        "calibrator": calibrator,
        "percentile": percentile,
        "calibration_cache": calibration_cache and os.fspath(calibration_cache),
        "write_calibration_cache": write_calibration_cache and os.fspath(write_calibration_cache),
        "dynamic_ranges": dict(dynamic_ranges or {}),
        "uncalibrated_int8": uncalibrated_int8,
        "input_values": {name: to_numpy(value) for name, value in (input_values or {}).items()},
        "optimization_level": optimization_level,
        "time_limit": time_limit,
        "gpu_tier": gpu_tier,
        "fallback": fallback,
        "dla_core": dla_core,
        "dla_pools": dict(dla_pools or {}),
        "node_devices": list((node_devices or {}).items()),
        "export_onnx": export_onnx and os.fspath(export_onnx),
        "host_memory": host_memory,
        "device_memory": device_memory,
        "workspace": workspace,
        "threads": threads,
        "cache": cache,
        "timing_cache": timing_cache and os.fspath(timing_cache),
        "metadata": {key: text.encode() if isinstance(text, str) else text for key, text in (metadata or {}).items()},
        "progress": progress,
    }
    with ExitStack() as stack:
        if data is not None:
            options["data"] = stack.enter_context(replayable(data, _signature(source, options)))
        return Engine(_native.build(source, options), threads)


def compare(
    model: Model,
    engine: Engine,
    *,
    data: Iterable[Any] | None = None,
    tolerance: float | None = None,
    threads: int = 0,
    external_data: Path | None = None,
) -> dict[str, Any]:
    """The engine's error against the model in FP32, for each output and layer, and whether it "passed"."""
    options: dict[str, Any] = {"tolerance": tolerance, "threads": threads}
    with ExitStack() as stack:
        if data is not None:
            options["data"] = stack.enter_context(replayable(data, engine.inputs))
        return json.loads(_native.compare(_opened(model, external_data), engine._native, options))
