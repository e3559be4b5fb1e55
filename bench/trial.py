"""One check of acceptance.py: its working folder, the commands that it runs there, and their errors."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import prepare
from numpy.typing import NDArray
from support import HERE, relative_error

import onnx

ROOT = HERE.parent
HAS_GPU = shutil.which("nvidia-smi") is not None
Shapes = Mapping[str, tuple[int, ...]]
FP32, FP16, INT8 = 1e-4, 1e-2, 1e-1
QATM_FP32 = 1e-3


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def draw(random: np.random.Generator, shape: tuple[int, ...], element_type: int) -> NDArray[Any]:
    """Like the workloads' own inputs, but without PyTorch: pixels, or blobs plus noise."""
    if element_type == onnx.TensorProto.UINT8:
        return random.integers(256, size=shape, dtype=np.uint8)
    rows, columns = (np.maximum(1 - abs(np.linspace(0, 3, size)[:, None] - range(4)), 0) for size in shape[2:])
    blobs = rows @ random.standard_normal((*shape[:2], 4, 4)) @ columns.T
    return (blobs + 0.5 * random.standard_normal(shape)).astype(np.float32)


class Trial:
    def __init__(self, folder: Path, models: Path, ingot: Path, timeout: float) -> None:
        self.folder, self._models, self._timeout = folder, models.resolve(), timeout
        self._prefix = ingot.resolve().parent.parent
        self.random = np.random.default_rng(1)
        self.log = ""
        self.notes: list[str] = []
        self.error = 0.0
        self.bound: float | None = None

    # Commands.

    def execute(self, *words: object) -> str:
        """Gives all that the command printed."""
        command = list(map(str, words))
        folders = [str(self._prefix / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "INGOT": str(self._prefix / "bin/ingot")}
        name = Path(command[0]).name
        self.log += f"$ {shlex.join([name, *command[1:]])}\n"
        try:
            result = subprocess.run(
                command,
                cwd=self.folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=self._timeout,
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"{name} took over {self._timeout:.0f} s") from None
        self.log += result.stdout
        lines = result.stdout.splitlines() or [""]
        cause = next((line for line in lines if "[E] " in line or line.startswith("error: ")), lines[-1])
        require(result.returncode == 0, f"{name} ended with status {result.returncode}: {cause}")
        return result.stdout

    def program(self, name: str) -> Path:
        path = self._prefix / "bin" / name
        if not path.exists():
            raise Skipped(f"needs bin/{name}, which `make test` builds")
        return path

    @staticmethod
    def require_gpu() -> None:
        if not HAS_GPU:
            raise Skipped("needs a GPU")

    def ingot(self, *words: object) -> str:
        return self.execute(self.program("ingot"), *words)

    def ingotexec(self, line: str) -> str:
        log = self.execute(self.program("ingotexec"), *shlex.split(line))
        require(log.splitlines()[-1].startswith("&&&& PASSED"), "ingotexec did not say PASSED")
        return log

    def ingotexec_and_save(self, line: str, more: str = "") -> str:
        """Runs a line as it is. It keeps no engine, so a second build, with the first one's timings, saves m.trt."""
        log = self.ingotexec(line)
        self.ingotexec(f"{line} --saveEngine=m.trt --skipInference {more}")
        return log

    def python(self, *words: object) -> str:
        try:
            self.execute(sys.executable, "-c", "import ingot._native")
        except Failed:
            raise Skipped(f"needs Ingot's package for Python {sys.version.split()[0]}") from None
        return self.execute(sys.executable, *words)

    def compile_example(self, name: str) -> Path:
        """Here, because on a GPU it needs this machine's CUDA runtime."""
        compiler = shutil.which(os.environ.get("CXX", "c++"))
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
        if compiler is None or (HAS_GPU and not (toolkit / "include/cuda_runtime_api.h").exists()):
            raise Skipped("needs a C++ compiler and, with a GPU, a CUDA toolkit in $CUDA_HOME")
        libraries = self._prefix / "lib"
        flags = [f"-I{ROOT}/compat/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lingot_nvinfer"]
        if (toolkit / "include/cuda_runtime_api.h").exists():
            flags += ["-DWITH_CUDA", f"-I{toolkit}/include", f"-L{toolkit}/lib64", "-lcudart_static", "-ldl", "-lrt"]
        self.execute(compiler, "-pthread", ROOT / f"examples/cpp/{name}.cpp", "-o", name, *flags)
        return self.folder / name

    def report(self) -> Any:
        return json.loads(self.ingot("inspect", "m.trt", "--json"))

    # Models, inputs and answers.

    def model(self, workload: str) -> str:
        name = f"{workload}.onnx"
        require((self._models / name).exists(), f"{self._models} has no {name}")
        (self.folder / name).symlink_to(self._models / name)
        return name

    def _save(self, name: str, arrays: Mapping[str, Any]) -> None:
        np.savez(self.folder / name, **arrays)

    def draw_inputs(self, model: str, shapes: Shapes | None = None) -> dict[str, NDArray[Any]]:
        """Fresh ones, of the model's own shapes unless others are given. They replace in.npz."""
        graph = onnx.load(self.folder / model).graph
        weights = {tensor.name for tensor in graph.initializer}
        types = {value.name: value.type.tensor_type for value in graph.input if value.name not in weights}
        shapes = shapes or {name: tuple(axis.dim_value for axis in kind.shape.dim) for name, kind in types.items()}
        arrays = {name: draw(self.random, shapes[name], kind.elem_type) for name, kind in types.items()}
        self.give_inputs(arrays)
        return arrays

    def give_inputs(self, arrays: Mapping[str, Any]) -> None:
        self._save("in.npz", arrays)

    def write_samples(self, model: str, count: int) -> str:
        samples = [self.draw_inputs(model) for _ in range(count)]
        joined = {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}
        self._save("samples.npz", joined)
        return "samples.npz"

    def answer(self, model: str, result: str = "answer.npz") -> Path:
        prepare.answer(self.folder / model, self.folder / "in.npz", self.folder / result)
        return self.folder / result

    def judge(self, error: float, bound: float) -> None:
        self.error, self.bound = max(self.error, error), bound
        require(error < bound, "the error is over its bound")

    def check_engine(self, model: str, bound: float, shapes: Shapes | None = None, engine: str = "m.trt") -> None:
        self.draw_inputs(model, shapes)
        self.check_given_inputs(model, bound, engine)

    def check_given_inputs(self, model: str, bound: float, engine: str = "m.trt") -> None:
        self.ingot("run", engine, "--input", "in.npz", "--output", "out.npz")
        self.judge(relative_error(self.folder / "out.npz", self.answer(model)), bound)

    def check_raw_output(self, model: str, path: str, bound: float) -> None:
        """The bare floats of the model's one output, for the inputs that were drawn last."""
        answer = self.answer(model)
        [(name, wanted)] = np.load(answer).items()
        values = np.fromfile(self.folder / path, np.float32)
        require(values.size == wanted.size, f"{path} has {values.size} values, not {wanted.size}")
        self._save("out.npz", {name: values.reshape(wanted.shape)})
        self.judge(relative_error(self.folder / "out.npz", answer), bound)

    def error_of_model(self, other: str, model: str, shapes: Shapes | None = None) -> float:
        self.draw_inputs(model, shapes)
        return relative_error(self.answer(other, "other.npz"), self.answer(model))
