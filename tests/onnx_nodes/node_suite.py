"""Runs the node tests of the onnx package through `ingot run`.

    python node_suite.py --ingot bin/ingot --target cuda [--data FOLDER] [PATTERN ...]

A case passes, is refused with a message, or fails: a wrong answer or a crash. It needs only onnx and NumPy.
"""

import argparse
import collections
import fnmatch
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx.numpy_helper

import onnx

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
# What an .npz can hold. It has no bfloat16.
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
RANDOM_OPERATORS = {"Bernoulli", "RandomUniformLike"}

# Each must be refused, with these words.
REFUSED = {
    "test_ai_onnx_ml_*": "of the domain 'ai.onnx.ml' is not supported",
    "test_flexattention*": "of the domain 'ai.onnx.preview' is not supported",
    "test_image_decoder_*": "it works on text or encoded files",
}
# An engine that knows neither shapes nor values may also be refused for wanting one.
NEEDS_MORE = ("must be known when the engine is built", "must be fixed")


def saturated_product(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero, **_):
    real = (a.astype(float) - a_zero) * a_scale @ ((b.astype(float) - b_zero) * b_scale)
    return [np.clip(np.round(real / y_scale) + y_zero, -128, 127).astype(np.int8)]


def inverse_transform(x, *_, **__):
    y = np.fft.ifft(x.astype(float) @ [1, 1j], axis=1)
    return [np.stack([y.real, y.imag], -1).astype(np.float32)]


def staged_attention(
    q, k, v, mask, past_k=None, past_v=None, *, qk_matmul_output_mode, softcap=0, is_causal=0, **heads
):
    def split(x, count):
        return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads[count], -1).swapaxes(1, 2)

    queries, k, v = split(q, "q_num_heads").astype(float), split(k, "kv_num_heads"), split(v, "kv_num_heads")
    past = 0 if past_k is None else past_k.shape[2]
    if past:
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    if is_causal:
        mask = np.where(np.tri(queries.shape[2], k.shape[2], past), mask, -np.inf)
    scores = queries @ k.swapaxes(2, 3) / np.sqrt(k.shape[3])
    capped = softcap * np.tanh(scores / softcap) if softcap else scores
    weights = np.exp(capped + mask)
    y = weights / weights.sum(-1, keepdims=True) @ v
    y = y if q.ndim == 4 else y.swapaxes(1, 2).reshape(*q.shape[:2], -1)
    return [x.astype(q.dtype) for x in (y, k, v, [scores, capped, capped + mask][qk_matmul_output_mode])]


def corner_to_corner(x, scales, *, mode, **_):
    def weight(distance, a=-0.75):
        if mode == b"linear":
            return np.maximum(1 - distance, 0)
        near, far = ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (distance - 1) * (distance - 2) ** 2
        return np.select([distance <= 1, distance < 2], [near, far])

    y = x.astype(float)
    for axis, (size, scale) in enumerate(zip(x.shape, scales, strict=True)):
        taps = np.arange(-2, size + 2)
        weights = weight(np.abs(np.linspace(0, size - 1, int(size * scale)) - taps[:, None]))
        y = np.moveaxis(np.moveaxis(y.take(taps, axis, mode="clip"), axis, -1) @ weights, -1, axis)
    return [y.astype(x.dtype)]


# Cases whose recorded answer is faulty, and the specification's formula in float64, which judges them instead.
RECOMPUTED = {
    # The record wraps around where the specification saturates, as ONNX Runtime does too.
    "test_qlinearmatmul_?D_int8_*": saturated_product,
    # The record has rounding noise of 1.9e-7, more than the tolerance, where the answer is exactly zero.
    "test_dft_inverse*": inverse_transform,
    # The record divides by the extent before it is rounded down, so it misses the far corner. PyTorch does not.
    "test_resize_downsample_scales_*_align_corners": corner_to_corner,
    # The record adds the mask before the soft cap, and numbers the stages so. ONNX has since corrected the order.
    "test_attention_*_qk_matmul_bias": staged_attention,
    "test_attention_*_qk_matmul_bias_?d_mask": staged_attention,
    "test_attention_*_qk_matmul_bias_?d_mask_causal": staged_attention,
    "test_attention_*_qk_matmul_softcap": staged_attention,
}


@dataclass
class Outcome:
    name: str
    verdict: str  # passed, refused or failed
    detail: str = ""


