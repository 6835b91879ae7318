"""Recall, false alarms and speed of the cue scan, on CIFAR-10 images it was not tuned on.

A planted cue is found when a flagged cue has its largest share in the planted class.
With no section named, all are run but --cleanlab. The images were re-encoded as JPEG.
--fashion uses Fashion-MNIST in their place.
"""

import argparse
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import scan_sets
from cleanlab_peer import Check, cleanlab
from scan_sets import Sample, Source, scanned, timed

from featrace.issues.feature import class_shares
from featrace.modalities.images.scan.artefact import Artefact
from featrace.plant.held_out import HELD_OUT
from featrace.plant.kinds import DEVELOPMENT

GROUPS = {
    "first-nine": tuple(DEVELOPMENT)[:9],
    "other-five": tuple(DEVELOPMENT)[9:],
    "held-out": tuple(HELD_OUT),
}
SECTIONS = {
    "recall": "1,000 images a class, the cue on 70%% of one class",
    "scarce": "the cue on 10%% and on 30%%, and 200 images a class; one repeat",
    "wiped": "as --recall with the source's JPEG traces wiped first; one repeat",
    "clean": "false alarms on 40 sets with nothing planted",
    "scaling": "time from 5,000 to 50,000 images",
    "classes": "time from 20 to 1,000 classes",
}


def flags(source: Sample | Path) -> list[Artefact]:
    images = source if isinstance(source, Path) else (source.pixels, source.labels)
    return [cue for cue in scanned(images) if cue.flagged]


def shares(cue: Artefact, sample: Sample) -> np.ndarray:
    """A sample's classes are in order, so its rows are those of its folder too."""
    return class_shares(
        cue.scores, sample.labels, np.arange(len(sample.labels)), len(sample.classes)
    )


def matches(flagged: list[Artefact], sample: Sample) -> list[Artefact]:
    return [
        cue for cue in flagged if sample.classes[shares(cue, sample).argmax()] == sample.planted
    ]


def recall(
    source: Source, groups: list[str], seeds: range, share=0.7, size=1000, wiped=False
) -> None:
    note = ", JPEG traces wiped" if wiped else ""
    print(f"\nRecall: {size} a class, cue on {share:.0%}{note}, seeds {list(seeds)}")
    print(f"{'':22}{'found':>8}{'findings':>10}{'share error':>13}  first matching finding")
    for group in groups:
        found_in_group = []
        for kind in GROUPS[group]:
            found, names = [], []
            for seed in seeds:
                sample = scan_sets.planted(source, kind, seed, share, size, wiped)
                flagged = flags(sample)
                if hits := matches(flagged, sample):
                    # The scan's own first choice: the closest share would flatter it.
                    found.append((len(flagged), abs(shares(hits[0], sample).max() - share)))
                    names.append(f"{hits[0].family.name}: {hits[0].name}")
            print(recall_line(f"  {kind}", found, len(seeds)), "; ".join(dict.fromkeys(names)))
            found_in_group += found
        print(recall_line(f"ALL {group}", found_in_group, len(seeds) * len(GROUPS[group])))


def recall_line(title: str, found: list[tuple[int, float]], trials: int) -> str:
    """Sets found, mean flagged findings in a found set, and the median error of the share."""
    line = f"{title:22}{f'{len(found)}/{trials}':>8}"
    if not found:
        return line
    findings, errors = zip(*found, strict=True)
    return f"{line}{np.mean(findings):10.2f}{np.median(errors):13.3f} "


def false_alarms(source: Source, seed: int, every: int) -> None:
    print(f"\nFalse alarms, seed {seed}")
    rows = []
    for shape, sample in islice(scan_sets.clean(source, seed), 0, None, every):
        flagged = flags(sample)
        rows.append({"sets": shape, "alarms": bool(flagged)})
        for cue in flagged:
            print(f"  {shape} {'/'.join(sample.classes)}: {cue.family.name}: {cue.name}")
    print_counts(pd.DataFrame(rows))


def print_counts(rows: pd.DataFrame) -> None:
    """For each value of `sets` and for all, how often each other column is true."""
    both = pd.concat([rows, rows.assign(sets="ALL")]).groupby("sets", sort=False)
    print(both.agg(lambda column: f"{column.sum()}/{len(column)}").to_string())


