"""Checks a pretrained classifier on real photographs: Ingot must give ONNX Runtime's top five.

    python bench/photographs.py FOLDER

One process builds an FP16 engine, and others load it and are given the image files themselves. ONNX Runtime gets the
same files through Pillow. If FOLDER lacks them, the model (timm/resnet18.a1_in1k, downloaded), its labels and the
photographs that ship with scikit-image are put there first, so a filled folder works without a network.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image
from support import default_program

PHOTOGRAPHS = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
RESIZE, CROP = 256, 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def fill(folder: Path) -> None:
    import skimage.data
    import timm
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    for name in PHOTOGRAPHS:
        shutil.copy(Path(skimage.data.__file__).parent / name, folder)
    classes = timm.data.ImageNetInfo()
    (folder / "labels.txt").write_text("".join(classes.index_to_description(i) + "\n" for i in range(1000)))
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.zeros(1, 3, CROP, CROP),)
    torch.onnx.export(model, example, folder / "resnet18.onnx", input_names=["input"], dynamo=False)


def pixels(path: Path) -> NDArray[np.float32]:
    image = Image.open(path).convert("RGB")
    width, height = (side * RESIZE // min(image.size) for side in image.size)
    left, top = round((width - CROP) / 2), round((height - CROP) / 2)
    image = image.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + CROP, top + CROP))
    return ((np.asarray(image) / 255 - MEAN) / STD).transpose(2, 0, 1)[None].astype(np.float32)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--precision", default="fp16")
    parser.add_argument("--ingot", type=Path, default=default_program())
    args = parser.parse_args()
    model, labels = args.folder / "resnet18.onnx", args.folder / "labels.txt"
    if not model.exists():
        fill(args.folder)

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    agreed = 0
    with tempfile.TemporaryDirectory() as scratch:
        engine = Path(scratch, "resnet18.engine")
        build = [args.ingot, "build", model, "-o", engine, "--target", args.target, "--precision", args.precision]
        subprocess.run(build, check=True)
        run = [args.ingot, "run", engine, "--top", "5", "--labels", labels, "--resize", str(RESIZE)]
        run += ["--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, STD))]
        processes = {
            name: subprocess.Popen([*run, "--input", args.folder / name], stdout=subprocess.PIPE, text=True)
            for name in PHOTOGRAPHS
        }
        for name, process in processes.items():
            lines = [line.split(maxsplit=2) for line in process.communicate()[0].splitlines()[1:]]
            ours = [int(line[0]) for line in lines]
            theirs = np.argsort(-session.run(None, {"input": pixels(args.folder / name)})[0][0])[:5].tolist()
            agreed += ours == theirs
            verdict = f"the same, led by {lines[0][2]}" if ours == theirs else f"but ONNX Runtime gives {theirs}"
            print(f"{name:20} {ours}: {verdict}")
    print(f"{agreed} of {len(PHOTOGRAPHS)} photographs have ONNX Runtime's top five, in its order")
    return 0 if agreed == len(PHOTOGRAPHS) else 1


if __name__ == "__main__":
    sys.exit(main())
