"""What the benchmark scripts share."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent


def default_program() -> Path:
    """The bundle's `ingot`, the checkout's, or the installed one."""
    for path in (HERE.parent / "bin/ingot", HERE.parent / "build/bin/ingot"):
        if path.exists():
            return path
    return Path(shutil.which("ingot") or "ingot")


def cache_folder(root: Path) -> Path:
    """For models, inputs and answers. It changes with the code that makes them."""
    recipe = (HERE / "workloads.py").read_bytes() + (HERE / "prepare.py").read_bytes()
    folder = root / hashlib.sha256(recipe).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def relative_error(outputs: Path, answer: Path) -> float:
    """The L2 norm of the difference over that of the answer, for the worst output. NaN counts as infinite."""
    got, wanted = np.load(outputs), np.load(answer)
    errors = []
    for name in wanted:
        ours, theirs = got[name].astype(np.float64), wanted[name].astype(np.float64)
        errors.append(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) if ours.shape == theirs.shape else np.inf)
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())
