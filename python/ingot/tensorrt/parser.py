"""The ONNX parser, which fills a network."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from ..errors import Error
from .basics import Flagged, Scoped, bytes_of, left_out
from .enums import ErrorCode, Severity
from .logger import ILogger
from .network import INetworkDefinition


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


class OnnxParser(Scoped, Flagged):
    """Its flags choose among TensorRT's ways to normalise, and have no effect."""

    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network, self.logger = network, logger
        self._errors: list[ParserError] = []

    def parse(self, model: bytes | bytearray | memoryview, path: str | None = None) -> bool:
        folder = "." if path is None else os.path.dirname(path) or "."
        data = np.frombuffer(bytes_of(model, "a model"), np.uint8)
        return self._read(lambda: _native.Model.deserialize(data, folder))

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._read(lambda: _native.Model.load(os.fspath(model)))

    def supports_operator(self, op_name: str) -> bool:
        return _native.supports_operator(op_name)

    def _read(self, open_model: Callable[[], _native.Model]) -> bool:
        if self._network._model is not None:
            left_out("parsing two models into one network", "create another network")
        try:
            errors = [ParserError(ErrorCode.UNSUPPORTED_NODE, text) for text in self._network._adopt(open_model())]
        except Error as error:
            errors = [ParserError(ErrorCode.MODEL_DESERIALIZE_FAILED, str(error))]
        for entry in errors:
            self.logger.log(Severity.ERROR, entry.desc())
        self._errors += errors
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
