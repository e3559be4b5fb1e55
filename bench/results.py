"""The benchmark's rows, as a table and as files."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

from cases import Case

COLUMNS = "{:26} {:12} {:>8} {:>8} {:>7} {:>7} {:>7} {:>7} {:>8} {:>6} {:>7} {:>7}  {}"
HEADER = COLUMNS.format(
    "case",
    "variant",
    "ms",
    "error",
    "cuDNN",
    "x cuDNN",
    "x best",
    "target",
    "layers",
    "enq us",
    "build s",
    "done s",
    "",
)


@dataclass
class Row:
    case: Case
    precision: str
    tier: str
    target: str = ""
    median_ms: float | None = None
    error: float | None = None
    peer_ms: float | None = None
    enqueue_ms: float | None = None
    layer_count: int | None = None
    build_seconds: float | None = None
    done_seconds: float | None = None
    failure: str = ""
    build_log: str = ""
    profile: str = ""

    @property
    def variant(self) -> str:
        return f"{self.precision} {self.tier}".strip()

    @property
    def comparable(self) -> bool:
        """The targets and the recorded peers are for an H100."""
        return self.target == "cuda:sm_90" and self.precision != "fp32"

    @property
    def over_peer(self) -> float | None:
        return self.peer_ms / self.median_ms if self.peer_ms and self.median_ms else None

    @property
    def over_best_peer(self) -> float | None:
        if not (self.median_ms and self.case.best_peer_ms and self.comparable):
            return None
        return min(self.case.best_peer_ms, self.peer_ms or self.case.best_peer_ms) / self.median_ms

    def line(self) -> str:
        def shown(value: float | None, form: str) -> str:
            return "-" if value is None else format(value, form)

        target_ms = self.case.target_ms if self.comparable else None
        missed = target_ms and self.median_ms and self.median_ms > target_ms
        return COLUMNS.format(
            self.case.name,
            self.variant,
            shown(self.median_ms, ".4f"),
            shown(self.error, ".1e"),
            shown(self.peer_ms, ".3f"),
            shown(self.over_peer, ".2f"),
            shown(self.over_best_peer, ".2f"),
            shown(target_ms, ".2f"),
            shown(self.layer_count, "d"),
            shown(self.enqueue_ms and 1000 * self.enqueue_ms, ".1f"),
            shown(self.build_seconds, ".1f"),
            shown(self.done_seconds, ".0f"),
            f"FAILED: {self.failure.splitlines()[0]}" if self.failure else "missed" if missed else "",
        ).rstrip()


def summary(rows: list[Row]) -> str:
    lines = [HEADER]
    for variant in dict.fromkeys(row.variant for row in rows):
        own = [row for row in rows if row.variant == variant]
        lines += [row.line() for row in own]
        good = [row for row in own if not row.failure]  # A time counts only with its error.
        for peer, speedups in (
            ("PyTorch + cuDNN", [row.over_peer for row in good if row.over_peer]),
            ("the best peer", [row.over_best_peer for row in good if row.over_best_peer]),
        ):
            if speedups:
                mean = geometric_mean(speedups)
                lines.append(f"{variant}: {mean:.2f} times {peer} (geometric mean of {len(speedups)} of {len(own)})")
    return "\n".join(lines)


def save(rows: list[Row], folder: Path) -> None:
    """Four files, however many cases there are."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "table.txt").write_text(summary(rows) + "\n")
    figures = [
        {key: value for key, value in asdict(row).items() if key not in ("build_log", "profile")} for row in rows
    ]
    (folder / "results.json").write_text(json.dumps(figures, indent=1))
    for name, texts in (
        ("builds.txt", [row.build_log + row.failure for row in rows]),
        ("profiles.txt", [row.profile for row in rows]),
    ):
        parts = (f"== {row.case.name} {row.variant}\n{text}\n" for row, text in zip(rows, texts, strict=True))
        (folder / name).write_text("".join(parts))
