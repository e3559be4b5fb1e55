"""Trains digits.onnx, a small residual network. Only this script needs PyTorch; the demo and the tests do not."""

from pathlib import Path

import digits
import torch
from torch import Tensor, nn

EPOCHS, BATCH = 20, 64


def conv_bn(cin: int, cout: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(cin, cout, 3, padding=1, bias=False), nn.BatchNorm2d(cout))


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv_bn(1, 16), nn.ReLU(), conv_bn(16, 32), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(conv_bn(32, 32), nn.ReLU(), conv_bn(32, 32))
        self.head = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image)
        return self.head(x + self.block(x))


def main() -> None:
    torch.manual_seed(0)
    images, labels = map(torch.from_numpy, digits.load(held_out=False))
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, EPOCHS * -(-len(images) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
            schedule.step()

    images, labels = map(torch.from_numpy, digits.load(held_out=True))
    print(f"held-out accuracy: {(model.eval()(images).argmax(1) == labels).float().mean():.1%}")
    torch.onnx.export(
        model,
        (images[:1],),
        Path(__file__).with_name("digits.onnx"),
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
