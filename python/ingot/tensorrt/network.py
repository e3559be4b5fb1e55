"""Networks, which come from ONNX models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from .. import _log, _native
from ..errors import InvalidArgumentError, UnsupportedError
from .basics import Dims, Flagged, Scoped, item_or_none, left_out
from .enums import TYPE_NAMES, TensorFormat
from .layers import ILayer, ITensor, pin_of

Profiles = Sequence[Mapping[str, Sequence[Dims]]]


class _Edits(NamedTuple):
    input_shapes: dict[str, tuple[int, ...]]
    outputs: list[str]
    tensor_names: dict[str, str]
    node_names: dict[int, str]


def _quiet_outline(model: _native.Model, profiles: Profiles = ()) -> _native.Outline:
    with _log.diverted():  # The build says the same things.
        return model.outline(profiles)


class INetworkDefinition(Scoped, Flagged):
    has_implicit_batch_dimension = False

    def __init__(self, flags: int) -> None:
        self.name = "Unnamed Network 0"
        self.flags = flags
        self._model: _native.Model | None = None
        self._tensors: dict[str, ITensor] = {}
        self._inputs: list[ITensor] = []
        self._outputs: list[ITensor] = []
        self._layers: list[ILayer] = []
        # Programs ask about every layer in turn, so the last answers are kept, each after its question.
        self._outline: tuple[_Edits, _native.Outline]
        self._dla_answer: tuple[object, list[bool]] = None, []

    @property
    def num_inputs(self) -> int:
        return len(self._inputs)

    @property
    def num_outputs(self) -> int:
        return len(self._outputs)

    @property
    def num_layers(self) -> int:
        return len(self._layers)

    def get_input(self, index: int) -> ITensor | None:
        return item_or_none(self._inputs, index)

    def get_output(self, index: int) -> ITensor | None:
        return item_or_none(self._outputs, index)

    def get_layer(self, index: int) -> ILayer | None:
        return item_or_none(self._layers, index)

    def mark_output(self, tensor: ITensor) -> None:
        if self._tensors.get(tensor.model_name) is not tensor:
            raise ValueError(f"{tensor.name!r} belongs to another network")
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
        return self._layers[index]

    def __iter__(self) -> Iterator[ILayer]:
        return iter(self._layers)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if not name.startswith("add_"):
            raise AttributeError(f"INetworkDefinition has no attribute {name!r}")
        return lambda *args, **kwargs: left_out(
            f"building a network layer by layer ({name})", "put the layer in the ONNX model, and parse that"
        )

    def _adopt(self, model: _native.Model) -> list[str]:
        """Gives the model's blockers. If there are any, the network stays empty."""
        outline = _quiet_outline(model)
        if outline.blockers:
            return outline.blockers
        self._model, self._outline = model, (_Edits({}, [], {}, {}), outline)
        self._inputs = [self._tensor(name) for name in outline.inputs]
        for tensor in self._inputs:
            tensor.is_network_input = True
        for name in outline.outputs:
            self.mark_output(self._tensor(name))
        self._layers = [ILayer(self, index, node) for index, node in enumerate(outline.nodes())]
        return []

    def _edited(self, edits: _Edits) -> _native.Model:
        assert self._model is not None
        return self._model.with_edits(*edits)

    def _tensor(self, name: str) -> ITensor:
        if name not in self._tensors:
            self._tensors[name] = ITensor(name, self._describe)
        return self._tensors[name]

    def _chosen_shapes(self) -> dict[str, tuple[int, ...]]:
        return {t.model_name: tuple(t.chosen_shape) for t in self._inputs if t.chosen_shape is not None}

    def _edits_of_tensors(self) -> _Edits:
        if self._model is None:
            raise InvalidArgumentError("the network is empty; parse an ONNX model, and check the parser's errors")
        if not self._outputs:
            raise InvalidArgumentError("the network has no outputs; call mark_output")
        names = {old: tensor.name for old, tensor in self._tensors.items() if tensor.name != old}
        return _Edits(self._chosen_shapes(), [tensor.model_name for tensor in self._outputs], names, {})

    def _describe(self, name: str) -> tuple[str, Sequence[int]]:
        """Unmarking an output hides nothing, and marking one costs a new outline only if no output needed it before."""
        outlined, outline = self._outline
        edits = outlined._replace(input_shapes=self._chosen_shapes())
        if self._tensors[name].is_network_output and outline.tensor(name) is None and name not in outline.outputs:
            edits = edits._replace(outputs=[*outline.outputs, name])
        if edits != outlined:
            outline = _quiet_outline(self._edited(edits))
            self._outline = edits, outline
        described = outline.tensor(name)
        if described is None and outline.blockers:
            raise InvalidArgumentError(f"the shape of {name!r} is unknown: {outline.blockers[0]}")
        return described or ("float32", [])

    def _fits_dla(self, layer: ILayer, profiles: Profiles, int8: bool) -> bool:
        edits = self._edits_of_tensors()
        if self._dla_answer[0] != (question := (edits, profiles, int8)):
            with _log.diverted():
                self._dla_answer = question, self._edited(edits).nodes_fit_for_dla(profiles, int8)
        return self._dla_answer[1][layer._index]

    def _border_types(self) -> dict[str, str]:
        types = {}
        for tensor in (*self._inputs, *self._outputs):
            if not tensor.allowed_formats >> int(TensorFormat.LINEAR) & 1:
                raise UnsupportedError(
                    f"{tensor.name!r} excludes TensorFormat.LINEAR, which is all that this API has; "
                    "the DLA's formats are in ingot.build(io_formats=...) and in ingotexec"
                )
            if tensor.chosen_dtype is None:
                continue
            chosen = TYPE_NAMES.get(tensor.chosen_dtype)
            if chosen == self._describe(tensor.model_name)[0]:
                continue
            if chosen is None or chosen == "int8":  # To TensorRT, that means scaled integers.
                raise UnsupportedError(f"{tensor.name!r} cannot be quantised to {tensor.chosen_dtype} at the boundary")
            types[tensor.name] = chosen
        return types

    def _build_options(self, profiles: Profiles, devices: Mapping[ILayer, Any]) -> dict[str, Any]:
        """The edited model, and what was set on its tensors and layers, as arguments of `ingot.build`."""
        node_names = {layer._index: layer.name for layer in self._layers if layer.name != layer._model_name}
        model = self._edited(self._edits_of_tensors()._replace(node_names=node_names))
        options = {"model": model, "io_types": self._border_types(), "node_devices": {}}
        ranges = {t.name: max(map(abs, t.dynamic_range)) for t in self._tensors.values() if t.dynamic_range}
        if not ranges and not devices and not any(map(pin_of, self._layers)):
            return options
        outline = _quiet_outline(model, profiles)
        patterns = {layer: pattern for layer in self._layers if (pattern := outline.pin_pattern(layer._index))}
        return options | {
            "dynamic_ranges": outline.usable_ranges(ranges),
            "pins": {pattern: pin for layer, pattern in patterns.items() if (pin := pin_of(layer))},
            "node_devices": {name: devices[layer].name.lower() for layer, name in patterns.items() if layer in devices},
        }
