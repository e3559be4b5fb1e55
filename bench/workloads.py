"""The reference workloads: the networks Ingot's targets are stated on.

    python bench/workloads.py OUT_DIR [NAME ...]     writes OUT_DIR/NAME.onnx

Weights are random and seeded: they serve timing and numerics, not task accuracy.
Needs torch, torchvision, onnx, and transformers for BERT.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision.models as tv
from torch import Tensor, nn


def conv_bn(cin: int, cout: int, k: int = 1, stride: int = 1, act: nn.Module | None = None) -> nn.Module:
    conv = nn.Conv2d(cin, cout, k, stride, k // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(cout), act or nn.Identity())


def leaky(cin: int, cout: int, k: int = 1, stride: int = 1) -> nn.Module:
    return conv_bn(cin, cout, k, stride, nn.LeakyReLU(0.1))


class CspStage(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        self.half_width = c // 2
        self.entry, self.merge = leaky(c, c, 3), leaky(c, c)
        self.first, self.second = leaky(c // 2, c // 2, 3), leaky(c // 2, c // 2, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.entry(x)
        a = self.first(x.split(self.half_width, 1)[1])
        tap = self.merge(torch.cat([self.second(a), a], 1))
        return F.max_pool2d(torch.cat([x, tap], 1), 2), tap


class YoloV4Tiny(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(leaky(3, 32, 3, 2), leaky(32, 64, 3, 2))
        self.stages = nn.ModuleList(CspStage(c) for c in (64, 128, 256))
        self.neck = nn.Sequential(leaky(512, 512, 3), leaky(512, 256))
        self.lateral = leaky(256, 128)
        self.coarse = nn.Sequential(leaky(256, 512, 3), nn.Conv2d(512, 255, 1))
        self.fine = nn.Sequential(leaky(384, 256, 3), nn.Conv2d(256, 255, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(x)
        for stage in self.stages:
            x, tap = stage(x)
        x = self.neck(x)
        up = F.interpolate(self.lateral(x), scale_factor=2.0)
        return self.coarse(x), self.fine(torch.cat([up, tap], 1))


class OmniScaleBlock(nn.Module):
    """Four streams of 1..4 separable convolutions, summed through one shared channel gate."""

    def __init__(self, cin: int, cout: int, instance_norm: bool) -> None:
        super().__init__()
        mid = cout // 4

        def separable() -> nn.Module:
            return nn.Sequential(
                nn.Conv2d(mid, mid, 1, bias=False),
                nn.Conv2d(mid, mid, 3, 1, 1, groups=mid, bias=False),
                nn.BatchNorm2d(mid),
                nn.ReLU(),
            )

        self.reduce = conv_bn(cin, mid, act=nn.ReLU())
        self.streams = nn.ModuleList(nn.Sequential(*(separable() for _ in range(n))) for n in (1, 2, 3, 4))
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(mid, mid // 16, 1), nn.ReLU(), nn.Conv2d(mid // 16, mid, 1), nn.Sigmoid()
        )
        self.expand = (
            nn.Sequential(nn.Conv2d(mid, cout, 1, bias=False), nn.InstanceNorm2d(cout, affine=True))
            if instance_norm
            else conv_bn(mid, cout)
        )
        self.skip = nn.Identity() if cin == cout else conv_bn(cin, cout)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        streams = [stream(reduced) for stream in self.streams]
        return F.relu(self.expand(sum(s * self.gate(s) for s in streams)) + self.skip(x))


def osnet() -> nn.Module:
    def down(c: int) -> nn.Module:
        return nn.Sequential(conv_bn(c, c, act=nn.ReLU()), nn.AvgPool2d(2))

    return nn.Sequential(
        nn.InstanceNorm2d(3, affine=True),
        nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        nn.InstanceNorm2d(64, affine=True),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        OmniScaleBlock(64, 256, True),
        OmniScaleBlock(256, 256, True),
        down(256),
        OmniScaleBlock(256, 384, False),
        OmniScaleBlock(384, 384, True),
        down(384),
        OmniScaleBlock(384, 512, True),
        OmniScaleBlock(512, 512, False),
        conv_bn(512, 512, act=nn.ReLU()),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 256),
        nn.BatchNorm1d(256),
        nn.PReLU(),
    )


def fcn_resnet18() -> nn.Module:
    trunk = list(tv.resnet18().children())[:-2]
    return nn.Sequential(*trunk, conv_bn(512, 128, 3, act=nn.ReLU()), nn.Conv2d(128, 12, 1))


class Qatm(nn.Module):
    """Template matching: every image position against every template position, softmax both ways.

    The score matrix is the product of two dynamic areas; the result is one value per image position.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = tv.vgg19().features[:18]

    def describe(self, pixels: Tensor) -> Tensor:
        x = self.features(pixels.permute(0, 3, 1, 2).to(self.features[0].weight.dtype) / 255)
        return F.normalize(x, dim=1)

    def forward(self, image: Tensor, template: Tensor) -> Tensor:
        a, b = self.describe(image), self.describe(template)
        scores = a.reshape(a.shape[0], 256, -1).transpose(1, 2) @ b.reshape(b.shape[0], 256, -1)
        over_image = (25 * (scores - scores.amax(1, keepdim=True))).softmax(1)
        over_template = (25 * (scores - scores.amax(2, keepdim=True))).softmax(2)
        return (over_image * over_template).sqrt().amax(2).reshape(-1, a.shape[2], a.shape[3])


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        from transformers import BertConfig, BertModel

        self.bert = BertModel(BertConfig(attn_implementation="sdpa"), add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        x = self.bert.embeddings(input_ids=input_ids)
        bias = (1 - attention_mask[:, None, None, :].to(x.dtype)) * torch.finfo(x.dtype).min
        return self.bert.encoder(x, attention_mask=bias)[0]


def vit_b16() -> nn.Module:
    model = tv.vit_b_16()
    nn.init.normal_(model.heads.head.weight, std=0.02)  # torchvision starts this layer at zero
    return model


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (64, 128, 256, 512, 1024)) -> None:
        super().__init__()

        def twice(cin: int, cout: int) -> nn.Module:
            return nn.Sequential(conv_bn(cin, cout, 3, act=nn.ReLU()), conv_bn(cout, cout, 3, act=nn.ReLU()))

        self.down = nn.ModuleList(twice(cin, cout) for cin, cout in pairwise((3, *widths)))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(cin, cout, 2, 2) for cin, cout in pairwise(widths[::-1]))
        self.up = nn.ModuleList(twice(cin, cout) for cin, cout in pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for widen, block, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, widen(x)], 1))
        return self.head(x)


