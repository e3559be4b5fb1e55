"""The builder's settings."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import _native
from ..errors import UnsupportedError
from .basics import Dims, Flagged, IHostMemory, Scoped, Settings, left_out
from .enums import BuilderFlag, DeviceType, EngineCapability, MemoryPoolType, ProfilingVerbosity
from .layers import ILayer
from .network import INetworkDefinition

_REFUSED_FLAGS = "REFIT REFIT_IDENTICAL STRIP_PLAN WEIGHT_STREAMING SAFETY_SCOPE ERROR_ON_TIMING_CACHE_MISS"


class IOptimizationProfile:
    def __init__(self) -> None:
        self.shapes: dict[str, list[Dims]] = {}

    def set_shape(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        bounds = [Dims(min), Dims(opt), Dims(max)]
        if not len(min) == len(opt) == len(max) or not all(0 <= a <= b <= c for a, b, c in zip(*bounds, strict=True)):
            raise RuntimeError(f"the shapes of {input!r} must have one rank, and 0 <= min <= opt <= max: {bounds}")
        self.shapes[input] = bounds

    def get_shape(self, input: str) -> list[Dims]:
        return self.shapes.get(input, [])

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        left_out("ranges for the values of an input", "an input that carries a shape needs none")


class ITimingCache(Scoped):
    def __init__(self, data: bytes) -> None:
        self.data = data

    def serialize(self) -> IHostMemory:
        return IHostMemory(self.data)

    def combine(self, input_cache: "ITimingCache", ignore_mismatch: bool = False) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            paths = []
            for index, data in enumerate(filter(None, (self.data, input_cache.data))):
                paths.append(f"{scratch}/{index}")
                Path(paths[-1]).write_bytes(data)
            _native.merge_timing_caches(paths, f"{scratch}/merged")
            self.data = Path(scratch, "merged").read_bytes()
        return True

    def reset(self) -> bool:
        self.data = b""
        return True


class IBuilderConfig(Settings, Flagged):
    int8_calibrator: Any = None
    builder_optimization_level = 3
    profiling_verbosity = ProfilingVerbosity.LAYER_NAMES_ONLY
    engine_capability = EngineCapability.STANDARD
    default_device_type = DeviceType.GPU
    DLA_core = -1
    # These tune TensorRT's search, and have no effect.
    avg_timing_iterations = min_timing_iterations = 1
    max_aux_streams = -1
    hardware_compatibility_level: Any = None
    profile_stream = 0

    def __init__(self) -> None:
        self._profiles: list[IOptimizationProfile] = []
        self._calibration_profile: IOptimizationProfile | None = None
        self._pools: dict[Any, int] = {}
        self._device_types: dict[Any, Any] = {}
        self._preview_features: dict[Any, bool] = {}
        self._tactic_sources = 0
        self._timing_cache: ITimingCache | None = None

    def set_memory_pool_limit(self, pool: Any, pool_size: int) -> None:
        self._pools[pool] = int(pool_size)

    def get_memory_pool_limit(self, pool: Any) -> int:
        machine = _native.machine_info()
        everything = machine["gpu"]["memory_bytes"] if machine["gpu"] else machine["host_memory_bytes"]
        return self._pools.get(pool, everything)

    @property
    def max_workspace_size(self) -> int:
        return self.get_memory_pool_limit(MemoryPoolType.WORKSPACE)

    @max_workspace_size.setter
    def max_workspace_size(self, size: int) -> None:
        self.set_memory_pool_limit(MemoryPoolType.WORKSPACE, size)

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        self._profiles.append(profile)
        return len(self._profiles) - 1

    @property
    def num_optimization_profiles(self) -> int:
        return len(self._profiles)

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._calibration_profile = profile
        return True

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._calibration_profile

    def create_timing_cache(self, serialized_timing_cache: bytes | bytearray | memoryview) -> ITimingCache:
        return ITimingCache(bytes(serialized_timing_cache))

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool = False) -> bool:
        self._timing_cache = cache
        return True

    def get_timing_cache(self) -> ITimingCache | None:
        return self._timing_cache

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        self._tactic_sources = tactic_sources
        return True

    def get_tactic_sources(self) -> int:
        return self._tactic_sources

    def set_preview_feature(self, feature: Any, enable: bool) -> None:
        self._preview_features[feature] = enable

    def get_preview_feature(self, feature: Any) -> bool:
        return self._preview_features.get(feature, False)

    def set_quantization_flag(self, flag: Any) -> None:
        """Ingot always calibrates before fusion."""

    def set_device_type(self, layer: ILayer, device_type: Any) -> None:
        self._device_types[layer] = device_type

    def get_device_type(self, layer: ILayer) -> Any:
        return self._device_types.get(layer, self.default_device_type)

    def is_device_type_set(self, layer: ILayer) -> bool:
        return layer in self._device_types

    def reset_device_type(self, layer: ILayer) -> None:
        self._device_types.pop(layer, None)

    def can_run_on_DLA(self, layer: ILayer) -> bool:
        """Whether it keeps to Orin's rules for a layer, with the profiles and the precision that are set so far."""
        return layer._network._fits_dla(layer, self._shapes(), self.get_flag(BuilderFlag.INT8))

    def _shapes(self) -> list[dict[str, tuple[Dims, ...]]]:
        return [{name: tuple(bounds) for name, bounds in profile.shapes.items()} for profile in self._profiles]

    def _precision(self) -> str:
        flags = ("INT8", "FP16", "BF16", "TF32")
        return next((name.lower() for name in flags if self.get_flag(BuilderFlag[name])), "fp32")

    def _build_options(self, network: INetworkDefinition) -> dict[str, Any]:
        """As arguments of `ingot.build`."""
        refused = [f"BuilderFlag.{name}" for name in _REFUSED_FLAGS.split() if self.get_flag(BuilderFlag[name])]
        if self.engine_capability is not EngineCapability.STANDARD:
            refused.append(str(self.engine_capability))
        if refused:
            raise UnsupportedError(f"Ingot cannot honour {', '.join(refused)}")
        options: dict[str, Any] = network._build_options(self._shapes(), self._device_types) | {
            "precision": self._precision(),
            "shapes": self._shapes(),
            "workspace": self._pools.get(MemoryPoolType.WORKSPACE),
            "optimization_level": min(self.builder_optimization_level, 5),
            "cache": not self.get_flag(BuilderFlag.DISABLE_TIMING_CACHE),
        }
        return options | self._dla_options(options["node_devices"])

    def _dla_options(self, layer_devices: dict[str, str]) -> dict[str, Any]:
        if DeviceType.DLA not in (self.default_device_type, *self._device_types.values()):
            return {}
        # A pin to the DLA keeps even a piece that is too small there, so the default is none.
        default = {} if self.default_device_type is DeviceType.DLA else {"*": "gpu"}
        pools = {"sram": "DLA_MANAGED_SRAM", "local_dram": "DLA_LOCAL_DRAM", "global_dram": "DLA_GLOBAL_DRAM"}
        return {
            "target": "dla:orin",
            "precision": "int8" if self.get_flag(BuilderFlag.INT8) else "fp16",
            "fallback": self.get_flag(BuilderFlag.GPU_FALLBACK),
            "dla_core": max(self.DLA_core, 0),
            "node_devices": default | layer_devices,
            "dla_pools": {name: self._pools.get(MemoryPoolType[pool], 0) for name, pool in pools.items()},
        }
