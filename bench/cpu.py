"""Times the CPU target beside ONNX Runtime and OpenVINO, in FP32, on the same number of threads.

    python bench/cpu.py
    python bench/cpu.py resnet50 osnet --threads 4 --save results

Each workload runs at its first batch size, and every runtime is told that shape. The runtimes take turns, each in a
process of its own, and a time is the median over the rounds of each round's median. OpenVINO is left out where it is
not installed. Memory is a process's peak, less for the peers what Python held once they were imported. The exit status
is 1 if an error is beyond its bound; a missed speed target is shown, and is no failure.
"""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cases
import numpy as np
from cases import Case
from support import HERE, cache_folder, default_program, relative_error

MEAN_TARGET, LEAST_TARGET, SCALING_TARGET = 1.2, 0.95, 1.7


@dataclass
class Contender:
    command: list[Any]
    report: Path
    rounds_ms: list[float] = field(default_factory=list)
    peak_mb: float = 0

    @property
    def ms(self) -> float:
        return statistics.median(self.rounds_ms)

    def take_turn(self) -> None:
        peak = 0.0
        with subprocess.Popen(list(map(str, self.command)), stdout=subprocess.DEVNULL) as process:
            # The peak that wait4 reports would include this process's own, from before the exec.
            while process.poll() is None:
                peak = max(peak, peak_mb(process.pid))
                time.sleep(0.05)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        figures = json.loads(self.report.read_text())
        self.rounds_ms.append(figures["median_ms"])
        self.peak_mb = max(self.peak_mb, peak - figures.get("baseline_mb", 0))


def peak_mb(pid: int) -> float:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def run_peer(peer: str, model: str, inputs_file: str, symbols: str, threads: str, seconds: str, report: str) -> None:
    inputs = dict(np.load(inputs_file))
    # OpenVINO would import its model converter, which reports its use over the network.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    runtime = importlib.import_module(peer)
    baseline = peak_mb(os.getpid())
    infer: Callable[[], object]
    if peer == "onnxruntime":
        options = runtime.SessionOptions()
        options.intra_op_num_threads = int(threads)
        for name, extent in json.loads(symbols).items():
            options.add_free_dimension_override_by_name(name, extent)
        session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        infer = lambda: session.run(None, inputs)  # noqa: E731
    else:
        core = runtime.Core()
        network = core.read_model(model)
        network.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        request = core.compile_model(network, "CPU", settings).create_infer_request()
        infer = lambda: request.infer(inputs, share_inputs=True, share_outputs=True)  # noqa: E731
    infer()
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < float(seconds):
        began = time.perf_counter()
        infer()
        samples.append(time.perf_counter() - began)
    Path(report).write_text(json.dumps({"median_ms": 1000 * statistics.median(samples), "baseline_mb": baseline}))


def symbols_of(model: Path, inputs: Path) -> dict[str, int]:
    import onnx

    arrays = np.load(inputs)
    return {
        axis.dim_param: extent
        for given in onnx.load(model).graph.input
        if given.name in arrays
        for axis, extent in zip(given.type.tensor_type.shape.dim, arrays[given.name].shape, strict=True)
        if axis.dim_param
    }


class Workload:
    def __init__(self, case: Case, args: argparse.Namespace, scratch: Path) -> None:
        self.case, self.args, self.scratch = case, args, scratch
        self.model = args.cache / f"{case.workload}.onnx"
        self.inputs, self.answer = self.cached("inputs"), self.cached("answer")
        if not self.model.exists():
            self.call(sys.executable, HERE / "prepare.py", "export", case.workload, args.cache)
        if not self.answer.exists():
            self.call(sys.executable, HERE / "prepare.py", "answer", self.model, self.inputs, self.answer)

        engine = self.build("fp32")
        self.contenders = {"ingot": self.ingot("ingot", engine, args.threads)}
        symbols = json.dumps(symbols_of(self.model, self.inputs))
        for peer in args.peers:
            report = self.own(f"{peer}.json")
            settings = [peer, self.model, self.inputs, symbols, args.threads, args.seconds, report]
            self.contenders[peer] = Contender([sys.executable, __file__, "--as-peer", *settings], report)
        if case.name == "resnet50:1":
            self.contenders["one thread"] = self.ingot("one", engine, 1)
            int8 = self.build("int8", "--data", self.cached("samples"))
            self.contenders["int8"] = self.ingot("int8", int8, args.threads)

    def cached(self, kind: str) -> Path:
        return Path(self.args.cache, f"{self.case.workload}-{self.case.batch}-{kind}.npz")

    def own(self, ending: str) -> Path:
        return self.scratch / f"{self.case.workload}-{self.case.batch}-{ending}"

    @staticmethod
    def call(*command: object) -> str:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(done.args)} failed:\n{done.stderr}")
        return done.stdout

    def build(self, precision: str, *flags: object) -> Path:
        engine = self.own(f"{precision}.engine")
        shapes = [f"--shape={name}={'x'.join(map(str, array.shape))}" for name, array in np.load(self.inputs).items()]
        command = [self.args.ingot, "build", self.model, "-o", engine, "--target", "cpu", "--precision", precision]
        self.call(*command, "--threads", self.args.threads, *shapes, *flags)
        return engine

    def ingot(self, label: str, engine: Path, threads: int) -> Contender:
        report = self.own(f"{label}.json")
        command = [self.args.ingot, "bench", engine, "--input", self.inputs, "--seconds", self.args.seconds]
        return Contender(
            [*command, "--threads", threads, "--json", report, "--output", self.own(f"{label}.npz")], report
        )

    def measure(self) -> None:
        for _ in range(self.args.rounds):
            for contender in self.contenders.values():
                contender.take_turn()

    def profile(self) -> str:
        command = [self.args.ingot, "bench", self.own("fp32.engine"), "--input", self.inputs, "--profile"]
        return f"# {self.case.name}\n{self.call(*command, '--threads', self.args.threads, '--seconds', 0.1)}\n"

    @property
    def error(self) -> float:
        return relative_error(self.own("ingot.npz"), self.answer)

    @property
    def speedup(self) -> float:
        return self.contenders["onnxruntime"].ms / self.contenders["ingot"].ms

    def row(self) -> str:
        ours, theirs = self.contenders["ingot"], self.contenders["onnxruntime"]
        openvino = f"{self.contenders['openvino'].ms:.2f}" if "openvino" in self.contenders else "-"
        cells = [self.case.workload, self.case.batch, f"{ours.ms:.2f}", f"{theirs.ms:.2f}", openvino]
        cells += [f"{self.speedup:.2f}", f"{self.error:.1e}", f"{ours.peak_mb:.0f}", f"{theirs.peak_mb:.0f}"]
        return "| " + " | ".join(map(str, cells)) + " |"


