"""The guard: audits real datasets with nothing planted, then planted ones, texts and tables.

    python benchmarks/guard.py SCRATCH [NAME or FAMILY ...] [--seeds 0 1 2] [--mitigations]
        [--save A] [--against B]

SCRATCH keeps the samples. Embeddings come from featrace's cache, so only the first run is slow.
Only the public API is used, so any release can be measured. --against marks the lines that were
right in an earlier --save and are wrong now, and the exit status is then 1.
--mitigations trains them on the ordinary sets, where the advice may lose 1.5 points at most.
"""

import argparse
import json
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
from guard_sets import SETS, GuardSet
from row_sets import ROW_SETS

import featrace

ACCUSATIONS = ("shortcut", "confounded", "leak", "shift")


def folder_of(one: GuardSet, scratch: Path) -> Path:
    folder = scratch / one.name
    if not folder.exists():
        # Renamed only when whole, so that an interrupted run leaves no half of a sample.
        with tempfile.TemporaryDirectory(dir=scratch) as partial:
            one.write(Path(partial) / "set")
            (Path(partial) / "set").rename(folder)
    return folder


def is_right(one: GuardSet, findings: list[dict]) -> bool:
    if words := ROW_SETS.get(one.name, ("", None, ()))[2]:
        return all(any(word in finding["title"] for finding in findings[:3]) for word in words)
    if not one.kinds:
        return not any(f["kind"] in ACCUSATIONS and f["severity"] != "low" for f in findings)
    return any(
        finding["kind"] in one.kinds
        and (not one.classes or any(name in finding["title"] for name in one.classes))
        and all(word in finding["title"] for word in one.named)
        for finding in findings[:3]
    )


def seen_groups(one: GuardSet, run: featrace.Run) -> float:
    """The share of the audit's held-out samples whose true group is in its training split."""
    kept = run.tables["manifest"].query("not drop")
    groups = kept["file"].map(one.group)
    return groups[kept["split"] == "validation"].isin(groups[kept["split"] == "train"]).mean()


def measure(one: GuardSet, scratch: Path, seed: int, mitigations: bool) -> dict:
    given = ROW_SETS[one.name][1]() if one.name in ROW_SETS else {"images": folder_of(one, scratch)}
    start = time.process_time()
    # Mitigations change no finding, and each would cost a pass of the backbone.
    remedies = None if mitigations and one.family == "ordinary" else ["none"]
    run = featrace.audit(**given, scan_only=one.scan_only, remedies=remedies, seed=seed)
    keys = ("id", "kind", "severity", "title")
    right, seen = is_right(one, run["findings"]), None
    trials = {own["name"]: own for own in run["remedies"] or ()}
    tested, lost = trials.get("none", {}).get("test_accuracy"), 0
    if one.family == "groups":
        low, high = run["grouped_accuracy"]
        seen = float(seen_groups(one, run)) if one.group else None
        right = (seen or 0) < 0.05 and low <= tested <= high <= low + 0.2
    if remedies is None:
        plain, best = (trials[name] for name in ("none", run["recommended"]))
        lost = plain["validation_accuracy"] - best["validation_accuracy"]
        right = right and lost <= 0.015
    return {
        "set": one.name,
        "family": one.family,
        "seed": seed,
        "right": right,
        "recommended": run["recommended"],
        "lost": lost,
        "seen_groups": seen,
        "test_accuracy": tested,
        "accuracy": run["validation_accuracy"],
        "grouped_accuracy": run.summary.get("grouped_accuracy"),
        "seconds": round(time.process_time() - start),
        "findings": [{key: finding[key] for key in keys} for finding in run["findings"]],
    }


def in_words(row: dict) -> str:
    if row["family"] == "groups":
        (low, high), seen = row["grouped_accuracy"], row["seen_groups"]
        shared = "" if seen is None else f"; {seen:.0%} of held-out groups are in training"
        return f"{row['test_accuracy']:.0%} on new groups, for {low:.0%} to {high:.0%}{shared}"
    said = [f"{own['severity']} {own['kind']}: {own['title']}" for own in row["findings"]]
    if row["recommended"] not in (None, "none"):
        said.append(f"{row['recommended']} loses {100 * row['lost']:.1f} points")
    return "; ".join(said) or "no finding"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("only", nargs="*", help="names of sets, or of their families")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--mitigations", action="store_true")
    parser.add_argument("--save", type=Path, help="append the results to this file of JSON lines")
    parser.add_argument("--against", type=Path, help="the file that an earlier run saved")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    earlier = options.against.read_text().splitlines() if options.against else []
    was_right = {(row["set"], row.get("seed", 0)): row["right"] for row in map(json.loads, earlier)}
    every = (*SETS, *(GuardSet(name, own[0], None) for name, own in ROW_SETS.items()))
    chosen = [one for one in every if not options.only or {one.name, one.family} & {*options.only}]
    rows, n_worse = [], 0
    for seed, one in product(options.seeds, chosen):
        rows.append(row := measure(one, options.scratch, seed, options.mitigations))
        worse = was_right.get((one.name, seed), False) and not row["right"]
        verdict = "right" if row["right"] else "WORSE" if worse else "wrong"
        print(f"{seed} {one.name:24}{verdict:6}{row['seconds']:4} s  {in_words(row)}", flush=True)
        n_worse += worse
        if options.save:
            with options.save.open("a") as file:
                print(json.dumps(row), file=file)
    counts = pd.DataFrame(rows).groupby(["family", "seed"], sort=False)["right"]
    print(counts.agg(lambda own: f"{own.sum()}/{len(own)}").unstack())
    sys.exit(1 if n_worse else 0)


if __name__ == "__main__":
    main()
