"""The ONNX model behind a network. The `onnx` package is imported only to walk or edit it."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _log
from ..builder import inspect


def _onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("walking or editing a network needs the onnx package: pip install onnx") from error
    return onnx


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _rename(graph: Any, names: Mapping[str, str]) -> None:
    for part in _graphs(graph):
        for value in (*part.input, *part.output, *part.initializer):
            value.name = names.get(value.name, value.name)
        for node in part.node:
            for listed in (node.input, node.output):
                listed[:] = [names.get(name, name) for name in listed]


def _reshape(value: Any, extents: Sequence[int]) -> None:
    axes = value.type.tensor_type.shape.dim
    symbols = {axis: dim.dim_param for axis, dim in enumerate(axes)}
    del axes[:]
    for axis, extent in enumerate(extents):
        if extent >= 0:
            axes.add().dim_value = extent
        else:
            axes.add().dim_param = symbols.get(axis) or f"{value.name}_{axis}"


class OnnxModel:
    def __init__(self, source: str | bytes, folder: str) -> None:
        self.source, self.folder = source, folder
        with _log.diverted():  # The build says the same things.
            self.report = inspect(source, target="reference", external_data=folder)

    @functools.cached_property
    def proto(self) -> Any:
        data = self.source if isinstance(self.source, bytes) else Path(self.source).read_bytes()
        return _onnx().ModelProto.FromString(data)

    @functools.cached_property
    def _inner_tensors(self) -> dict[str, tuple[str, Sequence[int]]]:
        graph = _onnx().shape_inference.infer_shapes(self.proto).graph
        typed = [(tensor.name, tensor.data_type, list(tensor.dims)) for tensor in graph.initializer]
        for value in graph.value_info:
            kind = value.type.tensor_type
            extents = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in kind.shape.dim]
            typed.append((value.name, kind.elem_type, extents))
        numpy_type = _onnx().helper.tensor_dtype_to_np_dtype
        return {name: (numpy_type(kind).name, extents) for name, kind, extents in typed if kind}

    def describe(self, name: str) -> tuple[str, Sequence[int]]:
        for tensor in (*self.report["inputs"], *self.report["outputs"]):
            if tensor["name"] == name:
                return tensor["dtype"], tensor["dims"]
        return self._inner_tensors.get(name, ("float32", []))

    def edited(
        self,
        shapes: Mapping[str, Sequence[int]],
        outputs: Sequence[str],
        tensor_names: Mapping[str, str],
        node_names: Sequence[str],
    ) -> "OnnxModel":
        """All keys are the names before the edit."""
        model = _onnx().ModelProto()
        model.CopyFrom(self.proto)
        graph = model.graph
        for value in graph.input:
            if value.name in shapes:
                _reshape(value, shapes[value.name])
        del graph.value_info[:], graph.output[:]  # Their shapes may no longer hold.
        for name in outputs:
            graph.output.add().name = name
        for node, name in zip(graph.node, node_names, strict=False):
            node.name = name
        _rename(graph, tensor_names)
        folder = self.folder or (os.path.dirname(self.source) or "." if isinstance(self.source, str) else "")
        return OnnxModel(model.SerializeToString(), folder)
