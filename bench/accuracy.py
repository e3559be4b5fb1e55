"""Measures reduced precision on trained models, beside ONNX Runtime's static quantiser.

    python bench/accuracy.py FOLDER [MODEL ...] [--target cuda]

The ResNets are calibrated on crops of some photographs and judged on crops of others, in INT8. The text encoders are
built in FP16 without data and judged on sentences. What FOLDER lacks is made first (the models are downloaded), so a
filled folder works without a network. The exit status says whether every model met its mark.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from support import default_program

Floats = NDArray[np.float32]

RESNETS = ["resnet18", "resnet50"]
ENCODERS = {"distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "t5": "google-t5/t5-small"}
# These ship with scikit-image and scikit-learn.
CALIBRATION_PHOTOGRAPHS = ["astronaut.png", "coffee.png", "china.jpg", "motorcycle_left.png"]
JUDGED_PHOTOGRAPHS = ["chelsea.png", "rocket.jpg", "flower.jpg", "camera.png"]
CALIBRATION_CROPS, JUDGED_CROPS, BATCH, SIDE = 32, 192, 4, 224
SENTENCES = [
    "A warm, funny film that earns every one of its tears.",
    "The plot limps from one tired joke to the next, and the actors look as bored as we are.",
    "It is neither as good as its first hour nor as bad as its last.",
    "Dull.",
]


def crops(names: list[str], count: int) -> Floats:
    import skimage.data
    import sklearn.datasets
    from PIL import Image

    folders = [Path(skimage.data.__file__).parent, Path(sklearn.datasets.__file__).parent / "images"]
    images = [Image.open(f / name).convert("RGB") for name in names for f in folders if (f / name).exists()]
    random, pixels = np.random.default_rng(0), []
    for index in range(count):
        image = images[index % len(images)]
        side = int(min(image.size) * random.uniform(0.5, 1))
        left, top = (int(random.integers(extent - side + 1)) for extent in image.size)
        crop = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        pixels.append((np.asarray(crop) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
    return np.stack(pixels).transpose(0, 3, 1, 2).astype(np.float32, order="C")


def session_of(model: Path, optimised: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def peer_logits(model: Path, images: Floats, optimised: bool = True) -> Floats:
    session = session_of(model, optimised)
    return np.concatenate([session.run(None, {"input": b})[0] for b in np.split(images, len(images) // BATCH)])


def fill_resnet(folder: Path, name: str) -> None:
    import timm
    import torch
    from onnxruntime import quantization

    calibration, judged = crops(CALIBRATION_PHOTOGRAPHS, CALIBRATION_CROPS), crops(JUDGED_PHOTOGRAPHS, JUDGED_CROPS)
    np.save(folder / "calibration.npy", calibration)
    np.save(folder / "judged.npy", judged)
    model = folder / f"{name}.onnx"
    network = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    names: dict[str, Any] = {"input_names": ["input"], "output_names": ["output"], "dynamic_axes": {"input": {0: "n"}}}
    torch.onnx.export(network, (torch.zeros(1, 3, SIDE, SIDE),), model, opset_version=17, dynamo=False, **names)

    class Reader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.batches = iter({"input": b} for b in np.split(calibration, len(calibration) // BATCH))

        def get_next(self) -> dict[str, Floats] | None:
            return next(self.batches, None)

    answers = {"fp32": peer_logits(model, judged)}
    for variant, per_channel in ("per_tensor", False), ("per_channel", True):
        quantised = folder / f"{name}.{variant}.onnx"
        quantization.quantize_static(model, quantised, Reader(), per_channel=per_channel)
        # Its fused integer kernels saturate on CPUs without VNNI, which would be unfair to the quantiser.
        answers[variant] = peer_logits(quantised, judged, optimised=False)
    np.savez(folder / f"{name}.answers.npz", allow_pickle=False, **answers)


def fill_encoder(folder: Path, name: str) -> None:
    import torch
    import transformers

    kind = transformers.T5EncoderModel if name == "t5" else transformers.AutoModelForSequenceClassification
    network = kind.from_pretrained(ENCODERS[name], attn_implementation="eager").eval()
    tokens = transformers.AutoTokenizer.from_pretrained(ENCODERS[name])(SENTENCES, padding=True, return_tensors="pt")
    inputs = {key: tokens[key] for key in ("input_ids", "attention_mask")}

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.network(input_ids=input_ids, attention_mask=attention_mask)[0]

    model, arrays = folder / f"{name}.onnx", {key: value.numpy() for key, value in inputs.items()}
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": ["output"]}
    torch.onnx.export(FirstOutput().eval(), tuple(inputs.values()), model, opset_version=17, dynamo=False, **names)
    np.savez(folder / f"{name}.inputs.npz", **arrays)
    np.savez(folder / f"{name}.answers.npz", fp32=session_of(model).run(None, arrays)[0])


def error_of(got: Floats, wanted: Floats) -> float:
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def agreement(got: Floats, wanted: Floats) -> int:
    return int((got.argmax(1) == wanted.argmax(1)).sum())


def ingot_output(args: argparse.Namespace, model: Path, inputs: Path, *flags: str | Path) -> Floats:
    with tempfile.TemporaryDirectory() as scratch:
        engine, output = Path(scratch, "engine"), Path(scratch, "output.npy")
        build = [args.ingot, "build", model, "-o", engine, "--target", args.target, "--optimization-level", "0"]
        subprocess.run([*build, *flags], check=True)
        subprocess.run([args.ingot, "run", engine, "--input", inputs, "--output", output], check=True)
        return np.load(output)


def judge_resnet(args: argparse.Namespace, name: str) -> bool:
    folder = args.folder
    answers = dict(np.load(folder / f"{name}.answers.npz"))
    shapes = ":".join(f"{batch}x3x{SIDE}x{SIDE}" for batch in (1, BATCH, JUDGED_CROPS))
    inputs, flags = folder / "judged.npy", ["--precision", "int8", "--shape", f"input={shapes}"]
    ours = ingot_output(args, folder / f"{name}.onnx", inputs, *flags, "--data", folder / "calibration.npy")
    theirs = ingot_output(args, folder / f"{name}.per_channel.onnx", inputs, *flags)
    rows = {
        "ONNX Runtime, per tensor": answers["per_tensor"],
        "ONNX Runtime, per channel": answers["per_channel"],
        "Ingot, calibrated": ours,
        "Ingot, from the per-channel Q/DQ model": theirs,
    }
    fp32 = answers["fp32"]
    for title, logits in rows.items():
        print(
            f"{name}: {title:40} top class {agreement(logits, fp32)} of {len(fp32)}, error {error_of(logits, fp32):.3f}"
        )
    apart = error_of(theirs, answers["per_channel"])
    print(f"{name}: on the Q/DQ model the two runtimes are {apart:.3f} apart", flush=True)
    peer = max(agreement(answers[variant], fp32) for variant in ("per_tensor", "per_channel"))
    return agreement(ours, fp32) >= peer and apart < error_of(answers["per_channel"], fp32)


def judge_encoder(args: argparse.Namespace, name: str) -> bool:
    got = ingot_output(args, args.folder / f"{name}.onnx", args.folder / f"{name}.inputs.npz", "--precision", "fp16")
    error = error_of(got, np.load(args.folder / f"{name}.answers.npz")["fp32"])
    print(f"{name}: FP16 error {error:.1e}", flush=True)
    return error <= 1e-2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=[*RESNETS, *ENCODERS])
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--fill-only", action="store_true")
    parser.add_argument("--ingot", type=Path, default=default_program())
    args = parser.parse_args()
    if unknown := set(args.models) - {*RESNETS, *ENCODERS}:
        parser.error(f"the models are {[*RESNETS, *ENCODERS]}, not {sorted(unknown)}")
    args.folder.mkdir(parents=True, exist_ok=True)
    met = True
    for name in args.models:
        if not (args.folder / f"{name}.answers.npz").exists():
            (fill_resnet if name in RESNETS else fill_encoder)(args.folder, name)
        if not args.fill_only:
            met &= (judge_resnet if name in RESNETS else judge_encoder)(args, name)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
