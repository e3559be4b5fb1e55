"""The steps of run.py that need large packages, each in a process of its own.

prepare.py export WORKLOAD FOLDER         WORKLOAD.onnx, and for each batch its inputs and calibration samples
prepare.py answer MODEL INPUTS ANSWER     ONNX Runtime's FP32 outputs
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

THREADS = min(4, len(os.sched_getaffinity(0)))
CALIBRATION_ITEMS = 8


def export(name: str, folder: Path) -> None:
    import torch
    import workloads

    torch.set_num_threads(THREADS)
    workload = workloads.WORKLOADS[name]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        torch.manual_seed(1)  # The weights and their statistics come from seed 0, so these inputs are fresh.
        for batch in workload.batches:
            for kind, items in (("inputs", batch), ("samples", max(batch, CALIBRATION_ITEMS))):
                arrays = {key: tensor.numpy() for key, tensor in workload.inputs(items).items()}
                np.savez(Path(scratch, f"{name}-{batch}-{kind}.npz"), **arrays)
        model = workloads.export(name, Path(scratch))
        # The model goes last: once it is there, everything is.
        for file in [*Path(scratch).glob("*.npz"), model]:
            file.replace(folder / file.name)


def answer(model: Path, inputs: Path, result: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    outputs = session.run(names, dict(np.load(inputs)))
    partial = result.with_suffix(f".{os.getpid()}.npz")
    np.savez(partial, **dict(zip(names, outputs, strict=True)))
    partial.replace(result)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export", workload_name, out]:
            export(workload_name, Path(out))
        case ["answer", *paths] if len(paths) == 3:
            answer(*map(Path, paths))
        case _:
            sys.exit(__doc__)
