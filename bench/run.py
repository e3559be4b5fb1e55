"""Builds, checks and times the workloads beside PyTorch + cuDNN.

    python bench/run.py
    python bench/run.py resnet50:32 bert_base --precision fp16,int8 --no-peer --save results

Every step is a process that starts as soon as what it needs exists, so exports, ONNX Runtime's answers, builds and
peers overlap. Only timing takes the GPU in turn. The error is the L2 norm of the difference from ONNX Runtime's FP32
output over that output's norm, on fresh inputs. The exit status is 1 if a case fails or is beyond its error bound.
"""

import argparse
import asyncio
import contextlib
import json
import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

import cases
import numpy as np
import results
from cases import Case
from results import Row
from support import HERE, cache_folder, default_program, relative_error

CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# Ingot's tuner holds this lock while it times tactics.
GPU_LOCK = CACHE_HOME / "ingot/timing.lock"


class StepFailed(Exception):
    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


async def execute(step: str, command: list[Any], timeout: float) -> str:
    """Gives all that the command printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = await asyncio.create_subprocess_exec(*map(str, command), stdout=log, stderr=log)
        try:
            status: int | None = await asyncio.wait_for(process.wait(), timeout)
        except asyncio.TimeoutError:
            status = None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        log.seek(0)
        text = log.read()
    if status == 0:
        return text
    lines = text.strip().splitlines() or [""]
    if status is None:
        raise StepFailed(f"{step} took over {timeout:.0f} s: {lines[-1]}", text)
    if status < 0:
        raise StepFailed(f"{step} ended with {signal.Signals(-status).name}: {lines[-1]}", text)
    first = next((i for i, line in enumerate(lines) if line.startswith("error: ")), -1)
    raise StepFailed(f"{step}: " + "\n".join(lines[first:][:12]), text)


class Benchmark:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch, self.started = args, scratch, time.monotonic()
        self.cache = cache_folder(args.cache)
        GPU_LOCK.parent.mkdir(parents=True, exist_ok=True)
        self.slots = {kind: asyncio.Semaphore(args.jobs) for kind in ("export", "answer", "build", "peer")}
        self.gpu = asyncio.Semaphore(1 if args.exclusive or not args.on_gpu else args.jobs)
        self.tasks: dict[tuple[str, str], asyncio.Task[Any]] = {}

    def once(self, kind: str, name: str, work: Callable[[], Coroutine[Any, Any, Any]]) -> Awaitable[Any]:
        """Starts a step that several rows share, unless it has been started."""
        if (kind, name) not in self.tasks:
            self.tasks[kind, name] = asyncio.create_task(work())
        return self.tasks[kind, name]

    async def step(self, kind: str, command: list[Any]) -> str:
        async with self.slots[kind]:
            return await execute(kind, command, self.args.timeout)

    def file(self, case: Case, kind: str) -> Path:
        return self.cache / f"{case.workload}-{case.batch}-{kind}.npz"

    def model(self, case: Case) -> Awaitable[Path]:
        async def export() -> Path:
            path = self.cache / f"{case.workload}.onnx"
            if not path.exists():
                await self.step("export", [sys.executable, HERE / "prepare.py", "export", case.workload, self.cache])
            return path

        return self.once("export", case.workload, export)

    def answer(self, case: Case) -> Awaitable[Path]:
        async def compute() -> Path:
            model, inputs, path = await self.model(case), self.file(case, "inputs"), self.file(case, "answer")
            if not path.exists():
                await self.step("answer", [sys.executable, HERE / "prepare.py", "answer", model, inputs, path])
            return path

        return self.once("answer", case.name, compute)

    def peer_ms(self, case: Case) -> Awaitable[float | None]:
        async def measure() -> float | None:
            if self.args.no_peer or not self.args.on_gpu:
                return None
            try:
                command = [sys.executable, HERE / "peer.py", case.workload, case.batch, "--lock", GPU_LOCK]
                lines = (await self.step("peer", command)).splitlines()
            except StepFailed as failure:
                print(f"{case.name}: {failure}", flush=True)
                return None
            return json.loads(next(line for line in lines if line.startswith("{")))["median_ms"]

        return self.once("peer", case.name, measure)

    def stem(self, row: Row) -> Path:
        return self.scratch / f"{row.case.workload}-{row.case.batch}-{row.precision}-{row.tier or 'all'}"

    def build(self, row: Row) -> Awaitable[None]:
        async def work() -> None:
            command = [self.args.ingot, "build", await self.model(row.case), "-o", f"{self.stem(row)}.engine"]
            command += ["--target", self.args.target, "--precision", row.precision]
            for name, array in np.load(self.file(row.case, "inputs")).items():
                command += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
            command += ["--gpu-tier", row.tier] if row.tier else []
            command += ["--data", self.file(row.case, "samples")] if row.precision in ("int8", "best") else []
            async with self.slots["build"]:
                began = time.monotonic()
                row.build_log = await execute("build", command + shlex.split(self.args.flags), self.args.timeout)
                row.build_seconds = time.monotonic() - began

        return self.once("build", self.stem(row).name, work)

    async def measure(self, row: Row) -> None:
        stem = self.stem(row)
        engine = [f"{stem}.engine", "--input", self.file(row.case, "inputs")]
        command = [self.args.ingot, "bench", *engine, "--output", f"{stem}.npz", "--json", f"{stem}.json"]
        command += ["--seconds", self.args.seconds, "--lock", GPU_LOCK, *(["--profile"] if self.args.save else [])]
        async with self.gpu:
            row.profile = await execute("bench", command + shlex.split(self.args.bench_flags), self.args.timeout)
            if self.args.bitwise:
                command = [self.args.ingot, "run", *engine, "--output", f"{stem}-again.npz", "--no-dependent-launch"]
                await execute("run", command, self.args.timeout)
        figures = json.loads(Path(f"{stem}.json").read_text())
        row.target, row.median_ms, row.layer_count = figures["target"], figures["median_ms"], figures["layer_count"]
        row.enqueue_ms = figures["enqueue_ms"] if self.args.on_gpu else None

    async def check(self, row: Row) -> None:
        stem = self.stem(row)
        row.error = relative_error(Path(f"{stem}.npz"), await self.answer(row.case))
        bound = row.case.error_bound(row.precision)
        if row.error >= bound:
            raise StepFailed(f"the error is over {bound:.0e}")
        if self.args.bitwise:
            first, again = np.load(f"{stem}.npz"), np.load(f"{stem}-again.npz")
            if any(first[name].tobytes() != again[name].tobytes() for name in first):
                raise StepFailed("another run, without dependent launch, gave other bits")

    async def finish(self, row: Row) -> None:
        try:
            await self.build(row)
            await self.measure(row)
            await self.check(row)
        except StepFailed as failure:
            row.failure = str(failure)
            row.build_log += failure.log
        row.done_seconds = time.monotonic() - self.started
        peer = self.tasks["peer", row.case.name]
        row.peer_ms = peer.result() if peer.done() else None
        print(row.line(), *row.failure.splitlines()[1:], sep="\n    ", flush=True)

    async def run(self, rows: list[Row]) -> None:
        steps = [start for row in rows for start in (self.build(row), self.answer(row.case), self.peer_ms(row.case))]
        prepared = asyncio.gather(*steps, return_exceptions=True)
        try:
            if self.args.exclusive or not self.args.on_gpu:
                await prepared
            await asyncio.gather(*map(self.finish, rows))
            for row in rows:
                row.peer_ms = await self.peer_ms(row.case)
        finally:
            prepared.cancel()


def parse_arguments() -> argparse.Namespace:
    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("cases", nargs="*", default=["main"], help="main (the default), extra, all, WORKLOAD or WORKLOAD:BATCH")
    add("--precision", type=listed, default=["fp16"], help="one or several, joined by commas (default fp16)")
    add("--tier", type=listed, default=[""], help="plain, tensor or hopper; several joined by commas")
    add("--target", default="cuda", help="as for ingot build (default cuda)")
    add("--flags", default="", help="more flags for ingot build, as in --flags='--optimization-level 1'")
    add("--bench-flags", default="", help="more flags for ingot bench")
    add("--no-peer", action="store_true", help="skip PyTorch + cuDNN")
    add("--exclusive", action="store_true", help="time Ingot only once all else has ended: for figures to publish")
    add("--bitwise", action="store_true", help="require the same bits from a second run, without dependent launch")
    add("--save", type=Path, metavar="FOLDER", help="write the table, the build logs and the profiles there")
    add("--engines", type=Path, metavar="FOLDER", help="keep the engines and their outputs there")
    add("--seconds", type=float, default=0.3, help="how long to time each case")
    add("--timeout", type=float, default=240, help="seconds allowed to each step")
    add("--deadline", type=float, help="stop after this many seconds in all, and report what is done")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="steps of each kind at a time")
    add("--cache", type=Path, default=CACHE_HOME / "ingot-bench", help="for models, inputs and answers")
    add("--ingot", type=Path, default=default_program(), help="the program to measure")
    args = parser.parse_args()
    args.on_gpu = args.target.startswith("cuda")
    try:
        args.cases = cases.select(args.cases)
    except ValueError as error:
        parser.error(str(error))
    if not args.ingot.exists():
        parser.error(f"{args.ingot} does not exist; run make first, or give --ingot")
    return args


async def measure_all(args: argparse.Namespace, rows: list[Row]) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(asyncio.TimeoutError):
        folder = args.engines or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        await asyncio.wait_for(Benchmark(args, folder).run(rows), args.deadline)


def main() -> int:
    args = parse_arguments()
    rows = [Row(case, precision, tier) for precision in args.precision for tier in args.tier for case in args.cases]
    print(results.HEADER, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(measure_all(args, rows))
    for row in rows:
        if row.done_seconds is None:
            row.failure = "stopped before it was done"
    print("\n" + results.summary(rows))
    if args.save:
        results.save(rows, args.save)
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
