"""The handwritten digits that ship with scikit-learn (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository)."""

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]


def load(held_out: bool) -> tuple[Floats, Labels]:
    """Images of 1x8x8, from 0 to 1. Every fifth is held out of training."""
    digits = load_digits()
    chosen = (np.arange(len(digits.target)) % 5 == 0) == held_out
    return (digits.images[chosen, None] / 16).astype(np.float32), digits.target[chosen]
