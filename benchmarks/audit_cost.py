"""What an audit of photographs costs, as ratios of CPU time in one run.

    python benchmarks/audit_cost.py [ordinary] [whole] [parts] [scaling] [given] [--images N]

`ordinary` uses the guard's 500 photographs of Imagenette (Howard 2019), and the others Waterbirds
(Sagawa et al. 2020). `ordinary` and `whole` start from an empty cache, and are then run again.
`--images` takes a sample of Waterbirds for `whole`. A bare pass is stock transformers in float32.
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
from guard_sets import folders
from PIL import Image
from scan_sets import timed

import featrace
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.models.backbone import DEFAULT_BACKBONE, find_backbone

TIMED_IMAGES, BATCH = 32, 16
# A backbone that costs little leaves the growth of everything else in plain view.
SMALL_BACKBONE = 56


def seconds(job: Callable[[], object]) -> float:
    _, (cpu, _) = timed(job)
    return cpu


@cache
def encoder() -> Encoder:
    return Encoder(find_backbone(DEFAULT_BACKBONE), "cpu", "float32")


def bare_pass() -> float:
    """Seconds an image, on ready tensors."""
    files = pool("waterbirds train")["file"][:TIMED_IMAGES]
    pixels = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in files])
    batches = encoder().normalised(pixels).split(BATCH)

    def forward(images: tuple[torch.Tensor, ...]) -> None:
        with torch.inference_mode():
            for batch in images:
                encoder().model(pixel_values=batch)

    forward((batches[0][:1],))
    return seconds(partial(forward, batches)) / TIMED_IMAGES


def audited(*given: object, **options: object) -> tuple[featrace.Run, float]:
    with tempfile.TemporaryDirectory() as out:
        run, (cpu, _) = timed(partial(featrace.audit, *given, out=Path(out, "run"), **options))
    return run, cpu


def audit_seconds(table: pd.DataFrame, **options: object) -> float:
    return audited(list(table["file"]), list(table["label"]), **options)[1]


def first_and_again(*given: object) -> None:
    import featrace.jobs.audit.training  # Imports are no part of an audit's cost.
    import featrace.reporting.render  # noqa: F401

    bare, runs = [bare_pass()], []
    with tempfile.TemporaryDirectory() as os.environ["FEATRACE_CACHE"]:
        for _ in range(2):
            runs.append(audited(*given))
            bare.append(bare_pass())
    unit = np.median(bare) * runs[0][0]["n_images"]
    print(f"{runs[0][0]['n_images']} images. A bare pass: {np.round(bare, 3)} s an image")
    for name, (run, spent) in zip(("The first audit", "The second"), runs, strict=True):
        shares = {own["stage"]: own["cpu_seconds"] / unit for own in run.summary.get("costs", [])}
        print(f"{name}: {spent / unit:.2f} bare passes")
        print("  " + ", ".join(f"{k} {v:.2f}" for k, v in shares.items() if v >= 0.005))
        print(f"  {[own['title'] for own in run['findings']]}, {run['recommended']}", flush=True)


def ordinary() -> None:
    with tempfile.TemporaryDirectory() as folder:
        folders("imagenette/train", Path(folder))
        first_and_again(folder)


def whole(count: int | None) -> None:
    table = pool("waterbirds train")
    table = table.sample(count, random_state=0) if count else table
    first_and_again(list(table["file"]), list(table["label"]))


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--images", type=int)
    options = parser.parse_args()
    sections = {section.__name__: section for section in (ordinary, whole, parts, scaling, given)}
    sections["whole"] = partial(whole, options.images)
    for name in options.sections or sections:
        sections[name]()


if __name__ == "__main__":
    main()
