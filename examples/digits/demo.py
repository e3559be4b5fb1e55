"""Builds an FP16 engine for the digit classifier, runs it on held-out digits, and times it.

python examples/digits/demo.py build/bin/ingot
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import digits
import numpy as np

SHOWN = 8
SHADES = " .:*#"


def ingot(program: Path, folder: Path, arguments: str) -> None:
    print(f"\n$ ingot {arguments}", flush=True)
    if subprocess.run([program, *arguments.split()], cwd=folder).returncode != 0:
        sys.exit(1)


def show(images: digits.Floats, predictions: digits.Labels) -> None:
    print()
    for row in range(8):
        shades = np.rint(images[:, 0, row] * (len(SHADES) - 1)).astype(int)
        print("  " + "  ".join("".join(SHADES[shade] for shade in digit) for digit in shades))
    print("  " + "  ".join(f"{f'-> {prediction}':^8}" for prediction in predictions))


def main(program: Path) -> None:
    images, labels = digits.load(held_out=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(Path(__file__).with_name("digits.onnx"), folder)
        np.savez(folder / "samples.npz", image=digits.load(held_out=False)[0][:32])
        np.savez(folder / "held_out.npz", image=images)

        shapes = f"image=1x1x8x8:1x1x8x8:{len(images)}x1x8x8"
        ingot(
            program, folder, f"build digits.onnx -o digits.engine --precision fp16 --data samples.npz --shape {shapes}"
        )
        ingot(program, folder, "run digits.engine --input held_out.npz --output logits.npz")
        predictions = np.load(folder / "logits.npz")["logits"].argmax(1)
        shown = np.unique(labels, return_index=True)[1][:SHOWN]
        show(images[shown], predictions[shown])
        right = predictions == labels
        print(f"\n  accuracy: {right.mean():.1%} ({right.sum()} of {len(labels)} held-out digits)")
        ingot(program, folder, "bench digits.engine")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
