"""Built models."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._host_arrays import Array
from .context import Context
from .tensors import ShapeRange, TensorInfo, tensors_by_name

Path = str | os.PathLike[str]


class Engine:
    """A built model, from `build`, `load` or `deserialize`. It pickles, and any number of threads may run it at once.

    An engine holds GPU code: trust it as you would a program.
    """

    def __init__(self, native: _native.Engine, threads: int = 0) -> None:
        self._native = native
        self._threads = threads
        self._idle_contexts: list[Context] = []
        self.report: dict[str, Any] = json.loads(native.report())
        """Plans, layers, tactics and the check of precision: what `ingot inspect --json` prints."""
        self.inputs: Mapping[str, TensorInfo] = tensors_by_name(self.report["inputs"])
        self.outputs: Mapping[str, TensorInfo] = tensors_by_name(self.report["outputs"])

    @property
    def profiles(self) -> list[dict[str, ShapeRange]]:
        return [
            {name: ShapeRange(*map(tuple, bounds)) for name, bounds in profile.items()}
            for profile in self._native.profiles()
        ]

    @property
    def metadata(self) -> dict[str, bytes]:
        return self._native.metadata()

    def run(self, inputs: Any, *, outputs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """As `Context.run`, on a context that the engine keeps: one for each caller that runs at the same time."""
        try:
            context = self._idle_contexts.pop()
        except IndexError:
            context = Context(Engine(self._native), threads=self._threads)  # A twin, so that there is no cycle.
        try:
            return context.run(inputs, outputs=outputs)
        finally:
            self._idle_contexts.append(context)

    def synthetic_inputs(self, shapes: Mapping[str, Sequence[int]] | None = None, seed: int = 0) -> dict[str, Array]:
        """Made-up inputs that are valid for the model. Those that `shapes` leaves out take the tuned shape."""
        return self._native.synthetic_inputs(dict(shapes or {}), seed)

    def save(self, path: Path) -> None:
        """On failure, a file that was there is left whole."""
        self._native.save(os.fspath(path))

    def serialize(self) -> bytes:
        return self._native.serialize()

    def __reduce__(self) -> tuple[Callable[[bytes], "Engine"], tuple[bytes]]:
        return deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        def listed(tensors: Mapping[str, TensorInfo]) -> str:
            return ", ".join(
                f"{name}: {info.dtype}[{', '.join(map(str, info.shape))}]" for name, info in tensors.items()
            )

        targets = ", ".join(plan["target"] for plan in self.report["plans"])
        return f"<ingot.Engine ({listed(self.inputs)}) -> ({listed(self.outputs)}) for {targets}>"


def load(path: Path) -> Engine:
    return Engine(_native.Engine.load(os.fspath(path)))


def deserialize(data: bytes | bytearray | memoryview) -> Engine:
    return Engine(_native.Engine.deserialize(np.frombuffer(data, np.uint8)))
