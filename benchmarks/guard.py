"""The guard: audits real datasets with nothing planted, then planted ones, texts and tables.

    python benchmarks/guard.py SCRATCH [NAME or FAMILY ...] [--seed 0] [--save A] [--against B]

SCRATCH keeps the samples. Embeddings come from featrace's cache, so only the first run is slow.
Only the public API is used, so any release can be measured. --against marks the lines that were
right in an earlier --save and are wrong now, and the exit status is then 1.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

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


def measure(one: GuardSet, scratch: Path, seed: int) -> dict:
    given = ROW_SETS[one.name][1]() if one.name in ROW_SETS else {"images": folder_of(one, scratch)}
    start = time.process_time()
    # Mitigations change no finding, and each would cost a pass of the backbone.
    run = featrace.audit(**given, scan_only=one.scan_only, remedies=["none"], seed=seed)
    keys = ("id", "kind", "severity", "title")
    right, seen = is_right(one, run["findings"]), None
    tested = next((own["test_accuracy"] for own in run["remedies"] or ()), None)
    if one.group:
        (low, high), seen = run["grouped_accuracy"], float(seen_groups(one, run))
        right = seen < 0.05 and low <= tested <= high
    return {
        "set": one.name,
        "family": one.family,
        "right": right,
        "seen_groups": seen,
        "test_accuracy": tested,
        "accuracy": run["validation_accuracy"],
        "grouped_accuracy": run.summary.get("grouped_accuracy"),
        "seconds": round(time.process_time() - start),
        "findings": [{key: finding[key] for key in keys} for finding in run["findings"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("only", nargs="*", help="names of sets, or of their families")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="append the results to this file of JSON lines")
    parser.add_argument("--against", type=Path, help="the file that an earlier run saved")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    earlier = options.against.read_text().splitlines() if options.against else []
    was_right = {row["set"]: row["right"] for row in map(json.loads, earlier)}
    outcomes: dict[str, list[bool]] = {}
    n_worse = 0
    for one in (*SETS, *(GuardSet(name, own[0], None) for name, own in ROW_SETS.items())):
        if options.only and not {one.name, one.family} & set(options.only):
            continue
        row = measure(one, options.scratch, options.seed)
        worse = was_right.get(one.name, False) and not row["right"]
        verdict = "right" if row["right"] else "WORSE" if worse else "wrong"
        said = "; ".join(f"{f['severity']} {f['kind']}: {f['title']}" for f in row["findings"])
        if one.group:
            low, high = row["grouped_accuracy"]
            said = (
                f"{row['seen_groups']:.0%} of held-out groups are in training; new groups score "
                f"{row['test_accuracy']:.0%}, for a range of {low:.0%} to {high:.0%}"
            )
        print(f"{one.name:24}{verdict:6}{row['seconds']:4} s  {said or 'no finding'}", flush=True)
        outcomes.setdefault(one.family, []).append(row["right"])
        n_worse += worse
        if options.save:
            with options.save.open("a") as file:
                print(json.dumps(row), file=file)
    print(", ".join(f"{name} {sum(own)}/{len(own)}" for name, own in outcomes.items()))
    sys.exit(1 if n_worse else 0)


if __name__ == "__main__":
    main()
