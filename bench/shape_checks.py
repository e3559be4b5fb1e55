"""The checks of acceptance.py on engines that serve wide ranges of shapes."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx.parser
from trial import FP16, FP32, QATM_FP32, Failed, Shapes, Trial, require

import onnx

MIB = 1 << 20
QATM_RANGES = ["--shape=image=1x32x32x3:1x240x320x3:1x1080x1920x3", "--shape=template=1x16x16x3:1x64x64x3:1x256x256x3"]
QATM_SIZES = [((32, 32), (16, 16)), ((97, 203), (31, 45)), ((1080, 1920), (64, 96))]
BERT_SIZES = [(1, 1), (3, 77), (8, 128), (2, 512), (32, 33)]
WIDE_MIDDLE = """
<ir_version: 8, opset_import: ["" : 17]>
wide (float[1,1,h,w] x) => (float[1,1,h,w] y) {
  wide = Conv<pads=[1,1,1,1]>(x, widen)
  active = Relu(wide)
  y = Conv<pads=[1,1,1,1]>(active, narrow)
}
"""


def figures(trial: Trial, engine: str) -> Any:
    """Of a benchmark on the inputs that were drawn last."""
    trial.ingot("bench", engine, "--input", "in.npz", "--seconds", 0.3, "--json", "times.json")
    return json.loads((trial.folder / "times.json").read_text())


def qatm_shapes(image: tuple[int, int], template: tuple[int, int]) -> Shapes:
    return {"image": (1, *image, 3), "template": (1, *template, 3)}


def qatm(target: str, trial: Trial) -> None:
    model = trial.model("qatm")
    trial.ingot("build", model, "-o", "m.trt", "--target", target, "--optimization-level", 1, *QATM_RANGES)
    for sizes in QATM_SIZES:
        trial.check_engine(model, QATM_FP32, qatm_shapes(*sizes))
    trial.draw_inputs(model, qatm_shapes(*QATM_SIZES[0]))
    least = figures(trial, "m.trt")["working_bytes"]
    require(least < 16 * MIB, f"the smallest input takes {least / MIB:.0f} MiB")
    trial.notes.append(f"the smallest input takes {least / MIB:.1f} MiB")


def qatm_beyond_budget(trial: Trial) -> None:
    trial.require_gpu()
    model = trial.model("qatm")
    trial.ingot("build", model, "-o", "m.trt", "--optimization-level", 0, "--device-memory", "1G", *QATM_RANGES)
    trial.check_engine(model, QATM_FP32, qatm_shapes(*QATM_SIZES[1]))
    try:
        trial.check_engine(model, QATM_FP32, qatm_shapes((1080, 1920), (256, 256)))
    except Failed as refusal:
        named = re.search(r"tensor '.+' of shape \[.+\] takes \d+ bytes", str(refusal))
        require(named is not None, f"the refusal names no tensor: {refusal}")
    else:
        raise Failed("a score matrix of 2 GiB ran within 1 GiB")


def bert(trial: Trial) -> None:
    trial.require_gpu()
    model = trial.model("bert_base")
    for engine, shape in ("m.trt", "1x1:8x128:32x512"), ("fixed.trt", "8x128"):
        shapes = [f"--shape={name}={shape}" for name in ("input_ids", "attention_mask")]
        trial.ingot("build", model, "-o", engine, "--precision", "fp16", *shapes)

    def give_sentences(batch: int, length: int) -> None:
        mask = np.ones((batch, length), np.int64)
        mask[-1, length // 2 + 1 :] = 0
        trial.give_inputs({"input_ids": trial.random.integers(30000, size=mask.shape), "attention_mask": mask})

    for size in BERT_SIZES:
        give_sentences(*size)
        trial.check_given_inputs(model, FP16)
    give_sentences(32, 512)
    trial.ingot("run", "m.trt", "--input", "in.npz", "--output", "out.npz")
    give_sentences(8, 128)
    ranged, fixed = (figures(trial, engine)["median_ms"] for engine in ("m.trt", "fixed.trt"))
    trial.notes.append(f"{ranged:.3f} ms at 8x128, against {fixed:.3f} for that shape alone")
    require(ranged <= 1.15 * fixed, "that is over 15% slower")


def huge_tensor(precision: str, trial: Trial) -> None:
    """ONNX Runtime sees only the last rows, which lie past element 2^31 of the tensor between the convolutions."""
    trial.require_gpu()
    side, channels, rows = 6000, 64, 40
    model = onnx.parser.parse_model(WIDE_MIDDLE)
    for name, shape in ("widen", (channels, 1, 3, 3)), ("narrow", (1, channels, 3, 3)):
        weights = trial.random.standard_normal(shape, np.float32) / 3
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, trial.folder / "wide.onnx")
    sizes = f"--shape=x=1x1x8x8:1x1x256x256:1x1x{side}x{side}"
    trial.ingot("build", "wide.onnx", "-o", "m.trt", "--precision", precision, "--no-fallback", sizes)
    x = trial.random.standard_normal((1, 1, side, side), np.float32)
    trial.give_inputs({"x": x})
    require(figures(trial, "m.trt")["working_bytes"] > 2 * 2**31, "the wide tensor never reaches memory")
    trial.ingot("run", "m.trt", "--input", "in.npz", "--output", "out.npz")
    got = np.load(trial.folder / "out.npz")["y"][:, :, -rows:]
    trial.give_inputs({"x": x[:, :, -rows - 2 :]})  # Two more, which the upper edge's padding spoils.
    wanted = np.load(trial.answer("wide.onnx"))["y"][:, :, -rows:]
    trial.judge(float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted)), FP16 if precision == "fp16" else FP32)


CHECKS: dict[str, Callable[[Trial], None]] = {
    **{f"shapes/qatm-{target}": partial(qatm, target) for target in ("auto", "cpu")},
    "shapes/qatm-beyond-budget": qatm_beyond_budget,
    "shapes/bert": bert,
    **{f"shapes/huge-{precision}": partial(huge_tensor, precision) for precision in ("fp32", "fp16")},
}
