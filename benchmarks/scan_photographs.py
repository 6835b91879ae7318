"""The scan on photographs of real size, in domains and on kinds of artefact that its fit never saw.

Each set is a folder of JPEG files, with two classes of up to 250 images. A planted artefact is
found if the affected images of a flagged one match the planted ones with an F1 of 0.7 or more.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scan_domains
from cleanlab_peer import Check, cleanlab
from matplotlib.figure import Figure
from scan_sets import Sample, scanned, timed

from featrace.modalities.images.scan.artefact import Artefact
from featrace.plant.fresh import FRESH

QUALITY = 90
FOUND = 0.7
# A planted pixel differs by more than this from what it was.
CHANGED = 8
BINS = (0, 0.2, 0.5, 0.8, 0.95, 1)
draw = lru_cache(1)(scan_domains.draw)


class Trial(NamedTuple):
    """`kind` is empty if nothing is planted."""

    domain: str
    seed: int
    kind: str = ""
    share: float = 0.0


def trials(seed: int) -> Iterator[Trial]:
    """One round: each kind once on half of a class, and each domain twice with nothing planted.

    Odd rounds also plant every other kind on a tenth. Kinds move on by one domain each round.
    """
    domains = list(scan_domains.LEFT_OUT)
    for place, domain in enumerate(domains):
        yield Trial(domain, 1000 + seed)
        for index, kind in enumerate(FRESH):
            if (index + seed) % len(domains) == place:
                yield Trial(domain, 1000 + seed, kind, 0.5)
                if index % 2 == seed % 2:
                    yield Trial(domain, 1000 + seed, kind, 0.1)
        yield Trial(domain, 2000 + seed)


def measure(trial: Trial, check: Check | None) -> dict[str, object]:
    sample = clean = draw(trial.domain, trial.seed)
    if trial.kind:
        sample = scan_domains.with_artefact(clean, trial.kind, trial.share, trial.seed)
    with tempfile.TemporaryDirectory() as name:
        sample.write(Path(name), QUALITY)
        cues, (seconds, _) = timed(partial(scanned, Path(name)))
        row = {**trial._asdict(), "images": len(sample.labels), "seconds": seconds}
        if check is not None:
            properties, (theirs, _) = check(Path(name))
            row |= {"cleanlab": bool(properties), "cleanlab_seconds": theirs}
    return row | {"cues": [_judged(cue, sample, clean) for cue in cues]}


def _judged(cue: Artefact, sample: Sample, clean: Sample) -> dict[str, object]:
    truth = np.zeros(len(sample.labels), bool) if sample.carriers is None else sample.carriers
    hits = np.flatnonzero(cue.affected & truth)
    judged = {"name": cue.name, "flagged": cue.flagged, "probability": cue.probability}
    judged["f1"] = 2 * len(hits) / max(cue.affected.sum() + truth.sum(), 1)
    if cue.boxes is not None and len(hits):
        changed = np.abs(sample.pixels[hits].astype(int) - clean.pixels[hits]).max(axis=1) > CHANGED
        judged["on_the_mark"] = np.mean(list(map(_on_the_mark, cue.boxes[hits], changed)))
    return judged


def _on_the_mark(box: np.ndarray, changed: np.ndarray) -> bool:
    """Whether the box has an IoU of 0.3 with the box of the planted pixels."""
    rows, columns = np.nonzero(changed)
    if not len(rows):
        return False
    true = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    both = np.prod((np.minimum(box[2:], true[2:]) - np.maximum(box[:2], true[:2])).clip(0))
    return both >= 0.3 * (np.prod(box[2:] - box[:2]) + np.prod(true[2:] - true[:2]) - both)


def report(table: pd.DataFrame, plot: Path | None) -> None:
    flagged = table["cues"].map(lambda cues: [cue for cue in cues if cue["flagged"]])
    hits = flagged.map(lambda cues: [cue for cue in cues if cue["f1"] >= FOUND])
    table["featrace"] = hits.map(bool).where(table["kind"] != "", flagged.map(bool))
    table["names"] = hits.map(lambda cues: cues[0]["name"] if cues else "-")
    tools, half = table.columns.intersection(["featrace", "cleanlab"]), table["share"] == 0.5

    def counts(column: pd.Series) -> str:
        return f"{int(column.sum())}/{column.count()}"

    print("Found, or flagged at share 0. cleanlab lists no images, so any flag of its counts.")
    print(table.groupby("share")[tools].agg(counts), end="\n\n")
    print(table.groupby(["domain", "share"])["featrace"].agg(counts).unstack(), end="\n\n")
    by_kind = table[half].groupby("kind", sort=False)
    print(by_kind.agg({"featrace": counts, "names": "; ".join}).to_string(), end="\n\n")
    boxed = [cues[0]["on_the_mark"] for cues in hits[half] if cues and "on_the_mark" in cues[0]]
    print(f"Boxes on the mark: a median of {np.median(boxed):.0%} of images in {len(boxed)} sets")
    print(f"CPU time: {1000 * table['seconds'].sum() / table['images'].sum():.1f} ms an image")
    if "cleanlab" in tools:
        both = table.dropna(subset="cleanlab_seconds")
        ratio = both["seconds"].sum() / both["cleanlab_seconds"].sum()
        print(f"CPU time, featrace / cleanlab: {ratio:.2f}, over {len(both)} sets")
    calibration(table, plot)


def calibration(table: pd.DataFrame, plot: Path | None) -> None:
    """Each set's likeliest artefact: how often it is the planted one, by its probability."""
    likeliest = pd.DataFrame(
        max(cues, key=lambda cue: cue["probability"] or 0) for cues in table["cues"] if cues
    ).fillna({"probability": 0})
    likeliest["planted"] = likeliest["f1"] >= FOUND
    bins = pd.cut(likeliest["probability"], BINS, include_lowest=True)
    means = likeliest.groupby(bins, observed=True).agg(
        stated=("probability", "mean"), planted=("planted", "mean"), sets=("planted", "size")
    )
    print(means.round(2))
    if plot is not None:
        figure = Figure(figsize=(4.2, 4), layout="constrained")
        axes = figure.add_subplot(
            xlabel="Stated probability", ylabel="Share that were planted (number of sets)"
        )
        axes.plot((0, 1), (0, 1), color="0.7")
        axes.plot(means["stated"], means["planted"], "o")
        axes.margins(0.1)
        for stated, planted, sets in means.itertuples(index=False):
            axes.annotate(
                str(sets), (stated, planted), (0, 6), textcoords="offset points", ha="center"
            )
        figure.savefig(plot, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", type=Path, help="a file of JSON lines, which a rerun goes on with"
    )
    parser.add_argument("--rounds", type=int, default=3, help="of 43 sets each")
    parser.add_argument("--shares", type=float, nargs="+", default=(0, 0.1, 0.5), help="to run")
    parser.add_argument("--cleanlab", metavar="PYTHON", help="compare with cleanlab, run by PYTHON")
    parser.add_argument("--plot", type=Path, help="where to save the calibration plot")
    options = parser.parse_args()
    options.results.touch()
    lines = map(json.loads, options.results.read_text().splitlines())
    done = {Trial(*(row[field] for field in Trial._fields)) for row in lines}
    wanted = [trial for seed in range(options.rounds) for trial in trials(seed)]
    with cleanlab(options.cleanlab) if options.cleanlab else nullcontext() as check:
        for trial in (own for own in wanted if own not in done and own.share in options.shares):
            row = measure(trial, check)
            with options.results.open("a") as file:
                print(json.dumps(row), file=file)
    report(pd.read_json(options.results, lines=True), options.plot)


if __name__ == "__main__":
    main()
