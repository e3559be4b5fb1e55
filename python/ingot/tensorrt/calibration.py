"""INT8 calibrators, which users subclass."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import _native
from .._host_arrays import Array
from ..errors import Error, InvalidArgumentError
from .basics import address_of
from .enums import CalibrationAlgoType


class IInt8Calibrator:
    def get_algorithm(self) -> Any:
        return CalibrationAlgoType.ENTROPY_CALIBRATION_2

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> Sequence[Any] | None:
        """The address of each input's next batch, on the GPU or the host, or None at the end."""
        raise NotImplementedError("a calibrator must define get_batch(names)")

    def read_calibration_cache(self) -> bytes | None:
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        return None


class IInt8EntropyCalibrator2(IInt8Calibrator):
    pass


class IInt8EntropyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8MinMaxCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return CalibrationAlgoType.MINMAX_CALIBRATION


class IInt8LegacyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> Any:
        return CalibrationAlgoType.LEGACY_CALIBRATION

    def get_quantile(self) -> float:
        return 0.9999


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except Exception as error:
        raise Error(f"the calibrator raised an exception:\n{traceback.format_exc()}") from error


class Calibration:
    """One build's use of a calibrator. `inputs` gives each input's type, its batch's shape and its tuned shape."""

    def __init__(
        self, calibrator: Any, inputs: Mapping[str, tuple[str, Sequence[int], Sequence[int]]], scratch: Path
    ) -> None:
        self._calibrator, self._inputs = calibrator, inputs
        self._given, self._written = scratch / "given.cache", scratch / "written.cache"

    def build_options(self) -> dict[str, Any]:
        cache = _call(self._calibrator.read_calibration_cache)
        if cache is not None and len(cache) > 0:
            self._given.write_bytes(cache.encode() if isinstance(cache, str) else cache)
            return {"calibration_cache": self._given}
        options = {"data": self._samples(), "write_calibration_cache": self._written, "calibrator": "entropy"}
        algorithm = _call(self._calibrator.get_algorithm)
        if algorithm is CalibrationAlgoType.MINMAX_CALIBRATION:
            options["calibrator"] = "minmax"
        elif algorithm is CalibrationAlgoType.LEGACY_CALIBRATION:
            return {**options, "calibrator": "percentile", "percentile": 100 * _call(self._calibrator.get_quantile)}
        return options

    def finish(self) -> None:
        if self._written.exists():
            _call(self._calibrator.write_calibration_cache, memoryview(self._written.read_bytes()))

    def _samples(self) -> Iterator[dict[str, Array]]:
        while addresses := _call(self._calibrator.get_batch, list(self._inputs)):
            if len(addresses) != len(self._inputs):
                raise InvalidArgumentError(f"get_batch gave {len(addresses)} addresses for {list(self._inputs)}")
            pieces = {}
            for address, (name, (dtype, shape, tuned)) in zip(addresses, self._inputs.items(), strict=True):
                array = _native.read_memory(address_of(address), dtype, shape)
                # A calibration profile may have a larger batch than the engine takes.
                divides = array.ndim > 0 and tuned[0] > 0 and shape[0] % tuned[0] == 0
                pieces[name] = np.split(array, shape[0] // tuned[0]) if divides else [array]
            for index in range(max(map(len, pieces.values()))):
                yield {name: arrays[index % len(arrays)] for name, arrays in pieces.items()}
