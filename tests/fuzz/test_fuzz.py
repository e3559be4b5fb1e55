"""A quick, repeatable run of each fuzz target. For scripts/fuzz, `test_fuzz.py TARGET FOLDER` writes the seeds."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onnx

FIXTURES = Path(__file__).resolve().parent.parent / "engine/fixtures"
TARGETS = ["onnx", "engine", "caches", "arrays", "flags"]


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def seeds(target):
    if target == "onnx":
        models = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("*/*/model.onnx"))
        return [path.read_bytes() for path in models if path.stat().st_size < 4096]
    if target in ("engine", "caches"):
        pattern = "*.engine" if target == "engine" else "*.timings"
        return [path.read_bytes() for path in sorted(FIXTURES.glob(pattern))]
    if target == "arrays":
        arrays = [np.ones((2, 3), "<f4"), np.ones((2, 3), ">i8").T, np.array(True), np.zeros((0, 2), "f2")]
        archives = [saved(save, a=arrays[0], b=arrays[1]) for save in (np.savez, np.savez_compressed)]
        return [saved(np.save, array) for array in arrays] + archives
    return [b"input:0=1x3x8x8", b"a b=1x2:4x2:9223372036854775807x2", b"x=scalar", b"1.5GiB", b"512M", b"-1e9"]


def write_seeds(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, seed in enumerate(seeds(target)):
        paths.append(folder / f"seed-{index}")
        paths[-1].write_bytes(seed)
    return paths


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_is_read_or_refused(target, ingot_program, workspace):
    runs = 20000 if target == "onnx" else 3000
    seeds = [path.relative_to(workspace) for path in write_seeds(target, workspace / "seeds")]
    result = subprocess.run(
        [ingot_program.path.with_name("ingot_fuzz"), str(runs), *seeds],
        env={**os.environ, "INGOT_FUZZ_TARGET": target},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )
    assert result.stdout == f"{runs} inputs\n", f"{workspace}/input: status {result.returncode}, {result.stderr}"


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