def verdicts(workloads: list[Workload], threads: int) -> list[str]:
    def line(claim: str, holds: bool) -> str:
        return f"- {claim}: {'met' if holds else 'MISSED'}"

    speedups = [workload.speedup for workload in workloads]
    mean, least = statistics.geometric_mean(speedups), min(speedups)
    lighter = sum(each.contenders["ingot"].peak_mb <= each.contenders["onnxruntime"].peak_mb for each in workloads)
    lines = [
        line(f"{mean:.2f} times ONNX Runtime as a geometric mean, against {MEAN_TARGET}", mean >= MEAN_TARGET),
        line(f"{least:.2f} times at the least, against {LEAST_TARGET}", least >= LEAST_TARGET),
        line(f"No more memory than ONNX Runtime on {lighter} of {len(workloads)}", lighter == len(workloads)),
    ]
    for each in (workload.contenders for workload in workloads if "int8" in workload.contenders):
        scaling = each["one thread"].ms / each["ingot"].ms
        if threads == 2:
            claim = f"ResNet-50 on two threads is {scaling:.2f} times as fast as on one, against {SCALING_TARGET}"
            lines.append(line(claim, scaling >= SCALING_TARGET))
        claim = f"ResNet-50 takes {each['int8'].ms:.2f} ms in INT8, against {each['ingot'].ms:.2f} in FP32"
        lines.append(line(claim, each["int8"].ms < each["ingot"].ms))
    return lines


def machine(args: argparse.Namespace) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), os.uname().machine)
    versions = ", ".join(f"{peer} {importlib.metadata.version(peer)}" for peer in args.peers)
    return f"{name}, {args.threads} threads, {versions}. Load average at the start: {os.getloadavg()[0]:.1f}."


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    add = parser.add_argument
    add("cases", nargs="*", default=["main"], help="main (the default), extra, all, WORKLOAD or WORKLOAD:BATCH")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.5, help="how long each runtime is timed in each round")
    add("--save", type=Path, metavar="FOLDER", help="write the table and Ingot's profiles there")
    add("--cache", type=Path, default=cache_home / "ingot-bench", help="for models, inputs and answers")
    add("--ingot", type=Path, default=default_program(), help="the program to measure")
    args = parser.parse_args()
    try:
        args.cases = list({case.workload: case for case in reversed(cases.select(args.cases))}.values())[::-1]
    except ValueError as error:
        parser.error(str(error))
    if not args.ingot.exists():
        parser.error(f"{args.ingot} does not exist; run make first, or give --ingot")
    args.peers = ["onnxruntime", *(["openvino"] if importlib.util.find_spec("openvino") else [])]
    args.cache = cache_folder(args.cache)
    return args


def main() -> int:
    args = parse_arguments()
    titles = ["Workload", "Batch", "Ingot, ms", "ONNX Runtime", "OpenVINO", "Ratio to ONNX Runtime", "Error"]
    titles += ["Ingot, MB", "ONNX Runtime, MB"]
    lines = [machine(args), "", f"| {' | '.join(titles)} |", "|" + " --- |" * len(titles)]
    print(*lines, sep="\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
            workloads = list(pool.map(lambda case: Workload(case, args, Path(scratch)), args.cases))
        for workload in workloads:
            workload.measure()
            lines.append(workload.row())
            print(lines[-1], flush=True)
        wrong = [each.case.name for each in workloads if not each.error <= each.case.fp32_bound]
        summary = ["", *verdicts(workloads, args.threads), *(f"- {name} is beyond its error bound" for name in wrong)]
        print(*summary, sep="\n")
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            (args.save / "cpu.md").write_text("\n".join([*lines, *summary, ""]))
            (args.save / "cpu-profiles.txt").write_text("".join(workload.profile() for workload in workloads))
    return 1 if wrong else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-peer"]:
        run_peer(*sys.argv[2:])
    else:
        sys.exit(main())