def is_in_scope(folder):
    """Plain numeric and boolean tensors, leaving out training and random operators."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    return (
        all(port.type.tensor_type.elem_type in PLAIN_TYPES for port in [*graph.input, *graph.output])
        and not any("training" in node.domain or node.op_type in RANDOM_OPERATORS for node in graph.node)
        and not folder.name.startswith("test_training_")
    )


def find_cases(data=DATA, patterns=("*",)):
    folders = (f for f in sorted(data.iterdir()) if any(fnmatch.fnmatch(f.name, pattern) for pattern in patterns))
    return [folder for folder in folders if is_in_scope(folder)]


def read_arrays(folder, kind, ports):
    files = (folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(ports)))
    return {
        port.name: onnx.numpy_helper.to_array(onnx.load_tensor(file)) for port, file in zip(ports, files, strict=True)
    }


def difference(got, expected):
    """Nothing if they agree, within the tolerance of onnx's own runner."""
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        close = np.isclose(got.astype(np.float64), expected.astype(np.float64), rtol=1e-3, atol=1e-7, equal_nan=True)
    else:
        close = got == expected
    if close.all():
        return None
    return f"differs in {(~close).sum()} of {close.size}: {got[~close][:4]}, not {expected[~close][:4]}"


def open_shapes(model):
    """Gives a symbol to each extent above 1. Vectors are left alone: many are shapes, whose length is a rank."""
    for port in model.graph.input:
        axes = port.type.tensor_type.shape.dim
        for axis in axes if len(axes) > 1 else []:
            if axis.dim_value > 1:
                axis.dim_param = f"was_{axis.dim_value}"
    return model


def run_case(folder, program, target, dynamic=False):
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    inputs = read_arrays(folder, "input", graph.input)
    answers = read_arrays(folder, "output", graph.output)
    for pattern, formula in RECOMPUTED.items():
        if fnmatch.fnmatch(folder.name, pattern):
            node = graph.node[0]
            attributes = {given.name: onnx.helper.get_attribute_value(given) for given in node.attribute}
            results = zip(node.output, formula(*inputs.values(), **attributes), strict=True)
            answers = {name: result for name, result in results if name}
    with tempfile.TemporaryDirectory() as scratch:
        given, written = Path(scratch, "in.npz"), Path(scratch, "out.npz")
        np.savez(given, **inputs)
        files = ["--input", given, "--output", written]
        commands = [["run", folder / "model.onnx", "--target", target, *files]]
        if dynamic:
            opened, engine = Path(scratch, "open.onnx"), Path(scratch, "engine")
            onnx.save(open_shapes(model), opened)
            commands = [["build", opened, "--target", target, "-o", engine], ["run", engine, *files]]
        for command in commands:
            result = subprocess.run([program, *command], capture_output=True, text=True, errors="replace", timeout=300)
            if result.returncode == 0:
                continue
            clean = result.returncode in (1, 2) and "internal error" not in result.stderr
            return Outcome(
                folder.name, "refused" if clean else "failed", result.stderr.strip() or str(result.returncode)
            )
        with np.load(written) as outputs:
            for name, expected in answers.items():
                if problem := difference(outputs[name], expected):
                    return Outcome(folder.name, "failed", f"'{name}' {problem}")
    return Outcome(folder.name, "passed")


def run_cases(cases, program, target, dynamic=False, jobs=None):
    with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda folder: run_case(folder, program, target, dynamic), cases))


def is_expected(outcome, dynamic=False):
    if dynamic and outcome.verdict == "refused" and any(words in outcome.detail for words in NEEDS_MORE):
        return True
    reasons = [words for pattern, words in REFUSED.items() if fnmatch.fnmatch(outcome.name, pattern)]
    if reasons and "expanded" not in outcome.name:
        return outcome.verdict == "refused" and reasons[0] in outcome.detail
    return outcome.verdict == "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of cases, such as 'test_resize_*'")
    parser.add_argument("--ingot", default=os.environ.get("INGOT", "build/bin/ingot"))
    parser.add_argument("--target", default="auto")
    parser.add_argument("--data", type=Path, default=DATA, help="onnx 1.21's folder backend/test/data/node")
    parser.add_argument("--dynamic", action="store_true", help="build first, knowing neither shapes nor input values")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    cases = find_cases(arguments.data, arguments.patterns)
    outcomes = run_cases(cases, arguments.ingot, arguments.target, arguments.dynamic, arguments.jobs)
    surprises = [outcome for outcome in outcomes if not is_expected(outcome, arguments.dynamic)]
    for outcome in surprises:
        print(f"{outcome.name} {outcome.verdict}: {outcome.detail}")
    counts = collections.Counter(outcome.verdict for outcome in outcomes)
    print(f"{len(outcomes)} cases: {counts['passed']} passed, {counts['refused']} refused, {counts['failed']} failed")
    return 1 if surprises or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
