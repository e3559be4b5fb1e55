"""TensorRT's builder, over `ingot.build`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import Engine, build, machine_info
from ..errors import InvalidArgumentError
from .basics import IHostMemory, Settings
from .calibration import Calibration
from .config import IBuilderConfig, IOptimizationProfile
from .engine import ICudaEngine
from .enums import NetworkDefinitionCreationFlag
from .logger import ILogger, logging_to, or_logged
from .network import INetworkDefinition


def _calibration_inputs(
    network: INetworkDefinition, config: IBuilderConfig
) -> dict[str, tuple[str, Sequence[int], Sequence[int]]]:
    first = config._profiles[0] if config._profiles else IOptimizationProfile()
    inputs: dict[str, tuple[str, Sequence[int], Sequence[int]]] = {}
    for tensor in network._inputs:
        tuned = (first.get_shape(tensor.name) or [tensor.shape] * 3)[1]
        given = ((config.get_calibration_profile() or first).get_shape(tensor.name) or [tuned] * 3)[1]
        if -1 in given:
            raise InvalidArgumentError(f"input {tensor.name!r} is dynamic, so calibration needs a profile for it")
        own_type = network._describe(tensor.model_name)[0]  # A batch has the model's type, whatever the engine takes.
        inputs[tensor.name] = (own_type, given, given if -1 in tuned else tuned)
    return inputs


def _architecture() -> int:
    gpu = machine_info()["gpu"]
    return gpu["architecture"] if gpu else 0


class Builder(Settings):
    num_DLA_cores = 0  # The simulated DLA is not counted, so that no script picks it by itself.
    max_DLA_batch_size = 4096
    # Ingot builds both on every target, so scripts that ask should go on to request them.
    platform_has_fast_fp16 = platform_has_fast_int8 = True
    max_threads = 0
    max_batch_size = 1  # It has no effect on an ONNX model, in TensorRT either.

    def __init__(self, logger: ILogger) -> None:
        self._logger = logger

    @property
    def logger(self) -> ILogger:
        return self._logger

    @property
    def platform_has_tf32(self) -> bool:
        return _architecture() >= 80

    def create_network(self, flags: int = 0) -> INetworkDefinition:
        return INetworkDefinition(int(flags))

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig()

    def create_optimization_profile(self) -> IOptimizationProfile:
        return IOptimizationProfile()

    @or_logged(None)
    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory | None:
        return IHostMemory(self._build(network, config).serialize())

    @or_logged(None)
    def build_engine(self, network: INetworkDefinition, config: IBuilderConfig) -> ICudaEngine | None:
        return ICudaEngine(self._build(network, config), self.logger)

    build_engine_with_config = build_engine

    def _build(self, network: INetworkDefinition, config: IBuilderConfig) -> Engine:
        options = config._build_options(network)
        if network.get_flag(NetworkDefinitionCreationFlag.STRONGLY_TYPED):
            options["precision"] = "fp32"
        with tempfile.TemporaryDirectory() as scratch, logging_to(self.logger):
            calibration = None
            if options["precision"] == "int8" and config.int8_calibrator is not None:
                calibration = Calibration(config.int8_calibrator, _calibration_inputs(network, config), Path(scratch))
                options |= calibration.build_options()
            timings, timings_file = config.get_timing_cache(), Path(scratch, "timings")
            if timings is not None and timings.data:
                timings_file.write_bytes(timings.data)

            engine = build(**options, threads=self.max_threads, timing_cache=timings_file if timings else None)
            if timings is not None and timings_file.exists():
                timings.data = timings_file.read_bytes()
            if calibration is not None:
                calibration.finish()
        return engine
