"""Checks Ingot against ONNX Runtime on models that others wrote: `make test-models`.

Each is downloaded or exported once into --folder, by both of PyTorch's exporters. One engine is built from it, with
its dynamic axes left open and without fallback, and run on inputs of two different shapes where the model has such
axes.
"""

import argparse
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import full_size_models
import numpy as np
import onnxruntime
import small_models

TOLERANCE = 1e-4  # The L2 norm of the difference over that of ONNX Runtime's output.
CASES = full_size_models.CASES | small_models.CASES


def obtain(case, exporter, path):
    if case.published:
        from huggingface_hub import hf_hub_download

        shutil.copy(hf_hub_download(*case.published), path)
        return
    import torch

    torch.manual_seed(0)
    sample = case.samples[0]
    if exporter == "dynamo":
        axes = [dict.fromkeys(case.dynamic.get(name, {}), torch.export.Dim.DYNAMIC) for name in sample]
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes),) if case.dynamic else None, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": case.dynamic, "opset_version": 17}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            case.make(), tuple(map(torch.from_numpy, sample.values())), path, input_names=list(sample), **options
        )


def worst_error(path, case, ingot, target):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        engine, given, written = (Path(scratch, name) for name in ("engine", "in.npz", "out.npz"))
        flags = ["--target", target] + ([] if case.needs_fallback else ["--no-fallback"])
        subprocess.run([ingot, "build", path, "-o", engine, *flags], check=True, capture_output=True, text=True)
        for sample in case.samples:
            np.savez(given, **sample)
            subprocess.run(
                [ingot, "run", engine, "--input", given, "--output", written],
                check=True,
                capture_output=True,
                text=True,
            )
            with np.load(written) as outputs:
                for port, expected in zip(session.get_outputs(), session.run(None, sample), strict=True):
                    got = outputs[port.name]
                    same_form = (got.shape, got.dtype) == (expected.shape, expected.dtype)
                    errors.append(np.linalg.norm(got - expected) / np.linalg.norm(expected) if same_form else np.inf)
    return np.max(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'swin.*' or '*.dynamo'")
    parser.add_argument("--ingot", default=os.environ.get("INGOT", "build/bin/ingot"))
    parser.add_argument("--target", default="auto", help="'cpu,cuda:sm_86' also compiles for a GPU that is absent")
    parser.add_argument("--folder", type=Path, default=Path("build/published_models"))
    parser.add_argument("--export-only", action="store_true")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name, case in CASES.items():
        for exporter in ["published"] if case.published else case.exporters:
            label = f"{name}.{exporter}"
            if not any(fnmatch.fnmatch(label, pattern) for pattern in arguments.patterns):
                continue
            path = arguments.folder / f"{label}.onnx"
            started = time.monotonic()
            try:
                if not path.exists():
                    obtain(case, exporter, path)
                if arguments.export_only:
                    continue
                error = worst_error(path, case, arguments.ingot, arguments.target)
                passed, detail = error <= TOLERANCE, f"error {error:.1e}"
            except Exception as failure:  # An exporter's failure must not hide the other models.
                passed, detail = False, getattr(failure, "stderr", None) or str(failure)[-2000:]
            failures += not passed
            print(
                f"{label:30} {'ok' if passed else 'FAILED':6} {time.monotonic() - started:4.0f} s  {detail}", flush=True
            )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
