"""Descriptions of an engine's inputs and outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

Shape = tuple[int, ...]


class ShapeRange(NamedTuple):
    """The shapes that an input may take, and the one to tune for."""

    min: Shape
    opt: Shape
    max: Shape


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    """As NumPy spells it, or "bfloat16"."""
    shape: tuple[int | str, ...]
    """An open extent is an expression, such as "batch"."""
    range: ShapeRange
    data_dependent: bool
    """An output whose shape is known only after a run."""

    @property
    def dims(self) -> Shape:
        """The shape, with -1 for each open extent."""
        return tuple(-1 if isinstance(extent, str) else extent for extent in self.shape)


def tensors_by_name(entries: Iterable[Mapping[str, Any]]) -> dict[str, TensorInfo]:
    """From the "inputs" or "outputs" of a report."""
    return {
        entry["name"]: TensorInfo(
            entry["name"],
            entry["dtype"],
            tuple(text if size < 0 else size for size, text in zip(entry["dims"], entry["shape"], strict=True)),
            ShapeRange(*(tuple(entry[bound]) for bound in ShapeRange._fields)),
            entry["data_dependent"],
        )
        for entry in entries
    }
