"""What an audit of photographs costs, as ratios of CPU time in one run.

    python benchmarks/audit_cost.py [whole] [parts] [scaling] [given]

All use Waterbirds (Sagawa et al. 2020). Point FEATRACE_CACHE at an empty folder for `whole`.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from content_sets import pool
from PIL import Image
from scan_sets import timed

import featrace
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone

TIMED_IMAGES, BATCH = 96, 16
# A backbone that costs little leaves the growth of everything else in plain view.
SMALL_BACKBONE = 56


def seconds(job: Callable[[], object]) -> float:
    _, (cpu, _) = timed(job)
    return cpu


@cache
def encoder() -> Encoder:
    return Embedder(find_backbone(DEFAULT_BACKBONE), "cpu").encoder


def bare_pass() -> float:
    """Seconds an image, on ready tensors."""
    files = pool("waterbirds train")["file"][:TIMED_IMAGES]
    pixels = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])
    batches = encoder().normalised(pixels).split(BATCH)

    def forward(batches: tuple[torch.Tensor, ...]) -> None:
        with (
            torch.inference_mode(),
            torch.autocast("cpu", torch.bfloat16, enabled=encoder().halved),
        ):
            for batch in batches:
                encoder().model(pixel_values=batch)

    forward(batches[:1])
    return seconds(partial(forward, batches)) / TIMED_IMAGES


def audit_seconds(table: pd.DataFrame, **options: object) -> float:
    with tempfile.TemporaryDirectory() as out:
        given = list(table["file"]), list(table["label"])
        return seconds(partial(featrace.audit, *given, out=Path(out, "run"), **options))


def whole() -> None:
    if any(Path(os.environ["FEATRACE_CACHE"]).glob("embeddings.sqlite")):
        raise SystemExit("FEATRACE_CACHE holds embeddings, so no audit would be the first.")
    table, bare = pool("waterbirds train"), [bare_pass()]
    times = []
    for _ in range(2):
        times.append(audit_seconds(table))
        bare.append(bare_pass())
    first, second = np.array(times) / (np.median(bare) * len(table))
    print(f"A bare pass: {np.round(bare, 3)} s an image")
    print(f"Bare passes for the first audit: {first:.2f}, and for the second: {second:.2f}")


def parts() -> None:
    table = pool("waterbirds train")
    scan = audit_seconds(table, scan_only=True) / (bare_pass() * len(table))
    print(f"Bare passes for --scan-only (reading, copies, marks, processing, report): {scan:.2f}")


def scaling() -> None:
    every = pd.concat(pool(f"waterbirds {part}") for part in ("train", "val", "test"))
    every["label"] = [Path(file).parent.name for file in every["file"]]
    every = every.groupby("label").head(50)
    few = every[every["label"].isin(every["label"].unique()[::10])]
    os.environ["FEATRACE_CACHE"] = tempfile.mkdtemp()
    audit_seconds(few.head(200), size=SMALL_BACKBONE // 2)  # Imports are paid for here.
    small, large = (audit_seconds(table, size=SMALL_BACKBONE) for table in (few, every))
    for table, spent in ((few, small), (every, large)):
        print(f"{len(table)} images of {table['label'].nunique()} species: {spent:.0f} s")
    print(f"{len(every) / len(few):.1f} times the images take {large / small:.1f} times as long")


class Counting(torch.nn.Module):
    """Calls blue images waterbirds. A model with one answer for all would not be measured."""

    seen = 0

    def __init__(self) -> None:
        super().__init__()
        self.head = torch.nn.Linear(3, 2, bias=False)
        self.head.weight.data = torch.tensor([[0.0, 1, -1], [0, -1, 1]])

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        Counting.seen += len(images)
        return self.head(images.mean(dim=(2, 3)))


def given() -> None:
    for count in (100, 1000):
        table = pool("waterbirds train").sample(count, random_state=0)
        Counting.seen = 0
        spent = audit_seconds(table, model=Counting(), measure_only=True, size=224)
        print(f"{count} images: {Counting.seen / count:.1f} passes each, and {spent:.0f} s besides")


def main() -> None:
    sections = {section.__name__: section for section in (whole, parts, scaling, given)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    for name in parser.parse_args().sections:
        sections[name]()


if __name__ == "__main__":
    main()