def race(sample: Sample, check: Check) -> tuple[dict[str, bool], list[list[float]]]:
    """Both tools' verdicts on one folder, and their times with its decoding included."""
    with tempfile.TemporaryDirectory() as name:
        sample.write(Path(name))
        flagged, ours = timed(lambda: flags(Path(name)))
        properties, theirs = check(Path(name))
    if sample.planted:
        flagged = matches(flagged, sample)
    # cleanlab names no class, so whatever it flags counts as the planted cue.
    return {"scan": bool(flagged), "cleanlab": bool(properties)}, [ours, theirs]


def against_cleanlab(source: Source, python: str, groups: list[str], seed: int) -> None:
    planted = (
        (group, scan_sets.planted(source, kind, seed, 0.7, 1000))
        for group in groups
        for kind in GROUPS[group]
    )
    seconds = []
    with cleanlab(python) as check:
        race(
            scan_sets.large(source, 20), check
        )  # Untimed: both tools import some modules on first use.
        for title, samples in (
            ("Recall", planted),
            ("False alarms", scan_sets.clean(source, seed)),
        ):
            print(f"\n{title} beside cleanlab, seed {seed}")
            rows = []
            for name, sample in samples:
                verdicts, times = race(sample, check)
                rows.append({"sets": name, **verdicts})
                seconds.append(times)
            print_counts(pd.DataFrame(rows))
    for clock, (ours, theirs) in zip(("CPU", "Wall"), np.transpose(seconds), strict=True):
        low, high = np.quantile(ours / theirs, (0.1, 0.9))
        print(
            f"{clock} time, scan / cleanlab: {ours.sum() / theirs.sum():.2f} "
            f"({low:.2f} to {high:.2f} in 80% of sets; {ours.sum():.0f} s / {theirs.sum():.0f} s)"
        )


def scaling(source: Source) -> None:
    small, large = scan_sets.large(source, 500), scan_sets.large(source, 5000)
    # The small set runs before and after, and its better time counts: the first has the warm-up.
    first, long, last = (timed(partial(flags, sample))[1][0] for sample in (small, large, small))
    short = min(first, last)
    print(f"\nCPU time, 50,000 / 5,000 images: {long / short:.1f} ({long:.1f} s / {short:.1f} s)")


def many_classes(source: Source) -> None:
    pixels = np.concatenate(list(source.values()))
    for count in (20, 200, 1000):
        sample = Sample(pixels[: 20 * count], np.repeat(range(count), 20), ())
        seconds = timed(partial(flags, sample))[1][0]
        print(f"{count} classes of 20: {1000 * seconds / len(sample.labels):.1f} ms an image")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, text in SECTIONS.items():
        parser.add_argument(f"--{name}", action="store_true", help=text)
    parser.add_argument("--cleanlab", metavar="PYTHON", help="compare with cleanlab, run by PYTHON")
    parser.add_argument("--fashion", type=Path, metavar="FOLDER", help="of Fashion-MNIST's files")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=3, help="sets a kind, in --recall")
    parser.add_argument("--every", type=int, default=1, help="take one in so many clean sets")
    parser.add_argument("--seed", type=int, default=0, help="of the first repeat")
    options = parser.parse_args()
    if options.repeats < 1 or options.seed < 0:
        parser.error("--repeats must be at least 1, and --seed at least 0")
    chosen = [name for name in SECTIONS if getattr(options, name)]
    if not chosen and not options.cleanlab:
        chosen = list(SECTIONS)
    if options.fashion and {"wiped", "scaling"} & set(chosen):
        parser.error("--wiped and --scaling are for CIFAR-10; name the sections to run")
    source = scan_sets.fashion(options.fashion) if options.fashion else scan_sets.cifar()
    once = range(options.seed, options.seed + 1)
    if "recall" in chosen:
        recall(source, options.groups, range(options.seed, options.seed + options.repeats))
    if "scarce" in chosen:
        recall(source, options.groups, once, share=0.1)
        recall(source, options.groups, once, share=0.3)
        recall(source, options.groups, once, size=200)
    if "wiped" in chosen:
        recall(source, options.groups, once, wiped=True)
    if "clean" in chosen:
        false_alarms(source, options.seed, options.every)
    if options.cleanlab:
        against_cleanlab(source, options.cleanlab, options.groups, options.seed)
    if "scaling" in chosen:
        scaling(source)
    if "classes" in chosen:
        many_classes(source)


if __name__ == "__main__":
    main()
