"""Measures what builds cost, and checks each figure against its limit.

    python bench/limits.py memory scaling threads     # these need no GPU
    python bench/limits.py builds travel              # these need one

Every build is a process of its own with empty caches, unless it is called warm. Memory is the peak resident size of
that process, mapped files included. The exit status is 1 if a limit is missed.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cases
import numpy as np
from support import HERE, cache_folder, default_program, relative_error

MIB = 1 << 20
WORKLOADS = {case.workload: case.batch for case in reversed(cases.MAIN)}


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    succeeded: bool
    output: str


class Harness:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch, self.missed = args, scratch, False
        self.engine = scratch / "model.engine"
        self.empty_caches()

    def empty_caches(self) -> None:
        self.cache = tempfile.mkdtemp(dir=self.scratch)

    def model(self, name: str) -> Path:
        path: Path = self.args.models / f"{name}.onnx"
        if not path.exists():
            self.args.models.mkdir(parents=True, exist_ok=True)
            subprocess.run([sys.executable, HERE / "prepare.py", "export", name, self.args.models], check=True)
        return path

    def inputs(self, name: str, kind: str = "inputs") -> Path:
        return self.model(name).with_name(f"{name}-{WORKLOADS[name]}-{kind}.npz")

    def shapes(self, name: str) -> list[str]:
        return [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in np.load(self.inputs(name)).items()]

    def ingot(self, *arguments: Any, hide_gpu: bool = False, may_fail: bool = False) -> Cost:
        env = {**os.environ, "XDG_CACHE_HOME": self.cache, "CUDA_CACHE_DISABLE": "1"}
        if hide_gpu:
            env["CUDA_VISIBLE_DEVICES"] = ""
        command = [str(word) for word in (self.args.ingot, *arguments)]
        started = time.monotonic()
        result = subprocess.run(
            [sys.executable, "-S", "-c", MEASURE, *command], env=env, capture_output=True, text=True
        )
        if result.returncode != 0 and not may_fail:
            sys.exit(f"{' '.join(command)}\n{result.stderr}")
        cpu_seconds, peak_kib = map(float, result.stdout.split())
        return Cost(time.monotonic() - started, cpu_seconds, peak_kib / 1024, result.returncode == 0, result.stderr)

    def build(self, model: Path, *flags: Any, warm: bool = False, **how: bool) -> Cost:
        if not warm:
            self.empty_caches()
        return self.ingot("build", model, "-o", self.engine, *flags, **how)

    def architecture(self) -> str:
        found = re.search(r"^ *GPU .*\b(sm_\d+)", self.ingot("doctor").output, re.MULTILINE)
        return found[1] if found else sys.exit("this part needs a GPU, and `ingot doctor` finds none")

    def check(self, what: str, figure: float, limit: float, unit: str) -> None:
        self.missed |= not figure <= limit
        verdict = "" if figure <= limit else "MISSED"
        print(f"{what:<66}{figure:>10.4g} {unit:<6} limit {limit:<8.4g}{verdict}", flush=True)

    def require(self, what: str, holds: bool) -> None:
        self.missed |= not holds
        print(f"{what:<66}{'yes' if holds else 'MISSED':>10}", flush=True)


# A child's peak starts at its parent's, so the parent is a bare interpreter rather than this one.
MEASURE = """
import os, sys
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)
"""


def tightest(harness: Harness, name: str, what: str, *flags: Any) -> None:
    """Starts from no memory at all, and raises the budget as each refusal says. No attempt may pass its budget."""
    budget, late_refusals = 1, 0
    while True:
        cost = harness.build(harness.model(name), *flags, f"--host-memory={budget}M", hide_gpu=True, may_fail=True)
        if asked := re.search(r"raise the budget to (\d+)M", cost.output):
            budget = int(asked[1])
            continue
        outcome = "the least budget" if cost.succeeded else "stopped late"
        harness.check(f"{name}, {what}, {outcome}", cost.peak_mib, budget, "MiB")
        if cost.succeeded:
            return
        if "host memory" not in cost.output or (late_refusals := late_refusals + 1) > 4:
            sys.exit(cost.output)
        budget += budget // 4


def memory(harness: Harness) -> None:
    flags = ["--precision", "fp16", "--target", "cuda:sm_86"]
    cost = harness.build(harness.model("osnet"), *flags, "--host-memory", "512M", hide_gpu=True)
    harness.check("osnet, FP16 for sm_86, --host-memory 512M", cost.peak_mib, 512, "MiB")
    bert = harness.model("bert_base")
    limit = 2 * bert.stat().st_size / MIB + 300
    harness.check("bert_base, FP16 for sm_86", harness.build(bert, *flags, hide_gpu=True).peak_mib, limit, "MiB")
    for name in ("osnet", "bert_base"):
        tightest(harness, name, "FP16 for sm_86", *flags)
    flags = ["--precision", "int8", "--target", "cpu", "--data", str(harness.inputs("mobilenet_v2", "samples"))]
    tightest(harness, "mobilenet_v2", "INT8 for the CPU", *flags)


def write_graph(path: Path, form: str, units: int) -> None:
    """Each unit is a 1x1 convolution and an activation, or for a diamond two of them and their sum."""
    from onnx import TensorProto, helper, numpy_helper, save

    random, nodes, weights = np.random.default_rng(0), [], []

    def layer(x: str, name: str) -> str:
        weights.append(numpy_helper.from_array(random.normal(0, 0.2, (8, 8, 1, 1)).astype("f"), f"{name}.w"))
        nodes.append(helper.make_node("Conv", [x, f"{name}.w"], [f"{name}.c"], f"{name}.conv"))
        nodes.append(helper.make_node("Sigmoid", [f"{name}.c"], [name], name))
        return name

    last = "x"
    if form == "branches":
        nodes.append(helper.make_node("Concat", [layer("x", f"b{i}") for i in range(units)], [last := "all"], axis=1))
    for i in range(0 if form == "branches" else units):
        if form == "chain":
            last = layer(last, f"l{i}")
        else:
            nodes.append(helper.make_node("Add", [layer(last, f"l{i}"), layer(last, f"r{i}")], [last := f"s{i}"]))
    ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in (("x", [1, 8, 4, 4]), (last, None))]
    graph = helper.make_graph(nodes, form, ports[:1], ports[1:], weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def scaling(harness: Harness) -> None:
    """The lesser of two processor times, with warm kernels, whose fixed cost would hide the growth of the rest."""
    for form in ("chain", "branches", "diamonds"):
        models = [harness.scratch / f"{form}-{units}.onnx" for units in (1000, 10000)]
        for model, units in zip(models, (1000, 10000), strict=True):
            write_graph(model, form, units)
        for target, precision in (("cpu", "fp32"), ("cuda:sm_86", "fp16")):
            flags = ["--target", target, "--precision", precision]
            harness.build(models[0], *flags, warm=True, hide_gpu=True)
            rounds = [[harness.build(model, *flags, warm=True, hide_gpu=True) for model in models] for _ in range(2)]
            small, large = (min(costs, key=lambda cost: cost.cpu_seconds) for costs in zip(*rounds, strict=True))
            what = f"{form}, {target} {precision}:"
            times = f"{what} {small.cpu_seconds:.2f} to {large.cpu_seconds:.2f} s"
            harness.check(times, large.cpu_seconds / small.cpu_seconds, 15, "times")
            sizes = f"{what} {small.peak_mib:.0f} to {large.peak_mib:.0f} MiB"
            harness.check(sizes, large.peak_mib / small.peak_mib, 15, "times")


def threads(harness: Harness) -> None:
    """Eight contexts against one, over a thousand shapes, under ThreadSanitizer. It compiles the test first."""
    folder = HERE.parent / "build/tsan"
    settings = [
        "-DINGOT_UNITY=ON",
        "-DINGOT_PROGRAMS=OFF",
        "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_CXX_FLAGS=-fsanitize=thread",
    ]
    subprocess.run(["cmake", "-S", HERE.parent, "-B", folder, "-G", "Ninja", *settings], check=True, stdout=sys.stderr)
    subprocess.run(["cmake", "--build", folder, "--target", "test_engine"], check=True, stdout=sys.stderr)
    # With its addresses at random, ThreadSanitizer does not start on recent kernels.
    test = ["setarch", "--addr-no-randomize", folder / "bin/test_engine", "--gtest_filter=Threads.*:HostBudget.Jobs*"]
    result = subprocess.run(list(map(str, test)), stdout=subprocess.PIPE, text=True)
    passed = result.returncode == 0 and "OK ] Threads." in result.stdout
    harness.require("eight threads agree, do not grow, and do not race", passed)
    if not passed:
        print(result.stdout)


def load_seconds(harness: Harness) -> float:
    """From the file to a context, through the C API. The first round only starts CUDA."""
    library = ctypes.CDLL(str(Path(harness.args.ingot).resolve().parent.parent / "lib/libingot.so"))
    library.ingot_last_error.restype = ctypes.c_char_p
    for _ in range(2):
        engine, context, started = ctypes.c_void_p(), ctypes.c_void_p(), time.monotonic()
        status = library.ingot_engine_load(bytes(harness.engine), ctypes.byref(engine))
        if status or library.ingot_context_create(engine, ctypes.byref(context)):
            sys.exit(library.ingot_last_error().decode())
        seconds = time.monotonic() - started
        library.ingot_context_destroy(context)
        library.ingot_engine_destroy(engine)
    return seconds


def builds(harness: Harness) -> None:
    harness.architecture()
    for name in harness.args.workloads.split(","):
        flags = ["--target", "cuda", "--precision", "fp16", *harness.shapes(name)]
        harness.check(f"{name}, cold", harness.build(harness.model(name), *flags).seconds, 60, "s")
        harness.check(f"{name}, warm", harness.build(harness.model(name), *flags, warm=True).seconds, 5, "s")
        if name == "resnet50":
            harness.check(f"{name}, load", load_seconds(harness), 0.2, "s")
        if name == "mobilenet_v2":
            flags = ["--target", "cuda", "--precision", "int8", "--device-memory", "256M", *harness.shapes(name)]
            cost = harness.build(harness.model(name), *flags, "--data", harness.inputs(name, "samples"))
            harness.check(f"{name}, INT8 with --device-memory 256M, cold", cost.seconds, 60, "s")


def travel(harness: Harness) -> None:
    own = "cuda:" + harness.architecture()
    name, outputs, answer = "mobilenet_v2", harness.scratch / "outputs.npz", harness.scratch / "answer.npz"
    model, inputs = harness.model(name), harness.inputs(name)
    subprocess.run([sys.executable, HERE / "prepare.py", "answer", model, inputs, answer], check=True)
    other = "cuda:sm_86" if own == "cuda:sm_75" else "cuda:sm_75"
    for what, target, gpu_at_build, gpu_at_run, planned_for in (
        ("built without a GPU, run on it", own, False, True, None),
        ("built for another GPU, run on this one", other, False, True, own),
        ("tuned on the GPU, run without it", "cuda", True, False, "cpu"),
    ):
        flags = ["--target", target, "--precision", "fp16", *harness.shapes(name)]
        harness.build(model, *flags, warm=True, hide_gpu=not gpu_at_build)
        run = harness.ingot("run", harness.engine, "--input", inputs, "--output", outputs, hide_gpu=not gpu_at_run)
        harness.check(f"{name}, {what}", relative_error(outputs, answer), 1e-2, "error")
        found = re.findall(r"planned again for ([\w:]+)", run.output)
        how = f"planned again for {planned_for}" if planned_for else "with its stored plan"
        harness.require(f"    {how}", found == ([planned_for] if planned_for else []))


def main() -> None:
    parts: dict[str, Callable[[Harness], None]] = {
        part.__name__: part for part in (memory, scaling, threads, builds, travel)
    }
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--ingot", type=Path, default=default_program())
    parser.add_argument("--models", type=Path, help="where they are, or are exported to")
    parser.add_argument("--workloads", default=",".join(sorted(WORKLOADS)), help="for builds, joined by commas")
    args = parser.parse_args()
    args.models = args.models or cache_folder(cache_home / "ingot-bench")
    with tempfile.TemporaryDirectory() as scratch:
        harness = Harness(args, Path(scratch))
        for part in args.parts:
            parts[part](harness)
    sys.exit(harness.missed)


if __name__ == "__main__":
    main()
