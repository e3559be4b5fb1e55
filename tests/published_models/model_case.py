"""What a model to check consists of, and helpers for making one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    samples: list[dict]
    make: Callable | None = None  # Gives a module that takes a sample's arrays in order.
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)
    published: tuple[str, str] | None = None
    exporters: tuple[str, ...] = ("torchscript", "dynamo")
    needs_fallback: bool = False


def wrapped(model, forward):
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return forward(self.model, *inputs)

    return Wrapper().eval()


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


def images(batch, height, width):
    blobs = RANDOM.random((batch, 3, 4, 4), np.float32).repeat(height // 4 + 1, 2).repeat(width // 4 + 1, 3)
    return {"image": (blobs[..., :height, :width] + RANDOM.random((batch, 3, height, width), np.float32)) / 2}
