"""Checks Ingot against ONNX Runtime on models that others wrote: `make test-models`.

Each is downloaded or exported once into --folder, by both of PyTorch's exporters. One engine is built from it, with
its dynamic axes left open, and run on inputs of two different shapes where the model has such axes.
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
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime

TOLERANCE = 1e-4  # The L2 norm of the difference over that of ONNX Runtime's output.
RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    samples: list[dict]
    make: Callable | None = None  # Gives a module that takes a sample's arrays in order.
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)
    published: tuple[str, str] | None = None
    exporters: tuple[str, ...] = ("torchscript", "dynamo")


def wrapped(model, forward):
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return forward(self.model, *inputs)

    return Wrapper().eval()


def pretrained(kind, name):
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


def distilgpt2():
    from transformers import DynamicCache

    def step(model, tokens, mask, past):
        cache = DynamicCache()
        for layer in range(6):
            cache.update(past[layer, 0], past[layer, 1], layer)
        result = model(input_ids=tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        last = result.past_key_values.layers[-1]
        return result.logits, last.keys, last.values

    return wrapped(pretrained("GPT2LMHeadModel", "distilbert/distilgpt2"), step)


def detr():
    model = pretrained("DetrForObjectDetection", "facebook/detr-resnet-50")
    return wrapped(model, lambda model, x: model(x, return_dict=False)[:2])


def whisper_encoder():
    return wrapped(pretrained("WhisperModel", "openai/whisper-tiny").encoder, lambda model, x: model(x)[0])


def dinov2():
    return wrapped(pretrained("Dinov2Model", "facebook/dinov2-small"), lambda model, x: model(x)[0])


def from_torchvision(name, forward=lambda model, x: model(x), **options):
    """With random weights. Batch statistics are settled on a sample, or the activations would vanish."""
    import torch
    import torchvision

    model = torchvision.models.get_model(name, weights=None, **options).eval()
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.train().momentum = 1.0
            torch.nn.init.constant_(norm.bias, 1.5)  # With zero offsets, random layers amplify rounding error.
    with torch.no_grad():
        model(torch.from_numpy(images(8, 320, 320)["image"]))
    return wrapped(model, forward)


def ssdlite():
    def detect(model, x):
        found = model([x[0]])[0]
        return found["boxes"], found["scores"], found["labels"]

    # Few classes and boxes keep random scores far enough apart that rounding cannot reorder them.
    return from_torchvision(
        "ssdlite320_mobilenet_v3_large", detect, weights_backbone=None, num_classes=4, detections_per_img=20
    )


def images(batch, height, width):
    blobs = RANDOM.random((batch, 3, 4, 4), np.float32).repeat(height // 4 + 1, 2).repeat(width // 4 + 1, 3)
    return {"image": (blobs[..., :height, :width] + RANDOM.random((batch, 3, height, width), np.float32)) / 2}


def sentences(batch, length):
    mask = np.ones((batch, length), np.int64)
    mask[-1, length // 2 :] = 0
    return {"input_ids": RANDOM.integers(30000, size=mask.shape), "attention_mask": mask, "token_type_ids": 0 * mask}


def decoding(batch, new, past):
    return {
        "tokens": RANDOM.integers(50000, size=(batch, new)),
        "mask": np.ones((batch, past + new), np.int64),
        "past": RANDOM.standard_normal((6, 2, batch, 12, past, 64), np.float32),
    }


BATCH = {"image": {0: "batch"}}
CASES = {
    "minilm": Case([sentences(2, 16), sentences(3, 41)], published=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
    "distilgpt2": Case(
        [decoding(2, 3, 5), decoding(1, 1, 17)],
        distilgpt2,
        {"tokens": {0: "batch", 1: "new"}, "mask": {0: "batch", 1: "total"}, "past": {2: "batch", 4: "past"}},
    ),
    "detr": Case([images(2, 224, 256), images(1, 193, 161)], detr, {"image": {0: "batch", 2: "height", 3: "width"}}),
    "whisper_encoder": Case([{"mel": RANDOM.standard_normal((1, 80, 3000), np.float32)}], whisper_encoder),
    "dinov2": Case(
        [images(2, 224, 224), images(1, 126, 168)], dinov2, {"image": {0: "batch", 2: "height", 3: "width"}}
    ),
    # torch.export cannot trace torchvision's post-processing.
    "ssdlite": Case([images(1, 320, 320), images(1, 320, 320)], ssdlite, exporters=("torchscript",)),
    "efficientnet": Case(
        [images(2, 224, 224), images(1, 224, 224)], lambda: from_torchvision("efficientnet_b0"), BATCH
    ),
    "swin": Case([images(2, 224, 224), images(1, 224, 224)], lambda: from_torchvision("swin_t"), BATCH),
}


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
        subprocess.run(
            [ingot, "build", path, "-o", engine, "--target", target], check=True, capture_output=True, text=True
        )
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
    parser.add_argument("--target", default="auto")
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