def convnext_tiny() -> nn.Module:
    return tv.convnext_tiny(layer_scale=0.5)  # at the default of 1e-6, a fault inside a block would not show


def images(channels: int, *size: int) -> Callable[[int], dict[str, Tensor]]:
    """Blobs plus noise: images of pure noise all look alike to a network, which hides indexing faults."""

    def draw(batch: int) -> dict[str, Tensor]:
        blobs = F.interpolate(torch.randn(batch, channels, 4, 4), size, mode="bilinear")
        return {"input": blobs + 0.5 * torch.randn_like(blobs)}

    return draw


def image_and_template(batch: int) -> dict[str, Tensor]:
    return {
        "image": torch.randint(256, (batch, 480, 640, 3), dtype=torch.uint8),
        "template": torch.randint(256, (batch, 128, 128, 3), dtype=torch.uint8),
    }


def tokens(batch: int) -> dict[str, Tensor]:
    mask = torch.ones(batch, 128, dtype=torch.int64)
    mask[:, 120:] = 0
    return {"input_ids": torch.randint(30000, (batch, 128)), "attention_mask": mask}


BATCH = {0: "batch"}


@dataclass
class Workload:
    make: Callable[[], nn.Module]
    inputs: Callable[[int], dict[str, Tensor]]
    batches: tuple[int, ...]
    opset: int
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)
    settle_batch_norm: bool = True

    def model(self) -> nn.Module:
        torch.manual_seed(0)
        model = self.make()
        norms = [m for m in model.eval().modules() if isinstance(m, nn.BatchNorm2d)]
        if norms and self.settle_batch_norm:  # real statistics keep activations near 1, as training would
            for norm in norms:
                norm.train().momentum = 1.0
                nn.init.constant_(norm.bias, 1.5)  # with zero offsets, random layers amplify rounding error
            with torch.no_grad():
                model(*self.inputs(8).values())
        return model.eval()


WORKLOADS = {
    # Left as torchvision initialises it: activations shrink layer by layer, below FP16's range.
    "mobilenet_v2_vanishing": Workload(tv.mobilenet_v2, images(3, 224, 224), (1,), 10, {"input": BATCH}, False),
    "mobilenet_v2": Workload(tv.mobilenet_v2, images(3, 224, 224), (1, 32), 10, {"input": BATCH}),
    "osnet": Workload(osnet, images(3, 256, 128), (16,), 9),
    "yolov4_tiny": Workload(YoloV4Tiny, images(3, 416, 416), (1,), 11),
    "fcn_resnet18": Workload(fcn_resnet18, images(3, 512, 1024), (1,), 14),
    "qatm": Workload(Qatm, image_and_template, (1,), 13, {"image": {1: "h", 2: "w"}, "template": {1: "th", 2: "tw"}}),
    "resnet50": Workload(tv.resnet50, images(3, 224, 224), (1, 32), 17, {"input": BATCH}),
    "bert_base": Workload(
        Bert, tokens, (1, 32), 14, {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "attention_mask")}
    ),
    "vit_b16": Workload(vit_b16, images(3, 224, 224), (1, 32), 17, {"input": BATCH}),
    # No target is stated on these. They show whether the gains carry over to other models.
    "efficientnet_b0": Workload(tv.efficientnet_b0, images(3, 224, 224), (1, 32), 17, {"input": BATCH}),
    "convnext_tiny": Workload(convnext_tiny, images(3, 224, 224), (1, 32), 17, {"input": BATCH}),
    "unet": Workload(UNet, images(3, 256, 256), (1,), 17, {"input": BATCH}),
}


def export(name: str, folder: Path) -> Path:
    workload, path = WORKLOADS[name], folder / f"{name}.onnx"
    model = workload.model()
    inputs = workload.inputs(workload.batches[0])
    outputs = ["coarse", "fine"] if name == "yolov4_tiny" else ["output"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=workload.opset,
            dynamic_axes=workload.dynamic,
            dynamo=False,
        )
    return path


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for workload_name in sys.argv[2:] or WORKLOADS:
        print(export(workload_name, out))
