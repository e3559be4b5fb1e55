"""The benchmark's cases, with their targets. This file does not import PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    workload: str
    batch: int
    # FP16 on an H100 80GB HBM3, in milliseconds.
    target_ms: float | None = None
    # The fastest peer that was recorded on that card. Those peers take too long to run each time: see peer.py.
    best_peer_ms: float | None = None
    fp32_bound: float = 1e-4

    @property
    def name(self) -> str:
        return f"{self.workload}:{self.batch}"

    def error_bound(self, precision: str) -> float:
        """The builder's default tolerances, which must hold on fresh inputs too."""
        return {"fp32": self.fp32_bound, "int8": 0.1, "best": 0.1}.get(precision, 1e-2)


MAIN = [
    Case("mobilenet_v2", 1, 0.11, 0.222),
    Case("mobilenet_v2", 32, 0.41, 0.814),
    Case("osnet", 16, 0.60, 1.093),
    Case("yolov4_tiny", 1, 0.11, 0.179),
    Case("fcn_resnet18", 1, 0.19, 0.300),
    Case("qatm", 1, 0.50, 0.754, fp32_bound=1e-3),
    Case("resnet50", 1, 0.24, 0.383),
    Case("resnet50", 32, 1.05, 1.263),
    Case("bert_base", 1, 0.34, 0.453),
    Case("bert_base", 32, 1.65, 1.989),
    Case("vit_b16", 1, 0.43, 0.618),
    Case("vit_b16", 32, 2.70, 3.303),
]
EXTRA = [
    Case("efficientnet_b0", 1),
    Case("efficientnet_b0", 32),
    Case("convnext_tiny", 1),
    Case("convnext_tiny", 32),
    Case("unet", 1),
    Case("mobilenet_v2_vanishing", 1),
]
GROUPS = {"main": MAIN, "extra": EXTRA, "all": MAIN + EXTRA}


def select(words: list[str]) -> list[Case]:
    """Each word is a group, a workload, or WORKLOAD:BATCH."""
    chosen: list[Case] = []
    for word in words:
        found = GROUPS.get(word) or [case for case in GROUPS["all"] if word in (case.workload, case.name)]
        if not found:
            known = [*GROUPS, *(case.name for case in GROUPS["all"])]
            raise ValueError(f"'{word}' is no case; choose from {', '.join(known)}")
        chosen += [case for case in found if case not in chosen]
    return chosen
