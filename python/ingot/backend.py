"""Ingot as an `onnx.backend`: `ingot.backend.prepare(model).run([x])`."""

from collections.abc import Mapping
from typing import Any

from onnx.backend.base import Backend, BackendRep, namedtupledict

import onnx

from . import Engine, build, machine_info
from ._host_arrays import to_numpy
from .errors import InvalidArgumentError, InvalidModelError, UnsupportedError


class IngotRep(BackendRep):
    """Builds for the shapes of each call, as a backend is told no ranges, and keeps the last engine."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self._model, self._options = model.SerializeToString(), options
        weights = {tensor.name for tensor in model.graph.initializer}
        self._input_names = [value.name for value in model.graph.input if value.name not in weights]
        self._engine: Engine | None = None
        self._shapes: dict[str, tuple[int, ...]] = {}

    def _engine_for(self, arrays: Mapping[str, Any]) -> Engine:
        shapes = {name: array.shape for name, array in arrays.items()}
        if self._engine is not None and shapes == self._shapes:
            return self._engine
        options = {"shapes": shapes, **self._options}
        try:
            self._engine, self._shapes = build(self._model, **options), shapes
        except (UnsupportedError, InvalidModelError, InvalidArgumentError):
            # Values may decide the graph's structure. Such an engine serves this call alone.
            return build(self._model, input_values=arrays, **options)
        return self._engine

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._input_names):
                raise InvalidArgumentError(f"{len(values)} arrays are given for the inputs {self._input_names}")
            inputs = dict(zip(self._input_names, values, strict=True))
        arrays = {name: to_numpy(value) for name, value in inputs.items()}
        outputs = self._engine_for(arrays).run(arrays)
        return namedtupledict("Outputs", list(outputs))(*outputs.values())


class IngotBackend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> IngotRep:
        """The keywords are those of `ingot.build`."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"this machine has no device {device!r} that Ingot can use")
        return IngotRep(model, {"target": device.partition(":")[0].lower(), **kwargs})

    @classmethod
    def run_node(cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(to_numpy, inputs), strict=True))
        described = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = onnx.helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", described, results), opset_imports=[opset]
        )
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU" or (device in ("CUDA", "CUDA:0") and machine_info()["gpu"] is not None)


prepare = IngotBackend.prepare
run_model = IngotBackend.run_model
run_node = IngotBackend.run_node
supports_device = IngotBackend.supports_device
is_compatible = IngotBackend.is_compatible
