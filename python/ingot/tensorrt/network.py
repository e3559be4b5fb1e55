"""Networks, which come from ONNX models."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from ..errors import Error, InvalidArgumentError, UnsupportedError
from .basics import Scoped, left_out
from .enums import TYPE_NAMES, ErrorCode, Severity, TensorFormat
from .layers import ILayer, ITensor, pin_of
from .logger import ILogger
from .onnx_model import OnnxModel


class INetworkDefinition(Scoped):
    has_implicit_batch_dimension = False

    def __init__(self, flags: int) -> None:
        self.name = "Unnamed Network 0"
        self.flags = flags
        self._model: OnnxModel | None = None
        self._tensors: dict[str, ITensor] = {}
        self._inputs: list[ITensor] = []
        self._outputs: list[ITensor] = []
        self._walked_layers: list[ILayer] | None = None
        self._reshaped: tuple[dict[str, Sequence[int]], OnnxModel] | None = None

    def get_flag(self, flag: Any) -> bool:
        return bool(self.flags >> int(flag) & 1)

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers())

    def get_input(self, index: int) -> ITensor | None:
        return self._inputs[index] if 0 <= index < self.num_inputs else None

    def get_output(self, index: int) -> ITensor | None:
        return self._outputs[index] if 0 <= index < self.num_outputs else None

    def get_layer(self, index: int) -> ILayer | None:
        return self._layers()[index] if 0 <= index < self.num_layers else None

    def mark_output(self, tensor: ITensor) -> None:
        if not tensor.is_network_output:
            tensor.is_network_output = True
            self._outputs.append(tensor)

    def unmark_output(self, tensor: ITensor) -> None:
        if tensor.is_network_output:
            tensor.is_network_output = False
            self._outputs.remove(tensor)

    def __len__(self) -> int:
        return self.num_layers

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> ILayer:
        return self._layers()[index]

    def __iter__(self) -> Iterator[ILayer]:
        return iter(self._layers())

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if not name.startswith("add_"):
            raise AttributeError(f"INetworkDefinition has no attribute {name!r}")
        return lambda *args, **kwargs: left_out(
            f"building a network layer by layer ({name})", "put the layer in the ONNX model, and parse that"
        )

    def _adopt(self, model: OnnxModel) -> None:
        self._model, self._walked_layers = model, None
        for entry in model.report["inputs"]:
            self._inputs.append(self._tensor(entry["name"]))
            self._inputs[-1].is_network_input = True
        for entry in model.report["outputs"]:
            self.mark_output(self._tensor(entry["name"]))

    def _parsed(self) -> OnnxModel:
        if self._model is None:
            raise InvalidArgumentError("the network is empty; parse an ONNX model, and check the parser's errors")
        return self._model

    def _tensor(self, name: str) -> ITensor:
        return self._tensors.setdefault(name, ITensor(name, self._describe))

    def _chosen_shapes(self) -> dict[str, Sequence[int]]:
        return {tensor.model_name: tensor.chosen_shape for tensor in self._inputs if tensor.chosen_shape is not None}

    def _describe(self, name: str) -> tuple[str, Sequence[int]]:
        model, shapes = self._parsed(), self._chosen_shapes()
        if not shapes or self._tensors[name].is_network_input:
            return model.describe(name)
        if self._reshaped is None or self._reshaped[0] != shapes:
            self._reshaped = shapes, model.edited(shapes, [entry["name"] for entry in model.report["outputs"]], {}, [])
        return self._reshaped[1].describe(name)

    def _layers(self) -> list[ILayer]:
        def tensors(names: Sequence[str]) -> list[ITensor | None]:
            return [self._tensor(name) if name else None for name in names]

        if self._walked_layers is None:
            self._walked_layers = [
                ILayer(node.name or f"{node.op_type}_{index}", node.op_type, tensors(node.input), tensors(node.output))
                for index, node in enumerate(self._model.proto.graph.node if self._model else [])
            ]
        return self._walked_layers

    def _edited_model(self) -> OnnxModel:
        model, shapes, layers = self._parsed(), self._chosen_shapes(), self._walked_layers or []
        names = {old: tensor.name for old, tensor in self._tensors.items() if tensor.name != old}
        outputs = [tensor.model_name for tensor in self._outputs]
        if not outputs:
            raise InvalidArgumentError("the network has no outputs; call mark_output")
        same_outputs = outputs == [entry["name"] for entry in model.report["outputs"]]
        same_pinned_names = all(
            layer.name == model.proto.graph.node[index].name for index, layer in enumerate(layers) if pin_of(layer)
        )
        if not shapes and not names and same_outputs and same_pinned_names:
            return model
        return model.edited(shapes, outputs, names, [layer.name for layer in layers])

    def _build_options(self) -> dict[str, Any]:
        """The model, and what was set on its tensors and layers, as arguments of `ingot.build`."""
        io_types = {}
        for tensor in (*self._inputs, *self._outputs):
            if not tensor.allowed_formats >> int(TensorFormat.LINEAR) & 1:
                raise UnsupportedError(f"{tensor.name!r} excludes TensorFormat.LINEAR, which is all that Ingot has")
            if tensor.chosen_dtype is None:
                continue
            chosen, own = TYPE_NAMES.get(tensor.chosen_dtype), self._describe(tensor.model_name)[0]
            if chosen is None or (chosen == "int8" and own != chosen):  # To TensorRT, that means scaled integers.
                raise UnsupportedError(f"{tensor.name!r} cannot be quantised to {tensor.chosen_dtype} at the boundary")
            io_types[tensor.name] = chosen
        model = self._edited_model()
        return {
            "model": model.source,
            "external_data": model.folder,
            "io_types": io_types,
            "pins": {layer.name: pin for layer in self._walked_layers or [] if (pin := pin_of(layer))},
            "dynamic_ranges": {
                t.name: max(map(abs, t.dynamic_range)) for t in self._tensors.values() if t.dynamic_range
            },
        }


@dataclasses.dataclass
class ParserError:
    _code: Any
    _text: str

    def code(self) -> Any:
        return self._code

    def desc(self) -> str:
        return self._text

    def file(self) -> str:
        return ""

    def func(self) -> str:
        return ""

    def line(self) -> int:
        return 0

    def node(self) -> int:
        """The text names the node."""
        return -1

    def __str__(self) -> str:
        return f"{self._code.name}: {self._text}"


class OnnxParser(Scoped):
    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network, self.logger = network, logger
        self._errors: list[ParserError] = []
        self.flags = 0  # They choose among TensorRT's ways to normalise, and have no effect.

    def parse(self, model: bytes | bytearray | memoryview, path: str | None = None) -> bool:
        return self._read(bytes(model), "." if path is None else os.path.dirname(path) or ".")

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._read(os.fspath(model), "")

    def _read(self, source: str | bytes, folder: str) -> bool:
        if self._network._model is not None:
            left_out("parsing two models into one network", "create another network")
        try:
            model = OnnxModel(source, folder)
            errors = [ParserError(ErrorCode.UNSUPPORTED_NODE, text) for text in model.report["blockers"]]
        except Error as error:
            errors = [ParserError(ErrorCode.MODEL_DESERIALIZE_FAILED, str(error))]
        for entry in errors:
            self.logger.log(Severity.ERROR, entry.desc())
        self._errors += errors
        if not errors:
            self._network._adopt(model)
        return not errors

    def set_builder_config(self, config: object) -> bool:
        """Parsing does not depend on it."""
        return True

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> ParserError:
        return self._errors[index]

    def clear_errors(self) -> None:
        self._errors.clear()

    def set_flag(self, flag: Any) -> None:
        self.flags |= 1 << int(flag)

    def clear_flag(self, flag: Any) -> None:
        self.flags &= ~(1 << int(flag))

    def get_flag(self, flag: Any) -> bool:
        return bool(self.flags >> int(flag) & 1)
